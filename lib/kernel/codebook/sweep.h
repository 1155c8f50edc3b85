/* Does what round_trials in magnitudes.h does, in a fraction of the time.
 *
 * The trials' gains rise in even steps, so a run keeps one pattern over a stretch of them. Apart from a factor and a
 * term that all points share, a point's error is sum(pull * q * (q - 2 * gain * x)): a straight line in the number of
 * the trial. So each contender's line is worked out once for a stretch, and a trial then costs it one addition.
 *
 * That is not ggml's arithmetic. Its result is taken only where rounding cannot have mattered. A trial with a value on
 * the edge between two levels, or with a close second among the points, is left in doubt, for round_run to settle. */
#ifndef CK_KERNEL_CODEBOOK_SWEEP_H
#define CK_KERNEL_CODEBOOK_SWEEP_H

#include "base/bytes.h"
#include "kernel/codebook/contest.h"
#include "kernel/codebook/nearest.h"

/* Leaves a run's values in `x`, over the extent. Lines that ggml's own underflow or overflow could upset are made flat,
 * so that none leads. */
OUTLINE void scale_lines(sweep *s, vfloat *x, vfloat *factors, const group *g, int r, vfloat extent, int run)
{
	const vfloat *pull = s->pull + r * run;
	float top = top_value(run);
	vfloat inverse = 1 / extent, bound = { 0 };
	vmask tame = (extent > 0x1p-60F) & (extent < 0x1p40F);
	for (int i = 0; i < run; i++) {
		x[i] = g->x[r * run + i] * inverse;
		/* No gain is over 1.4 times `top`, and ggml's rounding wraps at 2^22. */
		vfloat most = x[i] * (1.4F * top), reach = greater(most, greater(top - most, splat(top)));
		tame &= reach < 0x1p20F;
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
			vint trial = ((vint)to_float(first) >> 23) - 127; /* the exponent */
			count += (size_t)compress(doubtful + count, (trial & 31) << TRIAL_SHIFT | tracks_of((int)r),
			                          doubts != 0);
		}
	}
	for (; count; doubtful += LANES) {
		size_t taken = ck_min(count, LANES);
		vfloat x[8], pull[8], gain = splat(1);
		for (size_t i = 0; i < run; i++)
			x[i] = pull[i] = splat(0);
		for (size_t k = 0; k < taken; k++) {
			size_t track = track_in(doubtful[k]), lane = track % LANES;
			for (size_t i = 0; i < run; i++) {
				LANE(x + i, k) = LANE(g->x + track / LANES * run + i, lane);
				LANE(pull + i, k) = LANE(s->pull + track / LANES * run + i, lane);
			}
			LANE(&gain, k) = s->gain[trial_in(doubtful[k])] / LANE(extent + track / LANES, lane);
		}
		vint point = round_run(g, x, pull, gain, 1 / gain, lane_numbers() < (int)taken);
		for (size_t k = 0; k < taken; k++)
			*found_for(s, doubtful[k]) = point[k];
		count -= taken;
	}
}

OUTLINE void round_trials(vint point[][MAX_TRIALS], const group *g, const vfloat *pull, const vfloat *extent)
{
	const ck_codebook_format *f = g->format;
	float top = top_value(f->run);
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
