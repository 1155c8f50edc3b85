/* Fits x = scale * level + offset, with levels from 0 to `top` and an offset that is not positive.
 *
 * Each trial spreads the levels a little differently over the group's range, solves for the scale and offset by least
 * squares, and is kept if its error is the least so far. The next trial starts from the offset kept. */
#ifndef CK_KERNEL_SEARCH_AFFINE_H
#define CK_KERNEL_SEARCH_AFFINE_H

#include "kernel/search/batch.h"

/* Every sum is a chain of dependent additions, so several groups are searched side by side. */
enum { AFFINE_WAYS = 4 };

typedef struct affine_search {
	int size; /* of a group */
	float top;
	int trials;
	float first, step;   /* trial t spreads the range over top + first + step * t levels */
	bool absolute_error; /* else squared */
} affine_search;

/* With importance, every affine type searches alike. */
INLINE affine_search weighted_search(int size, float top)
{
	return (affine_search){ .size = size, .top = top, .trials = 37, .first = -0.9F, .step = 0.05F };
}

/* A level is the nearest to gain * (x - origin). */
typedef struct affine_grid {
	vfloat gain, origin;
} affine_grid;

typedef struct affine_fit {
	vfloat scale, offset;
	affine_grid grid;
} affine_fit;

typedef struct affine_group {
	vfloat low, high, sum_w, sum_wx;
	vmask varies;
	affine_fit best, trial;
	vfloat best_error, trial_error;
	vfloat sum_wl, sum_wll, sum_wlx;
	vmask solved;
} affine_group;

/* What a trial must do to keep its levels in range. Rounding is monotonic, so the ends of each range tell. */
typedef enum level_guard { GUARD_NOTHING, GUARD_TOP, GUARD_BOTH, GUARD_ANY_VALUE } level_guard;

INLINE vfloat affine_level(affine_grid grid, vfloat x, float top, level_guard guard)
{
	vfloat place = grid.gain * (x - grid.origin);
	switch (guard) {
	case GUARD_NOTHING:
		return round_even(place);
	case GUARD_TOP:
		return at_most(round_even(place), splat(top));
	case GUARD_BOTH:
		return greater(at_most(round_even(place), splat(top)), splat(0));
	default:
		return clamp(nearest(place), 0, top);
	}
}

INLINE level_guard guard_for(const affine_group *pair, float top)
{
	vmask wild = { 0 }, under = { 0 }, over = { 0 };
	UNROLLED
	for (int k = 0; k < 2; k++) {
		affine_grid grid = pair[k].trial.grid;
		vfloat low = grid.gain * (pair[k].low - grid.origin), high = grid.gain * (pair[k].high - grid.origin);
		wild |= ~((low > -ROUNDING_RANGE) & (low <= high) & (high < ROUNDING_RANGE));
		under |= low < -0.5F;
		over |= high >= top + 0.5F;
	}
	return any(wild) ? GUARD_ANY_VALUE : any(under) ? GUARD_BOTH : any(over) ? GUARD_TOP : GUARD_NOTHING;
}

/* Assigns the trial levels of two groups, and takes the sums that least squares needs. */
INLINE void sum_levels(affine_group *pair, const vfloat *x, int size, float top, level_guard guard)
{
	const vfloat *w = x + DEPTH;
	vfloat *level = (vfloat *)x + 2 * DEPTH;
	affine_grid grid[2] = { pair[0].trial.grid, pair[1].trial.grid };
	vfloat sum_wl[2] = { 0 }, sum_wll[2] = { 0 }, sum_wlx[2] = { 0 };
	for (int i = 0; i < size; i++) {
		UNROLLED
		for (int k = 0; k < 2; k++) {
			int at = k * size + i;
			vfloat value = x[at], l = affine_level(grid[k], value, top, guard), wl = w[at] * l;
			level[at] = l;
			sum_wl[k] += wl;
			sum_wll[k] += wl * l;
			sum_wlx[k] += wl * value;
		}
	}
	UNROLLED
	for (int k = 0; k < 2; k++) {
		pair[k].sum_wl = sum_wl[k];
		pair[k].sum_wll = sum_wll[k];
		pair[k].sum_wlx = sum_wlx[k];
	}
}

INLINE void solve(affine_group *g)
{
	vfloat determinant = g->sum_w * g->sum_wll - g->sum_wl * g->sum_wl;
	vfloat scale = (g->sum_w * g->sum_wlx - g->sum_wx * g->sum_wl) / determinant;
	vfloat offset = (g->sum_wll * g->sum_wx - g->sum_wl * g->sum_wlx) / determinant;
	vmask positive = offset > 0;
	g->trial.scale = pick(positive, g->sum_wlx / g->sum_wll, scale);
	g->trial.offset = only_if(~positive, offset);
	g->solved = g->varies & (determinant > 0);
}

INLINE void measure_errors(affine_group *group, const vfloat *x, int size, bool absolute)
{
	const vfloat *w = x + DEPTH, *level = x + 2 * DEPTH;
	vfloat error[AFFINE_WAYS] = { 0 };
	for (int i = 0; i < size; i++) {
		UNROLLED
		for (int k = 0; k < AFFINE_WAYS; k++) {
			int at = k * size + i;
			vfloat miss = group[k].trial.scale * level[at] + group[k].trial.offset - x[at];
			error[k] += w[at] * (absolute ? magnitude(miss) : miss * miss);
		}
	}
	UNROLLED
	for (int k = 0; k < AFFINE_WAYS; k++)
		group[k].trial_error = error[k];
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

/* The first fit spans the range exactly. A group without range keeps it, with a scale of 0. */
INLINE void start_affine(affine_group *g, const vfloat *x, int size, float top)
{
	const vfloat *w = x + DEPTH;
	vfloat *level = (vfloat *)x + 2 * DEPTH;
	vfloat low = x[0], high = x[0], sum_w = w[0], sum_wx = w[0] * x[0];
	for (int i = 1; i < size; i++) {
		low = lesser(x[i], low);
		high = greater(x[i], high);
		sum_w += w[i];
		sum_wx += w[i] * x[i];
	}
	low = lesser(splat(0), low);
	vmask varies = high > low;
	vfloat gain = top / (high - low);
	affine_grid grid = { only_if(varies, gain), low };
	g->low = low, g->high = high, g->sum_w = sum_w, g->sum_wx = sum_wx, g->varies = varies;
	g->best = g->trial = (affine_fit){ only_if(varies, 1 / gain), low, grid };
	for (int i = 0; i < size; i++)
		level[i] = affine_level(grid, x[i], top, GUARD_ANY_VALUE);
}

INLINE void fit_affine_ways(affine_fit *fit, const vfloat *x, const affine_search *s, int size, bool absolute)
{
	affine_group group[AFFINE_WAYS];
	float top = s->top;
	for (int k = 0; k < AFFINE_WAYS; k++)
		start_affine(&group[k], x + k * size, size, top);
	measure_errors(group, x, size, absolute);
	for (int k = 0; k < AFFINE_WAYS; k++)
		group[k].best_error = group[k].trial_error;
	for (int t = 0; t < s->trials; t++) {
		float spread = s->first + s->step * (float)t + top;
		UNROLLED
		for (int k = 0; k < AFFINE_WAYS; k++) {
			affine_group *g = &group[k];
			g->trial.grid = (affine_grid){ only_if(g->varies, spread / (g->high - g->best.offset)),
				                       g->best.offset };
		}
		for (int k = 0; k < AFFINE_WAYS; k += 2) {
			switch (guard_for(&group[k], top)) {
			case GUARD_NOTHING:
				sum_levels(&group[k], x + k * size, size, top, GUARD_NOTHING);
				break;
			case GUARD_TOP:
				sum_levels(&group[k], x + k * size, size, top, GUARD_TOP);
				break;
			case GUARD_BOTH:
				sum_levels(&group[k], x + k * size, size, top, GUARD_BOTH);
				break;
			default:
				sum_levels(&group[k], x + k * size, size, top, GUARD_ANY_VALUE);
			}
			solve(&group[k]);
			solve(&group[k + 1]);
		}
		measure_errors(group, x, size, absolute);
		UNROLLED
		for (int k = 0; k < AFFINE_WAYS; k++)
			keep_if_better(&group[k]);
	}
	for (int k = 0; k < AFFINE_WAYS; k++)
		fit[k] = group[k].best;
}

/* Fits every group of a batch. */
OUTLINE void fit_affine(affine_fit *fit, batch *b, const affine_search *s)
{
	for (int g = 0; g < DEPTH / s->size; g += AFFINE_WAYS)
		if (s->size == 32)
			fit_affine_ways(fit + g, b->x + g * 32, s, 32, false);
		else
			fit_affine_ways(fit + g, b->x + g * 16, s, 16, s->absolute_error);
}

/* Gives group `g` the codes of its fit, in the lanes chosen. */
OUTLINE void code_affine_fit(batch *b, const affine_search *s, int g, const affine_fit *fit, vmask lanes)
{
	for (int i = g * s->size; i < (g + 1) * s->size; i++) {
		vint code = to_int(affine_level(fit->grid, b->x[i], s->top, GUARD_ANY_VALUE));
		b->code[i] = (lanes & code) | (~lanes & b->code[i]);
	}
}

/* Codes group `g` for the scale and negated offset that were stored. Where the scale became 0, the fit's codes stay. */
OUTLINE void code_affine(batch *b, const affine_search *s, int g, const affine_fit *fit, vfloat scale, vfloat depth)
{
	float top = s->top;
	for (int i = g * s->size, end = i + s->size; i < end; i++)
		b->code[i] = to_int(clamp(nearest((b->x[i] + depth) / scale), 0, top));
	if (any(scale == 0))
		code_affine_fit(b, s, g, fit, scale == 0);
}

#endif
