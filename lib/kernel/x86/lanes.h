/* The operations of vector/lanes.h in AVX2. */
#ifndef CK_KERNEL_X86_LANES_H
#define CK_KERNEL_X86_LANES_H

#include <immintrin.h>

INLINE float from_f16(uint16_t half)
{
	return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(half)));
}

INLINE i8x16 look_up(i8x16 table, i8x16 indices)
{
	return (i8x16)_mm_shuffle_epi8((__m128i)table, (__m128i)indices);
}

INLINE void widen_bytes(i32v *out, i8x16 bytes)
{
	out[0] = (i32v)_mm256_cvtepi8_epi32((__m128i)bytes);
	out[1] = (i32v)_mm256_cvtepi8_epi32(_mm_unpackhi_epi64((__m128i)bytes, (__m128i)bytes));
}

INLINE void narrow_to_bytes(i8x16 out[2], const i32v *in)
{
	__m256i packed = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)in[0], (__m256i)in[1]),
	                                    _mm256_packs_epi32((__m256i)in[2], (__m256i)in[3]));
	/* AVX2 packs within each 128-bit half, so runs of four bytes alternate between the halves. */
	__m128i even = _mm256_castsi256_si128(packed), odd = _mm256_extracti128_si256(packed, 1);
	out[0] = (i8x16)_mm_unpacklo_epi32(even, odd);
	out[1] = (i8x16)_mm_unpackhi_epi32(even, odd);
}

INLINE i32v pick(extreme which, size_t width, i32v a, i32v b)
{
	__m256i x = (__m256i)a, y = (__m256i)b;
	if (which == SIGNED_MAX)
		return (i32v)(width == 2 ? _mm256_max_epi16(x, y) : _mm256_max_epi32(x, y));
	if (which == SIGNED_MIN)
		return (i32v)(width == 2 ? _mm256_min_epi16(x, y) : _mm256_min_epi32(x, y));
	return (i32v)(width == 2 ? _mm256_max_epu16(x, y) : _mm256_max_epu32(x, y));
}

/* In each 128-bit half, the minimum or maximum of each pair of neighbouring lanes: those of a, then those of b. */
INLINE i32v pick_pairs(extreme which, size_t width, i32v a, i32v b)
{
	return pick(which, width, (i32v)_mm256_shuffle_ps((__m256)a, (__m256)b, 0x88),
	            (i32v)_mm256_shuffle_ps((__m256)a, (__m256)b, 0xdd));
}

INLINE __m256i pick_fours(extreme which, size_t width, const i32v in[4])
{
	return (__m256i)pick_pairs(which, width, pick_pairs(which, width, in[0], in[1]),
	                           pick_pairs(which, width, in[2], in[3]));
}

INLINE i32v pick_across(extreme which, size_t width, const i32v in[LANES])
{
	__m256i first = pick_fours(which, width, in), second = pick_fours(which, width, in + 4);
	return pick(which, width, (i32v)_mm256_blend_epi32(first, second, 0xf0),
	            (i32v)_mm256_permute2x128_si256(first, second, 0x21));
}

INLINE bool any(i32v mask)
{
	return _mm256_movemask_ps((__m256)mask) != 0;
}

INLINE uint32_t sign_bits(i8x16 bytes)
{
	return (uint32_t)_mm_movemask_epi8((__m128i)bytes);
}

/* The instruction rounds ties to even. Setting a value's last bit moves a tie just away from zero, and moves no other
 * value past a tie. */
INLINE i32v round_away(f32v values)
{
	return (i32v)_mm256_cvtps_epi32((__m256)((i32v)values | 1));
}

INLINE f32v load_f16(const void *in)
{
	return (f32v)_mm256_cvtph_ps((__m128i)load_bytes(in));
}

INLINE f32v load_bf16(const void *in)
{
	const __m256i to_top_halves = _mm256_setr_epi8(-1, -1, 0, 1, -1, -1, 2, 3, -1, -1, 4, 5, -1, -1, 6, 7, -1, -1,
	                                               8, 9, -1, -1, 10, 11, -1, -1, 12, 13, -1, -1, 14, 15);
	return (f32v)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(in)), to_top_halves);
}

INLINE void store_f16(void *out, f32v values)
{
	_mm_storeu_si128(out, _mm256_cvtps_ph((__m256)values, _MM_FROUND_TO_NEAREST_INT));
}

INLINE void store_top_halves(void *out, u32v first, u32v second)
{
	__m256i packed = _mm256_packus_epi32((__m256i)(first >> 16), (__m256i)(second >> 16));
	_mm256_storeu_si256(out, _mm256_permute4x64_epi64(packed, 0xd8));
}

#endif
