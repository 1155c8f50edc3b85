/* Steele and White's method, in exact arithmetic: divide out digits until what is left lies within half the gap to a
 * neighbouring float. */
#include "digits.h"

#include <math.h>

#include "base/bytes.h"

enum { LIMBS = 40 }; /* 2^1075, with room for ALL_DIGITS more digits */

typedef struct natural {
	size_t size;
	uint32_t limbs[LIMBS];
} natural;

static uint64_t limb(const natural *number, size_t index)
{
	return index < number->size ? number->limbs[index] : 0;
}

static void multiply(natural *number, uint32_t factor)
{
	uint64_t carry = 0;
	for (size_t i = 0; i < number->size; i++, carry >>= 32) {
		carry += (uint64_t)number->limbs[i] * factor;
		number->limbs[i] = (uint32_t)carry;
	}
	if (carry)
		number->limbs[number->size++] = (uint32_t)carry;
}

/* Negative powers count as 0. */
static void set(natural *number, uint64_t value, int twos, int tens)
{
	number->limbs[0] = (uint32_t)value;
	number->limbs[1] = (uint32_t)(value >> 32);
	number->size = value >> 32 ? 2 : 1;
	for (; twos > 0; twos -= 31)
		multiply(number, 1U << (twos < 31 ? twos : 31));
	for (; tens > 0; tens--)
		multiply(number, 10);
}

static void subtract(natural *number, const natural *less)
{
	uint64_t borrow = 0;
	for (size_t i = 0; i < number->size; i++) {
		uint64_t difference = number->limbs[i] - limb(less, i) - borrow;
		number->limbs[i] = (uint32_t)difference;
		borrow = difference >> 63;
	}
}

/* The sign of a + times * b - c. */
static int compare(const natural *a, uint32_t times, const natural *b, const natural *c)
{
	int64_t carry = 0;
	bool equal = true;
	for (size_t i = 0, size = ck_max(ck_max(a->size, b->size), c->size); i < size; i++, carry >>= 32) {
		carry += (int64_t)(limb(a, i) + times * limb(b, i)) - (int64_t)limb(c, i);
		equal = equal && !(uint32_t)carry;
	}
	return carry < 0 ? -1 : carry > 0 || !equal;
}

/* What is left of the value is rest / unit, in units of the next digit. */
typedef struct division {
	natural rest, unit;
	natural margin;    /* half the gap to the float below */
	uint32_t widening; /* 2 if the gap above is twice that, else 1 */
	bool even;         /* then a decimal halfway to a neighbour still reads back as this value */
} division;

static void start(division *state, double size, ck_dtype dtype, int exponent)
{
	const int bits = dtype == CK_F16 ? 11 : dtype == CK_F32 ? 24 : 53;
	const int lowest = dtype == CK_F16 ? -24 : dtype == CK_F32 ? -149 : -1074;
	const int last_place = ilogb(size) + 1 - bits > lowest ? ilogb(size) + 1 - bits : lowest;
	const uint64_t mantissa = (uint64_t)ldexp(size, -last_place);
	state->widening = mantissa == (uint64_t)1 << (bits - 1) && last_place > lowest ? 2 : 1;
	state->even = mantissa % 2 == 0;
	set(&state->rest, 4 * mantissa, last_place, -exponent);
	set(&state->margin, 2 / state->widening, last_place, -exponent);
	set(&state->unit, 4, -last_place, exponent);
}

static bool below_unit(const division *state)
{
	return compare(&state->rest, 0, &state->rest, &state->unit) < 0;
}

static void round_up(decimal *number)
{
	while (number->count && number->digits[number->count - 1] == '9')
		number->count--;
	if (number->count) {
		number->digits[number->count - 1]++;
	} else {
		number->digits[number->count++] = '1';
		number->exponent++;
	}
}

static void divide(division *state, decimal *number, digit_limits limits)
{
	for (;; multiply(&state->rest, 10), multiply(&state->margin, 10)) {
		char digit = '0';
		for (; !below_unit(state); digit++)
			subtract(&state->rest, &state->unit);
		number->digits[number->count++] = digit;
		bool may_round_down = compare(&state->rest, 0, &state->rest, &state->margin) < state->even;
		bool may_round_up = compare(&state->rest, state->widening, &state->margin, &state->unit) > -state->even;
		bool at_limit = number->count == limits.most || number->count - 1 - number->exponent >= limits.places;
		if (!at_limit && (number->count < limits.least || (!may_round_down && !may_round_up)))
			continue;
		int past_half = compare(&state->rest, 1, &state->rest, &state->unit);
		if (may_round_down == may_round_up ? past_half > 0 || (!past_half && digit % 2) : may_round_up)
			round_up(number);
		return;
	}
}

decimal decimal_of(double value, ck_dtype dtype, digit_limits limits)
{
	decimal number = { .count = 0 };
	if (value == 0)
		return number;
	division state;
	number.exponent = (int)floor(log10(fabs(value)) + 1e-9); /* right, or one too high */
	start(&state, fabs(value), dtype, number.exponent);
	if (below_unit(&state))
		start(&state, fabs(value), dtype, --number.exponent);
	divide(&state, &number, limits);
	while (number.digits[number.count - 1] == '0')
		number.count--;
	return number;
}
