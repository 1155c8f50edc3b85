/* Fits x = scale * level + offset, with levels from 0 to `top` and an offset that is not positive.
 *
 * Each trial spreads the levels a little differently over the group's range, solves for the scale and offset by least
 * squares, and is kept if its error is the least so far. The next trial starts from the offset kept. */
#ifndef CK_KERNEL_SEARCH_AFFINE_H
#define CK_KERNEL_SEARCH_AFFINE_H

#include "kernel/search/batch.h"

typedef struct affine_search {
	int size; /* of a group */
	float top;
	int trials;
	float first, step;   /* trial t spreads the range over top + first + step * t levels */
	bool absolute_error; /* else squared */
	bool saturates;      /* a level far out of range stops at the nearer end, where else its rounding wraps */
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

/* What a trial must do to keep its levels in range. */
typedef enum level_guard { GUARD_NOTHING, GUARD_TOP, GUARD_BOTH, GUARD_SATURATING, GUARD_WRAPPING } level_guard;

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

INLINE vfloat affine_level(affine_grid grid, vfloat x, float top, level_guard guard)
{
	vfloat place = grid.gain * (x - grid.origin);
	switch (guard) {
	case GUARD_NOTHING:
		return round_even(place);
	case GUARD_TOP:
		return at_most(round_even(place), top);
	case GUARD_BOTH:
		return at_least_zero(at_most(round_even(place), top));
	case GUARD_SATURATING:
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

/* The first fit spans the range exactly. A group without range gets an endless one, hence no gain, and keeps this. */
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
	/* Rounding wraps an infinite gain's levels to 0, and no trial can better an error that has underflowed. */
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

/* Also leaves its levels in the batch, so that the scratch holds ordinary numbers. */
INLINE void measure_first_fit(affine_group *g, batch *b, const affine_search *s)
{
	affine_fit fit = g->best;
	vfloat error = { 0 };
	for (int i = g->first; i < g->first + s->size; i++) {
		b->level[i] = affine_level(fit.grid, b->x[i], s->top, GUARD_NOTHING);
		error += error_of(fit.scale, fit.offset, b->level[i], b->x[i], b->weight[i], s->absolute_error);
	}
	g->best_error = error;
}

INLINE float spread_of(const affine_search *s, int trial)
{
	return s->first + s->step * (float)trial + s->top;
}

INLINE void aim(affine_group *g, float spread)
{
	g->trial.grid = (affine_grid){ spread / (g->high - g->best.offset), g->best.offset };
}

/* Rounding is monotonic, so the ends of the range show which guard a trial needs. The high end lands on `spread`, which
 * is top - 1 or more. A gain that is negative or infinite sends the low end at least as far. */
INLINE level_guard guard_for(const affine_group *g, float spread, float top, bool saturates)
{
	vfloat low = g->trial.grid.gain * (g->low - g->trial.grid.origin);
	if (lane_bits(magnitude(low) < top - 1.25F) != ALL_LANES)
		return saturates ? GUARD_SATURATING : GUARD_WRAPPING;
	return any(low < -0.5F) ? GUARD_BOTH : spread < top + 0.49F ? GUARD_NOTHING : GUARD_TOP;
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

/* A trial is two passes, each a chain of dependent additions. So that the CPU has something to do meanwhile, one loop
 * assigns the levels of one group and measures the error of another. */
INLINE void assign_and_measure(batch *b, affine_group *fresh, affine_group *ripe, level_guard guard, int size,
                               float top, bool absolute)
{
	affine_grid grid = fresh->trial.grid;
	vfloat scale = ripe->trial.scale, offset = ripe->trial.offset, error = { 0 };
	level_sums sum = { 0 };
	ptrdiff_t i = fresh->first, j = ripe->first;
	const int step = 1 + (guard <= GUARD_BOTH) * (HOT_UNROLL - 1); /* the rare case stays short */
	for (int left = size; left; left -= step) {
		UNROLLED
		for (int k = 0; k < step; k++, i++, j++) {
			vfloat x = b->x[i], l = affine_level(grid, x, top, guard), wl = b->weight[i] * l;
			error += error_of(scale, offset, b->level[j], b->x[j], b->weight[j], absolute);
			b->level[i] = l;
			sum.wl += wl;
			sum.wll += wl * l;
			sum.wlx += wl * x;
		}
	}
	fresh->sum = sum;
	ripe->trial_error = error;
}

/* Gives each guard a loop of its own. */
INLINE void take_turn(batch *b, affine_group *fresh, affine_group *ripe, float spread, int size, float top,
                      bool absolute, bool saturates)
{
	level_guard guard = guard_for(fresh, spread, top, saturates);
	if (guard == GUARD_NOTHING)
		assign_and_measure(b, fresh, ripe, GUARD_NOTHING, size, top, absolute);
	else if (guard == GUARD_TOP)
		assign_and_measure(b, fresh, ripe, GUARD_TOP, size, top, absolute);
	else if (guard == GUARD_BOTH)
		assign_and_measure(b, fresh, ripe, GUARD_BOTH, size, top, absolute);
	else if (guard == GUARD_SATURATING)
		assign_and_measure(b, fresh, ripe, GUARD_SATURATING, size, top, absolute);
	else
		assign_and_measure(b, fresh, ripe, GUARD_WRAPPING, size, top, absolute);
}

/* The elements of each lane that are searched together: few enough for the first-level cache. */
enum { RING_DEPTH = 128 };

/* The two halves of a ring of groups swap roles: one gets new levels while the other is measured. So the divisions
 * between the passes are off the critical path. */
INLINE void fit_ring(affine_fit *fit, batch *b, int first, const affine_search *s)
{
	affine_group ring[RING_DEPTH / 16];
	int count = RING_DEPTH / s->size, half = count / 2;
	for (int k = 0; k < count; k++)
		start_affine(&ring[k], b, first + k * s->size, s);
	for (int k = 0; k < count; k++) {
		aim(&ring[k], spread_of(s, 0));
		measure_first_fit(&ring[k], b, s);
	}
	/* The first groups to be measured have no trial yet, and are not `solved`. */
	affine_group *fresh = ring, *ripe = ring + half;
	for (int half_round = 1; half_round <= 2 * s->trials + 1; half_round++) {
		float spread = spread_of(s, (half_round - 1) / 2), next = spread_of(s, half_round / 2);
		for (int k = 0; k < half; k++) {
			if (s->absolute_error)
				take_turn(b, fresh + k, ripe + k, spread, s->size, s->top, true, false);
			else
				take_turn(b, fresh + k, ripe + k, spread, s->size, s->top, false, s->saturates);
			keep_if_better(ripe + k);
			aim(ripe + k, next);
			solve(fresh + k);
		}
		affine_group *measured = ripe;
		ripe = fresh;
		fresh = measured;
	}
	for (int k = 0; k < count; k++)
		fit[k] = ring[k].best;
}

/* Fits every group of a batch. */
OUTLINE void fit_affine(affine_fit *fit, batch *b, const affine_search *search)
{
	affine_search s = *search;
	for (int first = 0; first < DEPTH; first += RING_DEPTH)
		fit_ring(fit + first / s.size, b, first, &s);
}

OUTLINE void code_affine_fit(vuint *code, const vfloat *x, const affine_search *s, affine_grid grid)
{
	if (s->saturates)
		FILL_CODES(code, s->size, i, to_int(affine_level(grid, x[i], s->top, GUARD_SATURATING)))
	else
		FILL_CODES(code, s->size, i, to_int(affine_level(grid, x[i], s->top, GUARD_WRAPPING)))
}

/* Codes group `g` for the scale and negated offset that were stored. Where the scale became 0, the fit's codes stay. */
OUTLINE void code_affine(batch *b, const affine_search *s, int g, const affine_fit *fit, vfloat scale, vfloat depth)
{
	int size = s->size, top = (int)s->top;
	const vfloat *x = b->x + g * size;
	vuint *code = b->code + g * size / 4, fitted[32 / 4];
	FILL_CODES(code, size, i, code_between((x[i] + depth) / scale, 0, top))
	if (any(scale == 0)) {
		code_affine_fit(fitted, x, s, fit->grid);
		mix_codes(code, fitted, size, scale == 0);
	}
}

#endif
