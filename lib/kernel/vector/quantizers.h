/* Vector quantizers for q8_0, q4_0, q4_1, q5_0, q5_1 and mxfp4. They give the bytes of ggml's quantize_row_TYPE_ref,
 * and stop at a block that is not ordinary (see ck_shortcut), which scalar/quantizers.c then takes. They work on a
 * *group* of blocks, one to a lane: first the scales, from extremes found on the stored bits, then each block's
 * codes. */
#ifndef CK_KERNEL_VECTOR_QUANTIZERS_H
#define CK_KERNEL_VECTOR_QUANTIZERS_H

#include "kernel/blocks.h"
#include "kernel/vector/floats.h"

enum { BLOCK = 32, GROUP = BLOCK * LANES, PREFETCH_BYTES = 2048 };

/* From this mantissa on, log2f of an f32 might round up to a whole number, which changes mxfp4's exponent. */
enum { NEAR_POWER = 0x7fff80 };

typedef struct group_scales {
	float inverse[LANES], least[LANES];
	uint16_t scale[LANES], offset[LANES]; /* as stored */
} group_scales;

/* Each block's minimum or maximum, as its stored bits at the top of a lane. Read as integers, floats of one sign are in
 * order, so nothing is converted first. */
INLINE i32v extremes(extreme which, bool of_magnitudes, ck_dtype from, const uint8_t *in)
{
	const size_t width = width_of(from);
	const int32_t kept = !of_magnitudes ? -1 : width == 2 ? 0x7fff7fff : INT32_MAX;
	i32v blocks[LANES];
	UNROLLED
	for (size_t b = 0; b < LANES; b++, in += BLOCK * width) {
		blocks[b] = load_bits(in) & kept;
		UNROLLED
		for (size_t at = VECTOR_BYTES; at < BLOCK * width; at += VECTOR_BYTES)
			blocks[b] = pick(which, width, blocks[b], load_bits(in + at) & kept);
	}
	i32v found = pick_across(which, width, blocks);
	return width == 4 ? found : pick(which, 2, found, (i32v)((u32v)found << 16)) & ~0xffff;
}

/* The f32 for a result of `extremes`. An f16's infinities and NaNs come out finite, but is_huge still catches them. */
INLINE f32v value_of(ck_dtype from, i32v extreme_bits)
{
	return from == CK_F16 ? (f32v)(extreme_bits >> 3 & ~0x70000000) * 0x1p112F : (f32v)extreme_bits;
}

/* Where +x and -x tie for the extreme, or +0 and -0, ggml keeps the first in the block, which decides the sign. */
static i32v break_ties(size_t width, const uint8_t *in, i32v tied, i32v extreme_bits)
{
	for (size_t b = 0; b < LANES; b++) {
		if (!tied[b])
			continue;
		const uint8_t *at = in + b * BLOCK * width;
		uint32_t bits;
		do {
			bits = width == 2 ? (uint32_t)ck_load16(at) << 16 : ck_load32(at);
			at += width;
		} while ((bits ^ (uint32_t)extreme_bits[b]) & ~CK_F32_SIGN);
		extreme_bits[b] = (int32_t)bits;
	}
	return extreme_bits;
}

/* Whether a value could overflow an f16 scale or offset, or is a NaN. */
INLINE i32v is_huge(f32v values)
{
	return magnitude((i32v)values) > bits_of(65504);
}

/* Whether a value is so small that the inverse of its scale could overflow. */
INLINE i32v is_tiny(f32v values)
{
	return (magnitude((i32v)values) < bits_of(0x1p-100F)) & (magnitude((i32v)values) != 0);
}

INLINE void set_scales(group_scales *group, f32v scales)
{
	store_f16(group->scale, scales);
	store_f32(group->inverse, (f32v)((i32v)(1 / scales) & (scales != 0)));
}

/* Each scale_* function finds a group's scales, and returns false if some block is not ordinary. */
INLINE bool scale_q8_0(group_scales *group, ck_dtype from, const uint8_t *in)
{
	f32v peaks = value_of(from, extremes(SIGNED_MAX, true, from, in));
	set_scales(group, peaks / 127);
	return !any(is_huge(peaks) | is_tiny(peaks));
}

INLINE bool scale_to_peak(group_scales *group, float levels, ck_dtype from, const uint8_t *in)
{
	i32v above = extremes(SIGNED_MAX, false, from, in), below = extremes(UNSIGNED_MAX, false, from, in);
	i32v depth = magnitude(below) & (below < 0), height = above & (above > 0);
	i32v bits = choose(depth > height, below, height), tied = (depth == height) & (height != 0);
	if (any(tied))
		bits = break_ties(width_of(from), in, tied, bits);
	f32v peaks = value_of(from, bits);
	set_scales(group, peaks / (-levels / 2));
	return !any(is_huge(peaks) | is_tiny(peaks));
}

INLINE bool scale_to_range(group_scales *group, float levels, ck_dtype from, const uint8_t *in)
{
	i32v above = extremes(SIGNED_MAX, false, from, in), below = extremes(UNSIGNED_MAX, false, from, in);
	i32v nearest_zero = extremes(SIGNED_MIN, false, from, in); /* in a block of one sign */
	i32v least_bits = choose(below < 0, below, nearest_zero), tied = least_bits == INT32_MIN;
	if (any(tied))
		least_bits = break_ties(width_of(from), in, tied, least_bits);
	f32v least = value_of(from, least_bits), greatest = value_of(from, choose(above < 0, nearest_zero, above));
	set_scales(group, (greatest - least) / (levels - 1));
	store_f32(group->least, least);
	store_f16(group->offset, least);
	return !any(is_huge(least) | is_huge(greatest) | is_tiny(greatest - least));
}

/* The inverse is one ulp below 2 / scale, so values count halves of a level, and truncation sends a tie to the smaller
 * level, as ggml's best_index_mxfp4 does. */
INLINE bool scale_mxfp4(group_scales *group, ck_dtype from, const uint8_t *in)
{
	f32v peaks = value_of(from, extremes(SIGNED_MAX, true, from, in));
	i32v bits = (i32v)peaks, exponents = ((bits >> 23) - 2) & (bits != 0);
	u32v inverses = ((u32v)(256 - exponents) << 23) - 1;
	store_f32(group->inverse, (f32v)((i32v)inverses & (bits != 0)));
	UNROLLED
	for (size_t b = 0; b < LANES; b++)
		group->scale[b] = (uint16_t)exponents[b];
	return !any(is_huge(peaks) | is_tiny(peaks) | ((bits & 0x7fffff) >= (int)NEAR_POWER));
}

INLINE float levels_of(ck_dtype to)
{
	return to == CK_Q4_0 || to == CK_Q4_1 ? 16 : 32;
}

INLINE bool has_offset(ck_dtype to)
{
	return to == CK_Q4_1 || to == CK_Q5_1;
}

INLINE bool find_scales(group_scales *group, ck_dtype to, ck_dtype from, const uint8_t *in)
{
	if (to == CK_Q8_0)
		return scale_q8_0(group, from, in);
	if (to == CK_MXFP4)
		return scale_mxfp4(group, from, in);
	if (has_offset(to))
		return scale_to_range(group, levels_of(to), from, in);
	return scale_to_peak(group, levels_of(to), from, in);
}

INLINE i32v code_lanes(ck_dtype to, f32v values, const group_scales *group, size_t b)
{
	f32v scaled = (has_offset(to) ? values - group->least[b] : values) * group->inverse[b];
	if (to == CK_Q8_0)
		return round_away(scaled);
	if (to != CK_MXFP4)
		scaled += has_offset(to) ? 0.5F : levels_of(to) / 2 + 0.5F;
	return __builtin_convertvector(scaled, i32v);
}

/* FP4 codes from values that count halves of a level. The levels are 0, 1, 2, 3, 4, 6, 8 and 12, and zero takes no
 * sign. */
INLINE i8x16 fp4_codes(i8x16 halves)
{
	const i8x16 nearest = { 0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6 };
	i8x16 negative = halves < 0, size = (halves ^ negative) - negative;
	return (look_up(nearest, (size | (size > 15)) & 15) - (size > 19)) | (negative & 8);
}

/* Clamps q4_0's and q5_0's codes: only the negation of the peak can land one past the last level. */
INLINE i8x16 finish_codes(ck_dtype to, i8x16 codes)
{
	if (to == CK_Q4_0 || to == CK_Q5_0)
		return codes + (codes == (int8_t)levels_of(to));
	return to == CK_MXFP4 ? fp4_codes(codes) : codes;
}

INLINE size_t block_bytes(ck_dtype to)
{
	if (to == CK_Q8_0 || to == CK_MXFP4)
		return to == CK_Q8_0 ? sizeof(ck_block_q8_0) : sizeof(ck_block_mxfp4);
	if (has_offset(to))
		return to == CK_Q4_1 ? sizeof(ck_block_q4_1) : sizeof(ck_block_q5_1);
	return to == CK_Q4_0 ? sizeof(ck_block_q4_0) : sizeof(ck_block_q5_0);
}

/* All six layouts are one list of fields with some left out: scale, offset, fifth bits, then codes or nibbles. */
INLINE void store_block(ck_dtype to, uint8_t *out, const group_scales *group, size_t b, i8x16 first, i8x16 second)
{
	uint8_t *last = out + block_bytes(to) - 16;
	ck_store(out, group->scale[b], to == CK_MXFP4 ? 1 : 2);
	if (has_offset(to))
		ck_store(out + 2, group->offset[b], 2);
	if (to == CK_Q5_0 || to == CK_Q5_1) {
		ck_store(last - 4, sign_bits((i8x16)((u16x8)first << 3)) | sign_bits((i8x16)((u16x8)second << 3)) << 16,
		         4);
		first &= 15;
		second &= 15;
	}
	if (to == CK_Q8_0)
		store_bytes(last - 16, first);
	store_bytes(last, to == CK_Q8_0 ? second : first | (i8x16)((u16x8)second << 4));
}

INLINE void code_group(ck_dtype to, uint8_t *out, ck_dtype from, const uint8_t *in, const group_scales *group)
{
	for (size_t b = 0; b < LANES; b++, in += BLOCK * width_of(from), out += block_bytes(to)) {
		i32v wide[BLOCK / LANES];
		i8x16 codes[2];
		UNROLLED
		for (size_t at = 0; at < BLOCK * width_of(from); at += 64)
			__builtin_prefetch(in + PREFETCH_BYTES + at);
		UNROLLED
		for (size_t i = 0; i < BLOCK / LANES; i++)
			wide[i] = code_lanes(to, load_floats(from, in, i * LANES), group, b);
		narrow_to_bytes(codes, wide);
		store_block(to, out, group, b, finish_codes(to, codes[0]), finish_codes(to, codes[1]));
	}
}

/* Software pipelined: a group's codes are made while the next group's divisions are under way. A short last group
 * overlaps the one before. */
INLINE size_t quantize(ck_dtype to, uint8_t *out, ck_dtype from, const uint8_t *in, size_t count)
{
	group_scales groups[2];
	if (count < GROUP)
		return 0;
	for (size_t turn = 0, done = 0, previous = 0;; turn++) {
		size_t start = ck_min(done, count - GROUP);
		bool goes_on = done < count && find_scales(&groups[turn % 2], to, from, in + start * width_of(from));
		if (turn)
			code_group(to, out + previous / BLOCK * block_bytes(to), from, in + previous * width_of(from),
			           &groups[(turn - 1) % 2]);
		if (!goes_on)
			return done;
		previous = start;
		done = start + GROUP;
	}
}

#define QUANTIZER(from, to)                                                                                            \
	static size_t from##_to_##to(void *out, const void *in, size_t count)                                          \
	{                                                                                                              \
		return quantize(CK_##to, out, CK_##from, in, count);                                                   \
	}
QUANTIZER(F32, Q8_0)
QUANTIZER(F16, Q8_0)
QUANTIZER(BF16, Q8_0)
QUANTIZER(F32, Q4_0)
QUANTIZER(F32, Q4_1)
QUANTIZER(F32, Q5_0)
QUANTIZER(F32, Q5_1)
QUANTIZER(F32, MXFP4)

/* Only q8_0 reads f16 and bf16 directly: for the other types that would save little, and take much code. */
static void add_quantizers(ck_kernels *kernels)
{
	kernels->shortcut[CK_Q8_0] = (ck_shortcuts){ F32_to_Q8_0, F16_to_Q8_0, BF16_to_Q8_0 };
	kernels->shortcut[CK_Q4_0].from_f32 = F32_to_Q4_0;
	kernels->shortcut[CK_Q4_1].from_f32 = F32_to_Q4_1;
	kernels->shortcut[CK_Q5_0].from_f32 = F32_to_Q5_0;
	kernels->shortcut[CK_Q5_1].from_f32 = F32_to_Q5_1;
	kernels->shortcut[CK_MXFP4].from_f32 = F32_to_MXFP4;
}

#endif
