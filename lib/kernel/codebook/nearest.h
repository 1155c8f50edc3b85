/* Chooses among a pattern's neighbours, with one in each lane. Matches ggml's iq1_find_best_neighbour2,
 * iq2_find_best_neighbour and iq3_find_best_neighbour. */
#ifndef CK_KERNEL_CODEBOOK_NEAREST_H
#define CK_KERNEL_CODEBOOK_NEAREST_H

#include "kernel/codebook/group.h"

/* A run of one lane's group. Level l stands for scale * (first + step * l). */
typedef struct query {
	const vfloat *x, *pull;
	size_t lane;
	float scale, first, step;
} query;

/* The first of the points listed that has the least error, or the first of all if every error overflows. */
INLINE int32_t nearest_listed(const query *q, const int32_t *points, uint32_t list, int run)
{
	int count = list & CK_LIST_LENGTH_MASK;
	points += list >> CK_LIST_START_SHIFT;
	vfloat least = splat(FLT_MAX);
	vint where = { 0 };
	for (int done = 0; done < count; done += LANES) {
		vint candidates = load_ints(points + done), places = lane_numbers() + done;
		vfloat error = { 0 };
		UNROLLED
		for (int i = 0; i < run; i++) {
			vfloat miss = q->scale * coordinate(candidates, i, run, q->first, q->step) - q->x[i][q->lane];
			error += q->pull[i][q->lane] * miss * miss;
		}
		vmask better = (error < least) & (places < count);
		least = pick(better, error, least);
		where = pick_int(better, places, where);
	}
	/* Errors are never negative, so their bits are in the same order. */
	vmask tied = (vint)least == least_lane((vint)least);
	return points[least_lane(pick_int(tied, where, splat_int(INT32_MAX)))];
}

/* In the `wanted` lanes, sets `point` to the one that serves best for the run at `start`, rounded to `level`. */
INLINE void snap_run(vint *point, const group *g, int start, const vint *level, vfloat scale, vfloat first, float step,
                     vmask wanted, int run)
{
	vint pattern = { 0 };
	vmask strays = { 0 }; /* some value is nearer to another level than to its own */
	for (int i = run - 1; i >= 0; i--) {
		vfloat value = times_plus(to_float(level[i]), splat(step), first), x = g->x[start + i];
		vfloat miss = magnitude(scale * value - x);
		strays |= (level[i] > 0) & ~(miss <= magnitude(scale * (value - step) - x));
		strays |= (level[i] < level_count(run) - 1) & ~(miss <= magnitude(scale * (value + step) - x));
		pattern = pattern * level_count(run) + level[i];
	}
	const ck_point_lists *contenders = &g->neighbours->contenders;
	unsigned stand_ins = 0;
	EACH_BIT(lane, lane_bits(wanted))
	{
		int32_t listed = contenders->points[contenders->list[pattern[lane]] >> CK_LIST_START_SHIFT];
		(*point)[lane] = listed;
		stand_ins |= (unsigned)(listed < 0) << lane;
	}
	EACH_BIT(lane, stand_ins)
	{
		const ck_point_lists *lists = strays[lane] ? &g->neighbours->all : contenders;
		query q = { g->x + start, g->pull + start, lane, scale[lane], first[lane], step };
		(*point)[lane] = nearest_listed(&q, lists->points, lists->list[pattern[lane]], run);
	}
}

OUTLINE void snap_eight(vint *point, const group *g, int start, const vint *level, vfloat scale, vfloat first,
                        float step, vmask wanted)
{
	snap_run(point, g, start, level, scale, first, step, wanted, 8);
}

/* For iq2 and iq3: rounds the run at `start` after multiplying it by `gain`, and then finds its point. */
OUTLINE void round_run(vint *point, const group *g, int start, vfloat gain, vfloat scale, vmask wanted)
{
	int run = g->format->run;
	vint level[8];
	for (int i = 0; i < run; i++)
		level[i] = odd_level(gain * g->x[start + i], level_count(run) - 1);
	if (run == 8)
		snap_eight(point, g, start, level, scale, splat(1), 2, wanted);
	else
		snap_run(point, g, start, level, scale, splat(1), 2, wanted, 4);
}

#endif
