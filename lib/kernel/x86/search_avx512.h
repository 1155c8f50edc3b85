/* The operations of search/lanes.h in AVX-512. */
#ifndef CK_KERNEL_X86_SEARCH_AVX512_H
#define CK_KERNEL_X86_SEARCH_AVX512_H

#include <immintrin.h>

#define LANES 16
#define HOT_UNROLL 2
#include "kernel/search/lanes.h"

INLINE unsigned lane_bits(vmask mask)
{
	return _mm512_movepi32_mask((__m512i)mask);
}

/* In this form the compiler keeps a comparison's result in a mask register. */
INLINE vfloat pick(vmask mask, vfloat yes, vfloat no)
{
	return (vfloat)((mask & (vint)yes) + (~mask & (vint)no));
}

INLINE vfloat lesser(vfloat a, vfloat b)
{
	return _mm512_min_ps(a, b);
}

INLINE vfloat greater(vfloat a, vfloat b)
{
	return _mm512_max_ps(a, b);
}

INLINE vint int_min(vint a, vint b)
{
	return (vint)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

INLINE vint int_max(vint a, vint b)
{
	return (vint)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

INLINE vfloat round_even(vfloat value)
{
	return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

INLINE vfloat square_root(vfloat value)
{
	return _mm512_sqrt_ps(value);
}

INLINE vint to_half(vfloat value)
{
	return (vint)_mm512_cvtepu16_epi32(_mm512_maskz_cvtps_ph(ALL_LANES, value, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vfloat from_half(vint half)
{
	return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)half));
}

INLINE vint look_up(const uint8_t table[16], vint index)
{
	return (vint)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table)),
	                                 (__m512i)index);
}

/* Each round interleaves the two halves of the tile, which rotates the eight bits of an element's place by one. */
INLINE void transpose(vfloat tile[LANES])
{
	const vint low = { 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23 }, high = low + LANES / 2;
	for (int round = 0; round < 4; round++) {
		vfloat mixed[LANES];
		UNROLLED
		for (int i = 0; i < LANES; i++)
			mixed[i] = _mm512_permutex2var_ps(tile[i / 2], (__m512i)(i % 2 ? high : low),
			                                  tile[i / 2 + LANES / 2]);
		UNROLLED
		for (int i = 0; i < LANES; i++)
			tile[i] = mixed[i];
	}
}

#endif
