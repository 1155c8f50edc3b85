/* The 8-bit floats, rounded as torch rounds them. e5m2 is the top byte of an f16. e4m3 has no infinity, and its one NaN
 * is all ones. */
#ifndef CK_KERNEL_VECTOR_FP8_H
#define CK_KERNEL_VECTOR_FP8_H

#include "kernel/vector/lanes.h"

enum { FP8_RUN = 32, FP8_NAN = 0x7f, E5M2_INFINITY = 0x7c };

typedef struct fp8_format {
	int fraction_bits, bias;
	bool has_infinity;
} fp8_format;

INLINE float power_of_two(int exponent)
{
	return ck_f32_from_bits((uint32_t)(127 + exponent) << 23);
}

INLINE f32v from_fp8(fp8_format format, i32v bytes)
{
	const int least_normal = 1 << format.fraction_bits;
	i32v size = bytes & 0x7f;
	i32v normal = (size << (23 - format.fraction_bits)) + ((127 - format.bias) << 23);
	f32v subnormal = __builtin_convertvector(size, f32v) * power_of_two(1 - format.bias - format.fraction_bits);
	i32v bits = choose(size < least_normal, (i32v)subnormal, normal);
	i32v is_nan = format.has_infinity ? size > (int)E5M2_INFINITY : size == (int)FP8_NAN;
	bits |= is_nan & (int32_t)(CK_F32_INFINITY | 0x400000);
	if (format.has_infinity)
		bits |= (size == (int)E5M2_INFINITY) & (int32_t)CK_F32_INFINITY;
	return (f32v)(bits | (bytes & INT32_MIN));
}

/* As signed bytes. Too great a magnitude becomes infinity, or where there is none NaN. */
INLINE i32v to_fp8(fp8_format format, i32v bits)
{
	const int dropped = 23 - format.fraction_bits, beyond = format.has_infinity ? E5M2_INFINITY : FP8_NAN;
	const int under_half = (1 << (dropped - 1)) - 1;
	/* This number's last place is that of an FP8 subnormal, so adding it rounds to one. */
	const float rounder = power_of_two(1 - format.bias + dropped);
	i32v size = magnitude(bits);
	i32v normal = (size - ((127 - format.bias) << 23) + under_half + (size >> dropped & 1)) >> dropped;
	i32v subnormal = (i32v)((f32v)size + rounder) - bits_of(rounder);
	i32v code = choose(size < bits_of(power_of_two(1 - format.bias)), subnormal, normal);
	code = choose(code > beyond, (i32v){ 0 } + beyond, code) | ((size > (int32_t)CK_F32_INFINITY) & (int)FP8_NAN);
	return code | (bits >> 31 & -128);
}

INLINE void decode_fp8_run(fp8_format format, float *out, const uint8_t *in)
{
	i32v wide[FP8_RUN / LANES];
	widen_bytes(wide, load_bytes(in));
	widen_bytes(wide + 16 / LANES, load_bytes(in + 16));
	for (size_t i = 0; i < FP8_RUN / LANES; i++)
		store_f32(out + i * LANES, from_fp8(format, wide[i]));
}

INLINE void encode_fp8_run(fp8_format format, uint8_t *out, const float *in)
{
	i32v wide[FP8_RUN / LANES];
	i8x16 bytes[2];
	for (size_t i = 0; i < FP8_RUN / LANES; i++)
		wide[i] = to_fp8(format, load_bits(in + i * LANES));
	narrow_to_bytes(bytes, wide);
	store_bytes(out, bytes[0]);
	store_bytes(out + 16, bytes[1]);
}

/* A short last run goes through a padded copy. */
INLINE void decode_fp8(fp8_format format, float *out, const uint8_t *in, size_t count)
{
	uint8_t padded[FP8_RUN] = { 0 };
	float values[FP8_RUN];
	size_t whole = count - count % FP8_RUN;
	memcpy(padded, in + whole, count - whole);
	for (size_t at = 0; at < count; at += FP8_RUN)
		decode_fp8_run(format, at < whole ? out + at : values, at < whole ? in + at : padded);
	memcpy(out + whole, values, (count - whole) * sizeof *out);
}

INLINE void encode_fp8(fp8_format format, uint8_t *out, const float *in, size_t count)
{
	float padded[FP8_RUN] = { 0 };
	uint8_t bytes[FP8_RUN];
	size_t whole = count - count % FP8_RUN;
	memcpy(padded, in + whole, (count - whole) * sizeof *in);
	for (size_t at = 0; at < count; at += FP8_RUN)
		encode_fp8_run(format, at < whole ? out + at : bytes, at < whole ? in + at : padded);
	memcpy(out + whole, bytes, count - whole);
}

#define FP8_KERNELS(name, ...)                                                                                         \
	static void decode_##name(float *out, const void *in, size_t count)                                            \
	{                                                                                                              \
		decode_fp8((fp8_format){ __VA_ARGS__ }, out, in, count);                                               \
	}                                                                                                              \
	static void encode_##name(void *out, const float *in, size_t count)                                            \
	{                                                                                                              \
		encode_fp8((fp8_format){ __VA_ARGS__ }, out, in, count);                                               \
	}
FP8_KERNELS(e4m3, .fraction_bits = 3, .bias = 7)
FP8_KERNELS(e5m2, .fraction_bits = 2, .bias = 15, .has_infinity = true)

static void add_fp8(ck_kernels *kernels)
{
	kernels->decode[CK_F8_E4M3] = decode_e4m3;
	kernels->encode[CK_F8_E4M3] = encode_e4m3;
	kernels->decode[CK_F8_E5M2] = decode_e5m2;
	kernels->encode[CK_F8_E5M2] = encode_e5m2;
}

#endif
