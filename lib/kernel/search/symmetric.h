/* Fits x = scale * level, with levels from -reach to reach - 1. Matches ggml's make_qx_quants. The group's extreme
 * value, the one of the greatest magnitude, takes the negative end. */
#ifndef CK_KERNEL_SEARCH_SYMMETRIC_H
#define CK_KERNEL_SEARCH_SYMMETRIC_H

#include "kernel/search/batch.h"
#include "kernel/search/trials.h"

/* Trial t sends the extreme value to -(reach + t / 10), for t from -9 to 9. */
enum { TENTHS = 9, MAX_SYMMETRIC_SIZE = 32, JUDGED_TOGETHER = 4 };

/* The trials work on magnitudes, so these gains are positive. */
typedef struct symmetric_trials {
	vfloat gain[2 * TENTHS + 1];
	moments sum[2 * TENTHS + 1];
} symmetric_trials;

typedef struct symmetric_group {
	level_pair pair[MAX_SYMMETRIC_SIZE];
	vfloat wx[MAX_SYMMETRIC_SIZE];  /* times the sign of the element's level */
	vfloat cap[MAX_SYMMETRIC_SIZE]; /* of the level's magnitude */
	const vfloat *w;
	int size;
} symmetric_group;

/* Multiplies by the sign of the true gain, which is opposite to the extreme's. */
INLINE vfloat with_gain_sign(vfloat value, vfloat extreme)
{
	return (vfloat)((vint)value ^ (~(vint)extreme & INT32_MIN));
}

INLINE void set_gains(vfloat *gain, int first, int last, float reach, vfloat peak)
{
	UNROLLED
	for (int t = first; t <= last; t++)
		gain[t] = (reach + 0.1F * (float)t) / peak;
}

INLINE void take_element(symmetric_group *g, int i, vfloat x, vfloat extreme, float reach)
{
	vint side = (vint)with_gain_sign(x, extreme);
	g->pair[i].x = magnitude(x);
	g->wx[i] = (vfloat)((vint)(g->w[i] * x) ^ (side & INT32_MIN));
	g->cap[i] = pick(side < 0, splat(reach), splat(reach - 1));
}

/* Adds an element to one trial's moments, and sets its pair of levels for the next nine trials, over which it moves
 * by less than one level. */
INLINE void set_pair(moments *sum, symmetric_group *g, int i, vfloat gain, bool may_pass_cap)
{
	level_pair *pair = &g->pair[i];
	vfloat biased = gain * pair->x + ROUNDING_BIAS, under = biased - ROUNDING_BIAS;
	vfloat over = lesser(under + 1, g->cap[i]), wx = g->wx[i], w = g->w[i];
	/* A tie stays with an even level. */
	pair->midpoint = (vfloat)((vint)(under + 0.5F) + (~(vint)biased & 1));
	if (may_pass_cap)
		under = lesser(under, g->cap[i]);
	pair->under = (moments){ wx * under, w * under * under };
	pair->over = (moments){ wx * over, w * over * over };
	sum->wlx += pair->under.wlx;
	sum->wll += pair->under.wll;
}

/* The divisions that set the gains are placed between the sums, so that the two overlap. */
INLINE void run_trials(symmetric_trials *trials, const vfloat *x, const vfloat *w, int size, float reach,
                       vfloat extreme)
{
	vfloat peak = greater(magnitude(extreme), splat(NEGLIGIBLE)), *gain = trials->gain + TENTHS;
	moments *sum = trials->sum + TENTHS, narrowest = { 0 }, middle = { 0 };
	symmetric_group g;
	g.w = w;
	g.size = size;
	set_gains(gain, -9, -5, reach, peak);
	for (int i = 0; i < size; i++) {
		take_element(&g, i, x[i], extreme, reach);
		set_pair(&narrowest, &g, i, gain[-9], false);
	}
	sum[-9] = narrowest;
	set_gains(gain, -4, 0, reach, peak);
	sum_trials(sum - 8, gain - 8, 4, g.pair, size);
	set_gains(gain, 1, 4, reach, peak);
	sum_trials(sum - 4, gain - 4, 4, g.pair, size);
	for (int i = 0; i < size; i++)
		set_pair(&middle, &g, i, gain[0], true);
	sum[0] = middle;
	set_gains(gain, 5, 9, reach, peak);
	sum_trials(sum + 1, gain + 1, 4, g.pair, size);
	sum_trials(sum + 5, gain + 5, 5, g.pair, size);
}

/* As in ggml, trial 0 comes first and the others follow in order. Each comparison waits for the one before, so a few
 * groups go side by side. */
INLINE void judge_trials(vfloat *scale, vfloat *gain, const symmetric_trials *trials, const vfloat *extreme, int count)
{
	best_trial best[JUDGED_TOGETHER];
	vfloat best_gain[JUDGED_TOGETHER];
	const symmetric_trials *of[JUDGED_TOGETHER];
	for (int g = 0; g < JUDGED_TOGETHER; g++) {
		of[g] = &trials[g < count ? g : 0];
		best[g] = first_trial(of[g]->sum[TENTHS], of[g]->sum[TENTHS].wll != 0);
		best_gain[g] = of[g]->gain[TENTHS];
	}
	for (int t = 0; t <= 2 * TENTHS; t += t == TENTHS - 1 ? 2 : 1) {
		UNROLLED
		for (int g = 0; g < JUDGED_TOGETHER; g++)
			best_gain[g] = pick(keep_better_trial(&best[g], of[g]->sum[t]), of[g]->gain[t], best_gain[g]);
	}
	for (int g = 0; g < count; g++) {
		vmask matters = magnitude(extreme[g]) >= NEGLIGIBLE;
		scale[g] = only_if(matters, best[g].scale);
		gain[g] = only_if(matters, with_gain_sign(best_gain[g], extreme[g]));
	}
}

/* Fits `count` groups that lie end to end. A level is then the nearest to gain * x. A negligible group has a gain of 0,
 * and codes of 0. */
OUTLINE void fit_symmetric(vfloat *scale, vfloat *gain, const vfloat *x, const vfloat *w, int count, int size,
                           int reach)
{
	vfloat extreme[MAX_GROUPS];
	for (int g = 0; g < count; g++)
		extreme[g] = extreme_of(x + g * size, size);
	for (int first = 0; first < count; first += JUDGED_TOGETHER) {
		symmetric_trials trials[JUDGED_TOGETHER];
		int together = count - first < JUDGED_TOGETHER ? count - first : JUDGED_TOGETHER;
		for (int g = first; g < first + together; g++)
			run_trials(&trials[g - first], x + g * size, w + g * size, size, (float)reach, extreme[g]);
		judge_trials(scale + first, gain + first, trials, extreme + first, together);
	}
}

OUTLINE void code_symmetric_fit(vuint *code, const vfloat *x, int size, int reach, vfloat gain)
{
	FILL_CODES(code, size, i, (gain != 0) & code_between(gain * x[i], -reach, reach - 1))
}

#endif
