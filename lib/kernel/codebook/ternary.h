/* The search for a group of iq1_s or iq1_m, whose points have the levels -1, 0 and 1. Matches the inner loops of ggml's
 * quantize_row_iq1_s_impl and quantize_row_iq1_m_impl. */
#ifndef CK_KERNEL_CODEBOOK_TERNARY_H
#define CK_KERNEL_CODEBOOK_TERNARY_H

#include "kernel/codebook/nearest.h"
#include "kernel/codebook/splits.h"

/* Each value's place in ascending order. Equal values keep their order, as they do under glibc's qsort. */
INLINE void find_ranks(vint *rank, const vfloat *x, int size)
{
	for (int i = 0; i < size; i++) {
		vint place = splat_int(i);
		UNROLL(HOT_UNROLL)
		for (int earlier = 0; earlier < i; earlier++) {
			vmask swapped = x[i] < x[earlier];
			place += swapped;
			rank[earlier] -= swapped;
		}
		rank[i] = place;
	}
}

INLINE void add_up_in_order(running_sums *s, const group *g, const vint *rank, int size)
{
	vfloat wx[MAX_GROUP], w[MAX_GROUP];
	for (int i = 0; i < size; i++) {
		/* The weight's sign says which half of an iq1_m group it is from. */
		vfloat product = g->weight[i] * g->x[i], weight = magnitude(g->weight[i]);
		if (size == 16 && i >= 8)
			weight = -weight;
		UNROLLED
		for (int lane = 0; lane < LANES; lane++) {
			wx[rank[i][lane]][lane] = product[lane];
			w[rank[i][lane]][lane] = weight[lane];
		}
	}
	s->wx[0][0] = s->wx[1][0] = s->w[0][0] = s->w[1][0] = splat(0);
	for (int i = 0; i < size; i++) {
		vmask second = (vint)w[i] < 0;
		s->wx[0][i + 1] = s->wx[0][i] + only_if(~second, wx[i]);
		s->wx[1][i + 1] = s->wx[1][i] + only_if(second, wx[i]);
		s->w[0][i + 1] = s->w[0][i] + only_if(~second, w[i]);
		s->w[1][i + 1] = s->w[1][i] - only_if(second, w[i]);
	}
}

INLINE vfloat shifts_of(vint down)
{
	return negate_if(-down, splat(SHIFT));
}

/* Adds one run to the sums, its values being `multiple` times those of its point. */
OUTLINE void sum_ternary_run(fit_sums *sum, const vfloat *x, const vfloat *weight, vint point, vint down,
                             vfloat multiple)
{
	fit_sums total = *sum;
	for (int i = 0; i < 8; i++, point >>= 2) {
		vfloat q = (level_value(point, 8, -1, 1, 1) + shifts_of(down)) * multiple;
		total.wxq += weight[i] * q * x[i];
		total.wqq += weight[i] * q * q;
	}
	*sum = total;
}

/* Returns the group after it. */
OUTLINE group fit_ternary(const group *g)
{
	int size = g->format->group;
	vfloat peak = { 0 }, scale = { 0 };
	for (int i = 0; i < size; i++)
		peak = greater(magnitude(g->x[i]), peak);
	vint rank[MAX_GROUP], low = splat_int(-1), high = { 0 }, downs = { 0 };
	running_sums sums;
	likely_cuts likely;
	find_ranks(rank, g->x, size);
	add_up_in_order(&sums, g, rank, size);
	find_likely_cuts(&likely, &sums, size, peak);
	EACH_BIT(lane, lane_bits((peak >= g->format->negligible) & (sums.w[0][size] + sums.w[1][size] > 0)))
	{
		split best = best_split(&sums, &likely, lane, size);
		scale[lane] = best.scale;
		low[lane] = best.low;
		high[lane] = best.high;
		downs[lane] = best.downs;
	}
	*g->skipped = low < 0;
	vmask mirrored = scale < 0, stand_ins = { 0 };
	scale = magnitude(scale);
	fit_sums sum = { 0 };
	for (int r = 0; r < size / 8; r++) {
		vint down = ((size == 16 && r == 0 ? downs >> 1 : downs) ^ mirrored) & 1;
		query q;
		q.x = g->x + 8 * r;
		q.pull = g->weight + 8 * r;
		q.step = 1;
		q.first = shifts_of(down) - 1;
		q.scale = scale;
		for (int i = 0; i < 8; i++) {
			vint below = (rank[8 * r + i] < low) + (rank[8 * r + i] < high); /* -2, -1 or 0 */
			q.level[i] = pick_int(mirrored, -below, below + 2);
		}
		g->point[r] = nearest_points(g, &q, low >= 0);
		g->signs[r] = down;
		stand_ins |= g->point[r] < 0;
		sum_ternary_run(&sum, g->x + 8 * r, g->weight + 8 * r, g->point[r], down, splat(1));
	}
	*g->scale = pick(stand_ins & (sum.wxq > 0) & (sum.wqq > 0), sum.wxq / sum.wqq, scale);
	return next_group(*g);
}

#endif
