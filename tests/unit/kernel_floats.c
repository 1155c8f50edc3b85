/* Every value of the 16-bit and 8-bit floats, and both sides of every rounding boundary, on every instruction set.
 * What is expected comes from the formats' definitions, worked out in doubles. */
#include <math.h>

#include "base/bytes.h"
#include "kernel_check.h"

typedef struct format {
	ck_dtype type;
	int fraction_bits, bias;
	uint32_t sign, limit; /* the sign bit; the first code that is not finite */
	bool has_infinity;
} format;

static const format formats[] = {
	{ CK_F16, 10, 15, 0x8000, 0x7c00, true },
	{ CK_BF16, 7, 127, 0x8000, 0x7f80, true },
	{ CK_F8_E4M3, 3, 7, 0x80, 0x7f, false },
	{ CK_F8_E5M2, 2, 15, 0x80, 0x7c, true },
};

enum { MOST = 3 << 16, GUARD = 64, FILLER = 0xa5 };

/* Values of one type, and the codes that they must become. */
static uint8_t inputs[MOST * sizeof(double)];
static uint32_t codes[MOST];

/* As if every code were finite. */
static double size_of(const format *f, uint32_t code)
{
	int exponent = (int)(code >> f->fraction_bits), one = 1 << f->fraction_bits;
	return ldexp(code % one + (exponent ? one : 0), (exponent ? exponent : 1) - f->bias - f->fraction_bits);
}

static double value_of(const format *f, uint32_t code)
{
	uint32_t rest = code & ~f->sign;
	double size = rest < f->limit ? size_of(f, rest) : rest == f->limit && f->has_infinity ? INFINITY : NAN;
	return code & f->sign ? -size : size;
}

/* To nearest, ties to even. `limit`, with the sign, for a value that is too large. */
static uint32_t code_of(const format *f, double value)
{
	uint32_t low = 0, high = f->limit;
	while (high - low > 1)
		*(size_of(f, (low + high) / 2) <= fabs(value) ? &low : &high) = (low + high) / 2;
	double midpoint = (size_of(f, low) + size_of(f, high)) / 2;
	bool up = fabs(value) > midpoint || (fabs(value) == midpoint && low % 2);
	return (up ? high : low) | (signbit(value) ? f->sign : 0);
}

static void put_wide(ck_dtype type, size_t index, double value)
{
	if (type == CK_F32)
		memcpy(inputs + 4 * index, &(float){ (float)value }, 4);
	else
		memcpy(inputs + 8 * index, &value, 8);
}

static void put_narrow(const format *f, size_t index, uint32_t code)
{
	ck_store(inputs + ck_dtype_span(f->type, index), code, ck_dtype_block_bytes(f->type));
}

/* Converts the first `count` inputs, off alignment. The result lasts until the next call. */
static const uint8_t *convert(ck_isa isa, ck_dtype to, ck_dtype from, size_t count, ck_convert_status status)
{
	static uint8_t out[1 + sizeof inputs + GUARD];
	size_t size = ck_dtype_span(to, count);
	uint8_t *in = skewed_copy(inputs, ck_dtype_span(from, count), 1);
	memset(out, FILLER, 1 + size + GUARD);
	EXPECT_THAT(ck_convert_on(kernels_for(isa), to, out + 1, from, in + 1, count) == status, "%s, %s to %s: status",
	            ck_isa_name(isa), ck_dtype_name(from), ck_dtype_name(to));
	for (size_t i = 0; i < GUARD; i++)
		EXPECT(out[0] == FILLER && out[1 + size + i] == FILLER);
	free(in);
	return out + 1;
}

/* Any NaN is as good as another. */
static void expect_codes(const format *to, ck_dtype from, size_t count)
{
	for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa)) {
		const uint8_t *out = convert(isa, to->type, from, count, CK_CONVERTED);
		for (size_t i = 0; i < count; i++) {
			uint32_t got = to->sign > 0xff ? ck_load16(out + 2 * i) : out[i];
			if (got != codes[i] && !(isnan(value_of(to, got)) && isnan(value_of(to, codes[i]))))
				EXPECT_THAT(false, "%s, %s to %s: element %zu is %#x, not %#x", ck_isa_name(isa),
				            ck_dtype_name(from), ck_dtype_name(to->type), i, got, codes[i]);
		}
	}
}

static void expect_widening(const format *from, ck_dtype to, size_t count)
{
	for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa)) {
		const uint8_t *out = convert(isa, to, from->type, count, CK_CONVERTED);
		for (uint32_t code = 0; code < count; code++) {
			double want = value_of(from, code), got;
			float single;
			if (to == CK_F32)
				got = *(float *)memcpy(&single, out + 4 * code, 4);
			else
				memcpy(&got, out + 8 * code, 8);
			EXPECT_THAT(isnan(want) ? isnan(got) : got == want && !signbit(got) == !signbit(want),
			            "%s, %#x is %g", ck_isa_name(isa), code, got);
		}
	}
}

static void widens(const format *from)
{
	for (uint32_t code = 0; code < 2 * from->sign; code++)
		put_narrow(from, code, code);
	expect_widening(from, CK_F32, 2 * from->sign);
	expect_widening(from, CK_F64, 2 * from->sign);
	for (size_t count = 0; count < 70; count++)
		expect_widening(from, CK_F32, count);
}

static double step_from(ck_dtype type, double value, double toward)
{
	return type == CK_F32 ? nextafterf((float)value, (float)toward) : nextafter(value, toward);
}

/* An f64 that went by way of the nearest f32 would land on the tie. */
static void rounds_at_every_boundary(const format *to, ck_dtype from)
{
	size_t count = 0;
	for (uint32_t code = 0; code < 2 * to->sign; code++) {
		if ((code & ~to->sign) + 1 >= to->limit)
			continue;
		double midpoint = (value_of(to, code) + value_of(to, code + 1)) / 2;
		put_wide(from, count, step_from(from, midpoint, 0));
		codes[count++] = code;
		put_wide(from, count, midpoint);
		codes[count++] = code + code % 2;
		put_wide(from, count, step_from(from, midpoint, 2 * midpoint));
		codes[count++] = code + 1;
	}
	expect_codes(to, from, count);
	for (count = 0; count < 70; count++)
		expect_codes(to, from, count);
}

static void expect_status(const format *to, ck_dtype from, double value, ck_convert_status status)
{
	enum { COUNT = 291 };
	for (size_t at = 0; at < COUNT; at += 29) {
		for (size_t i = 0; i < COUNT; i++)
			put_wide(from, i, i == at ? value : 1);
		for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa))
			convert(isa, to->type, from, COUNT, status);
	}
}

static void reports_overflow(const format *to, ck_dtype from)
{
	double edge = (size_of(to, to->limit - 1) + size_of(to, to->limit)) / 2;
	expect_status(to, from, step_from(from, edge, 0), CK_CONVERTED);
	expect_status(to, from, edge, to->limit % 2 ? CK_CONVERTED : CK_CONVERT_OVERFLOW);
	expect_status(to, from, -step_from(from, edge, INFINITY), CK_CONVERT_OVERFLOW);
	expect_status(to, from, INFINITY, to->has_infinity ? CK_CONVERTED : CK_CONVERT_NOT_FINITE);
	expect_status(to, from, NAN, CK_CONVERTED);
}

static void converts_every_value(const format *to, const format *from)
{
	size_t count = 0;
	for (uint32_t code = 0; code < 2 * from->sign; code++) {
		double value = value_of(from, code);
		uint32_t want = isnan(value) ? to->sign - 1 : code_of(to, value);
		if ((want & ~to->sign) == to->limit && !isnan(value) && !(isinf(value) && to->has_infinity))
			continue;
		put_narrow(from, count, code);
		codes[count++] = want;
	}
	expect_codes(to, from->type, count);
}

static void e8m0_widens_to_its_power_of_two(void)
{
	for (int code = 0; code < 256; code++) {
		float value;
		EXPECT(ck_convert(CK_F32, &value, CK_E8M0, &(uint8_t){ code }, 1) == CK_CONVERTED);
		EXPECT_THAT(code == 255 ? isnan(value) : value == ldexpf(1, code - 127), "%d gives %g", code, value);
	}
}

int main(void)
{
	RUN(e8m0_widens_to_its_power_of_two);
	for (const format *f = formats; f < formats + CK_COUNT(formats); f++) {
		widens(f);
		rounds_at_every_boundary(f, CK_F32);
		rounds_at_every_boundary(f, CK_F64);
		reports_overflow(f, CK_F32);
		reports_overflow(f, CK_F64);
		for (const format *from = formats; from < formats + CK_COUNT(formats); from++)
			if (from != f)
				converts_every_value(f, from);
		test_report(ck_dtype_name(f->type));
	}
	return test_status();
}
