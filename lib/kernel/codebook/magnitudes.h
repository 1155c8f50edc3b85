/* The search for a group of iq2 or iq3, whose points are magnitudes, with the signs kept apart. Matches the inner loops
 * of ggml's quantize_row_iq2_xxs_impl, and of its namesakes for iq2_xs, iq2_s, iq3_xxs and iq3_s. */
#ifndef CK_KERNEL_CODEBOOK_MAGNITUDES_H
#define CK_KERNEL_CODEBOOK_MAGNITUDES_H

#include "kernel/codebook/first_scale.h"
#include "kernel/codebook/sweep.h"

/* Makes eight values positive, and returns their signs. Where those must be even in number and are not, the value that
 * matters least gets the wrong sign, and so is left negative. */
INLINE vint take_signs(vfloat *x, const vfloat *weight, bool even)
{
	vint signs = { 0 };
	vmask odd = { 0 };
	for (int i = 0; i < 8; i++) {
		vmask negative = x[i] < 0;
		x[i] = magnitude(x[i]);
		signs |= negative & 1 << i;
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
		x[i] = negate_if(wrong == 1 << i, x[i]);
	return signs ^ wrong;
}

/* The sums for `count` neighbouring trials, which take turns so that each addition need not wait for the last. */
INLINE void sum_trials(fit_sums *out, int count, const group *g, const vfloat *wx, const vint *point, size_t stride,
                       int run)
{
	fit_sums sum[2] = { 0 };
	for (int start = 0; start < g->format->group; start += run, point += stride) {
		UNROLLED
		for (int i = 0; i < run; i++) {
			UNROLLED
			for (int t = 0; t < count; t++) {
				vfloat q = odd_value(point[t], i, run);
				sum[t].wxq += wx[start + i] * q;
				sum[t].wqq += g->weight[start + i] * q * q;
			}
		}
	}
	UNROLLED
	for (int t = 0; t < count; t++)
		out[t] = sum[t];
}

OUTLINE void sum_all_trials(fit_sums *out, int trials, const group *g, const vfloat *wx, vint point[][MAX_TRIALS])
{
	for (int t = 0; t < trials; t += 2) {
		if (g->format->run == 8)
			sum_trials(out + t, 2, g, wx, point[0] + t, MAX_TRIALS, 8);
		else
			sum_trials(out + t, 2, g, wx, point[0] + t, MAX_TRIALS, 4);
	}
}

/* Sets the points and the scale of the trial that fits best, and returns the lanes in which any was of use. */
INLINE vmask try_scales(group_fit *fit, const group *g, const vfloat *wx, vfloat extent)
{
	const ck_codebook_format *f = g->format;
	int trials = 2 * f->reach + 1;
	vint point[MAX_RUNS][MAX_TRIALS], chosen = splat_int(-1);
	fit_sums sums[MAX_TRIALS];
	vfloat best = { 0 }, scale = fit->scale;
	sweep_trials(point, g, extent, ~fit->skipped);
	sum_all_trials(sums, trials, g, wx, point);
	for (int t = 0; t < trials; t++) {
		vfloat wxq = sums[t].wxq, wqq = sums[t].wqq, fitted = wxq / wqq;
		vmask better = (wqq > 0) & (wxq * wxq > best * wqq);
		scale = pick(better, fitted, scale);
		best = pick(better, fitted * wxq, best);
		chosen = pick_int(better, splat_int(t), chosen);
	}
	fit->scale = scale;
	vmask useful = chosen >= 0;
	chosen &= useful;
	for (int r = 0; r < f->group / f->run; r++) {
		vint taken = { 0 };
		UNROLLED
		for (int lane = 0; lane < LANES; lane++)
			taken[lane] = point[r][chosen[lane]][lane];
		fit->point[r] = taken & useful;
	}
	return useful;
}

/* Rounds some runs again, at the scale that was fitted, and fits the scale to what they become. */
INLINE void round_again(group_fit *fit, const group *g, const vfloat *wx, vmask useful)
{
	const ck_codebook_format *f = g->format;
	int runs = f->group / f->run;
	vmask again = f->second_rounding == CK_ROUND_ALL          ? splat_int(-1)
	              : f->second_rounding == CK_ROUND_ALL_IF_ANY ? ~useful
	                                                          : splat_int(0);
	for (int r = 0; r < runs; r++)
		again |= fit->point[r] < 0;
	again &= ~fit->skipped & (fit->scale > 0);
	vfloat gain = 1 / fit->scale;
	for (int r = 0; r < runs; r++) {
		vmask wanted = f->second_rounding == CK_ROUND_STAND_INS ? again & (fit->point[r] < 0) : again;
		vint point = round_run(g, g->x + r * f->run, g->pull + r * f->run, gain, fit->scale, wanted);
		fit->point[r] = pick_int(wanted, point, fit->point[r]);
	}
	fit_sums sum;
	if (f->run == 8)
		sum_trials(&sum, 1, g, wx, fit->point, 1, 8);
	else
		sum_trials(&sum, 1, g, wx, fit->point, 1, 4);
	fit->scale = pick(again & (sum.wqq > 0), sum.wxq / sum.wqq, fit->scale);
}

OUTLINE void fit_magnitudes(group_fit *fit, group *g)
{
	const ck_codebook_format *f = g->format;
	vfloat wx[MAX_GROUP];
	for (int i = 0; i < f->group; i += 8)
		fit->signs[i / 8] = take_signs(g->x + i, g->weight + i, f->even_signs);
	for (int i = 0; i < f->group; i++) {
		g->pull[i] = square_root(g->weight[i]);
		wx[i] = g->weight[i] * g->x[i];
	}
	vfloat extent = peak_of(g->x, f->group);
	fit->skipped = extent < f->negligible;
	fit->scale = extent / (float)(2 * level_count(f->run) - 1);
	if (f->type == CK_IQ2_XXS) {
		fit->scale = first_scale(g, extent, ~fit->skipped);
		extent = fit->scale * 3;
		fit->skipped |= extent <= 0;
	}
	round_again(fit, g, wx, try_scales(fit, g, wx, extent));
	/* A value with the wrong sign can outweigh all the others. */
	for (int i = 0; i < f->group / 8; i++)
		fit->signs[i] = (fit->signs[i] ^ ((fit->scale < 0) & 255)) & ~fit->skipped;
	fit->scale = magnitude(fit->scale);
}

#endif
