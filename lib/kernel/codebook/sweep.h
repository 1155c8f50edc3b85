/* Finds a run's point for every trial scale of iq2 or iq3: what round_run gives for each, in a fraction of the time.
 *
 * The trials' gains rise in even steps, so a run keeps one pattern over a stretch of them. Apart from a factor and a
 * term that all points share, a point's error is sum(pull * q * (q - 2 * gain * x)): a straight line in the number of
 * the trial. So each contender's line is worked out once for a stretch, and the lowest is found with a trial in each
 * lane.
 *
 * That is not ggml's arithmetic. Its result is taken only where rounding cannot have mattered; a trial with a value on
 * the edge between two levels, or with a close second among the points, is left in doubt, for round_run to settle. */
#ifndef CK_KERNEL_CODEBOOK_SWEEP_H
#define CK_KERNEL_CODEBOOK_SWEEP_H

#include "kernel/codebook/nearest.h"

enum {
	MAX_TRIALS = 32,
	MAX_STRETCHES = MAX_RUNS * MAX_TRIALS * LANES,
	/* Lines are scaled to stay within 2^22, where ggml's rounding and that of the sums here come to under 12.
	 * Making room for a lane's number costs up to LANES more, and LANES / 2 for each trial away from the stretch's
	 * middle. */
	CLEAR_LEAD = 2 * (12 + LANES + LANES * LANES / 4),
};
#define LINE_RANGE 0x1p22F
#define EDGE 0x1p-16F /* of a level: several times what rounding can move a value by */

/* A stretch is a word with these fields, from the low bits up. Its track is run * LANES + lane. */
enum { PATTERN_BITS = 13, TRIAL_BITS = 5, TRACK_BITS = 7 };
enum { TRIAL_SHIFT = PATTERN_BITS, TRACK_SHIFT = TRIAL_SHIFT + TRIAL_BITS, LENGTH_SHIFT = TRACK_SHIFT + TRACK_BITS };

typedef struct sweep {
	int trials;
	float first_gain;                                          /* for a group whose extent is 1 */
	vfloat square_factor[MAX_GROUP], linear_factor[MAX_GROUP]; /* of q * q and of gain * q, in a line */
	vint doubts[MAX_RUNS];                                     /* a bit for each trial */
	int stretch_count;
	int32_t stretches[MAX_STRETCHES + LANES];
	int32_t found[MAX_RUNS * LANES][MAX_TRIALS + LANES]; /* by track and trial */
} sweep;

INLINE uint32_t field(int32_t stretch, int shift, int bits)
{
	return (uint32_t)stretch >> shift & ((1U << bits) - 1);
}

/* Leaves a run's values in `x`, over the extent. Lines that ggml's own underflow or overflow could upset are made flat,
 * so that none leads. */
INLINE void scale_lines(sweep *s, vfloat *x, const group *g, int r, vfloat extent, int run)
{
	const vfloat *pull = g->pull + r * run;
	float top = (float)(2 * level_count(run) - 1);
	vfloat inverse = 1 / extent, bound = { 0 };
	vmask tame = (extent > 0x1p-60F) & (extent < 0x1p40F);
	UNROLLED
	for (int i = 0; i < run; i++) {
		x[i] = g->x[r * run + i] * inverse;
		vfloat reach =
			times_plus(magnitude(x[i]), splat(1.4F * top), splat(top)); /* no gain is over 1.4 * top */
		tame &= reach < 0x1p20F;                                            /* ggml's rounding wraps at 2^22 */
		bound = times_plus(pull[i] * reach, reach, bound);
	}
	vfloat size = bound * extent * extent, factor = LINE_RANGE / bound;
	vmask sound = tame & (bound > 0x1p-90F) & (size > 0x1p-70F) & (size < 0x1p100F);
	s->doubts[r] = ~tame;
	UNROLLED
	for (int i = 0; i < run; i++) {
		s->square_factor[r * run + i] = only_if(sound, pull[i] * factor);
		s->linear_factor[r * run + i] = only_if(sound, pull[i] * factor * x[i] * -2);
		x[i] = only_if(tame, x[i]);
	}
}

/* Lists the stretches of run `r`, each at most LANES long, from the last trial to the first. */
INLINE void find_stretches(sweep *s, const group *g, int r, vfloat extent, int run)
{
	float levels = (float)level_count(run);
	vfloat x[8];
	scale_lines(s, x, g, r, extent, run);
	UNROLLED
	for (int i = 0; i < run; i++) /* the floor keeps values off the edge below level 0, which is none */
		x[i] = greater(x[i], splat(0.25F / levels)) * 0.5F;
	vint pattern[1 + MAX_TRIALS], doubts = { 0 };
	pattern[0] = splat_int(-1);
	for (int t = s->trials - 1; t >= 0; t--) {
		vfloat gain = splat(s->first_gain + g->format->step * (float)t), digits = { 0 }, lowest = { 0 };
		UNROLLED
		for (int i = run - 1; i >= 0; i--) {
			vfloat place = at_most(times_plus(gain, x[i], splat(EDGE + 0.5F)), levels),
			       level = round_even(place);
			lowest = lesser(place - level, lowest);
			digits = times_plus(digits, splat(levels), level);
		}
		/* Counting levels from 1 kept them positive. */
		pattern[1 + t] = to_int(digits) - (run == 8 ? (6561 - 1) / 2 : (4096 - 1) / 7);
		doubts += doubts - (lowest < 2 * EDGE - 0.5F);
	}
	s->doubts[r] |= doubts;
	vint track = (lane_numbers() + r * LANES) << TRACK_SHIFT, length = { 0 };
	int count = s->stretch_count;
	for (int t = s->trials - 1; t >= 0; t--) {
		length += 1 << LENGTH_SHIFT;
		vmask starts = (pattern[1 + t] != pattern[t]) | (length == LANES << LENGTH_SHIFT);
		count += compress(s->stretches + count, pattern[1 + t] | t << TRIAL_SHIFT | track | length, starts);
		length &= ~starts;
	}
	s->stretch_count = count;
}

/* Gives each stretch its first contender, and leaves in `open` those that have more. Returns their number. */
INLINE int take_first_contenders(sweep *s, int32_t *open, const ck_point_lists *contenders)
{
	const uint32_t *lists = contenders->list;
	const int32_t *points = contenders->points;
	int count = 0;
	/* In order of trials, so that what is stored beyond a stretch is overwritten. */
	for (int i = s->stretch_count - 1; i >= 0; i--) {
		int32_t stretch = s->stretches[i];
		uint32_t list = lists[field(stretch, 0, PATTERN_BITS)];
		store_ints(s->found[field(stretch, TRACK_SHIFT, TRACK_BITS)] + field(stretch, TRIAL_SHIFT, TRIAL_BITS),
		           splat_int(points[list >> CK_LIST_START_SHIFT]));
		open[count] = stretch;
		count += (list & CK_LIST_LENGTH_MASK) > 1;
	}
	return count;
}

/* Lines are whole numbers just over 2^23, where the low bits of a float can carry the number of their lane. */
INLINE void settle_stretch(sweep *s, const group *g, int32_t stretch, int run)
{
	uint32_t track = field(stretch, TRACK_SHIFT, TRACK_BITS), trial = field(stretch, TRIAL_SHIFT, TRIAL_BITS);
	uint32_t list = g->neighbours->contenders.list[field(stretch, 0, PATTERN_BITS)], lane = track % LANES;
	const int32_t *points = g->neighbours->contenders.points + (list >> CK_LIST_START_SHIFT);
	const vfloat *square = s->square_factor + track / LANES * (size_t)run;
	const vfloat *linear = s->linear_factor + track / LANES * (size_t)run;
	const int middle = LANES / 2;
	vfloat step = splat(g->format->step), from_middle = to_float(lane_numbers() - middle);
	vfloat gain = times_plus(step, splat((float)((int)trial + middle)), splat(s->first_gain));
	vint lowest = splat_int(INT32_MAX), second = lowest, winner = { 0 };
	for (int left = list & CK_LIST_LENGTH_MASK; left > 0; left -= LANES, points += LANES) {
		vint candidates = load_ints(points), before = lowest;
		vfloat qq = { 0 }, xq = { 0 };
		UNROLLED
		for (int i = 0; i < run; i++) {
			vfloat q = coordinate(candidates, i, run, 1, 2);
			qq = times_plus(q * q, splat(square[i][lane]), qq);
			xq = times_plus(q, splat(linear[i][lane]), xq);
		}
		vint rounded = ((vint)(times_plus(xq, gain, qq) + ROUNDING_BIAS) & -LANES) | lane_numbers();
		vfloat height = pick(lane_numbers() < left, (vfloat)rounded, splat(FLT_MAX));
		vfloat slope = times_plus(xq, step, splat(ROUNDING_BIAS * LANES)) - ROUNDING_BIAS * LANES;
		float heights[LANES], slopes[LANES];
		memcpy(heights, &height, sizeof heights);
		memcpy(slopes, &slope, sizeof slopes);
		__asm__("" : "+m"(heights), "+m"(slopes)); /* a load spreads a lane more cheaply than a shuffle does */
		UNROLLED
		for (int k = 0; k < LANES; k++) {
			vint line = (vint)times_plus(splat(slopes[k]), from_middle, splat(heights[k]));
			second = int_min(second, int_max(lowest, line));
			lowest = int_min(lowest, line);
		}
		winner = pick_int(lowest == before, winner, permute(candidates, lowest));
	}
	vmask within = lane_numbers() < stretch >> LENGTH_SHIFT;
	int32_t *found = s->found[track] + trial;
	store_ints(found, pick_int(within, winner, load_ints(found)));
	s->doubts[track / LANES][lane] |= (int32_t)(lane_bits(within & (second - lowest < CLEAR_LEAD)) << trial);
}

INLINE void estimate_points(sweep *s, const group *g, vfloat extent, int run)
{
	int32_t open[MAX_STRETCHES];
	s->stretch_count = 0;
	for (int r = 0; r < g->format->group / run; r++)
		find_stretches(s, g, r, extent, run);
	int count = take_first_contenders(s, open, &g->neighbours->contenders);
	for (int i = 0; i < count; i++)
		settle_stretch(s, g, open[i], run);
}

/* Fills point[run][trial]. A trial's gain brings `extent` to a little more or less than the top level's value. */
OUTLINE void sweep_trials(vint point[][MAX_TRIALS], const group *g, vfloat extent, vmask wanted)
{
	const ck_codebook_format *f = g->format;
	float top = (float)(2 * level_count(f->run) - 1);
	sweep s;
	s.trials = 2 * f->reach + 1;
	s.first_gain = top - f->step * (float)f->reach;
	if (f->run == 8)
		estimate_points(&s, g, extent, 8);
	else
		estimate_points(&s, g, extent, 4);
	for (int r = 0; r < f->group / f->run; r++) {
		for (int t = 0; t < s.trials; t += LANES) {
			vfloat tile[LANES];
			UNROLLED
			for (int lane = 0; lane < LANES; lane++)
				tile[lane] = (vfloat)load_ints(s.found[r * LANES + lane] + t);
			transpose(tile);
			UNROLLED
			for (int k = 0; k < LANES; k++)
				point[r][t + k] = (vint)tile[k];
		}
		vint doubts = s.doubts[r] & wanted;
		uint32_t doubtful = 0;
		UNROLLED
		for (int lane = 0; lane < LANES; lane++)
			doubtful |= (uint32_t)doubts[lane];
		EACH_BIT(t, doubtful & ((1U << s.trials) - 1))
		{
			vfloat gain = (top + (float)((int)t - f->reach) * f->step) / extent;
			round_run(&point[r][t], g, r * f->run, gain, 1 / gain, (doubts & 1 << t) != 0);
		}
	}
}

#endif
