/* The types of 32 elements, of which each lane holds eight blocks. A block is one group. */
#ifndef CK_KERNEL_SEARCH_SMALL_BLOCKS_H
#define CK_KERNEL_SEARCH_SMALL_BLOCKS_H

#include "kernel/search/affine.h"
#include "kernel/search/codebook.h"
#include "kernel/search/weights.h"

enum { SMALL = 32, SMALL_BLOCKS = DEPTH / SMALL };

/* A block ends with its codes: any fifth bits, then the nibbles. Returns where the next one starts. */
OUTLINE vint *put_small_codes(vint *byte, const vint *code, int bits)
{
	if (bits == 5) {
		pack_bits(byte, code, SMALL, 1, 4, 1);
		byte += SMALL / 8;
	}
	pack_bits(byte, code, SMALL, SMALL / 2, 0, 4);
	return byte + SMALL / 2;
}

static void weigh_by_rows(batch *b)
{
	for (int g = 0; g < SMALL_BLOCKS; g++)
		weigh_by_importance(b, g * SMALL, SMALL, b->row_power[g]);
}

OUTLINE void encode_small_symmetric(batch *b, int bits)
{
	float reach = (float)(1 << (bits - 1));
	vint *byte = b->byte;
	weigh_by_rows(b);
	for (int at = 0; at < DEPTH; at += SMALL) {
		symmetric_fit fit = fit_symmetric(b->x + at, b->weight + at, SMALL, reach);
		code_symmetric_fit(b->code + at, b->x + at, SMALL, reach, fit.gain, ~(vmask){ 0 });
		put_half(byte, fit.scale);
		byte = put_small_codes(byte + 2, b->code + at, bits);
	}
}

OUTLINE void encode_small_affine(batch *b, int bits)
{
	affine_search s = weighted_search(SMALL, (float)((1 << bits) - 1));
	affine_fit fit[SMALL_BLOCKS];
	vint *byte = b->byte;
	weigh_by_rows(b);
	fit_affine(fit, b, &s);
	for (int g = 0; g < SMALL_BLOCKS; g++) {
		code_affine_fit(b, &s, g, &fit[g], ~(vmask){ 0 });
		put_half(byte, fit[g].scale);
		put_half(byte + 2, fit[g].offset);
		byte = put_small_codes(byte + 4, b->code + g * SMALL, bits);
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
	vint *byte = b->byte;
	if (!b->weighted)
		weigh_by_square(b);
	for (int at = 0; at < DEPTH; at += SMALL) {
		if (b->weighted)
			weigh_by_importance(b, at, SMALL, sum_of_squares(b->x + at, SMALL) * (2.0F / SMALL));
		vfloat scale = fit_codebook(&book, b->x + at, b->weight + at);
		code_by_codebook(b->code + at, &book, b->x + at, scale);
		put_half(byte, scale);
		byte = put_small_codes(byte + 2, b->code + at, 4);
	}
}

#endif
