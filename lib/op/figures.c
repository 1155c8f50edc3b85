#include "op/figures.h"

#include <math.h>
#include <string.h>

static int set_count(ck_meta *figures, const char *key, uint64_t count, ck_error *err)
{
	return ck_meta_set_uint(figures, key, CK_VALUE_U64, count, err);
}

/* Adding 0 turns -0 into 0. */
static int set_real(ck_meta *figures, const char *key, long double value, ck_error *err)
{
	return ck_meta_set_float(figures, key, CK_VALUE_F64, (double)value + 0.0, err);
}

static int set_element(ck_meta *figures, const char *key, long double value, bool integer, ck_error *err)
{
	if (!integer)
		return set_real(figures, key, value, err);
	return value < 0 ? ck_meta_set_int(figures, key, CK_VALUE_I64, (int64_t)value, err)
	                 : set_count(figures, key, (uint64_t)value, err);
}

int ck_figures_of_faults(ck_meta *figures, const ck_faults *faults, const char *damage, ck_error *err)
{
	if (damage)
		return ck_meta_set_string(figures, "damage", damage, strlen(damage), err);
	bool failed = (faults->nans && set_count(figures, "nans", faults->nans, err) < 0) ||
	              (faults->infinities && set_count(figures, "infinities", faults->infinities, err) < 0) ||
	              (faults->blocks && set_count(figures, "bad_blocks", faults->blocks, err) < 0) ||
	              (ck_meta_count(figures) && set_count(figures, "first", faults->first, err) < 0);
	return failed ? -1 : 0;
}

static int set_moments(ck_meta *figures, const ck_summary *summary, ck_error *err)
{
	const long double count = (long double)summary->finite;
	bool failed = set_element(figures, "min", summary->min, summary->integers, err) < 0 ||
	              set_element(figures, "max", summary->max, summary->integers, err) < 0 ||
	              set_real(figures, "mean", summary->origin + summary->sum / count, err) < 0 ||
	              set_real(figures, "std", sqrtl(summary->spread / count), err) < 0;
	return failed ? -1 : 0;
}

static int set_histogram(ck_meta *figures, const ck_summary *summary, ck_error *err)
{
	const bool constant = summary->min == summary->max, integers = summary->integers;
	size_t used = CK_BINS;
	while (!summary->bins[used - 1])
		used--;
	bool failed =
		set_element(figures, "bin_start", constant ? summary->min : summary->bin_start, integers, err) < 0 ||
		set_element(figures, "bin_width", constant ? 0 : summary->bin_width, integers, err) < 0 ||
		ck_meta_set_numbers(figures, "histogram", CK_VALUE_U64, summary->bins, used, err) < 0;
	return failed ? -1 : 0;
}

int ck_figures_of_summary(ck_meta *figures, const ck_summary *summary, ck_error *err)
{
	bool failed = (summary->finite && set_moments(figures, summary, err) < 0) ||
	              set_count(figures, "zeros", summary->zeros, err) < 0 ||
	              set_count(figures, "nans", summary->nans, err) < 0 ||
	              set_count(figures, "infinities", summary->infinities, err) < 0 ||
	              (summary->finite && set_histogram(figures, summary, err) < 0);
	return failed ? -1 : 0;
}

static int set_cosine(ck_meta *figures, const ck_distance *distance, ck_error *err)
{
	if (distance->squared_error == 0)
		return set_real(figures, "cosine", 1, err);
	const long double norms = sqrtl(distance->a_squared) * sqrtl(distance->b_squared);
	if (norms == 0)
		return 0;
	const long double cosine = distance->product / norms;
	return set_real(figures, "cosine", cosine > 1 ? 1 : cosine < -1 ? -1 : cosine, err);
}

int ck_figures_of_distance(ck_meta *figures, const ck_distance *distance, ck_error *err)
{
	const long double norm = sqrtl(distance->a_squared), error_norm = sqrtl(distance->squared_error);
	bool failed = set_count(figures, "differing", distance->differing, err) < 0 ||
	              set_count(figures, "unmatched", distance->unmatched, err) < 0 ||
	              set_real(figures, "max_error", sqrtl(distance->peak_squared_error), err) < 0 ||
	              set_real(figures, "norm", norm, err) < 0 ||
	              set_real(figures, "error_norm", error_norm, err) < 0 ||
	              set_real(figures, "relative_rmse", error_norm == 0 ? 0 : error_norm / norm, err) < 0;
	return failed ? -1 : set_cosine(figures, distance, err);
}
