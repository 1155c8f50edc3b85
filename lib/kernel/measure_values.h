/* Stored values, for the measurements that take them one at a time. */
#ifndef CK_KERNEL_MEASURE_VALUES_H
#define CK_KERNEL_MEASURE_VALUES_H

#include <math.h>

#include "kernel/measure.h"

/* Of f32, f64, c64, or integers of 32 or 64 bits. */
typedef struct ck_values {
	ck_dtype dtype;
	const char *data;
} ck_values;

typedef struct ck_number {
	long double real, imaginary;
} ck_number;

/* `count` elements from `first`, decoded into `room` if f32 holds all of their type. */
ck_values ck_values_at(ck_dtype dtype, const void *data, size_t first, size_t count, float room[CK_SWEEP_LIMIT]);
ck_number ck_number_at(ck_values values, size_t index);

static inline bool ck_is_nan(ck_number number)
{
	return isnan(number.real) || isnan(number.imaginary);
}

static inline bool ck_is_finite(ck_number number)
{
	return isfinite(number.real) && isfinite(number.imaginary);
}

/* How many of the first `count` values a sweep can take. */
static inline size_t ck_sweepable(ck_values values, size_t count)
{
	return values.dtype == CK_F32 ? count - count % CK_SWEEP_STEP : 0;
}

#endif
