/* The encoders of iq1, iq2 and iq3, as kernels. What is done for a whole block is here, and matches the outer loops of
 * ggml's quantize_row_iq1_s_impl and its six namesakes. */
#ifndef CK_KERNEL_CODEBOOK_ENCODERS_H
#define CK_KERNEL_CODEBOOK_ENCODERS_H

#include "base/bytes.h"
#include "kernel/codebook/best.h"
#include "kernel/codebook/magnitudes.h"
#include "kernel/codebook/ternary.h"

typedef struct block_batch {
	vfloat x[BLOCK];
	vfloat weight[BLOCK]; /* at first the importance, if there is any */
	vint point[BLOCK / 4], signs[BLOCK / 8], multiplier[BLOCK / 16];
	vfloat group_scale[BLOCK / 16];
	vmask skipped[BLOCK / 16];
	vint skipped_bits, scale; /* as in ck_codebook_block */
} block_batch;

/* Of the `count` blocks from number `first` on, taken from an array of `length` blocks that starts over at its end.
 * Lanes beyond the last repeat it. */
OUTLINE void load_blocks(vfloat *out, const float *from, size_t length, size_t first, size_t count)
{
	const void *block[LANES];
	for (size_t lane = 0; lane < LANES; lane++)
		block[lane] = from + (first + ck_min(lane, count - 1)) % length * BLOCK;
	spread_over_lanes(out, block, BLOCK);
}

INLINE void weigh(block_batch *b, const ck_codebook_format *f, bool has_importance)
{
	vfloat power = { 0 };
	for (int i = 0; i < BLOCK; i++)
		power += b->x[i] * b->x[i];
	power = f->power_factor * power / BLOCK;
	for (int i = 0; i < BLOCK; i++) {
		vfloat square = b->x[i] * b->x[i];
		b->weight[i] =
			has_importance ? b->weight[i] * square_root(power + square) : f->plain_share * power + square;
	}
}

INLINE void fit_groups(block_batch *b, group g)
{
	const ck_codebook_format *f = g.format;
	while (g.x < b->x + BLOCK)
		g = f->book == CK_BOOK_IQ1 ? fit_ternary(&g) : fit_magnitudes(&g);
	b->skipped_bits = splat_int(0);
	for (int number = 0, runs = f->group / f->run; number * f->group < BLOCK; number++) {
		vmask skipped = b->skipped[number];
		for (int r = 0; r < runs; r++)
			b->point[number * runs + r] &= ~skipped;
		/* Sums that overflow can leave NaN, at which ggml aborts. Infinity reaches the block's scale, and is
		 * refused. */
		b->group_scale[number] = only_if(~skipped, lesser(b->group_scale[number], splat(INFINITY)));
		b->skipped_bits |= skipped & splat_int(1 << number);
	}
}

/* Expresses the groups' scales as odd multiples of the block's. */
INLINE void fit_block_scale(block_batch *b, group g)
{
	const ck_codebook_format *f = g.format;
	int groups = BLOCK / f->group;
	vfloat peak = peak_of(b->group_scale, groups), scale = peak / (float)(2 * f->top_multiplier + 1),
	       gain = 1 / scale;
	vmask used = peak > 0;
	for (int i = 0; i < groups; i++)
		b->multiplier[i] = used & odd_level(gain * b->group_scale[i], f->top_multiplier);
	if (g.best) {
		for (int i = 0; i < groups; i++, g = next_group(g))
			round_for_stored_scale(&g, b->multiplier + i, scale);
		b->skipped_bits = splat_int(0);
	} else if (f->type == CK_IQ1_M) {
		fit_sums sum = { 0 };
		for (int r = 0; r < BLOCK / 8; r++)
			sum_ternary_run(&sum, b->x + 8 * r, b->weight + 8 * r, b->point[r], b->signs[r],
			                to_float(2 * b->multiplier[r / 2] + 1));
		scale = pick(used & (sum.wqq > 0) & (peak < INFINITY), sum.wxq / sum.wqq, scale);
	}
	b->scale = to_half(scale * f->stretch);
	/* What ggml leaves of a block with no scale depends on the type. */
	for (int i = 0; i < BLOCK / 8 && (f->even_signs || f->book == CK_BOOK_IQ1); i++)
		b->signs[i] &= used;
	for (int r = 0; r < BLOCK / f->run && f->even_signs; r++)
		b->point[r] &= used;
}

OUTLINE void encode_blocks(ck_dtype to, void *out, const float *in, size_t rows, size_t row_length,
                           const float *importance, bool best)
{
	const ck_codebook_format *f = ck_codebook_formats;
	while (f->type != to)
		f++;
	size_t blocks = rows * (row_length / BLOCK), size = ck_dtype_block_bytes(to);
	block_batch b;
	const group first = { f,        ck_neighbours_of(f->book), best, b.x, b.weight, b.point, b.signs, b.group_scale,
		              b.skipped };
	for (size_t done = 0; done < blocks; done += LANES) {
		size_t count = ck_min(blocks - done, LANES);
		load_blocks(b.x, in, blocks, done, count);
		if (importance)
			load_blocks(b.weight, importance, row_length / BLOCK, done, count);
		if (!best)
			weigh(&b, f, importance);
		fit_groups(&b, first);
		fit_block_scale(&b, first);
		for (size_t lane = 0; lane < count; lane++) {
			ck_codebook_block block = {
				.point = (const int32_t *)b.point + lane,
				.signs = (const int32_t *)b.signs + lane,
				.multiplier = (const int32_t *)b.multiplier + lane,
				.stride = LANES,
				.skipped = (uint32_t)b.skipped_bits[lane],
				.scale = (uint16_t)b.scale[lane],
			};
			size_t number = done + lane;
			uint8_t *packed = (uint8_t *)out + number * size;
			if (best)
				ck_codebook_pack_refitted(f, packed, block, in + number * BLOCK,
				                          importance + number * BLOCK % row_length);
			else
				ck_codebook_pack(f, packed, &block);
		}
	}
}

static void search_codebook(ck_dtype to, void *out, const float *in, size_t rows, size_t row_length,
                            const float *importance)
{
	encode_blocks(to, out, in, rows, row_length, importance, false);
}

static void search_codebook_best(ck_dtype to, void *out, const float *in, size_t rows, size_t row_length,
                                 const float *importance)
{
	encode_blocks(to, out, in, rows, row_length, importance, true);
}

static void add_codebook_searches(ck_kernels *kernels)
{
	for (size_t i = 0; i < CK_CODEBOOK_FORMATS; i++) {
		kernels->search[ck_codebook_formats[i].type] = search_codebook;
		kernels->best[ck_codebook_formats[i].type] = search_codebook_best;
	}
}

#endif
