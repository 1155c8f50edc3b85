#include <immintrin.h>

#include "base/bytes.h"
#include "kernel/packed/packed.h"

static void store(void *out, __m256 values)
{
	_mm256_storeu_ps(out, values);
}

static __m256i broadcast_word(const uint8_t *in)
{
	return _mm256_set1_epi32((int32_t)ck_load32(in));
}

/* Reads the low 4 bits of each lane. */
static __m256 look_up(__m256 low, __m256 high, __m256i codes)
{
	return _mm256_blendv_ps(_mm256_permutevar8x32_ps(low, codes), _mm256_permutevar8x32_ps(high, codes),
	                        _mm256_castsi256_ps(_mm256_slli_epi32(codes, 28)));
}

/* Eight codes are `bits` bytes. The first four lie within one 32-bit load, and so do the last four. */
static void unpack(ck_loose_float *out, const uint8_t *in, size_t count, const ck_code_format *format)
{
	const int32_t bits = (int32_t)format->bits, second = bits > 4 ? bits / 2 : 0;
	const __m256i places =
		_mm256_xor_si256(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(format->high_first));
	const __m256i shifts = _mm256_sub_epi32(_mm256_mullo_epi32(places, _mm256_set1_epi32(bits)),
	                                        _mm256_set_m128i(_mm_set1_epi32(8 * second), _mm_setzero_si128()));
	const __m256i mask = _mm256_set1_epi32((1 << bits) - 1);
	const __m256i flip = _mm256_set1_epi32(format->flip), offset = _mm256_set1_epi32(format->offset);
	size_t i = 0;
	if (format->levels) {
		const __m256 low = _mm256_loadu_ps(format->levels), high = _mm256_loadu_ps(format->levels + 8);
		for (; i + 8 <= count; i += 8, in += 4)
			store(out + i, look_up(low, high, _mm256_srlv_epi32(broadcast_word(in), shifts)));
	}
	for (; i + 8 <= count; i += 8, in += bits) {
		const __m256i words = _mm256_blend_epi32(broadcast_word(in), broadcast_word(in + second), 0xf0);
		const __m256i codes = _mm256_and_si256(_mm256_srlv_epi32(words, shifts), mask);
		store(out + i, _mm256_cvtepi32_ps(_mm256_sub_epi32(_mm256_xor_si256(codes, flip), offset)));
	}
	ck_packed_scalar.unpack(out + i, in, count - i, format);
}

static void pick(ck_loose_float *out, const uint8_t *words, size_t count, unsigned shift, const float *levels)
{
	const __m256i shifts = _mm256_set1_epi32((int32_t)shift), mask = _mm256_set1_epi32(15);
	const __m256 low = levels ? _mm256_loadu_ps(levels) : _mm256_setzero_ps();
	const __m256 high = levels ? _mm256_loadu_ps(levels + 8) : low;
	size_t i = 0;
	for (; i + 8 <= count; i += 8) {
		const __m256i codes = _mm256_srlv_epi32(_mm256_loadu_si256((const void *)(words + 4 * i)), shifts);
		store(out + i, levels ? look_up(low, high, codes) : _mm256_cvtepi32_ps(_mm256_and_si256(codes, mask)));
	}
	ck_packed_scalar.pick(out + i, words + 4 * i, count - i, shift, levels);
}

static void scale_eight(ck_loose_float *values, __m256 zero, __m256 scale, __m256 bias)
{
	store(values, _mm256_add_ps(_mm256_mul_ps(_mm256_sub_ps(_mm256_loadu_ps((void *)values), zero), scale), bias));
}

static void scale_runs(ck_loose_float *values, size_t runs, size_t run, ck_factors factors)
{
	const __m256 no_zero = _mm256_setzero_ps(), no_bias = _mm256_set1_ps(-0.0F);
	size_t at = 0;
	for (; run == 1 && at + 8 <= runs; at += 8, values += 8)
		scale_eight(values, factors.zeros ? _mm256_loadu_ps(factors.zeros + at) : no_zero,
		            _mm256_loadu_ps(factors.scales + at),
		            factors.biases ? _mm256_loadu_ps(factors.biases + at) : no_bias);
	for (; run >= 8 && at < runs; at++, values += run) {
		const __m256 scale = _mm256_set1_ps(factors.scales[at]);
		const __m256 zero = factors.zeros ? _mm256_set1_ps(factors.zeros[at]) : no_zero;
		const __m256 bias = factors.biases ? _mm256_set1_ps(factors.biases[at]) : no_bias;
		size_t i = 0;
		for (; i + 16 <= run; i += 16) {
			scale_eight(values + i, zero, scale, bias);
			scale_eight(values + i + 8, zero, scale, bias);
		}
		if (i < run)
			ck_packed_scalar.scale_runs(values + i, 1, run - i, ck_factors_from(factors, at));
	}
	ck_packed_scalar.scale_runs(values, runs - at, run, ck_factors_from(factors, at));
}

/* Plain loads: a gather instruction is slower on AMD's CPUs. */
static inline __m256 load_in_order(const float *table, const int32_t *order)
{
#define AT(lane) _mm256_broadcast_ss(table + order[lane])
	return _mm256_blend_ps(
		_mm256_blend_ps(_mm256_blend_ps(AT(0), AT(1), 0xaa), _mm256_blend_ps(AT(2), AT(3), 0xaa), 0xcc),
		_mm256_blend_ps(_mm256_blend_ps(AT(4), AT(5), 0xaa), _mm256_blend_ps(AT(6), AT(7), 0xaa), 0xcc), 0xf0);
#undef AT
}

static void scale_in_order(ck_loose_float *values, size_t count, const int32_t *order, ck_factors factors)
{
	size_t i = 0;
	for (; i + 8 <= count; i += 8)
		scale_eight(values + i, factors.zeros ? load_in_order(factors.zeros, order + i) : _mm256_setzero_ps(),
		            load_in_order(factors.scales, order + i), _mm256_set1_ps(-0.0F));
	ck_packed_scalar.scale_in_order(values + i, count - i, order + i, factors);
}

const ck_packed_kernels ck_packed_avx2 = { unpack, pick, scale_runs, scale_in_order };
