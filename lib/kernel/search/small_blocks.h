/* The types of 32 elements, of which each lane holds eight blocks. A block is one group. */
#ifndef CK_KERNEL_SEARCH_SMALL_BLOCKS_H
#define CK_KERNEL_SEARCH_SMALL_BLOCKS_H

#include "kernel/search/affine.h"
#include "kernel/search/codebook.h"
#include "kernel/search/symmetric.h"
#include "kernel/search/weights.h"

enum { SMALL = 32, SMALL_BLOCKS = DEPTH / SMALL };

/* Writes a word that may begin in the middle of another. */
INLINE void put_word(vuint *word, size_t offset, vuint value)
{
	put_bits(word, offset, 0, (vint)value & 0xffff);
	put_bits(word, offset + 2, 0, (vint)(value >> 16));
}

/* A block ends with its codes: any fifth bits, then the nibbles. Returns where the next one starts. */
OUTLINE vuint *put_small_codes(vuint *word, size_t offset, const vuint *code, int bits)
{
	vuint nibbles[4], high = { 0 };
	if (bits == 5) {
		/* The product moves bit 4 of each byte into the top four bits. */
		for (uint32_t i = 0; i < SMALL / 4; i++)
			high |= (code[i] & 0x10101010) * 0x01020408 >> 28 << 4 * i;
		put_word(word, offset, high);
		offset += 4;
	}
	pack_bits(nibbles, code, SMALL, SMALL / 2, 0, 4);
	for (int i = 0; i < 4; i++, offset += 4)
		put_word(word, offset, nibbles[i]);
	return word + (offset + 3) / 4;
}

static void weigh_by_rows(batch *b)
{
	for (int g = 0; g < SMALL_BLOCKS; g++)
		weigh_by_importance(b, g * SMALL, SMALL, b->row_power[g]);
}

OUTLINE void encode_small_symmetric(batch *b, int bits)
{
	int reach = 1 << (bits - 1);
	vfloat scale[SMALL_BLOCKS], gain[SMALL_BLOCKS];
	vuint *word = b->word;
	weigh_by_rows(b);
	fit_symmetric(scale, gain, b->x, b->weight, SMALL_BLOCKS, SMALL, reach);
	for (int g = 0; g < SMALL_BLOCKS; g++) {
		code_symmetric_fit(b->code, b->x + g * SMALL, SMALL, reach, gain[g]);
		put_half(word, 0, scale[g]);
		word = put_small_codes(word, 2, b->code, bits);
	}
}

OUTLINE void encode_small_affine(batch *b, int bits)
{
	affine_search s = weighted_search(SMALL, (float)((1 << bits) - 1));
	affine_fit fit[SMALL_BLOCKS];
	vuint *word = b->word;
	weigh_by_rows(b);
	fit_affine(fit, b, &s);
	for (int g = 0; g < SMALL_BLOCKS; g++) {
		code_affine_fit(b->code, b->x + g * SMALL, &s, fit[g].grid);
		put_half(word, 0, fit[g].scale);
		put_half(word, 2, fit[g].offset);
		word = put_small_codes(word, 4, b->code, bits);
	}
}

static void encode_q4_0(batch *b)
{
	encode_small_symmetric(b, 4);
}

static void encode_q5_0(batch *b)
{
	encode_small_symmetric(b, 5);
}

static void encode_q4_1(batch *b)
{
	encode_small_affine(b, 4);
}

static void encode_q5_1(batch *b)
{
	encode_small_affine(b, 5);
}

static void encode_iq4_nl(batch *b)
{
	codebook book = make_codebook();
	vuint *word = b->word;
	if (!b->weighted)
		weigh_by_square(b);
	for (int at = 0; at < DEPTH; at += SMALL) {
		if (b->weighted)
			weigh_by_importance(b, at, SMALL, sum_of_squares(b->x + at, SMALL) * (2.0F / SMALL));
		vfloat scale = fit_codebook(&book, b->x + at, b->weight + at);
		code_by_codebook(b->code, &book, b->x + at, scale);
		put_half(word, 0, scale);
		word = put_small_codes(word, 2, b->code, 4);
	}
}

#endif
