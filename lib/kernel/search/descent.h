/* Fits x = scale * level by moving one level at a time, for as long as that lessens the error. A sweep offers each
 * element of a group one move. */
#ifndef CK_KERNEL_SEARCH_DESCENT_H
#define CK_KERNEL_SEARCH_DESCENT_H

#include "kernel/search/batch.h"
#include "kernel/search/trials.h"

enum { MAX_SWEEPS = 5 };

/* Levels are either signed, from -top - 1 to top, or a block's multipliers, which are bytes up to top. */
typedef enum level_kind { SIGNED_LEVELS, MULTIPLIERS } level_kind;

/* One step of the inner loop of ggml's make_q3_quants or make_qp_quants. Returns the lanes in which the level moved. */
INLINE vmask move_level(moments *sum, vfloat *level, vfloat x, vfloat w, float top, level_kind kind)
{
	vfloat wx = w * x, old = *level;
	moments rest = { sum->wlx - wx * old, sum->wll - w * old * old };
	vfloat l = lesser(nearest(x * rest.wll / rest.wlx), splat(top));
	if (kind == SIGNED_LEVELS)
		l = greater(l, splat(-top - 1));
	moments moved = { rest.wlx + wx * l, rest.wll + w * l * l };
	vmask better = (rest.wlx > 0) & (l != old) & ((kind == SIGNED_LEVELS ? moved.wll : rest.wll) > 0) &
	               (moved.wlx * moved.wlx * sum->wll > sum->wlx * sum->wlx * moved.wll);
	*level = pick(better, kind == SIGNED_LEVELS ? l : low_byte(l), old);
	sum->wlx = pick(better, moved.wlx, sum->wlx);
	sum->wll = pick(better, moved.wll, sum->wll);
	return better;
}

INLINE vfloat scale_of(moments sum)
{
	return only_if(sum.wll > 0, sum.wlx / sum.wll);
}

INLINE vfloat multiplier_error(const vfloat *x, const vfloat *w, int count, float top, vfloat gain, bool as_bytes)
{
	vfloat unit = 1 / gain, error = { 0 };
	for (int i = 0; i < count; i++) {
		vfloat l = nearest(gain * x[i]);
		vfloat miss = x[i] - unit * (as_bytes ? low_byte(l) : lesser(l, splat(top)));
		error += w[i] * miss * miss;
	}
	return error;
}

/* Matches ggml's make_qp_quants: expresses the scales `x` of a block's groups as multiples of one unit, which it
 * returns. */
OUTLINE vfloat fit_multipliers(vint *multiplier, const vfloat *x, const vfloat *w, int count, float top)
{
	vfloat peak = peak_of(x, count), gain = top / peak, level[MAX_GROUPS];
	vmask matters = peak >= NEGLIGIBLE;
	vfloat least = multiplier_error(x, w, count, top, gain, true);
	for (int tenth = -4; tenth <= 4; tenth += tenth == -1 ? 2 : 1) {
		vfloat trial = (0.1F * (float)tenth + top) / peak,
		       error = multiplier_error(x, w, count, top, trial, false);
		gain = pick(error < least, trial, gain);
		least = lesser(error, least);
	}
	moments sum = { 0 };
	for (int i = 0; i < count; i++) {
		vfloat l = lesser(nearest(gain * x[i]), splat(top));
		level[i] = low_byte(l);
		sum.wlx += w[i] * x[i] * l;
		sum.wll += w[i] * l * l;
	}
	/* A sweep that moves nothing changes nothing, so a lane that has settled can go on with the others. */
	vmask moved = matters;
	for (int sweep = 0; sweep < MAX_SWEEPS && any(moved & matters); sweep++) {
		moved = (vmask){ 0 };
		for (int i = 0; i < count; i++)
			moved |= move_level(&sum, &level[i], x[i], w[i], top, MULTIPLIERS);
	}
	for (int i = 0; i < count; i++)
		multiplier[i] = matters & to_int(level[i]);
	return only_if(matters, scale_of(sum));
}

#endif
