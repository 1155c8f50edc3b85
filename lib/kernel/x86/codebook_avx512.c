/* The codebook encoders on AVX-512. */
#include "kernel/x86/search_avx512.h"

#include "kernel/codebook/encoders.h"

INLINE vint permute(vint values, vint from)
{
	return (vint)_mm512_permutexvar_epi32((__m512i)from, (__m512i)values);
}

INLINE int32_t least_lane(vint values)
{
	return _mm512_reduce_min_epi32((__m512i)values);
}

/* Compressing straight into memory is very slow on some CPUs. */
INLINE int compress(int32_t *out, vint values, vmask chosen)
{
	unsigned set = lane_bits(chosen);
	store_ints(out, (vint)_mm512_mask_compress_epi32((__m512i)values, (__mmask16)set, (__m512i)values));
	return __builtin_popcount(set);
}

INLINE vfloat times_plus(vfloat a, vfloat b, vfloat c)
{
	return _mm512_fmadd_ps(a, b, c);
}

INLINE vfloat level_value(vint levels, int run, float first, float step, float scale)
{
	return (vfloat)permute((vint)(computed_level_value(lane_numbers(), run, first, step, scale)), levels);
}

void ck_kernels_add_codebooks_avx512(ck_kernels *kernels)
{
	add_codebook_searches(kernels);
}
