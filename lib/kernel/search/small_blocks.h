/* The types of 32 elements, of which each lane holds eight blocks. A block is one group. */
#ifndef CK_KERNEL_SEARCH_SMALL_BLOCKS_H
#define CK_KERNEL_SEARCH_SMALL_BLOCKS_H

#include "kernel/search/affine.h"
#include "kernel/search/iq4.h"
#include "kernel/search/layouts.h"
#include "kernel/search/symmetric.h"
#include "kernel/search/weights.h"

static void weigh_by_rows(batch *b)
{
	for (int g = 0; g < SMALL_BLOCKS; g++)
		weigh_by_importance(b, g * SMALL, SMALL, b->row_power[g]);
}

/* Matches ggml's quantize_row_q4_0_impl and quantize_row_q5_0_impl. */
static void encode_small_symmetric(batch *b)
{
	int bits = b->type == CK_Q4_0 ? 4 : 5, reach = 1 << (bits - 1);
	vfloat scale[SMALL_BLOCKS], gain[SMALL_BLOCKS];
	vuint *word = b->word;
	weigh_by_rows(b);
	fit_symmetric(scale, gain, b->x, b->weight, SMALL_BLOCKS, SMALL, reach);
	for (int g = 0; g < SMALL_BLOCKS; g++) {
		code_symmetric_fit(b->code, b->x + g * SMALL, SMALL, reach, gain[g]);
		word = put_small_block(word, scale[g], NULL, b->code, bits);
	}
}

/* Matches ggml's quantize_row_q4_1_impl and quantize_row_q5_1_impl. */
static void encode_small_affine(batch *b)
{
	int bits = b->type == CK_Q4_1 ? 4 : 5;
	affine_search s = weighted_search(SMALL, (float)((1 << bits) - 1));
	affine_fit fit[SMALL_BLOCKS];
	vuint *word = b->word;
	weigh_by_rows(b);
	fit_affine(fit, b, &s);
	for (int g = 0; g < SMALL_BLOCKS; g++) {
		code_affine_fit(b->code, b->x + g * SMALL, &s, fit[g].grid);
		word = put_small_block(word, fit[g].scale, &fit[g].offset, b->code, bits);
	}
}

/* Matches ggml's quantize_row_iq4_nl_impl, for blocks of 32. */
static void encode_iq4_nl(batch *b)
{
	vuint *word = b->word;
	if (!b->weighted)
		weigh_by_square(b);
	for (int at = 0; at < DEPTH; at += SMALL) {
		if (b->weighted)
			weigh_by_importance(b, at, SMALL, sum_of_squares(b->x + at, SMALL) * (2.0F / SMALL));
		vfloat scale = fit_iq4(b->x + at, b->weight + at);
		code_iq4(b->code, b->x + at, scale);
		word = put_small_block(word, scale, NULL, b->code, 4);
	}
}

#endif
