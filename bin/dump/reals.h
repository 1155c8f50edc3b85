/* Floats as NumPy 2.3 and later write them: those of an array share a notation and a width, which depend on all. */
#ifndef CK_DUMP_REALS_H
#define CK_DUMP_REALS_H

#include "base/buffer.h"
#include "ck/dtype.h"

/* Set the first two, and zero the rest. */
typedef struct real_format {
	ck_dtype dtype;         /* f16, f32 or f64 */
	bool imaginary;         /* the values are complex numbers' second parts */
	double least, greatest; /* magnitudes, zero aside */
	int special_width;      /* of nan, inf or -inf */
	int before, after;      /* characters on either side of the point, exponent aside */
	int exponent_digits;
} real_format;

/* Every value goes through each of these in turn. */
void real_survey(real_format *format, double value);
void real_fit(real_format *format, double value);
void real_put(ck_buffer *out, const real_format *format, double value);

/* A tensor of rank 0 is written with all its digits. */
void real_put_scalar(ck_buffer *out, double value, ck_dtype dtype);
void real_put_complex_scalar(ck_buffer *out, double real, double imaginary);

#endif
