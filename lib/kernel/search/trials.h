/* What the searches for x = scale * level share. A trial gives each element the level nearest to gain * x. */
#ifndef CK_KERNEL_SEARCH_TRIALS_H
#define CK_KERNEL_SEARCH_TRIALS_H

#include "kernel/search/lanes.h"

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

/* Over trials whose gains are close, an element has only two levels to choose from. Their terms are worked out once. */
typedef struct fork_in_levels {
	vfloat x, midpoint;
	moments under, over;
} fork_in_levels;

enum { MAX_WAYS = 5 };

/* Takes the moments of `ways` trials side by side. The loops have a fixed bound, or clang unrolls them badly. */
INLINE void sum_forks(moments *out, const vfloat *gain, int ways, const fork_in_levels *forks, int size)
{
	moments sum[MAX_WAYS] = { 0 };
	for (const fork_in_levels *at = forks; at < forks + size; at++) {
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
