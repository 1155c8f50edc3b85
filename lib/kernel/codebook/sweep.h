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

#include "base/bytes.h"
#include "kernel/codebook/nearest.h"

enum {
	SWEEP_RUNS = 8, /* taken together, to fill the lanes with stretches that are alike */
	MAX_TRIALS = 32,
	MAX_STRETCHES = SWEEP_RUNS * MAX_TRIALS * LANES,
};
/* Lines are whole numbers within 2^29, whose low byte gives way to their place in the list. In units of that byte,
 * ggml's rounding and that of the sums here come to under 7 for each line, and the byte costs 1 for each trial. */
#define LINE_RANGE 0x1p29F
enum { PLACES = 256, CLEAR_LEAD = (2 * 7 + LANES) * PLACES, OUT_OF_REACH = 1 << 30 };
#define EDGE 0x1p-12F /* of a step: several times what rounding can move the crossing of an edge by */

/* A stretch is a word with these fields, from the low bits up. Its track is run * LANES + lane. */
enum { PATTERN_BITS = 13, TRIAL_BITS = 5, TRACK_BITS = 7 };
enum { TRIAL_SHIFT = PATTERN_BITS, TRACK_SHIFT = TRIAL_SHIFT + TRIAL_BITS, LENGTH_SHIFT = TRACK_SHIFT + TRACK_BITS };

typedef struct sweep {
	const vfloat *pull; /* the weights that count in choosing among neighbours */
	int trials;
	float step, gain[MAX_TRIALS + LANES]; /* for a group whose extent is 1 */
	/* By lane, a pair for each value: the factors of q * q and of gain * q in a line. */
	float factors[LANES][2 * 8 * SWEEP_RUNS + LANES];
	vint doubts[SWEEP_RUNS];                                     /* a bit for each trial */
	int stretch_count;
	int32_t stretches[MAX_STRETCHES + LANES];
	int32_t found[SWEEP_RUNS * LANES][MAX_TRIALS + LANES]; /* by track and trial */
} sweep;

INLINE uint32_t field(int32_t stretch, int shift, int bits)
{
	return (uint32_t)stretch >> shift & ((1U << bits) - 1);
}

INLINE int32_t *found_for(sweep *s, int32_t stretch)
{
	return s->found[field(stretch, TRACK_SHIFT, TRACK_BITS)] + field(stretch, TRIAL_SHIFT, TRIAL_BITS);
}

/* Leaves a run's values in `x`, over the extent. Lines that ggml's own underflow or overflow could upset are made flat,
 * so that none leads. */
OUTLINE void scale_lines(sweep *s, vfloat *x, vfloat *factors, const group *g, int r, vfloat extent, int run)
{
	const vfloat *pull = s->pull + r * run;
	float top = (float)(2 * level_count(run) - 1);
	vfloat inverse = 1 / extent, bound = { 0 };
	vmask tame = (extent > 0x1p-60F) & (extent < 0x1p40F);
	for (int i = 0; i < run; i++) {
		x[i] = g->x[r * run + i] * inverse;
		vfloat most = x[i] * (1.4F * top), reach = greater(most, greater(top - most, splat(top))); /* no gain is over 1.4 top */
		tame &= reach < 0x1p20F; /* ggml's rounding wraps at 2^22 */
		bound = times_plus(pull[i] * reach, reach, bound);
	}
	vfloat size = bound * extent * extent, factor = LINE_RANGE / bound;
	vmask sound = tame & (bound > 0x1p-80F) & (size > 0x1p-70F) & (size < 0x1p100F);
	s->doubts[r] = ~tame;
	for (int i = 0; i < run; i++) {
		factors[2 * i] = only_if(sound, pull[i] * factor);
		factors[2 * i + 1] = only_if(sound, pull[i] * factor * x[i] * -2);
		x[i] = greater(only_if(tame, x[i]), splat(0.5F / top)); /* any less is at level 0 throughout, too */
	}
}

/* Sets rise[t] to how much a run's pattern grows from the trial before, and rise[0] to the first pattern. Returns a bit
 * for each trial in which some value is on an edge. */
INLINE vint find_rises(vint *rise, const sweep *s, const vfloat *x, const ck_codebook_format *f)
{
	const float top_level = (float)(level_count(f->run) - 1), per_step = 1 / f->step;
	const int trials = s->trials;
	vint doubts = { 0 };
	for (int t = 0; t <= trials; t++)
		rise[t] = splat_int(0);
	for (int i = 0, digit = 1; i < f->run; i++, digit *= level_count(f->run)) {
		/* Start a step early, where an edge does no harm. Level l begins at 2 * l. */
		vfloat level = at_most(to_float(to_int(x[i] * (0.5F * (s->gain[0] - f->step)))), top_level);
		vfloat steps_per_level = 2 * per_step / x[i];
		rise[0] += to_int(level) * digit;
		for (int k = 0; k < f->edges; k++) {
			level += 1;
			vfloat when = times_plus(level, steps_per_level, splat(-s->gain[0] * per_step));
			when = clamp(when + only_if(level > top_level, splat(1000)), -0.5F, (float)trials - 0.5F);
			vint trial = to_int(when + (1 - EDGE));
			doubts |= (to_float(trial) - when < EDGE) & splat_int(1) << trial;
			int32_t places[LANES];
			store_ints(places, trial * LANES + lane_numbers());
			__asm__("" : "+m"(places)); /* loads are cheaper than the extractions that compilers prefer */
			UNROLLED
			for (int lane = 0; lane < LANES; lane++)
				((int32_t *)rise)[places[lane]] += digit;
		}
	}
	return doubts;
}

/* Lists the stretches of run `r`, each at most LANES long, from the last trial to the first. */
INLINE void find_stretches(sweep *s, const ck_codebook_format *f, int r, const vfloat *x)
{
	vint rise[MAX_TRIALS];
	s->doubts[r] |= find_rises(rise, s, x, f);
	vint stretch = (lane_numbers() + r * LANES) << TRACK_SHIFT | (s->trials - 1) << TRIAL_SHIFT, length = { 0 };
	for (int t = 0; t < s->trials; t++)
		stretch += rise[t];
	int32_t *end = s->stretches + s->stretch_count;
	for (int t = s->trials - 1; t > 0; t--) {
		length += 1 << LENGTH_SHIFT;
		vmask starts = (rise[t] > 0) | (length == LANES << LENGTH_SHIFT);
		end += compress(end, stretch | length, starts);
		length &= ~starts;
		stretch -= rise[t] + (1 << TRIAL_SHIFT);
	}
	store_ints(end, stretch + length + (1 << LENGTH_SHIFT));
	s->stretch_count = (int)(end - s->stretches) + LANES;
}

/* Gives each stretch its first contender, and notes how many it has. */
INLINE void take_first_contenders(sweep *s, int32_t *counts, ck_point_lists contenders)
{
	store_ints(counts + s->stretch_count, splat_int(0));
	/* In order of trials, so that what is stored beyond a stretch is overwritten. */
	for (size_t i = (size_t)s->stretch_count; i--;) {
		int32_t stretch = s->stretches[i];
		uint32_t list = contenders.list[field(stretch, 0, PATTERN_BITS)];
		store_ints(found_for(s, stretch), splat_int(contenders.points[list >> CK_LIST_START_SHIFT]));
		counts[i] = list & CK_LIST_LENGTH_MASK;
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
	vfloat step = splat(s->step), gain = times_plus(to_float(c->stretch >> TRIAL_SHIFT & (MAX_TRIALS - 1)), step, splat(s->gain[0]));
	vint place = { 0 };
	for (int k = 0, most = c->most; k < most; k++, place += 1) {
		const vfloat *factor = c->factor;
		vfloat qq, xq;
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
			close |= (second[t] - least[t] < CLEAR_LEAD) & 1 << (first + t);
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
		uint32_t list = contenders.list[field(open[lane], 0, PATTERN_BITS)];
		size_t track = field(open[lane], TRACK_SHIFT, TRACK_BITS);
		points[lane] = contenders.points + (list >> CK_LIST_START_SHIFT);
		factors[lane] = s->factors[track % LANES] + track / LANES * 2 * (size_t)run;
		counts[lane] = list & CK_LIST_LENGTH_MASK;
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
			winner = pick_int(lowest[lane] < first, winner, permute(load_ints(listed + first), lowest[lane]));
		int32_t *found = found_for(s, open[lane]);
		store_ints(found, pick_int(lane_numbers() < open[lane] >> LENGTH_SHIFT, winner, load_ints(found)));
	}
	EACH_BIT(lane, lane_bits(close != 0))
		((uint32_t *)s->doubts)[field(open[lane], TRACK_SHIFT, TRACK_BITS)] |= (uint32_t)close[lane] << field(open[lane], TRIAL_SHIFT, TRIAL_BITS);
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

/* Rounds the trials that are in doubt as ggml does, LANES of them at a time. */
INLINE void settle_doubts(sweep *s, const group *g, const vfloat *extent)
{
	const size_t run = (size_t)g->format->run;
	int32_t *doubtful = s->stretches; /* each is like a stretch of one trial */
	size_t count = 0;
	for (size_t r = 0; r < SWEEP_RUNS; r++) {
		vint doubts = s->doubts[r] & (extent[r] != 0) & (int32_t)((1U << s->trials) - 1);
		for (vint first; any(doubts != 0); doubts ^= first) {
			first = doubts & -doubts;
			vint trial = ((vint)to_float(first) >> 23) - 127;
			vint tracks = lane_numbers() + (int)r * LANES;
			count += (size_t)compress(doubtful + count, (trial & 31) << TRIAL_SHIFT | tracks << TRACK_SHIFT, doubts != 0);
		}
	}
	for (; count; doubtful += LANES) {
		size_t taken = ck_min(count, LANES);
		vfloat x[8], pull[8], gain = splat(1);
		for (size_t i = 0; i < run; i++)
			x[i] = pull[i] = splat(0);
		for (size_t k = 0; k < taken; k++) {
			size_t track = field(doubtful[k], TRACK_SHIFT, TRACK_BITS), lane = track % LANES;
			for (size_t i = 0; i < run; i++) {
				LANE(x + i, k) = LANE(g->x + track / LANES * run + i, lane);
				LANE(pull + i, k) = LANE(s->pull + track / LANES * run + i, lane);
			}
			LANE(&gain, k) = s->gain[field(doubtful[k], TRIAL_SHIFT, TRIAL_BITS)] / LANE(extent + track / LANES, lane);
		}
		vint point = round_run(g, x, pull, gain, 1 / gain, lane_numbers() < (int)taken);
		for (size_t k = 0; k < taken; k++)
			*found_for(s, doubtful[k]) = point[k];
		count -= taken;
	}
}

/* Fills point[run][trial]. A trial's gain brings `extent` to a little more or less than the top level's value. */
OUTLINE void sweep_trials(vint point[][MAX_TRIALS], const group *g, const vfloat *pull, const vfloat *extent)
{
	const ck_codebook_format *f = g->format;
	float top = (float)(2 * level_count(f->run) - 1);
	sweep s;
	s.trials = 2 * f->reach + 1;
	s.pull = pull;
	s.step = f->step;
	for (int t = 0; t < MAX_TRIALS + LANES; t += LANES)
		store_ints((int32_t *)s.gain + t, (vint)(top + to_float(lane_numbers() + t - f->reach) * f->step));
	s.stretch_count = 0;
	vfloat x[8 * SWEEP_RUNS], factors[2 * 8 * SWEEP_RUNS];
	for (int r = 0; r < SWEEP_RUNS; r++)
		scale_lines(&s, x + r * f->run, factors + 2 * r * f->run, g, r, extent[r], f->run);
	turn_tiles(s.factors, factors, 2 * SWEEP_RUNS * f->run / LANES, CK_COUNT(s.factors[0]));
	for (int r = 0; r < SWEEP_RUNS; r++)
		find_stretches(&s, f, r, x + r * f->run);
	settle_stretches(&s, g);
	settle_doubts(&s, g, extent);
	for (int r = 0; r < SWEEP_RUNS; r++) {
		const void *track[LANES];
		for (int lane = 0; lane < LANES; lane++)
			track[lane] = s.found[r * LANES + lane];
		spread_over_lanes(point[r], track, s.trials);
	}
}

#endif
