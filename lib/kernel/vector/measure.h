/* The loops of measure/sweeps.h. SWEEPS initializes their table. */
#ifndef CK_KERNEL_VECTOR_MEASURE_H
#define CK_KERNEL_VECTOR_MEASURE_H

#include "kernel/measure/sweeps.h"
#include "kernel/vector/lanes.h"

typedef double f64v __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t u64v __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t i8v __attribute__((vector_size(VECTOR_BYTES)));

/* Value i goes to running sum i % SUMS, whatever the width of a vector. */
enum { DOUBLES = LANES / 2, SUMS = 8, SUM_VECTORS = SUMS / DOUBLES };

INLINE i32v bits_at(const void *in, size_t index)
{
	return load_bits((const char *)in + index * sizeof(float));
}

#ifdef CK_LANES_AVX2
INLINE f64v doubles_at(const void *in, size_t index)
{
	return _mm256_cvtps_pd((__m128)load_bytes((const char *)in + index * sizeof(float)));
}

INLINE f64v greater(f64v a, f64v b)
{
	return _mm256_max_pd(a, b);
}

/* The product of two f32 values is exact in f64, so fusing it changes nothing. */
INLINE f64v add_exact_product(f64v sum, f64v a, f64v b)
{
	return _mm256_fmadd_pd(a, b, sum);
}
#else
INLINE f64v doubles_at(const void *in, size_t index)
{
	float __attribute__((vector_size(VECTOR_BYTES / 2))) floats;
	memcpy(&floats, (const char *)in + index * sizeof(float), sizeof floats);
	return __builtin_convertvector(floats, f64v);
}

INLINE f64v greater(f64v a, f64v b)
{
	return (f64v)choose((i32v)(a > b), (i32v)a, (i32v)b);
}

INLINE f64v add_exact_product(f64v sum, f64v a, f64v b)
{
	return sum + a * b;
}
#endif

#if defined CK_LANES_AVX2 || defined CK_LANES_NEON
#define EXTREME(which, is_beyond, a, b) pick(which, 4, a, b)
#else
#define EXTREME(which, is_beyond, a, b) choose(is_beyond, a, b)
#endif

INLINE double total_of(const f64v sums[SUM_VECTORS])
{
	double total = 0;
	UNROLLED
	for (size_t i = 0; i < SUMS; i++)
		total += sums[i / DOUBLES][i % DOUBLES];
	return total;
}

INLINE uint32_t count_of(i32v counts)
{
	int32_t total = 0;
	for (size_t lane = 0; lane < LANES; lane++)
		total += counts[lane];
	return (uint32_t)total;
}

/* Adding a field's lowest bit carries out of it only if it is full. */
static bool sweep_saturated(const void *in, size_t size, uint64_t fields)
{
	const uint64_t lowest = fields & ~(fields << 1);
	u64v sums = { 0 };
#pragma GCC unroll 2
	for (size_t at = 0; at < size; at += VECTOR_BYTES)
		sums |= ((u64v)load_bits((const char *)in + at) & fields) + lowest;
	uint64_t all = 0;
	for (size_t lane = 0; lane < DOUBLES; lane++)
		all |= sums[lane];
	return all & ~fields;
}

/* As integers, the bits of floats of one sign are in order of magnitude, with infinity and the NaNs last. */
static bool sweep_extent(const void *in, size_t count, ck_extent *out)
{
	i32v highs = bits_at(in, 0), lows = highs, unsigned_highs = highs, zeros = { 0 };
	for (size_t i = 0; i < count; i += LANES) {
		i32v bits = bits_at(in, i);
		highs = EXTREME(SIGNED_MAX, bits > highs, bits, highs);
		lows = EXTREME(SIGNED_MIN, bits < lows, bits, lows);
		unsigned_highs = EXTREME(UNSIGNED_MAX, (u32v)bits > (u32v)unsigned_highs, bits, unsigned_highs);
		zeros -= magnitude(bits) == 0;
	}
	int32_t high = INT32_MIN, low = INT32_MAX;
	uint32_t unsigned_high = 0;
	for (size_t lane = 0; lane < LANES; lane++) {
		high = highs[lane] > high ? highs[lane] : high;
		low = lows[lane] < low ? lows[lane] : low;
		unsigned_high = (uint32_t)ck_max(unsigned_high, (uint32_t)unsigned_highs[lane]);
	}
	out->min = ck_f32_from_bits(low < 0 ? unsigned_high : (uint32_t)low);
	out->max = ck_f32_from_bits((uint32_t)(high < 0 ? low : high));
	out->zeros = count_of(zeros);
	return high < (int32_t)CK_F32_INFINITY && unsigned_high < (CK_F32_SIGN | CK_F32_INFINITY);
}

INLINE ck_moments moments_about(const void *in, size_t count, bool shifted, double origin)
{
	f64v sums[SUM_VECTORS] = { 0 }, squares[SUM_VECTORS] = { 0 };
	for (size_t i = 0; i < count; i += SUMS) {
		UNROLLED
		for (size_t v = 0; v < SUM_VECTORS; v++) {
			f64v x = doubles_at(in, i + v * DOUBLES);
			x = shifted ? x - origin : x;
			sums[v] += x;
			squares[v] = shifted ? squares[v] + x * x : add_exact_product(squares[v], x, x);
		}
	}
	return (ck_moments){ total_of(sums), total_of(squares) };
}

static ck_moments sweep_moments(const void *in, size_t count, float origin)
{
	return origin == 0 ? moments_about(in, count, false, 0) : moments_about(in, count, true, origin);
}

INLINE uint64_t count_equal(const i8v *places, size_t vectors, int8_t place)
{
	_Static_assert(CK_SWEEP_LIMIT / VECTOR_BYTES < 256, "a byte holds a lane's count");
	uint8_t __attribute__((vector_size(VECTOR_BYTES))) counts = { 0 };
#pragma GCC unroll 4
	for (size_t i = 0; i < vectors; i++)
		counts -= (__typeof__(counts))(places[i] == place);
	u32v pairs = ((u32v)counts & 0xff00ff) + ((u32v)counts >> 8 & 0xff00ff);
	uint32_t halves = count_of((i32v)pairs);
	return (halves & 0xffff) + (halves >> 16);
}

/* With few bins, comparing a vector of bin numbers with each bin is quicker than an increment for each value. */
static void sweep_bins(const void *in, size_t count, float width, int32_t first, size_t used, uint64_t *bins)
{
	i8v places[CK_SWEEP_LIMIT / VECTOR_BYTES];
	const float scale = 1 / width;
	for (size_t i = 0; i < count; i += CK_SWEEP_STEP) {
		i32v floors[CK_SWEEP_STEP / LANES];
		UNROLLED
		for (size_t v = 0; v < CK_COUNT(floors); v++) {
			f32v x = (f32v)bits_at(in, i + v * LANES);
			i32v truncated = __builtin_convertvector(x * scale, i32v);
			floors[v] = truncated + (x < __builtin_convertvector(truncated, f32v) * width) - first;
		}
		i8x16 bytes[2];
		narrow_to_bytes(bytes, floors);
		store_bytes((char *)places + i, bytes[0]);
		store_bytes((char *)places + i + sizeof *bytes, bytes[1]);
	}
	uint64_t left = count;
	for (size_t bin = 1; bin < used; bin++) {
		uint64_t found = count_equal(places, count / VECTOR_BYTES, (int8_t)bin);
		bins[bin] += found;
		left -= found;
	}
	bins[0] += left;
}

static ck_pair_sums sweep_compare(const void *a, const void *b, size_t count)
{
	f64v errors[SUM_VECTORS] = { 0 }, a_squares[SUM_VECTORS] = { 0 }, b_squares[SUM_VECTORS] = { 0 };
	f64v products[SUM_VECTORS] = { 0 }, peaks = { 0 };
	i32v differing = { 0 };
	for (size_t i = 0; i < count; i += SUMS) {
		UNROLLED
		for (size_t v = 0; v < SUM_VECTORS; v++) {
			f64v x = doubles_at(a, i + v * DOUBLES), y = doubles_at(b, i + v * DOUBLES);
			f64v error = (x - y) * (x - y);
			peaks = greater(error, peaks);
			errors[v] += error;
			a_squares[v] = add_exact_product(a_squares[v], x, x);
			b_squares[v] = add_exact_product(b_squares[v], y, y);
			products[v] = add_exact_product(products[v], x, y);
		}
		UNROLLED
		for (size_t at = i; at < i + SUMS; at += LANES)
			differing -= (f32v)bits_at(a, at) != (f32v)bits_at(b, at);
	}
	double peak = 0;
	for (size_t lane = 0; lane < DOUBLES; lane++)
		peak = peaks[lane] > peak ? peaks[lane] : peak;
	return (ck_pair_sums){ .peak_squared_error = peak,
		               .squared_error = total_of(errors),
		               .a_squared = total_of(a_squares),
		               .b_squared = total_of(b_squares),
		               .product = total_of(products),
		               .differing = count_of(differing) };
}

#define SWEEPS                                                                                                         \
	{                                                                                                              \
		sweep_saturated, sweep_extent, sweep_moments, sweep_bins, sweep_compare                                \
	}

#endif
