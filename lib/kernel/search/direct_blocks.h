/* The ternary, binary and nvfp4 types, whose scales follow from their values with no search. They ignore importance. */
#ifndef CK_KERNEL_SEARCH_DIRECT_BLOCKS_H
#define CK_KERNEL_SEARCH_DIRECT_BLOCKS_H

#include "kernel/search/batch.h"

/* `count` is a multiple of 4. */
INLINE vfloat greatest_magnitude(const vfloat *x, int count)
{
	vint peak = { 0 };
	for (int i = 0; i < count; i += 4)
		peak = int_max(peak, int_max(int_max((vint)magnitude(x[i]), (vint)magnitude(x[i + 1])),
		                             int_max((vint)magnitude(x[i + 2]), (vint)magnitude(x[i + 3]))));
	return (vfloat)peak;
}

/* Rounds each x / peak, away from zero, to -1, 0 or 1, coded as 0, 1 and 2. Returns the peak.
 * Where 1 / peak overflows, ggml's casts to int are undefined; on x86 they give every element the code `overflowed`. */
OUTLINE vfloat code_trits(vuint *code, const vfloat *x, int count, int overflowed)
{
	vfloat peak = greatest_magnitude(x, count), gain = only_if(peak > 0, 1 / peak);
	vmask usable = gain < __builtin_inff();
	vint middle = (usable & 1) | (~usable & overflowed);
	gain = only_if(usable, gain);
	FILL_CODES(code, count, i, middle - (gain * x[i] >= 0.5F) + (gain * x[i] <= -0.5F))
	return peak;
}

/* Packs four bytes of tq1_0 from words of codes that lie `stride` apart. A byte is the fraction of 256, rounded up,
 * whose first digits in base 3 are its codes. */
OUTLINE vuint pack_trits(const vuint *code, int stride, int digits)
{
	vuint numbers = { 0 }, packed;
	for (int digit = 0; digit < 5; digit++)
		numbers += numbers + numbers + (digit < digits ? code[digit * stride] : (vuint){ 0 });
	FILL_CODES(&packed, 4, i, to_int((to_float((vint)(numbers >> 8 * i & 0xff)) * 256 + 242.5F) * (1.0F / 243)))
	return packed;
}

/* Matches ggml's quantize_row_tq1_0_ref. */
static void encode_tq1_0(batch *b)
{
	put_half(b->word, AT(tq1_0, scale), code_trits(b->code, b->x, DEPTH, 1));
	for (int i = 0; i < 8; i++)
		b->word[i] = pack_trits(b->code + i, 8, 5);
	for (int i = 0; i < 4; i++)
		b->word[8 + i] = pack_trits(b->code + 40 + i, 4, 5);
	*WORDS(tq1_0, fours) = pack_trits(b->code + 60, 1, 4);
}

/* Matches ggml's quantize_row_tq2_0_ref. */
static void encode_tq2_0(batch *b)
{
	put_half(b->word, AT(tq2_0, scale), code_trits(b->code, b->x, DEPTH, 1));
	pack_bits(WORDS(tq2_0, pairs), b->code, DEPTH, 32, 0, 2);
}

/* Matches ggml's quantize_row_q2_0_ref, which never uses the type's fourth level. */
static void encode_q2_0(batch *b)
{
	vuint *word = b->word;
	for (const vfloat *x = b->x; x < b->x + DEPTH; x += 64, word += WORDS_IN(q2_0)) {
		put_half(word, AT(q2_0, scale), code_trits(b->code, x, 64, 0));
		/* The product gathers the low two bits of each byte in the top byte. */
		for (int i = 0; i < 16; i++)
			put_bits(word, AT(q2_0, fours), 8 * i, (vint)(b->code[i] * 0x01041040 >> 24));
	}
}

/* Matches ggml's quantize_row_q1_0_ref: the signs, and the mean magnitude. */
static void encode_q1_0(batch *b)
{
	vuint *word = b->word;
	for (const vfloat *x = b->x; x < b->x + DEPTH; x += 128, word += WORDS_IN(q1_0)) {
		vfloat sum = { 0 };
		for (int first = 0; first < 128; first += 8) {
			vint signs = { 0 };
			UNROLLED
			for (int i = 0; i < 8; i++) {
				sum += magnitude(x[first + i]);
				signs |= (x[first + i] >= 0) & splat_int(1 << i);
			}
			put_bits(word, AT(q1_0, signs), first, signs);
		}
		put_half(word, AT(q1_0, scale), sum / 128);
	}
}

/* Matches ggml_fp32_to_ue4m3: ties round up, subnormals stay subnormal, and from 256 on everything becomes 448. */
INLINE vint to_unsigned_e4m3(vfloat value)
{
	vint normal = (((vint)value >> 19) + 1 - ((127 - 7) << 4)) >> 1;
	vfloat subnormal = lesser(value * 512 + 0.5F, splat(7));
	normal = (vint)pick(normal >= 0x78, (vfloat)splat_int(0x7e), (vfloat)normal);
	return (vint)pick(value < 0x1p-6F, (vfloat)to_int(subnormal), (vfloat)normal);
}

INLINE vfloat from_unsigned_e4m3(vint code)
{
	return pick(code < 8, to_float(code) / 512, (vfloat)((code + ((127 - 7) << 3)) << 20));
}

/* The code of the nearest of ck_fp4_levels; of two equally near, the smaller. Zero takes no sign. */
INLINE vint fp4_code(vfloat x, const vfloat midpoint[7])
{
	vint code = { 0 };
	UNROLLED
	for (int k = 0; k < 7; k++)
		code -= magnitude(x) > midpoint[k];
	return code | ((x < -midpoint[0]) & 8);
}

/* Matches ggml's quantize_row_nvfp4_ref. */
static void encode_nvfp4(batch *b)
{
	for (int g = 0; g < DEPTH / 16; g++) {
		const vfloat *x = b->x + 16 * g;
		vuint *word = b->word + g / 4 * WORDS_IN(nvfp4);
		vint stored = to_unsigned_e4m3(greatest_magnitude(x, 16) / 6);
		/* With a scale of 0, every code is 0. */
		vfloat scale = pick(stored > 0, from_unsigned_e4m3(stored), splat(__builtin_inff())), midpoint[7];
		UNROLLED
		for (int k = 0; k < 7; k++)
			midpoint[k] = (float)(ck_fp4_levels[k] + ck_fp4_levels[k + 1]) / 4 * scale;
		put_bits(word, AT(nvfp4, scales), g % 4 * 8, stored);
		word += AT(nvfp4, nibbles) / 4 + (size_t)g % 4 * 2;
		for (int i = 0; i < 16; i++)
			put_bits(word, 0, i % 8 * 8 + i / 8 * 4, fp4_code(x[i], midpoint));
	}
}

#endif
