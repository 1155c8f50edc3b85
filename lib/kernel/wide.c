#include "kernel/wide.h"

#include <math.h>

#include "kernel/half.h"

enum { BATCH = 256 };

#define LOAD_EACH(type, expression)                                                                                    \
	for (size_t i = 0; i < count; i++) {                                                                           \
		type value;                                                                                            \
		memcpy(&value, in + i * sizeof value, sizeof value);                                                   \
		out[i] = (int64_t)(expression);                                                                        \
	}                                                                                                              \
	return

/* A u64 keeps its bits. */
static void load_integers(int64_t *out, ck_dtype from, const uint8_t *in, size_t count)
{
	switch (from) {
	case CK_BOOL:
		LOAD_EACH(uint8_t, value != 0);
	case CK_I8:
		LOAD_EACH(int8_t, value);
	case CK_U8:
		LOAD_EACH(uint8_t, value);
	case CK_I16:
		LOAD_EACH(int16_t, value);
	case CK_U16:
		LOAD_EACH(uint16_t, value);
	case CK_I32:
		LOAD_EACH(int32_t, value);
	case CK_U32:
		LOAD_EACH(uint32_t, value);
	default:
		LOAD_EACH(int64_t, value);
	}
}

static inline void store_each(uint8_t *out, const int64_t *in, size_t count, size_t size)
{
	for (size_t i = 0; i < count; i++)
		ck_store(out + i * size, (uint64_t)in[i], size);
}

static void store_integers(uint8_t *out, const int64_t *in, size_t count, size_t size)
{
	if (size == 1)
		store_each(out, in, count, 1);
	else if (size == 2)
		store_each(out, in, count, 2);
	else if (size == 4)
		store_each(out, in, count, 4);
	else
		store_each(out, in, count, 8);
}

void ck_widen_integers(ck_dtype to, void *out, ck_dtype from, const void *in, size_t count)
{
	size_t in_size = ck_dtype_block_bytes(from), out_size = ck_dtype_block_bytes(to);
	int64_t values[BATCH];
	for (size_t done = 0; done < count; done += BATCH) {
		size_t n = ck_min(BATCH, count - done);
		load_integers(values, from, (const uint8_t *)in + done * in_size, n);
		store_integers((uint8_t *)out + done * out_size, values, n, out_size);
	}
}

static void store_f64(void *out, size_t index, double value)
{
	memcpy((uint8_t *)out + index * sizeof value, &value, sizeof value);
}

void ck_integers_to_f64(void *out, ck_dtype from, const void *in, size_t count)
{
	size_t in_size = ck_dtype_block_bytes(from);
	int64_t values[BATCH];
	for (size_t done = 0; done < count; done += BATCH) {
		size_t n = ck_min(BATCH, count - done);
		load_integers(values, from, (const uint8_t *)in + done * in_size, n);
		for (size_t i = 0; i < n; i++)
			store_f64(out, done + i, from == CK_U64 ? (double)(uint64_t)values[i] : (double)values[i]);
	}
}

void ck_f32_to_f64(void *out, const float *in, size_t count)
{
	for (size_t i = 0; i < count; i++)
		store_f64(out, i, in[i]);
}

static inline float round_f64(double exact, ck_rounding rounding)
{
	float nearest = (float)exact;
	if (rounding == CK_TO_NEAREST)
		return nearest;
	uint32_t toward_zero = ck_f32_bits(nearest) - (fabs((double)nearest) > fabs(exact));
	return ck_f32_from_bits(toward_zero | (islessgreater((double)nearest, exact) != 0));
}

/* Rounds to odd: the bits that do not fit an f64 set one sticky bit, far below f32's last place. */
static double integer_to_odd_f64(int64_t value, bool is_unsigned)
{
	bool negative = value < 0 && !is_unsigned;
	uint64_t size = negative ? -(uint64_t)value : (uint64_t)value;
	if (size >> 53 && size & 0x7ff)
		size = (size & ~(uint64_t)0x7ff) | 0x800;
	return negative ? -(double)size : (double)size;
}

static bool f64_to_f32(float *out, const uint8_t *in, size_t count, ck_rounding rounding)
{
	bool overflowed = false;
	for (size_t i = 0; i < count; i++) {
		double value;
		memcpy(&value, in + i * sizeof value, sizeof value);
		out[i] = round_f64(value, rounding);
		overflowed |= isinf(out[i]) && !isinf(value);
	}
	return !overflowed;
}

bool ck_round_to_f32(float *out, ck_dtype from, const void *in, size_t count, ck_rounding rounding)
{
	if (from == CK_F64)
		return f64_to_f32(out, in, count, rounding);
	size_t in_size = ck_dtype_block_bytes(from);
	int64_t values[BATCH];
	for (size_t done = 0; done < count; done += BATCH) {
		size_t n = ck_min(BATCH, count - done);
		load_integers(values, from, (const uint8_t *)in + done * in_size, n);
		for (size_t i = 0; i < n; i++)
			out[done + i] = in_size <= 2
			                        ? (float)values[i]
			                        : round_f64(integer_to_odd_f64(values[i], from == CK_U64), rounding);
	}
	return true;
}
