/* The longer search, which matches nothing in ggml. It lessens the sum of importance times squared error, in four
 * steps:
 *  1. Fit each group's scale and offset, from many trial grids.
 *  2. In a large block, try the stored multipliers on either side of each fit, rounding the elements afresh for each.
 *  3. Refit the block's f16 units to those levels by least squares, and go back to 2.
 *  4. Code the elements for the scales as stored.
 * kernel/best.c discards any block that comes out no better than the default's, so overflow and NaN need no care here.
 */
#ifndef CK_KERNEL_SEARCH_BEST_H
#define CK_KERNEL_SEARCH_BEST_H

#include "kernel/search/affine.h"
#include "kernel/search/iq4.h"
#include "kernel/search/layouts.h"

typedef enum level_set { SYMMETRIC_LEVELS, AFFINE_LEVELS, IQ4_LEVELS } level_set;

typedef struct best_search {
	ck_dtype type;
	level_set levels;
	int size;            /* of a group */
	int lowest, highest; /* of the levels */
	int least, most;     /* of a large block's multipliers; both 0 for a small block */
	int trials;
	float inside, outside; /* how many levels short of an end, or past it, a trial may put the outermost element */
} best_search;

/* On real weights, many times these trials take only about 1% more off the error. */
static const best_search best_searches[] = {
	{ CK_Q2_K, AFFINE_LEVELS, 16, 0, 3, 0, 15, 12, 0.4F, 1 },
	{ CK_Q3_K, SYMMETRIC_LEVELS, 16, -4, 3, -32, 31, 20, 0.6F, 2.5F },
	{ CK_Q4_K, AFFINE_LEVELS, 32, 0, 15, 0, 63, 28, 1, 1.4F },
	{ CK_Q5_K, AFFINE_LEVELS, 32, 0, 31, 0, 63, 28, 1.6F, 1.4F },
	{ CK_Q6_K, SYMMETRIC_LEVELS, 16, -32, 31, -128, 127, 40, 8, 3 },
	{ CK_IQ4_XS, IQ4_LEVELS, 32, -127, 113, -32, 31, 20, 30, 45 },
	{ CK_IQ4_NL, IQ4_LEVELS, 32, -127, 113, 0, 0, 28, 30, 45 },
	{ CK_Q4_0, SYMMETRIC_LEVELS, 32, -8, 7, 0, 0, 56, 2, 4 },
	{ CK_Q5_0, SYMMETRIC_LEVELS, 32, -16, 15, 0, 0, 64, 4, 5 },
	{ CK_Q4_1, AFFINE_LEVELS, 32, 0, 15, 0, 0, 48, 1.2F, 1.4F },
	{ CK_Q5_1, AFFINE_LEVELS, 32, 0, 31, 0, 0, 48, 2.3F, 1.4F },
};

enum { ROUNDS = 2 }; /* of steps 2 and 3 */

/* x = scale * level + offset, with the sums over the levels that it was judged by. */
typedef struct candidate {
	vfloat scale, offset;
	vfloat error; /* less the sum of w x x, which is the same for all */
	level_sums sum;
} candidate;

typedef struct best_group {
	const vfloat *x, *w;
	vfloat sum_w, sum_wx;
	candidate fit[2]; /* the best of the even trials and of the odd, the better first; without an offset, one of
	                     each sign */
} best_group;

INLINE vfloat nearest_level(const best_search *s, level_set levels, vfloat place)
{
	if (levels == IQ4_LEVELS)
		return iq4_level(nearest_iq4_code(place));
	return round_even(clamp(place, (float)s->lowest, (float)s->highest));
}

INLINE level_sums sum_levels_in(level_set levels, const best_search *s, const best_group *g, vfloat gain, vfloat offset)
{
	level_sums sum = { 0 };
	UNROLL(2)
	for (int i = 0; i < s->size; i++) {
		vfloat x = g->x[i], l = nearest_level(s, levels, gain * (levels == AFFINE_LEVELS ? x - offset : x));
		vfloat wl = g->w[i] * l;
		if (levels == AFFINE_LEVELS)
			sum.wl += wl;
		sum.wll += wl * l;
		sum.wlx += wl * x;
	}
	return sum;
}

INLINE vfloat error_from_sums(const best_group *g, const candidate *c)
{
	return c->scale * (c->scale * c->sum.wll + 2 * (c->offset * c->sum.wl - c->sum.wlx)) +
	       c->offset * (c->offset * g->sum_w - 2 * g->sum_wx);
}

/* Least squares for the candidate's levels. A large block's offsets cannot be positive. */
INLINE void refit(candidate *c, const best_search *s, const best_group *g)
{
	if (s->levels == AFFINE_LEVELS) {
		vfloat determinant = g->sum_w * c->sum.wll - c->sum.wl * c->sum.wl;
		c->offset = (c->sum.wll * g->sum_wx - c->sum.wl * c->sum.wlx) / determinant;
		c->offset = only_if(determinant > 0, s->most ? lesser(c->offset, splat(0)) : c->offset);
	}
	c->scale = only_if(c->sum.wll > 0, (c->sum.wlx - c->offset * c->sum.wl) / c->sum.wll);
}

INLINE candidate pick_candidate(vmask mask, const candidate *yes, const candidate *no)
{
	level_sums sum = { pick(mask, yes->sum.wl, no->sum.wl), pick(mask, yes->sum.wll, no->sum.wll),
		           pick(mask, yes->sum.wlx, no->sum.wlx) };
	return (candidate){ pick(mask, yes->scale, no->scale), pick(mask, yes->offset, no->offset),
		            pick(mask, yes->error, no->error), sum };
}

/* Rounds a group to a scale and offset, and keeps the result where it beats `best`. Returns those lanes. */
OUTLINE vmask try_grid(candidate *best, const best_search *s, const best_group *g, vfloat scale, vfloat offset,
                       bool refitted)
{
	vfloat gain = only_if(scale != 0, 1 / scale);
	candidate c = { .scale = scale, .offset = offset };
	c.sum = s->levels == AFFINE_LEVELS ? sum_levels_in(AFFINE_LEVELS, s, g, gain, offset)
	        : s->levels == IQ4_LEVELS  ? sum_levels_in(IQ4_LEVELS, s, g, gain, offset)
	                                   : sum_levels_in(SYMMETRIC_LEVELS, s, g, gain, offset);
	if (refitted)
		refit(&c, s, g);
	c.error = error_from_sums(g, &c);
	vmask better = c.error < best->error;
	*best = pick_candidate(better, &c, best);
	return better;
}

INLINE candidate no_candidate(void)
{
	return (candidate){ .error = splat(__builtin_inff()) };
}

/* How far past an end of the levels a trial puts the outermost element, for a `share` from 0 to 1. */
INLINE float overshoot(const best_search *s, float share)
{
	return (s->inside + s->outside) * share - s->inside;
}

/* Step 1. */
OUTLINE void fit_best_group(best_group *g, const best_search *s)
{
	vfloat low = g->x[0], high = low;
	g->sum_w = g->sum_wx = splat(0);
	for (int i = 0; i < s->size; i++) {
		low = lesser(g->x[i], low);
		high = greater(g->x[i], high);
		g->sum_w += g->w[i];
		g->sum_wx += g->w[i] * g->x[i];
	}
	if (s->most)
		low = lesser(low, splat(0));
	vfloat extreme = pick(-low > high, low, high);
	g->fit[0] = g->fit[1] = no_candidate();
	for (int t = 0; t < s->trials; t++) {
		float past = overshoot(s, ((float)t + 0.5F) / (float)s->trials);
		vfloat scale, offset = { 0 };
		if (s->levels == AFFINE_LEVELS) {
			/* Steps of the golden ratio spread the trials evenly over both ends' choices. */
			float below = overshoot(s, (float)(t * 158 % 256) / 256);
			scale = (high - low) * (1 / ((float)s->highest + past + below));
			offset = low + below * scale;
		} else {
			scale = extreme * (1 / (t % 2 ? (float)s->highest + past : (float)s->lowest - past));
		}
		try_grid(&g->fit[t % 2], s, g, scale, offset, true);
	}
	/* A refitted grid may round differently, and better. */
	for (int k = 0; k < 2; k++)
		try_grid(&g->fit[k], s, g, g->fit[k].scale, g->fit[k].offset, true);
	vmask swapped = g->fit[1].error < g->fit[0].error;
	candidate better = pick_candidate(swapped, &g->fit[1], &g->fit[0]);
	g->fit[1] = pick_candidate(swapped, &g->fit[0], &g->fit[1]);
	g->fit[0] = better;
}

/* The multiplier at or below `value`, or the next one up. */
INLINE vint multiplier_near(const best_search *s, vfloat value, bool above)
{
	return to_int(round_even(clamp(value + (above ? 0.501F : -0.499F), (float)s->least, (float)s->most)));
}

/* Step 2, from the first `starts` of the group's fits. The winner becomes its first fit. */
OUTLINE void choose_multipliers(multiples *scales, multiples *mins, int index, const best_search *s, best_group *g,
                                int starts)
{
	const int offsets = s->levels == AFFINE_LEVELS ? 2 : 1;
	vfloat scale_gain = only_if(scales->unit != 0, 1 / scales->unit),
	       min_gain = only_if(mins->unit != 0, 1 / mins->unit);
	candidate best = no_candidate();
	scales->of[index] = mins->of[index] = splat_int(0);
	for (const candidate *from = g->fit; from < g->fit + starts; from++)
		for (int k = 0; k < 2; k++) {
			vint of_scale = multiplier_near(s, from->scale * scale_gain, k);
			vfloat scale = scales->unit * to_float(of_scale);
			/* The min that keeps the mean where it was. */
			vfloat min = (scale * from->sum.wl - g->sum_wx) / g->sum_w * min_gain;
			for (int j = 0; j < offsets; j++) {
				vint of_min = multiplier_near(s, min, j);
				vmask better = try_grid(&best, s, g, scale, -mins->unit * to_float(of_min), false);
				scales->of[index] ^= better & (scales->of[index] ^ of_scale);
				mins->of[index] ^= better & (mins->of[index] ^ of_min);
			}
		}
	g->fit[0] = best;
}

/* Step 3: least squares for x = scales.unit * a - mins.unit * b, where a is a multiplier times a level. */
OUTLINE void refit_units(multiples *scales, multiples *mins, const best_group *group, int groups)
{
	vfloat aa = { 0 }, ab = { 0 }, bb = { 0 }, ax = { 0 }, bx = { 0 };
	for (int g = 0; g < groups; g++) {
		vfloat a = to_float(scales->of[g]), b = to_float(mins->of[g]);
		level_sums sum = group[g].fit[0].sum;
		aa += a * a * sum.wll;
		ab += a * b * sum.wl;
		bb += b * b * group[g].sum_w;
		ax += a * sum.wlx;
		bx += b * group[g].sum_wx;
	}
	vfloat determinant = aa * bb - ab * ab;
	mins->unit = round_to_half(pick(determinant > 0, (ab * ax - aa * bx) / determinant, mins->unit));
	scales->unit = round_to_half(pick(aa > 0, (ax + mins->unit * ab) / aa, scales->unit));
}

/* Step 4. */
OUTLINE void code_best_group(vuint *code, const best_search *s, const vfloat *x, vfloat scale, vfloat offset)
{
	vfloat gain = only_if(scale != 0, 1 / scale);
	if (s->levels == IQ4_LEVELS)
		code_iq4(code, x, scale);
	else
		FILL_CODES(code, s->size, i,
		           to_int(nearest_level(s, AFFINE_LEVELS, gain * (x[i] - offset))) - s->lowest)
}

INLINE void finish_large_block(batch *b, const best_search *s, best_group *group)
{
	const int groups = DEPTH / s->size;
	vfloat scale[MAX_GROUPS] = { 0 }, min[MAX_GROUPS] = { 0 };
	for (int g = 0; g < groups; g++) {
		scale[g] = group[g].fit[0].scale;
		min[g] = -group[g].fit[0].offset;
	}
	multiples scales, mins;
	scales.unit = round_to_half(extreme_of(scale, groups) / (float)(s->least ? s->least : s->most));
	mins.unit = round_to_half(peak_of(min, groups) / (float)s->most);
	for (int round = 0; round < ROUNDS; round++) {
		for (int g = 0; g < groups; g++)
			choose_multipliers(&scales, &mins, g, s, &group[g], round ? 1 : 2);
		refit_units(&scales, &mins, group, groups);
	}
	for (int g = 0; g < groups; g++)
		code_best_group(b->code + g * s->size / 4, s, group[g].x, multiple_at(&scales, g),
		                -multiple_at(&mins, g));
	if (s->levels == AFFINE_LEVELS)
		put_affine_block(b, s->type, &scales, &mins);
	else
		put_symmetric_block(b, s->type, &scales);
}

INLINE void finish_small_blocks(batch *b, const best_search *s, const best_group *group)
{
	vuint *word = b->word;
	for (const best_group *g = group; g < group + SMALL_BLOCKS; g++) {
		vfloat scale = round_to_half(g->fit[0].scale), offset = round_to_half(g->fit[0].offset);
		code_best_group(b->code, s, g->x, scale, offset);
		word = put_small_block(word, scale, s->levels == AFFINE_LEVELS ? &offset : NULL, b->code,
		                       s->type == CK_Q5_0 || s->type == CK_Q5_1 ? 5 : 4);
	}
}

/* Scales a block's importance to at most 1, so that the sums stay in range. A floor keeps columns that calibration
 * never saw from being zeroed. */
INLINE void normalize_importance(vfloat *w, int count)
{
	vfloat peak = peak_of(w, count), gain = only_if(peak > 0x1p-120F, 1 / peak);
	for (int i = 0; i < count; i++)
		w[i] = w[i] * gain + 1e-12F;
}

static void encode_best(batch *b)
{
	const best_search *s = best_searches;
	while (s->type != b->type)
		s++;
	for (int at = 0, block = s->most ? DEPTH : SMALL; at < DEPTH; at += block)
		normalize_importance(b->weight + at, block);
	best_group group[MAX_GROUPS];
	for (int g = 0; g < DEPTH / s->size; g++) {
		group[g].x = b->x + g * s->size;
		group[g].w = b->weight + g * s->size;
		fit_best_group(&group[g], s);
	}
	if (s->most)
		finish_large_block(b, s, group);
	else
		finish_small_blocks(b, s, group);
}

#endif
