/* The operations of search/lanes.h in AVX2. */
#ifndef CK_KERNEL_X86_SEARCH_AVX2_H
#define CK_KERNEL_X86_SEARCH_AVX2_H

#include <immintrin.h>

#define LANES 8
#define HOT_UNROLL 4
#include "kernel/search/lanes.h"

INLINE unsigned lane_bits(vmask mask)
{
	return (unsigned)_mm256_movemask_ps((__m256)mask);
}

INLINE vfloat pick(vmask mask, vfloat yes, vfloat no)
{
	return _mm256_blendv_ps(no, yes, (__m256)mask);
}

INLINE vfloat lesser(vfloat a, vfloat b)
{
	return _mm256_min_ps(a, b);
}

INLINE vfloat greater(vfloat a, vfloat b)
{
	return _mm256_max_ps(a, b);
}

INLINE vint int_min(vint a, vint b)
{
	return (vint)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

INLINE vint int_max(vint a, vint b)
{
	return (vint)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

INLINE vfloat round_even(vfloat value)
{
	return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vfloat square_root(vfloat value)
{
	return _mm256_sqrt_ps(value);
}

INLINE vint to_half(vfloat value)
{
	return (vint)_mm256_cvtepu16_epi32(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vfloat from_half(vint half)
{
	__m256i wide = (__m256i)half;
	return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1)));
}

INLINE vint look_up(const uint8_t table[16], vint index)
{
	return (vint)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
	                                 (__m256i)index);
}

/* Some CPUs have twice as many units for the integer shuffles. */
INLINE void transpose(vfloat tile[LANES])
{
	__m256i pairs[LANES], quads[LANES];
	UNROLLED
	for (int i = 0; i < LANES; i += 2) {
		pairs[i] = _mm256_unpacklo_epi32((__m256i)tile[i], (__m256i)tile[i + 1]);
		pairs[i + 1] = _mm256_unpackhi_epi32((__m256i)tile[i], (__m256i)tile[i + 1]);
	}
	UNROLLED
	for (int i = 0; i < LANES; i += 2) {
		int from = i / 4 * 4 + i / 2 % 2;
		quads[i] = _mm256_unpacklo_epi64(pairs[from], pairs[from + 2]);
		quads[i + 1] = _mm256_unpackhi_epi64(pairs[from], pairs[from + 2]);
	}
	UNROLLED
	for (int i = 0; i < 4; i++) {
		tile[i] = (vfloat)_mm256_permute2x128_si256(quads[i], quads[i + 4], 0x20);
		tile[i + 4] = (vfloat)_mm256_permute2x128_si256(quads[i], quads[i + 4], 0x31);
	}
}

#endif
