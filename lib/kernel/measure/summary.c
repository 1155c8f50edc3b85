/* Statistics. Finite f32 values go through the vector loops of sweeps.h, and all others one at a time. */
#include <float.h>

#include "base/bytes.h"
#include "kernel/measure/values.h"

static long double lesser(long double a, long double b)
{
	return a < b ? a : b;
}

static long double greater(long double a, long double b)
{
	return a > b ? a : b;
}

/* Rounding can carry a value up to the next edge, but never down past one. */
static inline __attribute__((always_inline)) size_t bin_of(const ck_summary *summary, long double value)
{
	int bin = (int)(double)((value - summary->bin_start) / summary->bin_width);
	return (size_t)(bin - (value < summary->bin_start + bin * summary->bin_width));
}

static void add_bins(ck_summary *summary, const ck_summary *narrower)
{
	for (int i = 0; i < CK_BINS; i++)
		if (narrower->bins[i])
			summary->bins[bin_of(summary, narrower->bin_start + i * narrower->bin_width)] +=
				narrower->bins[i];
}

/* Widens the range and the bins to take in values from `min` to `max`. */
static void cover(ck_summary *summary, long double min, long double max)
{
	if (summary->finite && min >= summary->min && max <= summary->max)
		return;
	const ck_summary before = *summary;
	summary->min = min = before.finite ? lesser(min, before.min) : min;
	summary->max = max = before.finite ? greater(max, before.max) : max;
	long double finest = summary->integers ? 1 : greater(greater(max, -min) * DBL_EPSILON / CK_BINS, DBL_TRUE_MIN);
	long double width = ldexpl(1, ilogbl(greater(max / CK_BINS - min / CK_BINS, finest)));
	while (floorl(max / width) - floorl(min / width) >= CK_BINS)
		width *= 2;
	summary->bin_width = width;
	summary->bin_start = floorl(min / width) * width;
	memset(summary->bins, 0, sizeof summary->bins);
	add_bins(summary, &before);
}

/* Chan's rule for joining two variances. Means stay relative to an origin, so a large one costs no digits. */
static void add_moments(ck_summary *summary, uint64_t count, long double origin, long double sum, long double spread)
{
	const long double ours = (long double)summary->finite, theirs = (long double)count;
	if (!summary->finite)
		summary->origin = origin;
	sum += theirs * (origin - summary->origin);
	if (summary->finite) {
		long double gap = sum / theirs - summary->sum / ours;
		spread += gap * gap * ours * theirs / (ours + theirs);
	}
	summary->finite += count;
	summary->sum += sum;
	summary->spread += spread;
}

/* The origin to sum squares from: the point of [min, max] nearest to zero. From within the range, the sum of squares is
 * at most 2 * count times that from the mean, which limits cancellation. */
static long double nearest_zero(long double min, long double max)
{
	return lesser(greater(min, 0), max);
}

static void add_run(ck_summary *summary, size_t count, long double origin, long double sum, long double squares)
{
	add_moments(summary, count, origin, sum, greater(squares - sum * sum / (long double)count, 0));
}

static bool add_swept(const ck_sweeps *sweeps, ck_summary *summary, const void *values, size_t count)
{
	ck_extent extent;
	if (!sweeps->extent(values, count, &extent))
		return false;
	cover(summary, extent.min, extent.max);
	const size_t low = bin_of(summary, extent.min), high = bin_of(summary, extent.max);
	if (low == high)
		summary->bins[low] += count;
	else if (summary->bin_width >= FLT_MIN)
		sweeps->count_bins(values, count, (float)summary->bin_width,
		                   (int32_t)(double)(summary->bin_start / summary->bin_width) + (int32_t)low,
		                   high - low + 1, summary->bins + low);
	else
		return false;
	const long double origin = nearest_zero(extent.min, extent.max);
	const ck_moments moments = sweeps->moments(values, count, (float)origin);
	add_run(summary, count, origin, moments.sum, moments.squares);
	summary->zeros += extent.zeros;
	return true;
}

static void add_each(ck_summary *summary, ck_values values, size_t first, size_t end)
{
	long double min = INFINITY, max = -INFINITY, sum = 0, squares = 0;
	size_t count = 0, zeros = 0;
	for (size_t i = first; i < end; i++) {
		const long double value = ck_real_at(values, i);
		if (!isfinite(value)) {
			++*(isnan(value) ? &summary->nans : &summary->infinities);
			continue;
		}
		count++;
		min = lesser(value, min);
		max = greater(value, max);
	}
	if (!count)
		return;
	cover(summary, min, max);
	const long double origin = nearest_zero(min, max);
	for (size_t i = first; i < end; i++) {
		const long double value = ck_real_at(values, i);
		if (!isfinite(value))
			continue;
		summary->bins[bin_of(summary, value)]++;
		zeros += value == 0;
		sum += value - origin;
		squares += (value - origin) * (value - origin);
	}
	summary->zeros += zeros;
	add_run(summary, count, origin, sum, squares);
}

static void add_magnitudes(ck_summary *summary, ck_values values, size_t count)
{
	double magnitudes[CK_SWEEP_LIMIT];
	for (size_t i = 0; i < count; i++)
		magnitudes[i] = ck_magnitude(ck_complex_at(values, i));
	add_each(summary, (ck_values){ CK_F64, (const char *)magnitudes }, 0, count);
}

void ck_summary_add(const ck_sweeps *sweeps, ck_summary *summary, ck_dtype dtype, const void *data, size_t count)
{
	const ck_dtype_kind kind = ck_dtype_kind_of(dtype);
	summary->integers = kind == CK_KIND_SIGNED || kind == CK_KIND_UNSIGNED || kind == CK_KIND_BOOL;
	for (size_t first = 0; first < count; first += CK_SWEEP_LIMIT) {
		_Alignas(64) float room[CK_SWEEP_LIMIT];
		const size_t run = ck_min(count - first, CK_SWEEP_LIMIT);
		const ck_values values = ck_values_at(dtype, data, first, run, room);
		size_t swept = ck_sweepable(values, run);
		if (swept && !add_swept(sweeps, summary, values.data, swept))
			swept = 0;
		if (dtype == CK_C64)
			add_magnitudes(summary, values, run);
		else if (swept < run)
			add_each(summary, values, swept, run);
	}
}

void ck_summary_merge(ck_summary *summary, const ck_summary *other)
{
	summary->zeros += other->zeros;
	summary->nans += other->nans;
	summary->infinities += other->infinities;
	if (!other->finite)
		return;
	summary->integers = other->integers;
	cover(summary, other->min, other->max);
	add_bins(summary, other);
	add_moments(summary, other->finite, other->origin, other->sum, other->spread);
}
