/* f32, f16 and bf16 in every direction. */
#ifndef CK_KERNEL_VECTOR_FLOATS_H
#define CK_KERNEL_VECTOR_FLOATS_H

#include "kernel/vector/lanes.h"

enum { FLOAT_STEP = 2 * LANES, FLOAT_GROUP = 256 };

INLINE size_t width_of(ck_dtype dtype)
{
	return dtype == CK_F32 ? 4 : 2;
}

INLINE f32v load_floats(ck_dtype from, const uint8_t *in, size_t index)
{
	in += index * width_of(from);
	return from == CK_F16 ? load_f16(in) : from == CK_BF16 ? load_bf16(in) : (f32v)load_bits(in);
}

/* Rounds the top half to nearest even. Not for a NaN. */
INLINE u32v round_to_bf16(f32v values)
{
	return (u32v)values + 0x7fff + ((u32v)values >> 16 & 1);
}

INLINE void store_floats(ck_dtype to, uint8_t *out, f32v first, f32v second)
{
	if (to == CK_BF16) {
		store_top_halves(out, round_to_bf16(first), round_to_bf16(second));
	} else if (to == CK_F16) {
		store_f16(out, first);
		store_f16(out + VECTOR_BYTES / 2, second);
	} else {
		store_f32(out, first);
		store_f32(out + VECTOR_BYTES, second);
	}
}

INLINE i32v raise_peak(i32v peak, f32v first, f32v second)
{
	return pick(SIGNED_MAX, 4, peak, pick(SIGNED_MAX, 4, magnitude((i32v)first), magnitude((i32v)second)));
}

INLINE size_t convert_floats(ck_dtype to, uint8_t *out, ck_dtype from, const uint8_t *in, size_t count)
{
	const int32_t limit = (int32_t)(to == CK_F16 ? CK_F16_OVERFLOW : CK_BF16_OVERFLOW);
	count -= count % FLOAT_STEP;
	for (size_t done = 0; done < count; done += FLOAT_GROUP) {
		i32v peak = { 0 };
		for (size_t i = done, end = ck_min(done + FLOAT_GROUP, count); i < end; i += FLOAT_STEP) {
			f32v first = load_floats(from, in, i), second = load_floats(from, in, i + LANES);
			store_floats(to, out + i * width_of(to), first, second);
			peak = raise_peak(peak, first, second);
		}
		if (to != CK_F32 && any(peak >= limit))
			return done;
	}
	return count;
}

#define FLOAT_SHORTCUT(from, to)                                                                                       \
	static size_t from##_to_##to(void *out, const void *in, size_t count)                                          \
	{                                                                                                              \
		return convert_floats(CK_##to, out, CK_##from, in, count);                                             \
	}
FLOAT_SHORTCUT(F32, F16)
FLOAT_SHORTCUT(F32, BF16)
FLOAT_SHORTCUT(F16, F32)
FLOAT_SHORTCUT(F16, BF16)
FLOAT_SHORTCUT(BF16, F32)
FLOAT_SHORTCUT(BF16, F16)

static void decode_f16(float *out, const void *in, size_t count)
{
	for (size_t i = F16_to_F32(out, in, count); i < count; i++)
		out[i] = from_f16(ck_load16((const uint8_t *)in + 2 * i));
}

static void decode_bf16(float *out, const void *in, size_t count)
{
	for (size_t i = BF16_to_F32(out, in, count); i < count; i++)
		out[i] = ck_bf16_to_f32(ck_load16((const uint8_t *)in + 2 * i));
}

static uint32_t peak_f32(const void *in, size_t count)
{
	i32v peaks = { 0 };
	uint64_t peak = 0;
	size_t i = 0;
	for (; i + FLOAT_STEP <= count; i += FLOAT_STEP)
		peaks = raise_peak(peaks, load_floats(CK_F32, in, i), load_floats(CK_F32, in, i + LANES));
	for (; i < count; i++)
		peak = ck_max(peak, ck_load32((const uint8_t *)in + 4 * i) & ~CK_F32_SIGN);
	for (size_t lane = 0; lane < LANES; lane++)
		peak = ck_max(peak, (uint32_t)peaks[lane]);
	return (uint32_t)peak;
}

static void add_floats(ck_kernels *kernels)
{
	kernels->peak = peak_f32;
	kernels->decode[CK_F16] = decode_f16;
	kernels->decode[CK_BF16] = decode_bf16;
	kernels->shortcut[CK_F16].from_f32 = F32_to_F16;
	kernels->shortcut[CK_F16].from_bf16 = BF16_to_F16;
	kernels->shortcut[CK_BF16].from_f32 = F32_to_BF16;
	kernels->shortcut[CK_BF16].from_f16 = F16_to_BF16;
	kernels->shortcut[CK_F32].from_f16 = F16_to_F32;
	kernels->shortcut[CK_F32].from_bf16 = BF16_to_F32;
}

#endif
