/* The types of 256 elements: fit each group, express the groups' scales as small multiples of an f16, and code the
 * elements for the scales as stored. */
#ifndef CK_KERNEL_SEARCH_LARGE_BLOCKS_H
#define CK_KERNEL_SEARCH_LARGE_BLOCKS_H

#include "kernel/search/affine.h"
#include "kernel/search/iq4.h"
#include "kernel/search/layouts.h"
#include "kernel/search/q3_descent.h"
#include "kernel/search/symmetric.h"
#include "kernel/search/weights.h"

/* Gives the greatest of `x` the multiplier `top`, and rounds the others. As in ggml, a negative one wraps as a byte. */
OUTLINE void round_multiples(multiples *m, const vfloat *x, int count, float top)
{
	vfloat peak = peak_of(x, count), gain = only_if(peak > 0, top / peak);
	m->unit = peak / top;
	for (int g = 0; g < count; g++)
		m->of[g] = nearest_int(gain * x[g]) & 0xff;
}

/* A multiplier that wrapped is too wide for its field. These leave what a reader finds after ggml has packed it. */
INLINE void spill_four_bits(vint *scale, vint *min)
{
	for (int g = 0; g < 16; g++) {
		min[g] = (min[g] | scale[g] >> 4) & 15;
		scale[g] &= 15;
	}
}

OUTLINE void spill_six_bits(vint *multiplier, bool clamped_first)
{
	for (int g = 0; clamped_first && g < 8; g++)
		multiplier[g] = int_min(multiplier[g], splat_int(63));
	for (int g = 0; g < 4; g++) {
		multiplier[g + 4] = (multiplier[g + 4] | multiplier[g] >> 6 << 4) & 63;
		multiplier[g] &= 63;
	}
}

INLINE affine_search plain_search(ck_dtype type)
{
	if (type == CK_Q2_K)
		return (affine_search){
			.size = 16, .top = 3, .trials = 16, .first = -0.5F, .step = 0.1F, .absolute_error = true
		};
	if (type == CK_Q4_K)
		return (affine_search){ .size = 32, .top = 15, .trials = 21, .first = -1, .step = 0.1F };
	return (affine_search){ .size = 32, .top = 31, .trials = 16, .first = -0.5F, .step = 0.1F };
}

/* Matches ggml's quantize_row_q2_K_ref, _q4_K_ref and _q5_K_ref, and with importance their _impl. */
static void encode_large_affine(batch *b)
{
	const bool is_q2_k = b->type == CK_Q2_K;
	affine_search s = plain_search(b->type);
	const int groups = DEPTH / s.size;
	const float top = is_q2_k ? 15 : 63;
	vfloat group_weight[MAX_GROUPS], scale[MAX_GROUPS], min[MAX_GROUPS];
	if (b->weighted) {
		s = weighted_search(s.size, s.top);
		weigh_block(b, is_q2_k ? 1 : 2, s.size, group_weight);
	} else {
		(is_q2_k ? weigh_by_magnitude : weigh_by_magnitude_and_group)(b);
	}

	affine_fit fit[MAX_GROUPS];
	fit_affine(fit, b, &s);
	for (int g = 0; g < groups; g++) {
		scale[g] = fit[g].scale;
		min[g] = -fit[g].offset;
	}

	multiples scales, mins;
	if (b->weighted) {
		scales.unit = fit_multipliers(scales.of, scale, group_weight, groups, top);
		mins.unit = fit_multipliers(mins.of, min, group_weight, groups, top);
	} else {
		round_multiples(&scales, scale, groups, top);
		round_multiples(&mins, min, groups, top);
	}
	if (is_q2_k) {
		spill_four_bits(scales.of, mins.of);
	} else {
		spill_six_bits(scales.of, b->type == CK_Q5_K || !b->weighted);
		spill_six_bits(mins.of, b->type == CK_Q5_K || !b->weighted);
	}
	scales.unit = round_to_half(scales.unit);
	mins.unit = round_to_half(mins.unit);
	for (int g = 0; g < groups; g++)
		code_affine(b, &s, g, &fit[g], multiple_at(&scales, g), multiple_at(&mins, g));
	put_affine_block(b, b->type, &scales, &mins);
}

/* Codes groups of 16 for their stored scales. Where one is 0 the codes of the fit stay: those nearest to gain * fitted.
 */
OUTLINE void code_symmetric_block(batch *b, int reach, const multiples *scales, const vfloat *gain,
                                  const vfloat *fitted)
{
	for (int g = 0; g < 16; g++) {
		vfloat scale = multiple_at(scales, g);
		vuint *code = b->code + 4 * g, of_fit[4];
		FILL_CODES(code, 16, i, code_between(b->x[16 * g + i] / scale, -reach, reach - 1))
		if (any(scale == 0)) {
			code_symmetric_fit(of_fit, fitted + 16 * g, 16, reach, gain[g]);
			mix_codes(code, of_fit, 16, scale == 0);
		}
	}
}

/* Matches ggml's quantize_row_q3_K_ref, and with importance quantize_row_q3_K_impl. */
static void encode_q3_k(batch *b)
{
	vfloat scale[16], gain[16], unit, unit_gain;
	if (b->weighted) {
		vfloat group_weight[16];
		weigh_block(b, 2, 16, group_weight);
		fit_symmetric(scale, gain, b->x, b->weight, 16, 16, Q3_REACH);
		fit_symmetric(&unit, &unit_gain, scale, group_weight, 1, 16, 32);
	} else {
		descend_q3(scale, b);
		vfloat extreme = extreme_of(scale, 16);
		unit_gain = only_if(extreme != 0, -32 / extreme);
		unit = only_if(extreme != 0, 1 / unit_gain);
		for (int g = 0; g < 16; g++)
			gain[g] = splat(1);
	}
	multiples scales;
	scales.unit = round_to_half(unit);
	for (int g = 0; g < 16; g++)
		scales.of[g] = ((unit_gain != 0) & code_between(unit_gain * scale[g], -32, 31)) - 32;
	code_symmetric_block(b, Q3_REACH, &scales, gain, b->weighted ? b->x : b->level);
	put_symmetric_block(b, CK_Q3_K, &scales);
}

/* Matches ggml's quantize_row_q6_K_ref, and with importance quantize_row_q6_K_impl. */
static void encode_q6_k(batch *b)
{
	vfloat scale[16], gain[16];
	if (!b->weighted)
		weigh_by_square(b);
	fit_symmetric(scale, gain, b->x, b->weight, 16, 16, 32);
	vfloat extreme = extreme_of(scale, 16), unit_gain = -128 / extreme;
	vmask matters = magnitude(extreme) >= NEGLIGIBLE;
	multiples scales;
	scales.unit = round_to_half(only_if(matters, 1 / unit_gain));
	for (int g = 0; g < 16; g++) {
		scales.of[g] = matters & int_min(nearest_int(unit_gain * scale[g]), splat_int(127));
		gain[g] = only_if(matters, gain[g]);
	}
	code_symmetric_block(b, 32, &scales, gain, b->x);
	put_symmetric_block(b, CK_Q6_K, &scales);
}

/* Matches ggml's quantize_row_iq4_nl_impl, for blocks of 256. It codes for the unit as it was before rounding to f16.
 */
static void encode_iq4_xs(batch *b)
{
	vfloat scale[8];
	if (b->weighted)
		weigh_by_importance(b, 0, DEPTH, sum_of_squares(b->x, DEPTH) * (2.0F / DEPTH));
	else
		weigh_by_square(b);
	for (int g = 0; g < 8; g++)
		scale[g] = fit_iq4(b->x + 32 * g, b->weight + 32 * g);
	multiples scales;
	scales.unit = -extreme_of(scale, 8) / 32;
	vfloat gain = only_if(scales.unit != 0, 1 / scales.unit);
	for (int g = 0; g < 8; g++) {
		scales.of[g] = code_between(gain * scale[g], -32, 31) - 32;
		code_iq4(b->code + 8 * g, b->x + 32 * g, multiple_at(&scales, g));
	}
	put_symmetric_block(b, CK_IQ4_XS, &scales);
}

#endif
