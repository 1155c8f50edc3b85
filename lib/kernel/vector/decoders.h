/* The decoders of block types. Each matches ggml's dequantize_row_TYPE, roundings included: it unpacks 16 codes at a
 * time into signed bytes, and scales them. blocks.h has the layouts. */
#ifndef CK_KERNEL_VECTOR_DECODERS_H
#define CK_KERNEL_VECTOR_DECODERS_H

#include "kernel/blocks.h"
#include "kernel/vector/lanes.h"

#define EACH_BLOCK(name, elements)                                                                                     \
	for (const ck_block_##name *block = in; count; count -= (elements), out += (elements), block++)

SHARED void put(float *out, i8x16 codes, float scale)
{
	i32v wide[16 / LANES];
	widen_bytes(wide, codes);
	UNROLLED
	for (size_t i = 0; i < 16 / LANES; i++)
		store_f32(out + i * LANES, __builtin_convertvector(wide[i], f32v) * scale);
}

SHARED void put_offset(float *out, i8x16 codes, float scale, float offset)
{
	i32v wide[16 / LANES];
	widen_bytes(wide, codes);
	UNROLLED
	for (size_t i = 0; i < 16 / LANES; i++)
		store_f32(out + i * LANES, __builtin_convertvector(wide[i], f32v) * scale + offset);
}

INLINE i8x16 nibbles(const uint8_t *in, size_t half)
{
	return bit_field(load_bytes(in), 4 * half, 4, 0);
}

/* The 2-bit fields of 16 elements, from element 16 * `part` of a block of 256, moved to bit `to_bit`. */
INLINE i8x16 pairs(const uint8_t *in, size_t part, size_t to_bit)
{
	return bit_field(load_bytes(in + part / 8 * 32 + part % 2 * 16), part / 2 % 4 * 2, 2, to_bit);
}

INLINE i8x16 high_bits(const uint8_t *in, size_t part, size_t to_bit)
{
	return bit_field(load_bytes(in + part % 2 * 16), part / 2, 1, to_bit);
}

INLINE u64x2 repeat_bytes(uint8_t first, uint8_t second)
{
	const uint64_t ones = 0x0101010101010101;
	return (u64x2){ first * ones, second * ones };
}

/* Byte i is -1 if bit i is set, else 0. */
INLINE i8x16 spread_bits(uint32_t bits)
{
	const i8x16 own_bit = (i8x16)(u64x2){ 0x8040201008040201, 0x8040201008040201 };
	return ((i8x16)repeat_bytes((uint8_t)bits, (uint8_t)(bits >> 8)) & own_bit) == own_bit;
}

static void decode_q4_0(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q4_0, 32)
	{
		float scale = from_f16(block->scale);
		put(out, nibbles(block->nibbles, 0) - 8, scale);
		put(out + 16, nibbles(block->nibbles, 1) - 8, scale);
	}
}

static void decode_q4_1(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q4_1, 32)
	{
		float scale = from_f16(block->scale), offset = from_f16(block->offset);
		put_offset(out, nibbles(block->nibbles, 0), scale, offset);
		put_offset(out + 16, nibbles(block->nibbles, 1), scale, offset);
	}
}

INLINE i8x16 five_bits(const uint8_t *low, uint32_t high, size_t half)
{
	return nibbles(low, half) | (spread_bits(high >> 16 * half) & 16);
}

static void decode_q5_0(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q5_0, 32)
	{
		float scale = from_f16(block->scale);
		put(out, five_bits(block->nibbles, block->high, 0) - 16, scale);
		put(out + 16, five_bits(block->nibbles, block->high, 1) - 16, scale);
	}
}

static void decode_q5_1(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q5_1, 32)
	{
		float scale = from_f16(block->scale), offset = from_f16(block->offset);
		put_offset(out, five_bits(block->nibbles, block->high, 0), scale, offset);
		put_offset(out + 16, five_bits(block->nibbles, block->high, 1), scale, offset);
	}
}

static void decode_q8_0(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q8_0, 32)
	{
		float scale = from_f16(block->scale);
		put(out, load_bytes(block->codes), scale);
		put(out + 16, load_bytes(block->codes + 16), scale);
	}
}

static void decode_q1_0(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q1_0, 128)
	{
		float scale = from_f16(block->scale);
		for (size_t part = 0; part < 8; part++)
			put(out + 16 * part, ~spread_bits(ck_load16(block->signs + 2 * part)) | 1, scale);
	}
}

static void decode_q2_0(float *out, const void *in, size_t count)
{
	const i8x16 own_byte = { 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3 };
	const i8x16 low_bit = (i8x16)((u32x4){ 0 } + 0x40100401), high_bit = (i8x16)((u32x4){ 0 } + 0x80200802);
	EACH_BLOCK(q2_0, 64)
	{
		float scale = from_f16(block->scale);
		for (size_t part = 0; part < 4; part++) {
			i8x16 bytes = look_up(load_bytes(block->fours), own_byte + (int8_t)(4 * part));
			put(out + 16 * part, ((bytes & low_bit) == 0) + (((bytes & high_bit) != 0) & 2), scale);
		}
	}
}

static void decode_q2_k(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q2_k, 256)
	{
		float scales[16], offsets[16];
		put(scales, nibbles(block->scales, 0), from_f16(block->scale));
		put(offsets, nibbles(block->scales, 1), -from_f16(block->min_scale));
		for (size_t part = 0; part < 16; part++)
			put_offset(out + 16 * part, pairs(block->pairs, part, 0), scales[part], offsets[part]);
	}
}

/* q3_k's 16 scales of 6 bits: 8 bytes hold their low 4 bits, and the next 4 bytes their high 2. */
INLINE i8x16 q3_k_scales(const uint8_t *in)
{
	uint64_t low = ck_load64(in);
	uint32_t high = ck_load32(in + 8);
	return ((i8x16)(u64x2){ low, low >> 4 } & 15) |
	       bit_field((i8x16)(u32x4){ high, high >> 2, high >> 4, high >> 6 }, 0, 2, 4);
}

static void decode_q3_k(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q3_k, 256)
	{
		float scales[16];
		put(scales, q3_k_scales(block->scales) - 32, from_f16(block->scale));
		for (size_t part = 0; part < 16; part++) {
			i8x16 high = bit_field(high_bits(block->high, part, 0), 0, 1, 2);
			put(out + 16 * part, (pairs(block->pairs, part, 0) | high) - 4, scales[part]);
		}
	}
}

/* Matches ggml's get_scale_min_k4, for all at once: 8 scales, then 8 minimums, of 6 bits. The first four of each have a
 * byte apiece, whose top bits belong to the last four. */
INLINE i8x16 q4_k_scales(const uint8_t *in)
{
	const uint32_t six = 0x3f3f3f3f, four = 0x0f0f0f0f, two = 0x30303030;
	uint32_t scales = ck_load32(in), minimums = ck_load32(in + 4), rest = ck_load32(in + 8);
	return (i8x16)(u32x4){ scales & six, (rest & four) | (scales >> 2 & two), minimums & six,
		               (rest >> 4 & four) | (minimums >> 2 & two) };
}

/* q4_k, or with `high` q5_k. */
INLINE void put_q4_k(float *out, i8x16 small, float scale, float min_scale, const uint8_t *low, const uint8_t *high)
{
	float scales[16], offsets[16];
	put(scales, small, scale);
	put(offsets, small, -min_scale);
	for (size_t run = 0; run < 16; run += 4) {
		UNROLLED
		for (size_t i = 0; i < 4; i++) {
			size_t part = run + i;
			i8x16 codes = nibbles(low + 8 * run + i % 2 * 16, i / 2);
			if (high)
				codes |= bit_field(high_bits(high, part, 0), 0, 1, 4);
			put_offset(out + 16 * part, codes, scales[part / 2], offsets[8 + part / 2]);
		}
	}
}

static void decode_q4_k(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q4_k, 256)
	put_q4_k(out, q4_k_scales(block->scales), from_f16(block->scale), from_f16(block->min_scale), block->nibbles,
	         NULL);
}

static void decode_q5_k(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q5_k, 256)
	put_q4_k(out, q4_k_scales(block->scales), from_f16(block->scale), from_f16(block->min_scale), block->nibbles,
	         block->high);
}

static void decode_q6_k(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q6_k, 256)
	{
		float scales[16];
		put(scales, load_bytes(block->scales), from_f16(block->scale));
		for (size_t run = 0; run < 16; run += 8) {
			UNROLLED
			for (size_t i = 0; i < 8; i++) {
				i8x16 low = nibbles(block->nibbles + 8 * run + i % 4 * 16, i / 4);
				put(out + 16 * (run + i), (low | pairs(block->pairs + 4 * run, i, 4)) - 32,
				    scales[run + i]);
			}
		}
	}
}

static void decode_q8_k(float *out, const void *in, size_t count)
{
	EACH_BLOCK(q8_k, 256)
	{
		float scale = block->scale;
		for (size_t i = 0; i < 256; i += 16)
			put(out + i, load_bytes(block->codes + i), scale);
	}
}

/* tq1_0 packs codes as the base-3 digits of the fraction byte / 256. This gives the first digit; multiplying the byte
 * by 3 brings up the next. */
INLINE i8x16 leading_trit(u8x16 fractions)
{
	return (fractions < 86) - (fractions > 170);
}

INLINE void put_five_trits(float *out, size_t stride, const uint8_t *in, float scale)
{
	u8x16 fractions = (u8x16)load_bytes(in);
	for (size_t digit = 0; digit < 5; digit++, fractions += fractions + fractions)
		put(out + digit * stride, leading_trit(fractions), scale);
}

static void decode_tq1_0(float *out, const void *in, size_t count)
{
	const u8x16 powers = { 1, 1, 1, 1, 3, 3, 3, 3, 9, 9, 9, 9, 27, 27, 27, 27 };
	EACH_BLOCK(tq1_0, 256)
	{
		float scale = from_f16(block->scale);
		uint32_t fours = ck_load32(block->fours);
		put_five_trits(out, 32, block->fives, scale);
		put_five_trits(out + 16, 32, block->fives + 16, scale);
		put_five_trits(out + 160, 16, block->fives + 32, scale);
		put(out + 240, leading_trit((u8x16)(u32x4){ fours, fours, fours, fours } * powers), scale);
	}
}

static void decode_tq2_0(float *out, const void *in, size_t count)
{
	EACH_BLOCK(tq2_0, 256)
	{
		float scale = from_f16(block->scale);
		for (size_t part = 0; part < 16; part++)
			put(out + 16 * part, pairs(block->pairs, part, 0) - 1, scale);
	}
}

INLINE void put_levels(float *out, const int8_t levels[16], const uint8_t *in, float scale)
{
	put(out, look_up(load_bytes(levels), nibbles(in, 0)), scale);
	put(out + 16, look_up(load_bytes(levels), nibbles(in, 1)), scale);
}

static void decode_iq4_nl(float *out, const void *in, size_t count)
{
	EACH_BLOCK(iq4_nl, 32)
	put_levels(out, ck_iq4_levels, block->nibbles, from_f16(block->scale));
}

/* Nibble `index` of an array, low halves first. */
INLINE uint32_t nibble_at(const uint8_t *in, size_t index)
{
	return in[index / 2] >> index % 2 * 4 & 15;
}

static void decode_iq4_xs(float *out, const void *in, size_t count)
{
	EACH_BLOCK(iq4_xs, 256)
	{
		float scale = from_f16(block->scale);
		for (size_t part = 0; part < 8; part++) {
			int small = (int)nibble_at(block->scales_low, part) | (block->scales_high >> 2 * part & 3) << 4;
			put_levels(out + 32 * part, ck_iq4_levels, block->nibbles + 16 * part,
			           scale * (float)(small - 32));
		}
	}
}

static void decode_mxfp4(float *out, const void *in, size_t count)
{
	EACH_BLOCK(mxfp4, 32)
	put_levels(out, ck_fp4_levels, block->nibbles, ck_mxfp4_scale(block->exponent));
}

/* Matches ggml_ue4m3_to_fp32: half of an unsigned e4m3, and 0 for its NaN. Shifted into an f16, an e4m3 reads 256 times
 * too small. */
INLINE float nvfp4_scale(uint8_t scale)
{
	return from_f16((uint16_t)(scale == 0x7f ? 0 : (scale & 0x7f) << 7)) * 128;
}

static void decode_nvfp4(float *out, const void *in, size_t count)
{
	EACH_BLOCK(nvfp4, 64)
	{
		for (size_t part = 0; part < 4; part++) {
			uint64_t run = ck_load64(block->nibbles + 8 * part);
			i8x16 codes = look_up(load_bytes(ck_fp4_levels), (i8x16)(u64x2){ run, run >> 4 } & 15);
			put(out + 16 * part, codes, nvfp4_scale(block->scales[part]));
		}
	}
}

static void add_decoders(ck_kernels *kernels)
{
	kernels->decode[CK_Q4_0] = decode_q4_0;
	kernels->decode[CK_Q4_1] = decode_q4_1;
	kernels->decode[CK_Q5_0] = decode_q5_0;
	kernels->decode[CK_Q5_1] = decode_q5_1;
	kernels->decode[CK_Q8_0] = decode_q8_0;
	kernels->decode[CK_Q1_0] = decode_q1_0;
	kernels->decode[CK_Q2_0] = decode_q2_0;
	kernels->decode[CK_Q2_K] = decode_q2_k;
	kernels->decode[CK_Q3_K] = decode_q3_k;
	kernels->decode[CK_Q4_K] = decode_q4_k;
	kernels->decode[CK_Q5_K] = decode_q5_k;
	kernels->decode[CK_Q6_K] = decode_q6_k;
	kernels->decode[CK_Q8_K] = decode_q8_k;
	kernels->decode[CK_TQ1_0] = decode_tq1_0;
	kernels->decode[CK_TQ2_0] = decode_tq2_0;
	kernels->decode[CK_IQ4_NL] = decode_iq4_nl;
	kernels->decode[CK_IQ4_XS] = decode_iq4_xs;
	kernels->decode[CK_MXFP4] = decode_mxfp4;
	kernels->decode[CK_NVFP4] = decode_nvfp4;
}

#endif
