/* What the searches for x = scale * level share. A trial gives each element the level nearest to gain * x. */
#ifndef CK_KERNEL_SEARCH_TRIALS_H
#define CK_KERNEL_SEARCH_TRIALS_H

#include "kernel/search/lanes.h"

/* For given levels, the best scale is wlx / wll, and it takes wlx * wlx / wll off the error. */
typedef struct moments {
	vfloat wlx, wll;
} moments;

typedef struct best_trial {
	vfloat scale, merit; /* the merit is what it takes off the error */
} best_trial;

INLINE best_trial first_trial(moments m, vmask solved)
{
	vfloat scale = only_if(solved, m.wlx / m.wll);
	return (best_trial){ scale, scale * m.wlx };
}

/* Returns the lanes in which `m` is the best so far. */
INLINE vmask keep_better_trial(best_trial *c, moments m)
{
	vmask better = (m.wll > 0) & (m.wlx * m.wlx > c->merit * m.wll);
	vfloat scale = m.wlx / m.wll;
	c->scale = pick(better, scale, c->scale);
	c->merit = pick(better, scale * m.wlx, c->merit);
	return better;
}

/* Over trials whose gains are close, an element can only land on one of two neighbouring levels. So the terms that
 * each would add to the moments are worked out once, and a trial picks by comparing gain * x with the midpoint. */
typedef struct level_pair {
	vfloat x, midpoint;
	moments under, over;
} level_pair;

enum { MAX_WAYS = 5 };

/* Sums the moments of `ways` trials in one pass. The loops have a fixed bound, or clang unrolls them badly. */
INLINE void sum_trials(moments *out, const vfloat *gain, int ways, const level_pair *pairs, int size)
{
	moments sum[MAX_WAYS] = { 0 };
	for (const level_pair *at = pairs; at < pairs + size; at++) {
		UNROLLED
		for (int k = 0; k < MAX_WAYS; k++) {
			if (k >= ways)
				continue;
			vmask under = gain[k] * at->x < at->midpoint;
			sum[k].wlx += pick(under, at->under.wlx, at->over.wlx);
			sum[k].wll += pick(under, at->under.wll, at->over.wll);
		}
	}
	UNROLLED
	for (int k = 0; k < MAX_WAYS; k++)
		if (k < ways)
			out[k] = sum[k];
}

#endif
