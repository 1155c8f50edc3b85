/* The codebook encoders on AVX2. */
#include "kernel/x86/search_avx2.h"

#include "kernel/codebook/encoders.h"

/* For each mask of lanes, the indexes of those that are set, a nibble each. AVX2 has no compress instruction. */
#define LANE_IN(set, lane)                                                                                             \
	((set) >> (lane)&1 ? (unsigned)(lane) << 4 * __builtin_popcount((set) & ((1 << (lane)) - 1)) : 0)
#define SET(set)                                                                                                       \
	(LANE_IN(set, 1) | LANE_IN(set, 2) | LANE_IN(set, 3) | LANE_IN(set, 4) | LANE_IN(set, 5) | LANE_IN(set, 6) |   \
	 LANE_IN(set, 7))
#define SETS_4(first) SET(first), SET((first) + 1), SET((first) + 2), SET((first) + 3)
#define SETS_16(first) SETS_4(first), SETS_4((first) + 4), SETS_4((first) + 8), SETS_4((first) + 12)
#define SETS_64(first) SETS_16(first), SETS_16((first) + 16), SETS_16((first) + 32), SETS_16((first) + 48)
static const uint32_t lanes_of_set[256] = { SETS_64(0), SETS_64(64), SETS_64(128), SETS_64(192) };

INLINE vint permute(vint values, vint from)
{
	return (vint)_mm256_permutevar8x32_epi32((__m256i)values, (__m256i)from);
}

INLINE int32_t least_lane(vint values)
{
	__m128i four =
		_mm_min_epi32(_mm256_castsi256_si128((__m256i)values), _mm256_extracti128_si256((__m256i)values, 1));
	__m128i two = _mm_min_epi32(four, _mm_shuffle_epi32(four, 0x4e));
	return _mm_cvtsi128_si32(_mm_min_epi32(two, _mm_shuffle_epi32(two, 1)));
}

INLINE int compress(int32_t *out, vint values, vmask chosen)
{
	unsigned set = lane_bits(chosen);
	store_ints(out, permute(values, splat_int((int32_t)lanes_of_set[set]) >> 4 * lane_numbers()));
	return __builtin_popcount(set);
}

INLINE vfloat times_plus(vfloat a, vfloat b, vfloat c)
{
	return _mm256_fmadd_ps(a, b, c);
}

INLINE vfloat level_value(vint levels, int run, float first, float step, float scale)
{
	vfloat values = computed_level_value(lane_numbers(), run, first, step, scale);
	return run == 8 ? (vfloat)_mm256_permutevar_ps(values, (__m256i)levels) : (vfloat)permute((vint)values, levels);
}

void ck_kernels_add_codebooks_avx2(ck_kernels *kernels)
{
	add_codebook_searches(kernels);
}
