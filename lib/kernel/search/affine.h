/* Fits x = scale * level + offset, with levels from 0 to `top` and an offset that is not positive. Matches ggml's
 * make_qkx2_quants, and with importance make_qkx3_quants.
 *
 * Each trial divides the group's range into a slightly different number of steps, its span, and rounds the elements to
 * that grid. It then solves for the scale and offset by least squares, and is kept if its error is the least so far.
 * The next trial's grid starts from the offset kept. */
#ifndef CK_KERNEL_SEARCH_AFFINE_H
#define CK_KERNEL_SEARCH_AFFINE_H

#include "kernel/search/batch.h"

typedef struct affine_search {
	int size; /* of a group */
	float top;
	int trials;
	float first, step;   /* trial t has a span of top + first + step * t */
	bool absolute_error; /* else squared */
	bool saturates;      /* make_qkx3_quants clamps before it rounds; make_qkx2_quants after, so far values wrap */
} affine_search;

/* With importance, every affine type searches alike. */
INLINE affine_search weighted_search(int size, float top)
{
	return (affine_search){
		.size = size, .top = top, .trials = 37, .first = -0.9F, .step = 0.05F, .saturates = true
	};
}

/* A level is the nearest to gain * (x - origin). */
typedef struct affine_grid {
	vfloat gain, origin;
} affine_grid;

typedef struct affine_fit {
	vfloat scale, offset;
	affine_grid grid;
} affine_fit;

/* The least that a trial must do to keep its levels from 0 to top. The last two take any value, and are rare. */
typedef enum clamping { CLAMP_NOTHING, CLAMP_TOP, CLAMP_BOTH, CLAMP_THEN_ROUND, ROUND_THEN_CLAMP } clamping;

typedef struct level_sums {
	vfloat wl, wll, wlx;
} level_sums;

typedef struct affine_group {
	vfloat low, high, sum_w, sum_wx;
	affine_fit best, trial;
	level_sums sum;
	vfloat best_error, trial_error;
	vmask solved;
	int first; /* its place in the batch */
} affine_group;

INLINE vfloat affine_level(affine_grid grid, vfloat x, float top, clamping needed)
{
	vfloat place = grid.gain * (x - grid.origin);
	switch (needed) {
	case CLAMP_NOTHING:
		return round_even(place);
	case CLAMP_TOP:
		return at_most(round_even(place), top);
	case CLAMP_BOTH:
		return at_least_zero(at_most(round_even(place), top));
	case CLAMP_THEN_ROUND:
		return round_even(lesser(greater(place, splat(0)), splat(top)));
	default:
		return clamp(nearest(place), 0, top);
	}
}

INLINE vfloat error_of(vfloat scale, vfloat offset, vfloat level, vfloat x, vfloat w, bool absolute)
{
	vfloat miss = scale * level + offset - x;
	return w * (absolute ? magnitude(miss) : miss * miss);
}

/* The first fit spans the range exactly. A group of one value gets an infinite range: then its gain is always 0, no
 * trial can be solved, and the first fit stays. */
INLINE void start_affine(affine_group *g, const batch *b, int first, const affine_search *s)
{
	const vfloat *x = b->x + first, *w = b->weight + first;
	vfloat low = x[0], high = x[0], sum_w = w[0], sum_wx = w[0] * x[0];
	for (int i = 1; i < s->size; i++) {
		low = lesser(x[i], low);
		high = greater(x[i], high);
		sum_w += w[i];
		sum_wx += w[i] * x[i];
	}
	low = lesser(splat(0), low);
	vmask varies = high > low;
	high = pick(varies, high, splat(__builtin_inff()));
	affine_grid grid = { s->top / (high - low), low };
	/* A range so small that the gain overflows gets levels of 0 in ggml, and an error of 0 that no trial beats. */
	vfloat scale = only_if(varies, 1 / grid.gain);
	grid.gain = only_if(grid.gain < __builtin_inff(), grid.gain);
	g->low = low;
	g->high = high;
	g->sum_w = sum_w;
	g->sum_wx = sum_wx;
	g->best = g->trial = (affine_fit){ scale, low, grid };
	g->solved = (vmask){ 0 };
	g->first = first;
}

/* Also leaves its levels in the batch, so that the first turns of fit_groups read ordinary numbers. */
INLINE void measure_first_fit(affine_group *g, batch *b, const affine_search *s)
{
	affine_fit fit = g->best;
	vfloat error = { 0 };
	for (int i = g->first; i < g->first + s->size; i++) {
		b->level[i] = affine_level(fit.grid, b->x[i], s->top, CLAMP_NOTHING);
		error += error_of(fit.scale, fit.offset, b->level[i], b->x[i], b->weight[i], s->absolute_error);
	}
	g->best_error = error;
}

INLINE float span_of(const affine_search *s, int trial)
{
	return s->first + s->step * (float)trial + s->top;
}

INLINE void set_trial_grid(affine_group *g, float span)
{
	g->trial.grid = (affine_grid){ span / (g->high - g->best.offset), g->best.offset };
}

/* Rounding is monotonic, so the lowest and highest elements show what clamping a trial needs. The highest lands on
 * `span`, which is top - 1 or more. If the gain is negative or infinite, the lowest lands at least as far from 0. */
INLINE clamping clamping_for(const affine_group *g, float span, float top, bool saturates)
{
	vfloat low = g->trial.grid.gain * (g->low - g->trial.grid.origin);
	if (lane_bits(magnitude(low) < top - 1.25F) != ALL_LANES)
		return saturates ? CLAMP_THEN_ROUND : ROUND_THEN_CLAMP;
	return any(low < -0.5F) ? CLAMP_BOTH : span < top + 0.49F ? CLAMP_NOTHING : CLAMP_TOP;
}

INLINE void solve(affine_group *g)
{
	level_sums sum = g->sum;
	vfloat determinant = g->sum_w * sum.wll - sum.wl * sum.wl;
	vfloat offset = (sum.wll * g->sum_wx - sum.wl * sum.wlx) / determinant;
	vmask positive = offset > 0;
	g->trial.scale =
		pick(positive, sum.wlx, g->sum_w * sum.wlx - g->sum_wx * sum.wl) / pick(positive, sum.wll, determinant);
	g->trial.offset = only_if(~positive, offset);
	g->solved = determinant > 0;
}

INLINE void keep_if_better(affine_group *g)
{
	vmask better = g->solved & (g->trial_error < g->best_error);
	g->best_error = pick(better, g->trial_error, g->best_error);
	g->best.scale = pick(better, g->trial.scale, g->best.scale);
	g->best.offset = pick(better, g->trial.offset, g->best.offset);
	g->best.grid.gain = pick(better, g->trial.grid.gain, g->best.grid.gain);
	g->best.grid.origin = pick(better, g->trial.grid.origin, g->best.grid.origin);
}

/* A trial is two passes, each a chain of dependent additions. So that the CPU need not wait on one chain, this loop
 * makes the first pass of one group, which rounds and sums, and the second of another, which measures the error. */
INLINE void round_and_measure(batch *b, affine_group *rounded, affine_group *measured, clamping needed, int size,
                              float top, bool absolute)
{
	affine_grid grid = rounded->trial.grid;
	vfloat scale = measured->trial.scale, offset = measured->trial.offset, error = { 0 };
	level_sums sum = { 0 };
	ptrdiff_t i = rounded->first, j = measured->first;
	const int step = 1 + (needed <= CLAMP_BOTH) * (HOT_UNROLL - 1); /* the rare case stays short */
	for (int left = size; left; left -= step) {
		UNROLLED
		for (int k = 0; k < step; k++, i++, j++) {
			vfloat x = b->x[i], l = affine_level(grid, x, top, needed), wl = b->weight[i] * l;
			error += error_of(scale, offset, b->level[j], b->x[j], b->weight[j], absolute);
			b->level[i] = l;
			sum.wl += wl;
			sum.wll += wl * l;
			sum.wlx += wl * x;
		}
	}
	rounded->sum = sum;
	measured->trial_error = error;
}

/* Gives each kind of clamping a loop of its own. */
INLINE void take_turn(batch *b, affine_group *rounded, affine_group *measured, float span, int size, float top,
                      bool absolute, bool saturates)
{
	clamping needed = clamping_for(rounded, span, top, saturates);
	if (needed == CLAMP_NOTHING)
		round_and_measure(b, rounded, measured, CLAMP_NOTHING, size, top, absolute);
	else if (needed == CLAMP_TOP)
		round_and_measure(b, rounded, measured, CLAMP_TOP, size, top, absolute);
	else if (needed == CLAMP_BOTH)
		round_and_measure(b, rounded, measured, CLAMP_BOTH, size, top, absolute);
	else if (needed == CLAMP_THEN_ROUND)
		round_and_measure(b, rounded, measured, CLAMP_THEN_ROUND, size, top, absolute);
	else
		round_and_measure(b, rounded, measured, ROUND_THEN_CLAMP, size, top, absolute);
}

/* The elements of each lane that are searched together: few enough for the first-level cache. */
enum { TOGETHER = 128 };

/* Fits the groups that start at `first`. Their two halves take turns: one is rounded while the other is measured. So a
 * group's divisions, between its passes, overlap the other groups' work. */
INLINE void fit_groups(affine_fit *fit, batch *b, int first, const affine_search *s)
{
	affine_group group[TOGETHER / 16];
	int count = TOGETHER / s->size, half = count / 2;
	for (int k = 0; k < count; k++)
		start_affine(&group[k], b, first + k * s->size, s);
	for (int k = 0; k < count; k++) {
		set_trial_grid(&group[k], span_of(s, 0));
		measure_first_fit(&group[k], b, s);
	}
	/* The first groups to be measured have no trial yet, and are not `solved`. */
	affine_group *rounded = group, *measured = group + half;
	for (int half_round = 1; half_round <= 2 * s->trials + 1; half_round++) {
		float span = span_of(s, (half_round - 1) / 2), next = span_of(s, half_round / 2);
		for (int k = 0; k < half; k++) {
			if (s->absolute_error)
				take_turn(b, rounded + k, measured + k, span, s->size, s->top, true, false);
			else
				take_turn(b, rounded + k, measured + k, span, s->size, s->top, false, s->saturates);
			keep_if_better(measured + k);
			set_trial_grid(measured + k, next);
			solve(rounded + k);
		}
		affine_group *done = measured;
		measured = rounded;
		rounded = done;
	}
	for (int k = 0; k < count; k++)
		fit[k] = group[k].best;
}

/* Fits every group of a batch. */
OUTLINE void fit_affine(affine_fit *fit, batch *b, const affine_search *search)
{
	affine_search s = *search;
	for (int first = 0; first < DEPTH; first += TOGETHER)
		fit_groups(fit + first / s.size, b, first, &s);
}

OUTLINE void code_affine_fit(vuint *code, const vfloat *x, const affine_search *s, affine_grid grid)
{
	if (s->saturates)
		FILL_CODES(code, s->size, i, to_int(affine_level(grid, x[i], s->top, CLAMP_THEN_ROUND)))
	else
		FILL_CODES(code, s->size, i, to_int(affine_level(grid, x[i], s->top, ROUND_THEN_CLAMP)))
}

/* Codes group `g` for the scale and min that were stored. Where the scale became 0, the fit's codes stay. */
OUTLINE void code_affine(batch *b, const affine_search *s, int g, const affine_fit *fit, vfloat scale, vfloat min)
{
	int size = s->size, top = (int)s->top;
	const vfloat *x = b->x + g * size;
	vuint *code = b->code + g * size / 4, fitted[32 / 4];
	FILL_CODES(code, size, i, code_between((x[i] + min) / scale, 0, top))
	if (any(scale == 0)) {
		code_affine_fit(fitted, x, s, fit->grid);
		mix_codes(code, fitted, size, scale == 0);
	}
}

#endif
