/* The state that the codebook searches share. As in search/, each lane holds a block of its own, and does ggml's
 * arithmetic in ggml's order. formats.h and neighbours.h define group, run, pattern and point. */
#ifndef CK_KERNEL_CODEBOOK_GROUP_H
#define CK_KERNEL_CODEBOOK_GROUP_H

#include <float.h>

#include "kernel/codebook/formats.h"
#include "kernel/codebook/lanes.h"
#include "kernel/codebook/neighbours.h"

enum { BLOCK = 256, MAX_GROUP = 32, MAX_RUNS = 8 /* in a group */ };

/* One group of each lane's block. */
typedef struct group {
	const ck_codebook_format *format;
	const ck_neighbours *neighbours;
	vfloat x[MAX_GROUP];
	vfloat weight[MAX_GROUP];
	vfloat pull[MAX_GROUP]; /* the weight that counts in choosing among neighbours */
} group;

/* Where a group's search leaves its results. */
typedef struct group_fit {
	vint *point, *signs;
	vfloat scale;
	vmask skipped; /* it counts as zeros */
} group_fit;

/* For values q, the best scale is wxq / wqq, and it lessens the squared error by wxq * wxq / wqq. */
typedef struct fit_sums {
	vfloat wxq, wqq;
} fit_sums;

INLINE int level_count(int run)
{
	return run == 8 ? 3 : 8;
}

/* first + step * level, for coordinate `i` of each lane's point. */
INLINE vfloat coordinate(vint points, int i, int run, float first, float step)
{
	return level_value(points >> i * (16 / run), run, first, step);
}

/* The level whose value, 2 * level + 1, is nearest. */
INLINE vint odd_level(vfloat value, int top_level)
{
	return code_between(0.5F * (value - 1), 0, top_level);
}

#endif
