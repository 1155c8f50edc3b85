/* The state that the codebook searches share. As in search/, each lane holds a block of its own, and does ggml's
 * arithmetic in ggml's order. formats.h and neighbours.h define group, run, pattern and point. */
#ifndef CK_KERNEL_CODEBOOK_GROUP_H
#define CK_KERNEL_CODEBOOK_GROUP_H

#include <float.h>
#include <math.h>

#include "kernel/codebook/formats.h"
#include "kernel/codebook/lanes.h"
#include "kernel/codebook/neighbours.h"

enum {
	BLOCK = 256,
	MAX_GROUP = 32,
	MAX_TRIALS = 32,
	SWEEP_RUNS = 8, /* how many runs of iq2 or iq3 go through their trials together */
};

/* One group of each lane's block. The arrays go on to the groups after it. */
typedef struct group {
	const ck_codebook_format *format;
	const ck_neighbours *neighbours;
	bool best; /* the aim is the least weighted error, and not ggml's bytes */
	vfloat *x;
	const vfloat *weight;
	/* What the search finds, as in ck_codebook_block. */
	vint *point, *signs;
	vfloat *scale;
	vmask *skipped;
} group;

INLINE group next_group(group g)
{
	int size = g.format->group;
	return (group){ g.format,           g.neighbours,    g.best,
		        g.x + size,         g.weight + size, g.point + (g.format->run == 8 ? size / 8 : size / 4),
		        g.signs + size / 8, g.scale + 1,     g.skipped + 1 };
}

/* For values q, the best scale is wxq / wqq, and it lessens the squared error by wxq * wxq / wqq. */
typedef struct fit_sums {
	vfloat wxq, wqq;
} fit_sums;

INLINE int level_count(int run)
{
	return run == 8 ? 3 : 8;
}

/* Moves level `i` of each lane's point to the low bits. */
INLINE vint coordinate(vint points, int i, int run)
{
	return points >> i * (16 / run);
}

/* In iq2 and iq3, a level stands for 2 * level + 1. */
INLINE vfloat odd_value(vint points, int i, int run)
{
	return level_value(coordinate(points, i, run), run, 1, 2, 1);
}

INLINE float top_value(int run)
{
	return (float)(2 * level_count(run) - 1);
}

/* The level of the nearest odd number. */
INLINE vint odd_level(vfloat value, int top_level)
{
	return code_between(0.5F * (value - 1), 0, top_level);
}

#endif
