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
	float step, gain[MAX_TRIALS + LANES]; /* for a group whose extent is 1 */
	struct {
		vfloat square, linear; /* of q * q and of gain * q, in a line */
	} factors[MAX_GROUP];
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
OUTLINE void scale_lines(sweep *s, vfloat *x, const group *g, int r, vfloat extent, int run)
{
	const vfloat *pull = g->pull + r * run;
	float top = (float)(2 * level_count(run) - 1);
	vfloat inverse = 1 / extent, bound = { 0 };
	vmask tame = (extent > 0x1p-60F) & (extent < 0x1p40F);
	for (int i = 0; i < run; i++) {
		x[i] = g->x[r * run + i] * inverse;
		vfloat reach = times_plus(magnitude(x[i]), splat(1.4F * top), splat(top)); /* no gain is over 1.4 top */
		tame &= reach < 0x1p20F; /* ggml's rounding wraps at 2^22 */
		bound = times_plus(pull[i] * reach, reach, bound);
	}
	vfloat size = bound * extent * extent, factor = LINE_RANGE / bound;
	vmask sound = tame & (bound > 0x1p-90F) & (size > 0x1p-70F) & (size < 0x1p100F);
	s->doubts[r] = ~tame;
	for (int i = 0; i < run; i++) {
		s->factors[r * run + i].square = only_if(sound, pull[i] * factor);
		s->factors[r * run + i].linear = only_if(sound, pull[i] * factor * x[i] * -2);
		/* The floor keeps values off the edge below level 0, which is none. */
		x[i] = greater(only_if(tame, x[i]), splat(0.5F / top)) * 0.5F;
	}
}

/* Sets each trial's pattern, and returns a bit for each trial in which some value is on an edge. */
INLINE vint find_patterns(vint *pattern, const sweep *s, const vfloat *x, int run)
{
	float levels = (float)level_count(run);
	vint doubts = { 0 };
	for (int t = s->trials - 1; t >= 0; t--) {
		vfloat gain = splat(s->gain[t]), digits = { 0 }, lowest = { 0 };
		UNROLLED
		for (int i = run - 1; i >= 0; i--) {
			vfloat place = at_most(times_plus(gain, x[i], splat(EDGE + 0.5F)), levels);
			vfloat level = round_even(place);
			lowest = i == run - 1 ? place - level : lesser(place - level, lowest);
			digits = i == run - 1 ? level : times_plus(digits, splat(levels), level);
		}
		/* Counting levels from 1 kept them positive. */
		pattern[t] = to_int(digits) - (run == 8 ? (6561 - 1) / 2 : (4096 - 1) / 7);
		doubts += doubts - (lowest < 2 * EDGE - 0.5F);
	}
	return doubts;
}

/* Lists the stretches of run `r`, each at most LANES long, from the last trial to the first. */
INLINE void find_stretches(sweep *s, const group *g, int r, vfloat extent)
{
	vfloat x[8];
	vint pattern[1 + MAX_TRIALS];
	scale_lines(s, x, g, r, extent, g->format->run);
	pattern[0] = splat_int(-1);
	s->doubts[r] |= g->format->run == 8 ? find_patterns(pattern + 1, s, x, 8) : find_patterns(pattern + 1, s, x, 4);
	vint place = (lane_numbers() + r * LANES) << TRACK_SHIFT | s->trials << TRIAL_SHIFT, length = { 0 };
	int count = s->stretch_count;
	for (int t = s->trials - 1; t >= 0; t--) {
		length += 1 << LENGTH_SHIFT;
		place -= 1 << TRIAL_SHIFT;
		vmask starts = (pattern[1 + t] != pattern[t]) | (length == LANES << LENGTH_SHIFT);
		count += compress(s->stretches + count, pattern[1 + t] | place | length, starts);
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

/* The lines of LANES contenders. They are whole numbers just over 2^23, where the low bits of a float can carry the
 * number of their lane. */
typedef struct lines {
	vfloat height, slope; /* the height is that in the middle of the stretch */
	vint points;
} lines;

/* Returns the end of what it wrote. */
INLINE lines *draw_lines(lines *out, const sweep *s, const ck_point_lists *contenders, int32_t stretch, int run)
{
	size_t track = field(stretch, TRACK_SHIFT, TRACK_BITS), lane = track % LANES;
	uint32_t list = contenders->list[field(stretch, 0, PATTERN_BITS)];
	const int32_t *points = contenders->points + (list >> CK_LIST_START_SHIFT);
	const float *factor = (const float *)(s->factors + track / LANES * (size_t)run) + lane;
	vfloat gain = splat(s->gain[field(stretch, TRIAL_SHIFT, TRIAL_BITS) + LANES / 2]);
	int left = list & CK_LIST_LENGTH_MASK;
	do {
		vint candidates = load_ints(points);
		vfloat qq = { 0 }, xq = splat(0);
		UNROLLED
		for (int i = 0; i < run; i++) {
			vfloat q = coordinate(candidates, i, run, 1, 2);
			qq = times_plus(q * q, splat(factor[2 * i * LANES]), qq);
			xq = times_plus(q, splat(factor[(2 * i + 1) * LANES]), xq);
		}
		vint rounded = ((vint)(times_plus(xq, gain, qq) + ROUNDING_BIAS) & -LANES) | lane_numbers();
		out->height = pick(lane_numbers() < left, (vfloat)rounded, splat(FLT_MAX));
		out->slope = times_plus(xq, splat(s->step), splat(ROUNDING_BIAS * LANES)) - ROUNDING_BIAS * LANES;
		out++->points = candidates;
		points += LANES;
	} while ((left -= LANES) > 0);
	return out;
}

/* Finds the lowest line at each trial of a stretch. Returns the end of what it read. */
INLINE const lines *take_lowest(sweep *s, const lines *in, int32_t stretch, int count)
{
	const int middle = LANES / 2;
	vfloat from_middle = to_float(lane_numbers() - middle);
	vint lowest = splat_int(INT32_MAX), second = lowest, winner = { 0 };
	for (; count > 0; in++) {
		vint before = lowest;
		const float *height = (const float *)&in->height, *slope = (const float *)&in->slope;
		for (int first = 0; first < LANES && count > 0; first += 4, count -= 4) {
			UNROLLED
			for (int k = 0; k < 4; k++) {
				vint line = (vint)times_plus(splat(slope[first + k]), from_middle, splat(height[first + k]));
				second = int_min(second, int_max(lowest, line));
				lowest = int_min(lowest, line);
			}
		}
		winner = pick_int(lowest == before, winner, permute(in->points, lowest));
	}
	size_t track = field(stretch, TRACK_SHIFT, TRACK_BITS), trial = field(stretch, TRIAL_SHIFT, TRIAL_BITS);
	vmask within = lane_numbers() < stretch >> LENGTH_SHIFT;
	int32_t *found = s->found[track] + trial;
	store_ints(found, pick_int(within, winner, load_ints(found)));
	unsigned close = lane_bits(within & (second - lowest < CLEAR_LEAD));
	if (close)
		s->doubts[track / LANES][track % LANES] |= (int32_t)(close << trial);
	return in;
}

/* Works on many stretches at a time, so that no step waits for the one before. */
INLINE void settle_stretches(sweep *s, const ck_point_lists *contenders, const int32_t *open, int count, int run)
{
	enum { AT_A_TIME = 48 };
	lines drawn[AT_A_TIME + CK_LIST_LENGTH_MASK / LANES];
	for (int done = 0, taken = 0; done < count;) {
		for (lines *end = drawn; taken < count && end < drawn + AT_A_TIME; taken++)
			end = run == 8 ? draw_lines(end, s, contenders, open[taken], 8)
			               : draw_lines(end, s, contenders, open[taken], 4);
		for (const lines *next = drawn; done < taken; done++)
			next = take_lowest(s, next, open[done],
			                   contenders->list[field(open[done], 0, PATTERN_BITS)] & CK_LIST_LENGTH_MASK);
	}
}

OUTLINE void estimate_points(sweep *s, const group *g, vfloat extent)
{
	const ck_point_lists contenders = g->neighbours->contenders;
	int32_t open[MAX_STRETCHES];
	s->stretch_count = 0;
	for (int r = 0; r * g->format->run < g->format->group; r++)
		find_stretches(s, g, r, extent);
	settle_stretches(s, &contenders, open, take_first_contenders(s, open, &contenders), g->format->run);
}

/* Fills point[run][trial]. A trial's gain brings `extent` to a little more or less than the top level's value. */
OUTLINE void sweep_trials(vint point[][MAX_TRIALS], const group *g, vfloat extent, vmask wanted)
{
	const ck_codebook_format *f = g->format;
	float top = (float)(2 * level_count(f->run) - 1);
	sweep s;
	s.trials = 2 * f->reach + 1;
	s.step = f->step;
	for (int t = 0; t < MAX_TRIALS + LANES; t += LANES)
		store_ints((int32_t *)s.gain + t, (vint)(top + to_float(lane_numbers() + t - f->reach) * f->step));
	estimate_points(&s, g, extent);
	for (int r = 0; r * f->run < f->group; r++) {
		const void *track[LANES];
		for (int lane = 0; lane < LANES; lane++)
			track[lane] = s.found[r * LANES + lane];
		spread_over_lanes(point[r], track, s.trials);
		vint doubts = s.doubts[r] & wanted;
		uint32_t doubtful = 0;
		for (int lane = 0; lane < LANES; lane++)
			doubtful |= (uint32_t)doubts[lane];
		EACH_BIT(t, doubtful & ((1U << s.trials) - 1))
		{
			vfloat gain = s.gain[t] / extent;
			round_run(&point[r][t], g, r * f->run, gain, 1 / gain, (doubts & 1 << t) != 0);
		}
	}
}

#endif
