/* The search for a group of iq2 or iq3, whose points are magnitudes, with the signs kept apart. Matches the inner loops
 * of ggml's quantize_row_iq2_xxs_impl, and of its namesakes for iq2_xs, iq2_s, iq3_xxs and iq3_s. */
#ifndef CK_KERNEL_CODEBOOK_MAGNITUDES_H
#define CK_KERNEL_CODEBOOK_MAGNITUDES_H

#include "kernel/codebook/first_scale.h"
#include "kernel/codebook/nearest.h"

#if HOT_UNROLL > 1
#include "kernel/codebook/sweep.h"
#else
/* Fills point[run][trial], for SWEEP_RUNS runs. A trial's gain brings the run's `extent` to a little more or less than
 * the top level's value. A run whose extent is 0 gets no points of any use. */
static void round_trials(vint point[][MAX_TRIALS], const group *g, const vfloat *pull, const vfloat *extent)
{
	const ck_codebook_format *f = g->format;
	for (int r = 0; r < SWEEP_RUNS; r++) {
		for (int t = 0; t <= 2 * f->reach; t++) {
			vfloat gain = (top_value(f->run) + (float)(t - f->reach) * f->step) / extent[r];
			point[r][t] =
				round_run(g, g->x + r * f->run, pull + r * f->run, gain, 1 / gain, extent[r] != 0);
		}
	}
}
#endif

/* Makes eight values positive, and returns their signs. Where those must be even in number and are not, the value that
 * matters least gets the wrong sign, and so is left negative. */
INLINE vint take_signs(vfloat *x, const vfloat *weight, bool even)
{
	vint signs = { 0 };
	vmask odd = { 0 };
	for (int i = 0; i < 8; i++) {
		vmask negative = x[i] < 0;
		x[i] = magnitude(x[i]);
		signs |= negative & splat_int(1 << i);
		odd ^= negative;
	}
	if (!even)
		return signs;
	vfloat least = weight[0] * x[0] * x[0];
	vint wrong = splat_int(1);
	for (int i = 1; i < 8; i++) {
		vfloat cost = weight[i] * x[i] * x[i];
		wrong = pick_int(cost < least, splat_int(1 << i), wrong);
		least = lesser(cost, least);
	}
	wrong &= odd;
	for (int i = 0; i < 8; i++)
		x[i] = negate_if(wrong == splat_int(1 << i), x[i]);
	return signs ^ wrong;
}

/* Over a group whose runs have the points given, which lie `stride` apart. */
INLINE fit_sums sum_runs(const group *g, const vfloat *wx, const vint *point, size_t stride, int run)
{
	fit_sums sum = { 0 };
	for (const vfloat *weight = g->weight, *end = wx + g->format->group; wx < end; point += stride) {
		UNROLLED
		for (int i = 0; i < run; i++) {
			vfloat q = odd_value(*point, i, run);
			sum.wxq += *wx++ * q;
			sum.wqq += *weight++ * q * q;
		}
	}
	return sum;
}

/* Finds the trial that lessens the error most, and by more than `best`. Returns its number, or -1, and sets its scale.
 */
OUTLINE vint best_trial(vfloat *scale, vfloat best, int trials, const group *g, const vfloat *wx, const vint *point,
                        size_t stride)
{
	vint chosen = splat_int(-1);
	for (int t = 0; t < trials; t++) {
		fit_sums sum = g->format->run == 8 ? sum_runs(g, wx, point + t, stride, 8)
		                                   : sum_runs(g, wx, point + t, stride, 4);
		vfloat fitted = sum.wxq / sum.wqq;
		vmask better = (sum.wqq > 0) & (sum.wxq * sum.wxq > best * sum.wqq);
		*scale = pick(better, fitted, *scale);
		best = pick(better, fitted * sum.wxq, best);
		chosen = pick_int(better, splat_int(t), chosen);
	}
	return chosen;
}

/* Sets the points and the scale of the trial that fits best, and returns the lanes in which any was of use. */
INLINE vmask try_scales(const group *g, const vfloat *wx, vint point[][MAX_TRIALS])
{
	const ck_codebook_format *f = g->format;
	vint chosen = best_trial(g->scale, splat(0), 2 * f->reach + 1, g, wx, point[0], MAX_TRIALS);
	vmask useful = chosen >= 0;
	vint place = (chosen & useful) * LANES + lane_numbers();
	for (int r = 0; r * f->run < f->group; r++)
		for (int lane = 0; lane < LANES; lane++)
			((int32_t *)(g->point + r))[lane] = ((const int32_t *)point[r])[place[lane]] & useful[lane];
	return useful;
}

/* Rounds some runs again, at the scale that was fitted, and fits the scale to what they become. */
INLINE void round_again(const group *g, const vfloat *wx, const vfloat *pull, vmask useful)
{
	const ck_codebook_format *f = g->format;
	vmask again = f->second_rounding == CK_ROUND_ALL          ? splat_int(-1)
	              : f->second_rounding == CK_ROUND_ALL_IF_ANY ? ~useful
	                                                          : splat_int(0);
	for (int r = 0; r * f->run < f->group; r++)
		again |= g->point[r] < 0;
	again &= ~*g->skipped & (*g->scale > 0);
	for (int r = 0; r * f->run < f->group; r++) {
		vmask wanted = f->second_rounding == CK_ROUND_STAND_INS ? again & (g->point[r] < 0) : again;
		vint point = round_run(g, g->x + r * f->run, pull + r * f->run, 1 / *g->scale, *g->scale, wanted);
		g->point[r] = pick_int(wanted, point, g->point[r]);
	}
	best_trial(g->scale, pick(again, splat(-INFINITY), splat(INFINITY)), 1, g, wx, g->point, 1);
}

/* Takes out the signs, sets a scale for want of a better, and returns what the trials bring near the top level. */
INLINE vfloat begin_group(const group *g)
{
	const ck_codebook_format *f = g->format;
	for (int i = 0; i < f->group; i += 8)
		g->signs[i / 8] = take_signs(g->x + i, g->weight + i, f->even_signs);
	vfloat extent = peak_of(g->x, f->group);
	*g->skipped = extent < f->negligible;
	*g->scale = extent / top_value(f->run);
	if (f->type == CK_IQ2_XXS) {
		*g->scale = first_scale(g, extent, ~*g->skipped);
		extent = *g->scale * 3;
		*g->skipped |= extent <= 0;
	}
	return extent;
}

INLINE void finish_group(const group *g, const vfloat *pull, vint point[][MAX_TRIALS])
{
	vfloat wx[MAX_GROUP];
	for (int i = 0; i < g->format->group; i++)
		wx[i] = g->weight[i] * g->x[i];
	round_again(g, wx, pull, try_scales(g, wx, point));
	/* A value with the wrong sign can outweigh all the others. */
	for (int i = 0; i < g->format->group / 8; i++)
		g->signs[i] = (g->signs[i] ^ ((*g->scale < 0) & 255)) & ~*g->skipped;
	*g->scale = magnitude(*g->scale);
}

/* Fits as many groups as make up a sweep, and returns the group after them. */
OUTLINE group fit_magnitudes(const group *first)
{
	const int run = first->format->run, runs = first->format->group / run;
	vfloat pull[SWEEP_RUNS * 8], extent[SWEEP_RUNS];
	vint point[SWEEP_RUNS][MAX_TRIALS];
	group g = *first;
	for (int r = 0; r < SWEEP_RUNS; r += runs, g = next_group(g)) {
		vfloat found = begin_group(&g);
		for (int k = 0; k < runs; k++)
			extent[r + k] = only_if(~*g.skipped, found);
	}
	for (int i = 0; i < SWEEP_RUNS * run; i++)
		pull[i] = first->best ? first->weight[i] : square_root(first->weight[i]);
	round_trials(point, first, pull, extent);
	g = *first;
	for (int r = 0; r < SWEEP_RUNS; r += runs, g = next_group(g))
		finish_group(&g, pull + r * run, point + r);
	return g;
}

#endif
