/* Packs the scales and codes that a search chose into the blocks of kernel/blocks.h. */
#ifndef CK_KERNEL_SEARCH_LAYOUTS_H
#define CK_KERNEL_SEARCH_LAYOUTS_H

#include "kernel/search/batch.h"

enum { SMALL = 32, SMALL_BLOCKS = DEPTH / SMALL };

/* The scales of a large block's groups, or their mins (negated offsets): small integers times one f16. */
typedef struct multiples {
	vfloat unit;
	vint of[MAX_GROUPS];
} multiples;

INLINE vfloat multiple_at(const multiples *m, int g)
{
	return m->unit * to_float(m->of[g]);
}

/* Of q4_k and q5_k: eight multipliers of 6 bits go into the four bytes at `whole`, and one half of each of the last
 * four. */
OUTLINE void put_six_bits(vuint *word, size_t whole, int half, const vint *multiplier)
{
	for (int g = 0; g < 4; g++) {
		put_bits(word, whole, 8 * g, multiplier[g] | multiplier[g + 4] >> 4 << 6);
		put_bits(word, AT(q4_k, scales) + 8, 8 * g + 4 * half, multiplier[g + 4] & 15);
	}
}

/* Writes the batch's codes, in q2_k, q4_k or q5_k. */
OUTLINE void put_affine_block(batch *b, ck_dtype type, const multiples *scales, const multiples *mins)
{
	if (type == CK_Q2_K) {
		put_half(b->word, AT(q2_k, scale), scales->unit);
		put_half(b->word, AT(q2_k, min_scale), mins->unit);
		for (int g = 0; g < 16; g++)
			put_bits(b->word, AT(q2_k, scales), 8 * g, scales->of[g] | mins->of[g] << 4);
		pack_bits(WORDS(q2_k, pairs), b->code, DEPTH, 32, 0, 2);
		return;
	}
	put_half(b->word, AT(q4_k, scale), scales->unit);
	put_half(b->word, AT(q4_k, min_scale), mins->unit);
	put_six_bits(b->word, AT(q4_k, scales), 0, scales->of);
	put_six_bits(b->word, AT(q4_k, scales) + 4, 1, mins->of);
	pack_bits(type == CK_Q4_K ? WORDS(q4_k, nibbles) : WORDS(q5_k, nibbles), b->code, DEPTH, 32, 0, 4);
	if (type == CK_Q5_K)
		pack_bits(WORDS(q5_k, high), b->code, DEPTH, 32, 4, 1);
}

/* The same in q3_k, q6_k or iq4_xs, whose multipliers are signed. */
OUTLINE void put_symmetric_block(batch *b, ck_dtype type, const multiples *scales)
{
	if (type == CK_Q3_K) {
		vuint codes[4];
		FILL_CODES(codes, 16, g, scales->of[g] + 32)
		put_half(b->word, AT(q3_k, scale), scales->unit);
		pack_bits(WORDS(q3_k, scales), codes, 16, 8, 0, 4);
		pack_bits(WORDS(q3_k, scales) + 2, codes, 16, 4, 4, 2);
		pack_bits(WORDS(q3_k, pairs), b->code, DEPTH, 32, 0, 2);
		pack_bits(WORDS(q3_k, high), b->code, DEPTH, 32, 2, 1);
	} else if (type == CK_Q6_K) {
		put_half(b->word, AT(q6_k, scale), scales->unit);
		FILL_CODES(WORDS(q6_k, scales), 16, g, scales->of[g] & 0xff)
		pack_bits(WORDS(q6_k, nibbles), b->code, DEPTH, 64, 0, 4);
		pack_bits(WORDS(q6_k, pairs), b->code, DEPTH, 32, 4, 2);
	} else {
		put_half(b->word, AT(iq4_xs, scale), scales->unit);
		for (int g = 0; g < 8; g++) {
			put_bits(b->word, AT(iq4_xs, scales_low), 4 * g, scales->of[g] & 15);
			put_bits(b->word, AT(iq4_xs, scales_high), 2 * g, (scales->of[g] + 32) >> 4);
		}
		pack_bits(WORDS(iq4_xs, nibbles), b->code, DEPTH, 16, 0, 4);
	}
}

/* Writes a word that may begin in the middle of another. */
INLINE void put_word(vuint *word, size_t offset, vuint value)
{
	put_bits(word, offset, 0, (vint)value & 0xffff);
	put_bits(word, offset + 2, 0, (vint)(value >> 16));
}

/* Writes a block of 32: its scale, any offset, any fifth bits, then the nibbles. Returns where the next one starts. */
OUTLINE vuint *put_small_block(vuint *word, vfloat scale, const vfloat *offset, const vuint *code, int bits)
{
	size_t at = offset ? 4 : 2;
	vuint nibbles[4], high = { 0 };
	put_half(word, 0, scale);
	if (offset)
		put_half(word, 2, *offset);
	if (bits == 5) {
		/* The product moves bit 4 of each byte into the top four bits. */
		for (uint32_t i = 0; i < SMALL / 4; i++)
			high |= (code[i] & 0x10101010) * 0x01020408 >> 28 << 4 * i;
		put_word(word, at, high);
		at += 4;
	}
	pack_bits(nibbles, code, SMALL, SMALL / 2, 0, 4);
	for (int i = 0; i < 4; i++, at += 4)
		put_word(word, at, nibbles[i]);
	return word + (at + 3) / 4;
}

#endif
