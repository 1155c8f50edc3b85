/* Fits x = scale * level by moving one level at a time, for as long as that lessens the error. */
#ifndef CK_KERNEL_SEARCH_DESCENT_H
#define CK_KERNEL_SEARCH_DESCENT_H

#include "kernel/search/symmetric.h"

/* Each move waits for the one before, so several groups descend side by side. */
enum { MAX_SWEEPS = 5, MAX_DESCENT_WAYS = 8 };

/* Levels are either signed, from -top - 1 to top, or a block's multipliers, which are bytes up to top. */
typedef enum level_kind { SIGNED_LEVELS, MULTIPLIERS } level_kind;

/* Returns the lanes in which the level moved. A sweep that moves nothing changes nothing, so a lane that has settled
 * can go on with the others. */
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

/* Fits a batch in groups of 16, and leaves their codes. */
OUTLINE void descend_signed(vfloat *scale, batch *b, float reach)
{
	enum { SIZE = 16, GROUPS = DEPTH / SIZE };
	moments sum[GROUPS];
	vmask matters[GROUPS];
	int moving[GROUPS], count = GROUPS;
	for (int g = 0; g < GROUPS; g++) {
		vfloat extreme = extreme_of(b->x + g * SIZE, SIZE);
		matters[g] = magnitude(extreme) >= NEGLIGIBLE;
		vfloat gain = only_if(matters[g], -reach / extreme);
		moments m = { 0 };
		for (int i = g * SIZE; i < (g + 1) * SIZE; i++) {
			vfloat l = at_most(round_even(gain * b->x[i]), splat(reach - 1));
			b->level[i] = l;
			m.wlx += b->weight[i] * b->x[i] * l;
			m.wll += b->weight[i] * l * l;
		}
		sum[g] = m;
		moving[g] = g;
	}
	for (int sweep = 0; sweep < MAX_SWEEPS && count; sweep++) {
		vmask moved[GROUPS] = { 0 };
		for (int i = 0; i < SIZE; i++)
			for (int k = 0; k < count; k++) {
				int g = moving[k], at = g * SIZE + i;
				moved[k] |= move_level(&sum[g], &b->level[at], b->x[at], b->weight[at], reach - 1,
				                       SIGNED_LEVELS);
			}
		int still = 0;
		for (int k = 0; k < count; k++) {
			moving[still] = moving[k];
			still += any(moved[k]);
		}
		count = still;
	}
	for (int g = 0; g < GROUPS; g++) {
		scale[g] = only_if(matters[g], scale_of(sum[g]));
		for (int i = g * SIZE; i < (g + 1) * SIZE; i++)
			b->code[i] = matters[g] & to_int(b->level[i] + reach);
	}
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

/* Expresses the scales `x` of a block's groups as multiples of one unit, which it returns. */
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
