/* The types of 256 elements: fit each group, express the groups' scales as small multiples of an f16, and code the
 * elements for the scales as stored. */
#ifndef CK_KERNEL_SEARCH_LARGE_BLOCKS_H
#define CK_KERNEL_SEARCH_LARGE_BLOCKS_H

#include "kernel/search/affine.h"
#include "kernel/search/codebook.h"
#include "kernel/search/q3_descent.h"
#include "kernel/search/symmetric.h"
#include "kernel/search/weights.h"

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
		m->of[g] = nearest_int(gain * x[g]) & 0xff;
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
	vfloat scale = put_half(b->word, AT(q2_k, scale), scales.unit),
	       depth = put_half(b->word, AT(q2_k, min_scale), depths.unit);
	for (int g = 0; g < 16; g++) {
		vint both = (scales.of[g] | depths.of[g] << 4) & 0xff;
		put_bits(b->word, AT(q2_k, scales), 8 * g, both);
		code_affine(b, &s, g, &fit[g], scale * to_float(both & 15), depth * to_float(both >> 4));
	}
	pack_bits(WORDS(q2_k, pairs), b->code, DEPTH, 32, 0, 2);
}

/* Packs eight multipliers of 6 bits into the four bytes at `whole`, and one half of each of the last four. One that
 * wrapped can spill into another, so they are read back. */
INLINE void pack_six_bits(vuint *word, size_t whole, int half, vint *multiplier)
{
	for (int g = 0; g < 4; g++) {
		vint byte = (multiplier[g] | multiplier[g + 4] >> 4 << 6) & 0xff, nibble = multiplier[g + 4] & 15;
		put_bits(word, whole, 8 * g, byte);
		put_bits(word, AT(q4_k, scales) + 8, 8 * g + 4 * half, nibble);
		multiplier[g] = byte & 63;
		multiplier[g + 4] = nibble | byte >> 6 << 4;
	}
}

INLINE void limit_to_six_bits(vint *multiplier)
{
	for (int g = 0; g < 8; g++)
		multiplier[g] = int_min(multiplier[g], splat_int(63));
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
	pack_six_bits(b->word, AT(q4_k, scales), 0, scales.of);
	pack_six_bits(b->word, AT(q4_k, scales) + 4, 1, depths.of);
	vfloat scale = put_half(b->word, AT(q4_k, scale), scales.unit),
	       depth = put_half(b->word, AT(q4_k, min_scale), depths.unit);
	for (int g = 0; g < 8; g++)
		code_affine(b, &s, g, &fit[g], scale * to_float(scales.of[g]), depth * to_float(depths.of[g]));
}

static void encode_q4_k(batch *b)
{
	affine_search s = { .size = 32, .top = 15, .trials = 21, .first = -1, .step = 0.1F };
	encode_with_six_bit_scales(b, s, !b->weighted);
	pack_bits(WORDS(q4_k, nibbles), b->code, DEPTH, 32, 0, 4);
}

static void encode_q5_k(batch *b)
{
	affine_search s = { .size = 32, .top = 31, .trials = 16, .first = -0.5F, .step = 0.1F };
	encode_with_six_bit_scales(b, s, true);
	pack_bits(WORDS(q5_k, nibbles), b->code, DEPTH, 32, 0, 4);
	pack_bits(WORDS(q5_k, high), b->code, DEPTH, 32, 4, 1);
}

/* Codes a group of 16 for its stored scale, or where that is 0, as its fit did. */
INLINE void code_symmetric_group(batch *b, int g, int reach, vfloat scale, vfloat fitted_gain)
{
	vuint *code = b->code + 4 * g, fitted[4];
	code_symmetric(code, b->x + 16 * g, reach, scale);
	if (any(scale == 0)) {
		code_symmetric_fit(fitted, b->x + 16 * g, 16, reach, fitted_gain);
		mix_codes(code, fitted, 16, scale == 0);
	}
}

/* The multipliers of q3_k are codes too, of levels from -32 to 31. */
INLINE vfloat q3_k_multiplier(const vuint *multipliers, int g)
{
	return to_float((vint)(multipliers[g / 4] >> (uint32_t)(g % 4 * 8) & 0xff) - 32);
}

static void code_q3_k_weighted(batch *b, vuint *multipliers)
{
	vfloat scale[16], gain[16], group_weight[16];
	weigh_block(b, 2, 16, group_weight);
	fit_symmetric(scale, gain, b->x, b->weight, 16, 16, Q3_REACH);
	vfloat unit, unit_gain;
	fit_symmetric(&unit, &unit_gain, scale, group_weight, 1, 16, 32);
	code_symmetric_fit(multipliers, scale, 16, 32, unit_gain);
	unit = put_half(b->word, AT(q3_k, scale), unit);
	for (int g = 0; g < 16; g++)
		code_symmetric_group(b, g, Q3_REACH, unit * q3_k_multiplier(multipliers, g), gain[g]);
}

static void code_q3_k(batch *b, vuint *multipliers)
{
	vfloat scale[16];
	descend_q3(scale, b);
	vfloat extreme = extreme_of(scale, 16), gain = only_if(extreme != 0, -32 / extreme);
	code_symmetric_fit(multipliers, scale, 16, 32, gain);
	vfloat unit = put_half(b->word, AT(q3_k, scale), only_if(extreme != 0, 1 / gain));
	for (int g = 0; g < 16; g++) {
		vfloat stored = unit * q3_k_multiplier(multipliers, g);
		code_symmetric(b->code + 4 * g, b->x + 16 * g, Q3_REACH, stored);
		if (any(stored == 0)) {
			vuint fitted[4];
			code_symmetric_fit(fitted, b->level + 16 * g, 16, Q3_REACH, splat(1));
			mix_codes(b->code + 4 * g, fitted, 16, stored == 0);
		}
	}
}

static void encode_q3_k(batch *b)
{
	vuint multipliers[4];
	(b->weighted ? code_q3_k_weighted : code_q3_k)(b, multipliers);
	pack_bits(WORDS(q3_k, scales), multipliers, 16, 8, 0, 4);
	pack_bits(WORDS(q3_k, scales) + 2, multipliers, 16, 4, 4, 2);
	pack_bits(WORDS(q3_k, pairs), b->code, DEPTH, 32, 0, 2);
	pack_bits(WORDS(q3_k, high), b->code, DEPTH, 32, 2, 1);
}

static void encode_q6_k(batch *b)
{
	vfloat scale[16], group_gain[16];
	if (!b->weighted)
		weigh_by_square(b);
	fit_symmetric(scale, group_gain, b->x, b->weight, 16, 16, 32);
	vfloat extreme = extreme_of(scale, 16), gain = -128 / extreme;
	vmask matters = magnitude(extreme) >= NEGLIGIBLE;
	vfloat unit = put_half(b->word, AT(q6_k, scale), only_if(matters, 1 / gain));
	for (int g = 0; g < 16; g++) {
		vint multiplier = matters & int_min(nearest_int(gain * scale[g]), splat_int(127));
		put_bits(b->word, AT(q6_k, scales), 8 * g, multiplier & 0xff);
		code_symmetric_group(b, g, 32, unit * to_float(multiplier), only_if(matters, group_gain[g]));
	}
	pack_bits(WORDS(q6_k, nibbles), b->code, DEPTH, 64, 0, 4);
	pack_bits(WORDS(q6_k, pairs), b->code, DEPTH, 32, 4, 2);
}

static void encode_iq4_xs(batch *b)
{
	codebook book = make_codebook();
	vfloat scale[8];
	if (b->weighted)
		weigh_by_importance(b, 0, DEPTH, sum_of_squares(b->x, DEPTH) * (2.0F / DEPTH));
	else
		weigh_by_square(b);
	for (int g = 0; g < 8; g++)
		scale[g] = fit_codebook(&book, b->x + 32 * g, b->weight + 32 * g);
	/* This type codes for its unit as it was before rounding to f16. */
	vfloat unit = -extreme_of(scale, 8) / 32, gain = only_if(unit != 0, 1 / unit);
	put_half(b->word, AT(iq4_xs, scale), unit);
	for (int g = 0; g < 8; g++) {
		vint multiplier = code_between(gain * scale[g], -32, 31);
		put_bits(b->word, AT(iq4_xs, scales_low), 4 * g, multiplier & 15);
		put_bits(b->word, AT(iq4_xs, scales_high), 2 * g, multiplier >> 4);
		code_by_codebook(b->code + 8 * g, &book, b->x + 32 * g, unit * to_float(multiplier - 32));
	}
	pack_bits(WORDS(iq4_xs, nibbles), b->code, DEPTH, 16, 0, 4);
}

#endif
