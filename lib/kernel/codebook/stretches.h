/* The first step of sweep.h: cuts the trials of each run into stretches, over which its pattern stays the same. */
#ifndef CK_KERNEL_CODEBOOK_STRETCHES_H
#define CK_KERNEL_CODEBOOK_STRETCHES_H

#include "kernel/codebook/group.h"

enum { MAX_STRETCHES = SWEEP_RUNS * MAX_TRIALS * LANES };
#define EDGE 0x1p-12F /* of a step: several times what rounding can move the crossing of an edge by */

/* A stretch is a word with these fields, from the low bits up: its pattern, its first trial, its track, which is
 * run * LANES + lane, and its length, which is at most LANES. */
enum { PATTERN_BITS = 13, TRIAL_BITS = 5, TRACK_BITS = 7 };
enum { TRIAL_SHIFT = PATTERN_BITS, TRACK_SHIFT = TRIAL_SHIFT + TRIAL_BITS, LENGTH_SHIFT = TRACK_SHIFT + TRACK_BITS };

typedef struct sweep {
	const vfloat *pull; /* the weights that count in choosing among neighbours */
	int trials;
	float step, gain[MAX_TRIALS + LANES]; /* for a group whose extent is 1 */
	/* By lane, a pair for each value: the factors of q * q and of gain * q in a line. */
	float factors[LANES][2 * 8 * SWEEP_RUNS + LANES];
	vint doubts[SWEEP_RUNS]; /* a bit for each trial */
	int stretch_count;
	int32_t stretches[MAX_STRETCHES + LANES];
	int32_t found[SWEEP_RUNS * LANES][MAX_TRIALS + LANES]; /* by track and trial */
} sweep;

INLINE size_t pattern_in(int32_t stretch)
{
	return (size_t)stretch & ((1 << PATTERN_BITS) - 1);
}

INLINE size_t trial_in(int32_t stretch)
{
	return (uint32_t)stretch >> TRIAL_SHIFT & ((1 << TRIAL_BITS) - 1);
}

INLINE size_t track_in(int32_t stretch)
{
	return (uint32_t)stretch >> TRACK_SHIFT & ((1 << TRACK_BITS) - 1);
}

INLINE vint tracks_of(int r)
{
	return (lane_numbers() + r * LANES) << TRACK_SHIFT;
}

INLINE int32_t *found_for(sweep *s, int32_t stretch)
{
	return s->found[track_in(stretch)] + trial_in(stretch);
}

/* Sets rise[t] to how much a run's pattern grows from the trial before, and notes the trials at which some value is on
 * the edge between two levels. Returns the last pattern. */
INLINE vint find_rises(vint *rise, vint *doubts, const sweep *s, const vfloat *x, const ck_codebook_format *f)
{
	const float top_level = (float)(level_count(f->run) - 1), first = s->gain[0] / f->step;
	const int trials = s->trials;
	vint pattern = { 0 }, on_edge = { 0 };
	for (int t = 0; t <= trials; t++)
		rise[t] = splat_int(0);
	for (int i = 0, digit = 1; i < f->run; i++, digit *= level_count(f->run)) {
		/* Level l begins at 2 * l. Start a step early, where an edge does no harm. */
		vfloat level = at_most(to_float(to_int(x[i] * (0.5F * (s->gain[0] - f->step)))), top_level);
		vfloat steps_per_level = 2 / f->step / x[i];
		pattern += to_int(level) * digit;
		for (int k = f->edges; k; k--) {
			level += 1;
			vfloat when =
				times_plus(level, steps_per_level, only_if(level > top_level, splat(1000)) - first);
			when = clamp(when, -0.5F, (float)trials - 0.5F);
			vint trial = to_int(when + (1 - EDGE));
			on_edge |= (to_float(trial) - when < EDGE) & (vint)((vuint)splat_int(1) << (vuint)trial);
			pattern += (trial < trials) & digit;
			int32_t places[LANES];
			store_ints(places, trial * LANES + lane_numbers());
			IN_MEMORY(places);
			UNROLLED
			for (int lane = 0; lane < LANES; lane++)
				((int32_t *)rise)[places[lane]] += digit;
		}
	}
	*doubts |= on_edge;
	return pattern;
}

/* Lists the stretches of run `r`, from the last trial to the first. */
INLINE void find_stretches(sweep *s, const ck_codebook_format *f, int r, const vfloat *x)
{
	vint rise[MAX_TRIALS], length = { 0 }, stretch = find_rises(rise, s->doubts + r, s, x, f);
	stretch |= tracks_of(r) | (s->trials - 1) << TRIAL_SHIFT;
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

#endif
