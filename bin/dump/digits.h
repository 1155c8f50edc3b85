/* The fewest decimal digits that tell a float from its neighbours. */
#ifndef CK_DUMP_DIGITS_H
#define CK_DUMP_DIGITS_H

#include "ck/dtype.h"

enum { ALL_DIGITS = 20 };

/* d.ddd times ten to the exponent, without trailing zeros. Zero has no digits. */
typedef struct decimal {
	char digits[ALL_DIGITS];
	int count, exponent;
} decimal;

/* Digits stop, rounded, at `most` in all or at `places` after the point, but not before there are `least`. */
typedef struct digit_limits {
	int least, most, places;
} digit_limits;

/* Of the magnitude of a finite value of `dtype`: f16, f32 or f64. */
decimal decimal_of(double value, ck_dtype dtype, digit_limits limits);

#endif
