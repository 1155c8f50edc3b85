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

INLINE vfloat symmetric_level(vfloat place, float reach)
{
	return clamp(nearest(place), -reach, reach - 1);
}

enum { SYMMETRIC_TRIALS = 19, SYMMETRIC_WAYS = 4 };

/* Takes the moments of several trials side by side. */
INLINE void sum_trials(moments *out, const vfloat *gain, int ways, const vfloat *x, const vfloat *w, const vfloat *wx,
                       int size, float reach, bool may_undershoot)
{
	moments sum[SYMMETRIC_WAYS] = { 0 };
	for (int i = 0; i < size; i++) {
		UNROLLED
		for (int k = 0; k < ways; k++) {
			vfloat l = at_most(round_even(gain[k] * x[i]), splat(reach - 1));
			if (may_undershoot)
				l = at_least(l, splat(-reach));
			sum[k].wlx += wx[i] * l;
			sum[k].wll += w[i] * l * l;
		}
	}
	UNROLLED
	for (int k = 0; k < ways; k++)
		out[k] = sum[k];
}

/* Tries sending the extreme value to -reach, and then to each tenth within 0.9 of it. */
OUTLINE symmetric_fit fit_symmetric(const vfloat *x, const vfloat *w, int size, float reach)
{
	static const float tenths[SYMMETRIC_TRIALS] = {
		0, -9, -8, -7, -6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6, 7, 8, 9
	};
	vfloat extreme = extreme_of(x, size), wx[32], gain[SYMMETRIC_TRIALS];
	vmask matters = magnitude(extreme) >= NEGLIGIBLE;
	moments sum[SYMMETRIC_TRIALS];
	for (int i = 0; i < size; i++)
		wx[i] = w[i] * x[i];
	for (int t = 0; t < SYMMETRIC_TRIALS; t++)
		gain[t] = only_if(matters, -(reach + 0.1F * tenths[t]) / extreme);
	for (int t = 0; t < 12; t += 4)
		sum_trials(sum + t, gain + t, 4, x, w, wx, size, reach, false);
	sum_trials(sum + 12, gain + 12, 3, x, w, wx, size, reach, true);
	sum_trials(sum + 15, gain + 15, 4, x, w, wx, size, reach, true);

	contest best = open_contest(sum[0], sum[0].wll != 0);
	vfloat best_gain = gain[0];
	for (int t = 1; t < SYMMETRIC_TRIALS; t++)
		best_gain = pick(challenge(&best, sum[t]), gain[t], best_gain);
	return (symmetric_fit){ only_if(matters, best.scale), best_gain };
}

/* Sets the codes of a fit, in the lanes chosen. */
OUTLINE void code_symmetric_fit(vint *code, const vfloat *x, int size, float reach, vfloat gain, vmask lanes)
{
	for (int i = 0; i < size; i++)
		code[i] = (lanes & (gain != 0) & to_int(symmetric_level(gain * x[i], reach) + reach)) |
		          (~lanes & code[i]);
}

/* Codes a group for the scale that was stored. Where that is 0, the codes stay as they are. */
OUTLINE void code_symmetric(vint *code, const vfloat *x, int size, float reach, vfloat scale)
{
	vmask lanes = scale != 0;
	for (int i = 0; i < size; i++)
		code[i] = (lanes & to_int(symmetric_level(x[i] / scale, reach) + reach)) | (~lanes & code[i]);
}

#endif
