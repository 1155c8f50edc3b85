/* Differences. Finite f32 values go through the sweeps, and all others one at a time. */
#include "base/bytes.h"
#include "kernel/measure_values.h"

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

static long double dot(ck_number a, ck_number b)
{
	return a.real * b.real + a.imaginary * b.imaginary;
}

static void add_each(ck_distance *distance, ck_values a_values, ck_values b_values, size_t first, size_t end)
{
	ck_distance run = { 0 };
	for (size_t i = first; i < end; i++) {
		const ck_number a = ck_number_at(a_values, i), b = ck_number_at(b_values, i);
		const bool differs = !matches(a.real, b.real) || !matches(a.imaginary, b.imaginary);
		if (!ck_is_finite(a) || !ck_is_finite(b)) {
			run.differing += differs;
			run.unmatched += differs;
			continue;
		}
		const ck_number error = { a.real - b.real, a.imaginary - b.imaginary };
		ck_distance_merge(&run, &(ck_distance){ differs, 0, dot(error, error), dot(error, error), dot(a, a),
		                                        dot(b, b), dot(a, b) });
	}
	ck_distance_merge(distance, &run);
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
		if (swept < run)
			add_each(distance, a_values, b_values, swept, run);
	}
}
