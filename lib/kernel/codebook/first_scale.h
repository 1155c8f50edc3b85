/* The scale around which iq2_xxs makes its trials: that of a fit to the whole numbers up to 4. Matches ggml's
 * make_qp_quants, which keeps its levels in bytes, so that a negative one comes back as about 255. */
#ifndef CK_KERNEL_CODEBOOK_FIRST_SCALE_H
#define CK_KERNEL_CODEBOOK_FIRST_SCALE_H

#include "kernel/codebook/group.h"

#define FIRST_TOP 4.0F
enum { FIRST_REACH = 4, FIRST_PASSES = 5 };

INLINE vfloat first_level(vfloat value)
{
	return lesser(nearest(value), splat(FIRST_TOP));
}

/* The middle trial goes first, and only it has its levels stored. */
INLINE vfloat first_gain(const group *g, vfloat peak)
{
	vfloat best = FIRST_TOP / peak, unit = 1 / best, least = { 0 };
	for (int i = 0; i < MAX_GROUP; i++) {
		vfloat miss = g->x[i] - unit * low_byte(nearest(best * g->x[i]));
		least += g->weight[i] * miss * miss;
	}
	for (int tenth = -FIRST_REACH; tenth <= FIRST_REACH; tenth += tenth == -1 ? 2 : 1) {
		vfloat gain = (0.1F * (float)tenth + FIRST_TOP) / peak, error = { 0 };
		unit = 1 / gain;
		UNROLL(HOT_UNROLL)
		for (int i = 0; i < MAX_GROUP; i++) {
			vfloat miss = g->x[i] - unit * first_level(gain * g->x[i]);
			error += g->weight[i] * miss * miss;
		}
		best = pick(error < least, gain, best);
		least = lesser(error, least);
	}
	return best;
}

OUTLINE vfloat first_scale(const group *g, vfloat peak, vmask wanted)
{
	vfloat gain = first_gain(g, peak), level[MAX_GROUP];
	fit_sums sum = { 0 };
	for (int i = 0; i < MAX_GROUP; i++) {
		vfloat l = first_level(gain * g->x[i]);
		level[i] = low_byte(l);
		sum.wxq += g->weight[i] * g->x[i] * l;
		sum.wqq += g->weight[i] * l * l;
	}
	/* Moves one level at a time, until it has been all the way round without a move. */
	for (int turn = 0, last = MAX_GROUP; turn < last && turn < FIRST_PASSES * MAX_GROUP; turn++) {
		int i = turn % MAX_GROUP;
		vfloat w = g->weight[i], wx = w * g->x[i], old = level[i];
		fit_sums rest = { sum.wxq - wx * old, sum.wqq - w * old * old };
		/* Most levels plainly stay. Telling so takes no division, and the next value need not wait. */
		vfloat pull = g->x[i] * rest.wqq, upper = old + pick(old == FIRST_TOP, splat(0x1p20F), splat(0.499F));
		vmask stays = (pull > (old - 0.499F) * rest.wxq) & (pull < upper * rest.wxq);
		vmask better = wanted & ~stays & (rest.wqq > 0);
		if (!any(better))
			continue;
		vfloat l = first_level(pull / rest.wxq);
		fit_sums next = { rest.wxq + wx * l, rest.wqq + w * l * l };
		better &= (rest.wxq > 0) & (l != old) & (next.wxq * next.wxq * sum.wqq > sum.wxq * sum.wxq * next.wqq);
		level[i] = pick(better, low_byte(l), old);
		sum = (fit_sums){ pick(better, next.wxq, sum.wxq), pick(better, next.wqq, sum.wqq) };
		last = any(better) ? turn + 1 + MAX_GROUP : last;
	}
	return only_if(sum.wqq > 0, sum.wxq / sum.wqq);
}

#endif
