/* Finds the point for a run at one scale. Where its pattern is no point, the neighbours are scored with one in each
 * lane. Matches ggml's iq1_find_best_neighbour2, iq2_find_best_neighbour and iq3_find_best_neighbour. */
#ifndef CK_KERNEL_CODEBOOK_NEAREST_H
#define CK_KERNEL_CODEBOOK_NEAREST_H

#include "kernel/codebook/group.h"

/* A run in each lane. Level l stands for (first + step * l) * scale. */
typedef struct query {
	const vfloat *x, *pull;
	float step;
	vfloat first, scale;
	vint level[8];
} query;

/* The least error that each lane came upon, and the first place in the list that has it. */
typedef struct lane_leaders {
	vfloat error;
	vint place;
} lane_leaders;

INLINE lane_leaders score_points(const query *q, size_t lane, const int32_t *points, int count, int run)
{
	const float *x = (const float *)q->x + lane, *pull = (const float *)q->pull + lane;
	lane_leaders best = { splat(FLT_MAX), splat_int(0) }; /* if every error overflows, the first point is taken */
	for (vint places = lane_numbers(), end = splat_int(count); count > 0; count -= LANES, places += LANES) {
		vint candidates = load_ints(points);
		vfloat error = { 0 };
		points += LANES;
		FORGET(x);
		FORGET(pull);
		UNROLLED
		for (int i = 0; i < run; i++) {
			vfloat value = level_value(coordinate(candidates, i, run), run, q->first[lane], q->step,
			                           q->scale[lane]);
			vfloat miss = value - x[i * LANES], term = pull[i * LANES] * miss * miss;
			error = i ? error + term : term;
		}
		error = (vfloat)((vint)error | (places >= end)); /* NaN, beyond the list */
		best.place = pick_int(error < best.error, places, best.place);
		best.error = lesser(error, best.error);
	}
	return best;
}

/* Sets `strays` where some value is nearer to another level than to its own, so that any neighbour might win. */
INLINE vint pattern_of(const query *q, int run, vmask *strays)
{
	vint pattern = { 0 };
	vmask centred = splat_int(-1);
	for (int i = run - 1; i >= 0; i--) {
		vfloat value = times_plus(to_float(q->level[i]), splat(q->step), q->first), x = q->x[i];
		vfloat miss = magnitude(q->scale * value - x);
		centred &= (q->level[i] == 0) | (miss <= magnitude(q->scale * (value - q->step) - x));
		centred &=
			(q->level[i] == level_count(run) - 1) | (miss <= magnitude(q->scale * (value + q->step) - x));
		pattern = pattern * level_count(run) + q->level[i];
	}
	*strays = ~centred;
	return pattern;
}

/* Lanes that are not `wanted` get no point of any use. */
OUTLINE vint nearest_points(const group *g, const query *q, vmask wanted)
{
	const int run = g->format->run;
	const ck_point_lists *lists[2] = { &g->neighbours->contenders, &g->neighbours->all };
	vmask strays;
	vint pattern = pattern_of(q, run, &strays);
	const int32_t *points[LANES];
	int32_t count[LANES], point[LANES];
	unsigned open = 0;
	store_ints(point, splat_int(0));
	EACH_BIT(lane, lane_bits(wanted))
	{
		const ck_point_lists *from = lists[-strays[lane]];
		uint32_t list = from->list[pattern[lane]];
		points[lane] = from->points + (list >> CK_LIST_START_SHIFT);
		count[lane] = (int32_t)(list & CK_LIST_LENGTH_MASK);
		point[lane] = *points[lane];
		open |= (unsigned)(count[lane] > 1) << lane;
	}
	/* Two loops, as the steps of one would wait for each other. */
	lane_leaders leaders[LANES];
	EACH_BIT(lane, open)
	{
		leaders[lane] = run == 8 ? score_points(q, lane, points[lane], count[lane], 8)
		                         : score_points(q, lane, points[lane], count[lane], 4);
	}
	EACH_BIT(lane, open)
	{
		vint error = (vint)leaders[lane].error; /* never negative, so the bits are in the same order */
		vmask least = error == least_lane(error);
		point[lane] = points[lane][least_lane(pick_int(least, leaders[lane].place, splat_int(INT32_MAX)))];
	}
	return load_ints(point);
}

/* For iq2 and iq3: rounds a run after multiplying it by `gain`, and finds its point. */
OUTLINE vint round_run(const group *g, const vfloat *x, const vfloat *pull, vfloat gain, vfloat scale, vmask wanted)
{
	query q;
	q.x = x;
	q.pull = pull;
	q.step = 2;
	q.first = splat(1);
	q.scale = scale;
	for (int i = 0; i < g->format->run; i++)
		q.level[i] = odd_level(gain * x[i], level_count(g->format->run) - 1);
	return nearest_points(g, &q, wanted);
}

#endif
