/* Differences. Finite f32 values go through the vector loops of sweeps.h, equal integers have a loop of their own, and
 * all others go one at a time. */
#include <float.h>

#include "base/bytes.h"
#include "kernel/measure/values.h"

void ck_distance_merge(ck_distance *distance, const ck_distance *other)
{
	distance->differing += other->differing;
	distance->unmatched += other->unmatched;
	if (other->peak_squared_error > distance->peak_squared_error)
		distance->peak_squared_error = other->peak_squared_error;
	distance->squared_error += other->squared_error;
	distance->a_squared += other->a_squared;
	distance->b_squared += other->b_squared;
	distance->product += other->product;
}

static bool add_swept(const ck_sweeps *sweeps, ck_distance *distance, const char *a, const char *b, size_t count)
{
	ck_pair_sums sums = { 0 };
	if (a == b)
		sums.a_squared = sums.b_squared = sums.product = sweeps->moments(a, count, 0).squares;
	else
		sums = sweeps->compare(a, b, count);
	if (!isfinite(sums.a_squared + sums.b_squared))
		return false;
	ck_distance_merge(distance, &(ck_distance){ sums.differing, 0, sums.peak_squared_error, sums.squared_error,
	                                            sums.a_squared, sums.b_squared, sums.product });
	return true;
}

static bool matches(long double a, long double b)
{
	return a == b || (isnan(a) && isnan(b));
}

/* What rounding a 64-bit integer to `rounded` took from it. */
static long double rounded_off(ck_values values, size_t index, long double rounded)
{
	if (values.dtype != CK_I64 && values.dtype != CK_U64)
		return 0;
	const uint64_t bits = ck_load64(values.data + 8 * index), low = bits & UINT32_MAX;
	const long double high =
		values.dtype == CK_I64 ? (long double)(int64_t)(bits - low) : (long double)(bits - low);
	return high - rounded + (long double)low;
}

static void add_reals(ck_distance *distance, ck_values a_values, ck_values b_values, size_t first, size_t end)
{
	ck_distance run = { 0 };
	for (size_t i = first; i < end; i++) {
		const long double a = ck_real_at(a_values, i), b = ck_real_at(b_values, i);
		const long double lost =
			LDBL_MANT_DIG < 64 ? rounded_off(b_values, i, b) - rounded_off(a_values, i, a) : 0;
		run.differing += !matches(a, b) || lost != 0;
		if (!isfinite(a) || !isfinite(b)) {
			run.unmatched += !matches(a, b);
			continue;
		}
		const long double error = (a - b - lost) * (a - b - lost);
		if (error > run.peak_squared_error)
			run.peak_squared_error = error;
		run.squared_error += error;
		run.a_squared += a * a;
		run.b_squared += b * b;
		run.product += a * b;
	}
	ck_distance_merge(distance, &run);
}

/* Equal integers differ nowhere, so only their squares are needed, for which f64 is precise enough. */
static inline __attribute__((always_inline)) double sum_squares(ck_dtype dtype, const char *data, size_t count)
{
	enum { SUMS = 8 };
	double sums[SUMS] = { 0 }, total = 0;
	for (size_t first = 0; first < count; first += SUMS) {
#pragma GCC unroll 8
		for (size_t i = 0; i < SUMS; i++) {
			const double value = dtype == CK_I32   ? (double)(int32_t)ck_load32(data + 4 * (first + i))
			                     : dtype == CK_U32 ? (double)ck_load32(data + 4 * (first + i))
			                     : dtype == CK_I64 ? (double)(int64_t)ck_load64(data + 8 * (first + i))
			                                       : (double)ck_load64(data + 8 * (first + i));
			sums[i] += value * value;
		}
	}
	for (size_t i = 0; i < SUMS; i++)
		total += sums[i];
	return total;
}

/* Returns how many it took. */
static size_t add_equal_integers(ck_distance *distance, ck_values values, size_t count)
{
	count -= count % CK_SWEEP_STEP;
	const double squares = values.dtype == CK_I32   ? sum_squares(CK_I32, values.data, count)
	                       : values.dtype == CK_U32 ? sum_squares(CK_U32, values.data, count)
	                       : values.dtype == CK_I64 ? sum_squares(CK_I64, values.data, count)
	                                                : sum_squares(CK_U64, values.data, count);
	ck_distance_merge(distance, &(ck_distance){ .a_squared = squares, .b_squared = squares, .product = squares });
	return count;
}

static bool is_wide_integer(ck_dtype dtype)
{
	return dtype == CK_I32 || dtype == CK_U32 || dtype == CK_I64 || dtype == CK_U64;
}

typedef struct number {
	long double real, imaginary;
} number;

static number number_at(ck_values values, size_t index)
{
	if (values.dtype != CK_C64)
		return (number){ ck_real_at(values, index), 0 };
	const ck_complex stored = ck_complex_at(values, index);
	return (number){ stored.real, stored.imaginary };
}

static long double dot(number a, number b)
{
	return a.real * b.real + a.imaginary * b.imaginary;
}

static void add_complex(ck_distance *distance, ck_values a_values, ck_values b_values, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const number a = number_at(a_values, i), b = number_at(b_values, i);
		const number error = { a.real - b.real, a.imaginary - b.imaginary };
		const bool differs = !matches(a.real, b.real) || !matches(a.imaginary, b.imaginary);
		const long double squared = dot(error, error);
		ck_distance_merge(distance, isfinite(squared)
		                                    ? &(ck_distance){ differs, 0, squared, squared, dot(a, a),
		                                                      dot(b, b), dot(a, b) }
		                                    : &(ck_distance){ .differing = differs, .unmatched = differs });
	}
}

void ck_distance_add(const ck_sweeps *sweeps, ck_distance *distance, ck_dtype a_dtype, const void *a, ck_dtype b_dtype,
                     const void *b, size_t count)
{
	const bool same = a_dtype == b_dtype && memcmp(a, b, ck_dtype_span(a_dtype, count)) == 0;
	for (size_t first = 0; first < count; first += CK_SWEEP_LIMIT) {
		_Alignas(64) float a_room[CK_SWEEP_LIMIT], b_room[CK_SWEEP_LIMIT];
		const size_t run = ck_min(count - first, CK_SWEEP_LIMIT);
		const ck_values a_values = ck_values_at(a_dtype, a, first, run, a_room);
		const ck_values b_values = same ? a_values : ck_values_at(b_dtype, b, first, run, b_room);
		size_t swept = ck_min(ck_sweepable(a_values, run), ck_sweepable(b_values, run));
		if (swept && !add_swept(sweeps, distance, a_values.data, b_values.data, swept))
			swept = 0;
		if (a_dtype == b_dtype && is_wide_integer(a_dtype) &&
		    (same || memcmp(a_values.data, b_values.data, ck_dtype_span(a_dtype, run)) == 0))
			swept = add_equal_integers(distance, a_values, run);
		if (a_dtype == CK_C64 || b_dtype == CK_C64)
			add_complex(distance, a_values, b_values, run);
		else if (swept < run)
			add_reals(distance, a_values, b_values, swept, run);
	}
}
