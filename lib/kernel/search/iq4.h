/* Fits x = scale * level, with the sixteen unevenly spaced levels of iq4_nl and iq4_xs, in groups of 32. */
#ifndef CK_KERNEL_SEARCH_IQ4_H
#define CK_KERNEL_SEARCH_IQ4_H

#include "kernel/search/batch.h"
#include "kernel/search/trials.h"

enum { IQ4_SIZE = 32, IQ4_REACH = 127, IQ4_SLACK = 7 };

/* Each of ck_iq4_levels plus 127, which is the form that look_up takes. */
INLINE vint iq4_height(vint code)
{
#define HEIGHT(level) (level) + IQ4_REACH,
	static const uint8_t heights[16] = { CK_IQ4_LEVELS(HEIGHT) };
#undef HEIGHT
	return look_up(heights, code);
}

INLINE vfloat iq4_level(vint code)
{
	return to_float(iq4_height(code) - IQ4_REACH);
}

/* Matches ggml's best_index_iq4nl: ties and NaN go up. Cut at -96, -82 and so on by 14s to 86, the line falls into 15
 * parts that hold one midpoint between levels each, none near a cut. So find the part, and compare with its midpoint.
 */
INLINE vint nearest_iq4_code(vfloat place)
{
	vint under = to_int(clamp(place * (1.0F / 14) + 110.0F / 14, 0, 14)), over = under + 1;
	return over + (place + place < to_float(iq4_height(under) + iq4_height(over) - 2 * IQ4_REACH));
}

INLINE moments terms_of(vfloat level, vfloat x, vfloat w)
{
	vfloat wl = w * level;
	return (moments){ wl * x, wl * level };
}

/* The level nearest to `place`, and the next one up. */
INLINE level_pair pair_from(vfloat place, vfloat x, vfloat w)
{
	vint code = nearest_iq4_code(place);
	vfloat under = iq4_level(code), over = iq4_level(code - (code < 15));
	return (level_pair){ x, (under + over) * 0.5F, terms_of(under, x, w), terms_of(over, x, w) };
}

/* Matches the search of ggml's quantize_row_iq4_nl_impl, which sends the extreme value to 127, and then to each integer
 * within 7 of -127. Those 15 trials are so close that an element can only land on one of two neighbouring levels, so
 * find that pair once, and let each trial pick with one comparison. Returns the best scale. */
OUTLINE vfloat fit_iq4(const vfloat *x, const vfloat *w)
{
	enum { TRIALS = 2 * IQ4_SLACK + 1 };
	vfloat extreme = extreme_of(x, IQ4_SIZE), gain[TRIALS];
	vfloat mirrored = 1 / (extreme / (float)IQ4_REACH);
	for (int t = 0; t < TRIALS; t++)
		gain[t] = (float)(t - IQ4_SLACK - IQ4_REACH) / extreme;

	level_pair pairs[IQ4_SIZE];
	moments first = { 0 };
	for (int i = 0; i < IQ4_SIZE; i++) {
		moments terms = terms_of(iq4_level(nearest_iq4_code(mirrored * x[i])), x[i], w[i]);
		first.wlx += terms.wlx;
		first.wll += terms.wll;
	}
	for (int i = 0; i < IQ4_SIZE; i++)
		pairs[i] = pair_from(lesser(gain[0] * x[i], gain[TRIALS - 1] * x[i]), x[i], w[i]);

	best_trial best = first_trial(first, first.wll > 0);
	for (int t = 0; t < TRIALS; t += MAX_WAYS) {
		moments sum[MAX_WAYS];
		sum_trials(sum, gain + t, MAX_WAYS, pairs, IQ4_SIZE);
		for (int k = 0; k < MAX_WAYS; k++)
			keep_better_trial(&best, sum[k]);
	}
	return only_if(magnitude(extreme) >= NEGLIGIBLE, best.scale);
}

OUTLINE void code_iq4(vuint *code, const vfloat *x, vfloat scale)
{
	vfloat gain = only_if(scale != 0, 1 / scale);
	FILL_CODES(code, IQ4_SIZE, i, nearest_iq4_code(gain * x[i]))
}

#endif
