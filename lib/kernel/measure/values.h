/* Stored values, for the measurements that take them one at a time. */
#ifndef CK_KERNEL_MEASURE_VALUES_H
#define CK_KERNEL_MEASURE_VALUES_H

#include <math.h>

#include "kernel/half.h"
#include "kernel/measure/measure.h"

/* Of f32, f64, c64, or integers of 32 or 64 bits. */
typedef struct ck_values {
	ck_dtype dtype;
	const char *data;
} ck_values;

/* `count` elements from `first`, decoded into `room` if f32 holds all of their type. */
ck_values ck_values_at(ck_dtype dtype, const void *data, size_t first, size_t count, float room[CK_SWEEP_LIMIT]);

/* Inline, as x86 is slow to store a long double. Not for c64. */
static inline __attribute__((always_inline)) long double ck_real_at(ck_values values, size_t index)
{
	double wide;
	switch (values.dtype) {
	case CK_F32:
		return ck_f32_from_bits(ck_load32(values.data + 4 * index));
	case CK_I32:
		return (int32_t)ck_load32(values.data + 4 * index);
	case CK_U32:
		return ck_load32(values.data + 4 * index);
	case CK_I64:
		return (long double)(int64_t)ck_load64(values.data + 8 * index);
	case CK_U64:
		return (long double)ck_load64(values.data + 8 * index);
	default:
		memcpy(&wide, values.data + 8 * index, sizeof wide);
		return wide;
	}
}

typedef struct ck_complex {
	float real, imaginary;
} ck_complex;

/* Only for c64. */
static inline ck_complex ck_complex_at(ck_values values, size_t index)
{
	ck_complex number;
	memcpy(&number, values.data + index * sizeof number, sizeof number);
	return number;
}

/* A NaN if either part is, else infinite if either is. */
static inline double ck_magnitude(ck_complex number)
{
	return sqrt((double)number.real * number.real + (double)number.imaginary * number.imaginary);
}

/* How many of the first `count` values a sweep can take. */
static inline size_t ck_sweepable(ck_values values, size_t count)
{
	return values.dtype == CK_F32 ? count - count % CK_SWEEP_STEP : 0;
}

#endif
