/* The types of 256 elements: fit each group, express the groups' scales as small multiples of an f16, and code the
 * elements for the scales as stored. */
#ifndef CK_KERNEL_SEARCH_LARGE_BLOCKS_H
#define CK_KERNEL_SEARCH_LARGE_BLOCKS_H

#include "kernel/search/affine.h"
#include "kernel/search/codebook.h"
#include "kernel/search/descent.h"
#include "kernel/search/weights.h"

#define FIELD(type, name) (b->byte + offsetof(ck_block_##type, name))

/* A block's scales, or its negated offsets. */
typedef struct multiples {
	vfloat unit;
	vint of[MAX_GROUPS];
} multiples;

/* Gives the greatest the multiplier `top`. */
OUTLINE void spread_multiples(multiples *m, const vfloat *x, int count, float top)
{
	vfloat peak = peak_of(x, count), gain = only_if(peak > 0, top / peak);
	m->unit = peak / top;
	for (int g = 0; g < count; g++)
		m->of[g] = to_int(nearest(gain * x[g])) & 0xff;
}

/* Fits the groups of a weighed batch. `group_weight` is NULL without importance. */
OUTLINE void fit_affine_block(affine_fit *fit, multiples *scales, multiples *depths, batch *b, const affine_search *s,
                              const vfloat *group_weight, float top)
{
	vfloat scale[MAX_GROUPS], depth[MAX_GROUPS];
	int groups = DEPTH / s->size;
	fit_affine(fit, b, s);
	for (int g = 0; g < groups; g++) {
		scale[g] = fit[g].scale;
		depth[g] = -fit[g].offset;
	}
	if (group_weight) {
		scales->unit = fit_multipliers(scales->of, scale, group_weight, groups, top);
		depths->unit = fit_multipliers(depths->of, depth, group_weight, groups, top);
	} else {
		spread_multiples(scales, scale, groups, top);
		spread_multiples(depths, depth, groups, top);
	}
}

static void encode_q2_k(batch *b)
{
	affine_search s = { .size = 16, .top = 3, .trials = 16, .first = -0.5F, .step = 0.1F, .absolute_error = true };
	affine_fit fit[16];
	vfloat group_weight[16];
	multiples scales, depths;
	if (b->weighted) {
		s = weighted_search(s.size, s.top);
		weigh_block(b, 1, s.size, group_weight);
	} else {
		weigh_by_magnitude(b);
	}
	fit_affine_block(fit, &scales, &depths, b, &s, b->weighted ? group_weight : NULL, 15);
	vfloat scale = put_half(FIELD(q2_k, scale), scales.unit), depth = put_half(FIELD(q2_k, min_scale), depths.unit);
	for (int g = 0; g < 16; g++) {
		vint both = FIELD(q2_k, scales)[g] = (scales.of[g] | depths.of[g] << 4) & 0xff;
		code_affine(b, &s, g, &fit[g], scale * to_float(both & 15), depth * to_float(both >> 4));
	}
	pack_bits(FIELD(q2_k, pairs), b->code, DEPTH, 32, 0, 2);
}

/* Packs eight multipliers of 6 bits into bytes 0 to 3, and the half of bytes 8 to 11 at `shift`. A multiplier that
 * wrapped spills into another, so they are read back. */
INLINE void pack_six_bits(vint *whole, vint *halves, int shift, vint *multiplier)
{
	for (int g = 0; g < 4; g++) {
		whole[g] = (multiplier[g] | multiplier[g + 4] >> 4 << 6) & 0xff;
		halves[g] |= (multiplier[g + 4] & 15) << shift;
		multiplier[g] = whole[g] & 63;
		multiplier[g + 4] = (multiplier[g + 4] & 15) | whole[g] >> 6 << 4;
	}
}

INLINE void limit_to_six_bits(vint *multiplier)
{
	for (int g = 0; g < 8; g++)
		multiplier[g] = (multiplier[g] | (multiplier[g] > 63)) & 63;
}

/* q4_k and q5_k begin alike. */
OUTLINE void encode_with_six_bit_scales(batch *b, affine_search s, bool limited)
{
	affine_fit fit[8];
	vfloat group_weight[8];
	multiples scales, depths;
	if (b->weighted) {
		s = weighted_search(s.size, s.top);
		weigh_block(b, 2, s.size, group_weight);
	} else {
		weigh_by_magnitude_and_group(b);
	}
	fit_affine_block(fit, &scales, &depths, b, &s, b->weighted ? group_weight : NULL, 63);
	if (limited) {
		limit_to_six_bits(scales.of);
		limit_to_six_bits(depths.of);
	}
	vint *packed = memset(FIELD(q4_k, scales), 0, 12 * sizeof(vint));
	pack_six_bits(packed, packed + 8, 0, scales.of);
	pack_six_bits(packed + 4, packed + 8, 4, depths.of);
	vfloat scale = put_half(FIELD(q4_k, scale), scales.unit), depth = put_half(FIELD(q4_k, min_scale), depths.unit);
	for (int g = 0; g < 8; g++)
		code_affine(b, &s, g, &fit[g], scale * to_float(scales.of[g]), depth * to_float(depths.of[g]));
}

static void encode_q4_k(batch *b)
{
	affine_search s = { .size = 32, .top = 15, .trials = 21, .first = -1, .step = 0.1F };
	encode_with_six_bit_scales(b, s, !b->weighted);
	pack_bits(FIELD(q4_k, nibbles), b->code, DEPTH, 32, 0, 4);
}

static void encode_q5_k(batch *b)
{
	affine_search s = { .size = 32, .top = 31, .trials = 16, .first = -0.5F, .step = 0.1F };
	encode_with_six_bit_scales(b, s, true);
	pack_bits(FIELD(q5_k, nibbles), b->code, DEPTH, 32, 0, 4);
	pack_bits(FIELD(q5_k, high), b->code, DEPTH, 32, 4, 1);
}

/* Each of these two leaves the codes of the groups' fits and 16 multipliers biased by 32, and returns their unit. */
static vfloat fit_q3_k_weighted(vint *multiplier, batch *b)
{
	vfloat scale[16], group_weight[16];
	weigh_block(b, 2, 16, group_weight);
	for (int g = 0; g < 16; g++) {
		symmetric_fit fit = fit_symmetric(b->x + 16 * g, b->weight + 16 * g, 16, 4);
		code_symmetric_fit(b->code + 16 * g, b->x + 16 * g, 16, 4, fit.gain, ~(vmask){ 0 });
		scale[g] = fit.scale;
	}
	symmetric_fit fit = fit_symmetric(scale, group_weight, 16, 32);
	code_symmetric_fit(multiplier, scale, 16, 32, fit.gain, ~(vmask){ 0 });
	return fit.scale;
}

static vfloat fit_q3_k(vint *multiplier, batch *b)
{
	vfloat scale[16];
	weigh_by_square(b);
	descend_signed(scale, b, 4);
	vfloat extreme = extreme_of(scale, 16), gain = -32 / extreme;
	for (int g = 0; g < 16; g++)
		multiplier[g] = (extreme != 0) & to_int(symmetric_level(gain * scale[g], 32) + 32);
	return only_if(extreme != 0, 1 / gain);
}

static void encode_q3_k(batch *b)
{
	vint multiplier[16] = { 0 };
	vfloat unit =
		put_half(FIELD(q3_k, scale), b->weighted ? fit_q3_k_weighted(multiplier, b) : fit_q3_k(multiplier, b));
	for (int g = 0; g < 16; g++)
		code_symmetric(b->code + 16 * g, b->x + 16 * g, 16, 4, unit * to_float(multiplier[g] - 32));
	pack_bits(FIELD(q3_k, scales), multiplier, 16, 8, 0, 4);
	pack_bits(FIELD(q3_k, scales) + 8, multiplier, 16, 4, 4, 2);
	pack_bits(FIELD(q3_k, pairs), b->code, DEPTH, 32, 0, 2);
	pack_bits(FIELD(q3_k, high), b->code, DEPTH, 32, 2, 1);
}

static void encode_q6_k(batch *b)
{
	vfloat scale[16], group_gain[16];
	if (!b->weighted)
		weigh_by_square(b);
	for (int g = 0; g < 16; g++) {
		symmetric_fit fit = fit_symmetric(b->x + 16 * g, b->weight + 16 * g, 16, 32);
		scale[g] = fit.scale;
		group_gain[g] = fit.gain;
	}
	vfloat extreme = extreme_of(scale, 16), gain = -128 / extreme;
	vmask matters = magnitude(extreme) >= NEGLIGIBLE;
	vfloat unit = put_half(FIELD(q6_k, scale), only_if(matters, 1 / gain));
	for (int g = 0; g < 16; g++) {
		vfloat multiplier = only_if(matters, lesser(nearest(gain * scale[g]), splat(127))),
		       stored = unit * multiplier;
		FIELD(q6_k, scales)[g] = to_int(multiplier) & 0xff;
		code_symmetric(b->code + 16 * g, b->x + 16 * g, 16, 32, stored);
		if (any(stored == 0))
			code_symmetric_fit(b->code + 16 * g, b->x + 16 * g, 16, 32, only_if(matters, group_gain[g]),
			                   stored == 0);
	}
	pack_bits(FIELD(q6_k, nibbles), b->code, DEPTH, 64, 0, 4);
	pack_bits(FIELD(q6_k, pairs), b->code, DEPTH, 32, 4, 2);
}

static void encode_iq4_xs(batch *b)
{
	codebook book = make_codebook();
	vfloat scale[8];
	vint multiplier[8];
	if (b->weighted)
		weigh_by_importance(b, 0, DEPTH, sum_of_squares(b->x, DEPTH) * (2.0F / DEPTH));
	else
		weigh_by_square(b);
	for (int g = 0; g < 8; g++)
		scale[g] = fit_codebook(&book, b->x + 32 * g, b->weight + 32 * g);
	/* This type codes for its unit as it was before rounding to f16. */
	vfloat unit = -extreme_of(scale, 8) / 32, gain = only_if(unit != 0, 1 / unit);
	put_half(FIELD(iq4_xs, scale), unit);
	for (int g = 0; g < 8; g++) {
		vfloat level = symmetric_level(gain * scale[g], 32);
		multiplier[g] = to_int(level) + 32;
		code_by_codebook(b->code + 32 * g, &book, b->x + 32 * g, unit * level);
	}
	pack_bits(FIELD(iq4_xs, scales_low), multiplier, 8, 1, 0, 4);
	pack_bits(FIELD(iq4_xs, scales_high), multiplier, 8, 1, 4, 2);
	pack_bits(FIELD(iq4_xs, nibbles), b->code, DEPTH, 16, 0, 4);
}

#endif
