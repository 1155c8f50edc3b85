#include "reals.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "digits.h"

enum { PRECISION = 8, LEAST_EXPONENT_DIGITS = 2 };

static int larger(int a, int b)
{
	return a > b ? a : b;
}

static const char *sign_of(double value, bool always)
{
	return signbit(value) && !isnan(value) ? "-" : always ? "+" : "";
}

static const char *special_name(double value)
{
	return isnan(value) ? "nan" : "inf";
}

static int sign_width(const real_format *format, double value)
{
	return *sign_of(value, format->imaginary) != 0;
}

void real_survey(real_format *format, double value)
{
	if (!isfinite(value)) {
		format->special_width = larger(format->special_width, sign_width(format, value) + 3);
	} else if (value != 0) {
		format->least = format->least != 0 ? fmin(format->least, fabs(value)) : fabs(value);
		format->greatest = fmax(format->greatest, fabs(value));
	}
}

/* NumPy makes each comparison in the array's own type, where an f16 ratio of up to 1000.25 rounds to 1000. */
static bool is_scientific(const real_format *format)
{
	if (format->least == 0)
		return false;
	const double ratio = format->greatest / format->least;
	if (format->dtype == CK_F64)
		return format->greatest >= 1e8 || format->least < 1e-4 || ratio > 1000;
	if (format->dtype == CK_F32)
		return format->greatest >= 1e6 || format->least < 1e-4F || (float)ratio > 1000;
	return format->greatest >= 1e3 || format->least < 1e-4 || (float)ratio > 1000.25;
}

static decimal positional_digits(const real_format *format, double value)
{
	return decimal_of(value, format->dtype, (digit_limits){ 0, ALL_DIGITS, PRECISION });
}

/* The point comes after the digit for 10^`units`. */
static int digits_before(const decimal *number, int units)
{
	return larger(number->exponent - units, 0) + 1;
}

static int digits_after(const decimal *number, int units)
{
	return larger(number->count - 1 - number->exponent + units, 0);
}

void real_fit(real_format *format, double value)
{
	if (!isfinite(value))
		return;
	const bool scientific = is_scientific(format);
	decimal number = scientific ? decimal_of(value, format->dtype, (digit_limits){ 0, PRECISION + 1, INT_MAX })
	                            : positional_digits(format, value);
	const int units = scientific ? number.exponent : 0;
	format->before = larger(format->before, sign_width(format, value) + digits_before(&number, units));
	format->after = larger(format->after, digits_after(&number, units));
	if (scientific)
		format->exponent_digits = larger(format->exponent_digits, LEAST_EXPONENT_DIGITS + (abs(units) >= 100));
}

static void put_spaces(ck_buffer *out, int count)
{
	for (; count > 0; count--)
		ck_put(out, " ", 1);
}

/* The digits for 10^`high` down to 10^`low`. */
static void put_places(ck_buffer *out, const decimal *number, int high, int low)
{
	for (int index = number->exponent - high; index <= number->exponent - low; index++)
		ck_put(out, index >= 0 && index < number->count ? &number->digits[index] : "0", 1);
}

static void put_digits(ck_buffer *out, const decimal *number, int units, bool point, int after)
{
	put_places(out, number, units + digits_before(number, units) - 1, units);
	ck_put(out, ".", point);
	put_places(out, number, units - 1, units - after);
}

static void put_exponent(ck_buffer *out, int exponent, int digits)
{
	ck_put_format(out, "e%+0*d", digits + 1, exponent);
}

void real_put(ck_buffer *out, const real_format *format, double value)
{
	const bool scientific = is_scientific(format);
	const int tail = 1 + format->after + (scientific ? 2 + format->exponent_digits : 0);
	const int before = larger(format->before, format->special_width - tail) - sign_width(format, value);
	const char *sign = sign_of(value, format->imaginary), *suffix = format->imaginary ? "j" : "";
	if (!isfinite(value)) {
		ck_put_format(out, "%*s%s%s%s", before + tail - 3, "", sign, special_name(value), suffix);
		return;
	}
	const digit_limits fixed = { format->after + 1, format->after + 1, INT_MAX };
	const decimal number = scientific ? decimal_of(value, format->dtype, fixed) : positional_digits(format, value);
	const int units = scientific ? number.exponent : 0,
		  after = scientific ? format->after : digits_after(&number, 0);
	put_spaces(out, before - digits_before(&number, units));
	ck_put_text(out, sign);
	put_digits(out, &number, units, true, after);
	if (scientific)
		put_exponent(out, units, format->exponent_digits);
	ck_put_text(out, suffix);
	put_spaces(out, format->after - after);
}

static void put_alone(ck_buffer *out, double value, ck_dtype dtype, bool with_sign, int least_after)
{
	ck_put_text(out, sign_of(value, with_sign));
	if (!isfinite(value)) {
		ck_put_text(out, special_name(value));
		return;
	}
	const double limit = dtype == CK_F16 ? 1e3 : dtype == CK_F32 ? 1e6 : 1e16;
	const bool scientific = value != 0 && (fabs(value) >= limit || fabs(value) < 1e-4);
	const decimal number = decimal_of(value, dtype, (digit_limits){ 0, ALL_DIGITS, INT_MAX });
	const int units = scientific ? number.exponent : 0;
	const int after = larger(digits_after(&number, units), scientific ? 0 : least_after);
	put_digits(out, &number, units, after, after);
	if (scientific)
		put_exponent(out, units, LEAST_EXPONENT_DIGITS);
}

void real_put_scalar(ck_buffer *out, double value, ck_dtype dtype)
{
	put_alone(out, value, dtype, false, 1);
}

void real_put_complex_scalar(ck_buffer *out, double real, double imaginary)
{
	const bool both = real != 0 || signbit(real);
	if (both) {
		ck_put_text(out, "(");
		put_alone(out, real, CK_F32, false, 0);
	}
	put_alone(out, imaginary, CK_F32, both, 0);
	ck_put_text(out, both ? "j)" : "j");
}
