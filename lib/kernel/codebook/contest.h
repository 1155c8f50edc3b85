/* The second step of sweep.h: finds the contender with the lowest line at each trial, with a stretch in each lane. */
#ifndef CK_KERNEL_CODEBOOK_CONTEST_H
#define CK_KERNEL_CODEBOOK_CONTEST_H

#include "kernel/codebook/stretches.h"

/* Lines are whole numbers within 2^29, whose low byte gives way to their place in the list. In units of that byte,
 * ggml's rounding and that of the sums here come to under 7 for each line, and the byte costs 1 for each trial. */
#define LINE_RANGE 0x1p29F
enum { PLACES = 256, CLEAR_LEAD = (2 * 7 + LANES) * PLACES, OUT_OF_REACH = 1 << 30 };

/* Gives each stretch its first contender, and notes how many it has. */
INLINE void take_first_contenders(sweep *s, int32_t *counts, ck_point_lists contenders)
{
	store_ints(counts + s->stretch_count, splat_int(0));
	/* In order of trials, so that what is stored beyond a stretch is overwritten. */
	for (size_t i = (size_t)s->stretch_count; i--;) {
		int32_t stretch = s->stretches[i];
		uint32_t list = contenders.list[pattern_in(stretch)];
		store_ints(found_for(s, stretch), splat_int(contenders.points[list >> CK_LIST_START_SHIFT]));
		counts[i] = (int32_t)(list & CK_LIST_LENGTH_MASK);
	}
}

/* Lists the stretches that have more than one contender, roughly by how many, from the most. Returns their number. */
INLINE int sort_open(int32_t *open, const sweep *s, const int32_t *counts, int run)
{
	static const uint8_t bounds[2][8] = { { 255, 9, 7, 6, 5, 4, 3, 1 }, { 255, 30, 17, 12, 10, 8, 5, 1 } };
	int count = 0;
	for (const uint8_t *bound = bounds[run == 8]; bound[0] > 1; bound++) {
		vint high = splat_int(bound[0] + 1), low = splat_int(bound[1]);
		for (int i = 0, end = s->stretch_count; i < end; i += LANES) {
			vint these = load_ints(counts + i);
			count += compress(open + count, load_ints(s->stretches + i), (these < high) & (these > low));
		}
	}
	return count;
}

/* A stretch in each lane. */
typedef struct contest {
	vint stretch, count;
	int most; /* of the counts */
	vfloat factor[16];
	vint height[PLACES], slope[PLACES]; /* `height` holds the points at first */
} contest;

INLINE void draw_lines(contest *c, const sweep *s, int run)
{
	vfloat step = splat(s->step),
	       gain = times_plus(to_float(c->stretch >> TRIAL_SHIFT & (MAX_TRIALS - 1)), step, splat(s->gain[0]));
	vint place = { 0 };
	for (int k = 0, most = c->most; k < most; k++, place += 1) {
		const vfloat *factor = c->factor;
		vfloat qq = { 0 }, xq = { 0 };
		FORGET(factor);
		UNROLLED
		for (int i = 0; i < run; i++) {
			vfloat q = odd_value(c->height[k], i, run);
			qq = i ? times_plus(q * q, factor[2 * i], qq) : q * q * factor[0];
			xq = i ? times_plus(q, factor[2 * i + 1], xq) : q * factor[1];
		}
		vint height = (to_int(times_plus(xq, gain, qq)) & -PLACES) | place;
		c->height[k] = pick_int(place < c->count, height, splat_int(OUT_OF_REACH));
		c->slope[k] = to_int(xq * step) & -PLACES;
	}
}

/* Sets the lowest line for each of LANES trials, and returns a bit for each trial in which another comes close. */
INLINE vint find_lowest(vint *lowest, contest *c)
{
	vint close = { 0 };
	for (int first = 0; first < LANES; first += 4) {
		vint least[4], second[4];
		UNROLLED
		for (int t = 0; t < 4; t++)
			least[t] = second[t] = splat_int(OUT_OF_REACH);
		for (int k = 0, most = c->most; k < most; k++) {
			vint line = c->height[k], slope = c->slope[k];
			UNROLLED
			for (int t = 0; t < 4; t++, line += slope) {
				second[t] = int_min(second[t], int_max(least[t], line));
				least[t] = int_min(least[t], line);
			}
			c->height[k] = line;
		}
		UNROLLED
		for (int t = 0; t < 4; t++) {
			lowest[first + t] = least[t] & (PLACES - 1);
			close |= (second[t] - least[t] < CLEAR_LEAD) & splat_int(1 << (first + t));
		}
	}
	return close;
}

/* Settles the LANES stretches at `open`. */
INLINE void hold_contest(sweep *s, const int32_t *open, ck_point_lists contenders, int run)
{
	contest c;
	const void *points[LANES], *factors[LANES];
	int32_t counts[LANES];
	c.stretch = load_ints(open);
	c.most = 0;
	for (int lane = 0; lane < LANES; lane++) {
		uint32_t list = contenders.list[pattern_in(open[lane])];
		size_t track = track_in(open[lane]);
		points[lane] = contenders.points + (list >> CK_LIST_START_SHIFT);
		factors[lane] = s->factors[track % LANES] + track / LANES * 2 * (size_t)run;
		counts[lane] = (int32_t)(list & CK_LIST_LENGTH_MASK);
		c.most = counts[lane] > c.most ? counts[lane] : c.most;
	}
	spread_over_lanes(c.factor, factors, 2 * run);
	spread_over_lanes(c.height, points, c.most);
	c.count = load_ints(counts);
	if (run == 8)
		draw_lines(&c, s, 8);
	else
		draw_lines(&c, s, 4);
	vint lowest[LANES], close = find_lowest(lowest, &c) & ((splat_int(1) << (c.stretch >> LENGTH_SHIFT)) - 1);
	turn_tiles(lowest, lowest, 1, LANES);
	for (int lane = 0; lane < LANES; lane++) {
		const int32_t *listed = points[lane];
		vint winner = permute(load_ints(listed), lowest[lane]);
		for (int first = LANES; first < c.most; first += LANES)
			winner = pick_int(lowest[lane] < first, winner,
			                  permute(load_ints(listed + first), lowest[lane]));
		int32_t *found = found_for(s, open[lane]);
		store_ints(found, pick_int(lane_numbers() < open[lane] >> LENGTH_SHIFT, winner, load_ints(found)));
	}
	EACH_BIT(lane, lane_bits(close != 0))
	{
		((int32_t *)s->doubts)[track_in(open[lane])] |= close[lane] << trial_in(open[lane]);
	}
}

OUTLINE void settle_stretches(sweep *s, const group *g)
{
	const ck_point_lists contenders = g->neighbours->contenders;
	int32_t counts[MAX_STRETCHES + LANES], open[MAX_STRETCHES + LANES];
	take_first_contenders(s, counts, contenders);
	int count = sort_open(open, s, counts, g->format->run);
	store_ints(open + count, splat_int(0)); /* stretches of no length */
	for (int done = 0; done < count; done += LANES)
		hold_contest(s, open + done, contenders, g->format->run);
}

#endif
