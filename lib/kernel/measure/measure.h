/* Faults, statistics and differences of runs of stored values. Each result is built up run by run, and two results
 * merge. A zeroed one is empty. Counts are of elements, in whole blocks; stored values need no alignment.
 *
 * Totals are long doubles, which hold any 64-bit integer and the square of any f64; but on Arm Macs
 * they are doubles. */
#ifndef CK_KERNEL_MEASURE_MEASURE_H
#define CK_KERNEL_MEASURE_MEASURE_H

#include "kernel/measure/sweeps.h"
#include "tensor/dtype.h"

/* A block type's faults are its blocks with a scale that is not finite. */
typedef struct ck_faults {
	uint64_t seen, nans, infinities, blocks;
	uint64_t first; /* the first element at fault, if any is */
} ck_faults;

void ck_faults_add(const ck_sweeps *sweeps, ck_faults *faults, ck_dtype dtype, const void *data, size_t count);
/* `later` is of the elements that follow. */
void ck_faults_merge(ck_faults *faults, const ck_faults *later);

/* A complex number counts as its magnitude.
 *
 * The bins' width is the least power of two at which CK_BINS of them, starting at a multiple of it, span the values.
 * So when the range grows, each old bin falls within one new bin, and the counts stay exact in a single pass. */
typedef struct ck_summary {
	uint64_t finite, zeros, nans, infinities;
	long double min, max;
	long double origin, sum; /* the sum is of differences from the origin, which lies among the values */
	long double spread;      /* the sum of squared differences from the mean */
	bool integers;           /* then no bin is narrower than 1 */
	long double bin_start, bin_width;
	uint64_t bins[CK_BINS];
} ck_summary;

void ck_summary_add(const ck_sweeps *sweeps, ck_summary *summary, ck_dtype dtype, const void *data, size_t count);
void ck_summary_merge(ck_summary *summary, const ck_summary *other);

/* The sums are over the places where both sides are finite. */
typedef struct ck_distance {
	uint64_t differing;
	uint64_t unmatched; /* the differing places where a side is not finite; a NaN matches any other */
	long double peak_squared_error, squared_error, a_squared, b_squared, product;
} ck_distance;

void ck_distance_add(const ck_sweeps *sweeps, ck_distance *distance, ck_dtype a_dtype, const void *a, ck_dtype b_dtype,
                     const void *b, size_t count);
void ck_distance_merge(ck_distance *distance, const ck_distance *other);

#endif
