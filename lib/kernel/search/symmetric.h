/* Fits x = scale * level, with levels from -reach to reach - 1. The group's extreme value takes the negative end. */
#ifndef CK_KERNEL_SEARCH_SYMMETRIC_H
#define CK_KERNEL_SEARCH_SYMMETRIC_H

#include "kernel/search/batch.h"

/* A level is the nearest to gain * x. A negligible group has a gain of 0, and codes of 0. */
typedef struct symmetric_fit {
	vfloat scale, gain;
} symmetric_fit;

/* For given levels, the best scale is wlx / wll, and it takes wlx * wlx / wll off the error. */
typedef struct moments {
	vfloat wlx, wll;
} moments;

typedef struct contest {
	vfloat scale, merit;
} contest;

INLINE contest open_contest(moments m, vmask solved)
{
	vfloat scale = only_if(solved, m.wlx / m.wll);
	return (contest){ scale, scale * m.wlx };
}

/* Returns the lanes in which `m` took the lead. */
INLINE vmask challenge(contest *c, moments m)
{
	vmask better = (m.wll > 0) & (m.wlx * m.wlx > c->merit * m.wll);
	vfloat scale = m.wlx / m.wll;
	c->scale = pick(better, scale, c->scale);
	c->merit = pick(better, scale * m.wlx, c->merit);
	return better;
}

/* Trial t sends the extreme value to -(reach + t / 10), for t from -9 to 9. */
enum { TENTHS = 9, SYMMETRIC_WAYS = 5 };

typedef struct symmetric_trial {
	vfloat gain;
	moments sum;
} symmetric_trial;

typedef struct symmetric_group {
	vfloat wx[32];
	const vfloat *x, *w;
	int size;
	float reach;
} symmetric_group;

INLINE void aim_trials(symmetric_trial *trial, int first, int last, float reach, vfloat extreme)
{
	UNROLLED
	for (int t = first; t <= last; t++)
		trial[t].gain = -(reach + 0.1F * (float)t) / extreme;
}

/* Takes the moments of several trials side by side. Only the wider ones can pass the ends of the range. */
INLINE void sum_trials(symmetric_trial *trial, int first, int last, const symmetric_group *g)
{
	moments sum[SYMMETRIC_WAYS] = { 0 };
	for (int i = 0; i < g->size; i++) {
		UNROLLED
		for (int t = first; t <= last; t++) {
			vfloat l = round_even(trial[t].gain * g->x[i]);
			if (t >= -5)
				l = at_most(l, g->reach - 1);
			if (t >= 5)
				l = at_least(l, -g->reach);
			sum[t - first].wlx += g->wx[i] * l;
			sum[t - first].wll += g->w[i] * l * l;
		}
	}
	UNROLLED
	for (int t = first; t <= last; t++)
		trial[t].sum = sum[t - first];
}

INLINE vfloat judge_trials(contest *best, vfloat gain, const symmetric_trial *trial, int first, int last)
{
	UNROLLED
	for (int t = first; t <= last; t++)
		gain = pick(challenge(best, trial[t].sum), trial[t].gain, gain);
	return gain;
}

/* Trial 0 opens the contest, and the others follow in order. The divisions of aiming and judging are dealt out between
 * the sums, which hide them. */
INLINE symmetric_fit fit_symmetric_group(const vfloat *x, const vfloat *w, int size, float reach, vfloat extreme)
{
	symmetric_trial trials[2 * TENTHS + 1], *trial = trials + TENTHS;
	symmetric_group g;
	g.x = x;
	g.w = w;
	g.size = size;
	g.reach = reach;
	vmask matters = magnitude(extreme) >= NEGLIGIBLE;
	extreme = pick(matters, extreme, splat(__builtin_inff()));
	aim_trials(trial, 0, 4, reach, extreme);
	for (int i = 0; i < size; i++)
		g.wx[i] = w[i] * x[i];
	aim_trials(trial, -9, -6, reach, extreme);
	sum_trials(trial, 0, 4, &g);
	contest best = open_contest(trial[0].sum, trial[0].sum.wll != 0);
	aim_trials(trial, -5, -1, reach, extreme);
	sum_trials(trial, -9, -6, &g);
	aim_trials(trial, 5, 9, reach, extreme);
	vfloat gain = judge_trials(&best, trial[0].gain, trial, -9, -6);
	sum_trials(trial, -5, -1, &g);
	gain = judge_trials(&best, gain, trial, -5, -1);
	gain = judge_trials(&best, gain, trial, 1, 4);
	sum_trials(trial, 5, 9, &g);
	gain = judge_trials(&best, gain, trial, 5, 9);
	return (symmetric_fit){ only_if(matters, best.scale), gain };
}

/* Fits `count` groups that lie end to end. */
OUTLINE void fit_symmetric(vfloat *scale, vfloat *gain, const vfloat *x, const vfloat *w, int count, int size,
                           int reach)
{
	vfloat extreme[MAX_GROUPS];
	for (int g = 0; g < count; g++)
		extreme[g] = extreme_of(x + g * size, size);
	for (int g = 0; g < count; g++) {
		symmetric_fit fit = fit_symmetric_group(x + g * size, w + g * size, size, (float)reach, extreme[g]);
		scale[g] = fit.scale;
		gain[g] = fit.gain;
	}
}

OUTLINE void code_symmetric_fit(vuint *code, const vfloat *x, int size, int reach, vfloat gain){
	FILL_CODES(code, size, i, (gain != 0) & code_between(gain * x[i], -reach, reach - 1))
}

/* Codes a group of 16 for the scale that was stored. Where that is 0, the caller puts the codes of the fit. */
OUTLINE void code_symmetric(vuint *code, const vfloat *x, int reach, vfloat scale)
{
	FILL_CODES(code, 16, i, code_between(x[i] / scale, -reach, reach - 1))
}

#endif
