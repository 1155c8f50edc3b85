/* Matches ggml's make_q3_quants, which serves q3_k without importance: groups of 16, levels from -4 to 3, weighted by
 * the squares. It sweeps over a group up to five times, offering each element another level.
 *
 * Most groups never move, and the rest move a level or two. So a cheap test proves most elements at rest: the level on
 * offer is the one they have. The others, the restless, get the exact arithmetic, in the order that whole sweeps would
 * reach them. */
#ifndef CK_KERNEL_SEARCH_Q3_DESCENT_H
#define CK_KERNEL_SEARCH_Q3_DESCENT_H

#include "kernel/search/descent.h"

enum { Q3_SIZE = 16, Q3_GROUPS = DEPTH / Q3_SIZE, Q3_REACH = 4, ALL_UNTRIED = (1 << Q3_SIZE) - 1 };

typedef struct q3_fit {
	vfloat gain; /* of the first levels; 0 for a negligible group */
	moments sum;
} q3_fit;

/* An element is offered the level nearest to x * (wll - w l l) / (wlx - w x l). That is the level l which it has if
 * |x wll - l wlx| is below half the divisor, or if the end of the range holds it there. */
typedef struct rest_test {
	vfloat wlx, wll, low, high, bound; /* all but the bound are doubled */
} rest_test;

/* The margin is a hundred times what rounding can do, unless the sums are near underflow; then nothing passes. */
INLINE rest_test rest_test_for(moments sum)
{
	return (rest_test){ 2 * sum.wlx, 2 * sum.wll, -2 * Q3_REACH * sum.wlx, 2 * (Q3_REACH - 1) * sum.wlx,
		            0.9995F * sum.wlx - 1e-33F };
}

/* If this is below the test's bound, the element is at rest. */
INLINE vfloat unrest(const rest_test *test, vfloat x, vfloat level, vfloat wxl)
{
	return magnitude(greater(lesser(x * test->wll, test->high), test->low) - level * test->wlx) + wxl;
}

INLINE vfloat first_level(vfloat gain, vfloat x)
{
	return at_most(round_even(gain * x), Q3_REACH - 1);
}

INLINE vfloat first_gain(const vfloat *x)
{
	vfloat extreme = extreme_of(x, Q3_SIZE);
	return only_if(magnitude(extreme) >= NEGLIGIBLE, -Q3_REACH / extreme);
}

/* Gives a group its first levels, and keeps the terms of wlx. */
INLINE moments start_q3(vfloat *level, vfloat *wxl, const vfloat *x, vfloat gain)
{
	moments sum = { 0 };
	UNROLL(HOT_UNROLL)
	for (int i = 0; i < Q3_SIZE; i++) {
		vfloat value = x[i], w = value * value, l = first_level(gain, value), term = w * value * l;
		level[i] = l;
		wxl[i] = term;
		sum.wlx += term;
		sum.wll += w * l * l;
	}
	return sum;
}

/* The lanes that might move. A move needs a positive wlx, so those with a negative gain never do. */
INLINE unsigned restless_lanes(const q3_fit *fit, const vfloat *level, const vfloat *wxl, const vfloat *x)
{
	rest_test test = rest_test_for(fit->sum);
	vfloat worst = { 0 };
	UNROLL(HOT_UNROLL)
	for (int i = 0; i < Q3_SIZE; i += 2)
		worst = greater(worst, greater(unrest(&test, x[i], level[i], wxl[i]),
		                               unrest(&test, x[i + 1], level[i + 1], wxl[i + 1])));
	return lane_bits((fit->gain > 0) & ~(worst < test.bound));
}

/* A walker is a group with a restless element, taken out of its lane: here a vector holds consecutive elements. */
typedef struct walker {
	vfloat level[Q3_SIZE / LANES];
	const float *x;
	int group, lane;
	unsigned step;    /* step s visits element s % 16, in sweep s / 16 */
	unsigned untried; /* a bit for each element, cleared when it is refused a move and set again by any move */
} walker;

/* The next move of each walker, with a walker in each lane. */
typedef struct move_list {
	union {
		vfloat vector[Q3_GROUPS];
		float of[Q3_GROUPS * LANES];
	} x, level, wlx, wll;
	walker *walker[Q3_GROUPS * LANES];
} move_list;

/* Advances a walker to its next restless element, and lists the move if there is one. The list grows without a
 * branch, which would be unpredictable. */
INLINE void walk(move_list *moves, int *count, walker *w, float wlx, float wll)
{
	rest_test test = rest_test_for((moments){ splat(wlx), splat(wll) });
	unsigned resting = 0;
	UNROLLED
	for (int k = 0; k < Q3_SIZE / LANES; k++) {
		vfloat x = load_floats(w->x + k * LANES), l = w->level[k];
		resting |= lane_bits(unrest(&test, x, l, x * x * x * l) < test.bound) << k * LANES;
	}
	unsigned restless = w->untried & ~resting, ahead = (restless << Q3_SIZE | restless) >> w->step % Q3_SIZE;
	w->step += (unsigned)__builtin_ctz(ahead | 1U << Q3_SIZE);
	unsigned i = w->step % Q3_SIZE;
	moves->walker[*count] = w;
	moves->x.of[*count] = w->x[i];
	moves->level.of[*count] = ((const float *)w->level)[i];
	moves->wlx.of[*count] = wlx;
	moves->wll.of[*count] = wll;
	*count += (restless != 0) & (w->step < MAX_SWEEPS * Q3_SIZE);
}

/* By whole vectors, because loading one just after storing a part of it stalls. */
INLINE void set_element(vfloat *group, unsigned i, float value)
{
	static const union {
		int32_t of[Q3_SIZE];
		vint vector[Q3_SIZE / LANES];
	} index = { { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 } };
	UNROLLED
	for (int k = 0; k < Q3_SIZE / LANES; k++)
		group[k] = pick(index.vector[k] == splat_int((int32_t)i), splat(value), group[k]);
}

/* Tries the listed moves, and lists the next ones in their place. */
INLINE int try_moves(move_list *moves, int count, q3_fit *fit, vfloat *level)
{
	for (int v = 0; v * LANES < count; v++) {
		moments sum = { moves->wlx.vector[v], moves->wll.vector[v] };
		vfloat x = moves->x.vector[v];
		move_level(&sum, &moves->level.vector[v], x, x * x, Q3_REACH - 1, SIGNED_LEVELS);
		moves->wlx.vector[v] = sum.wlx;
		moves->wll.vector[v] = sum.wll;
	}
	int next = 0;
	for (int k = 0; k < count; k++) {
		walker *w = moves->walker[k];
		unsigned i = w->step++ % Q3_SIZE;
		float l = moves->level.of[k], wlx = moves->wlx.of[k], wll = moves->wll.of[k];
		bool moved = ck_load32(&l) != ck_load32((const float *)w->level + i);
		w->untried = (w->untried & ~(1U << i)) | (unsigned)moved * ALL_UNTRIED;
		set_element(w->level, i, l);
		level[w->group * Q3_SIZE + (int)i][w->lane] = l;
		fit[w->group].sum.wlx[w->lane] = wlx;
		fit[w->group].sum.wll[w->lane] = wll;
		walk(moves, &next, w, wlx, wll);
	}
	return next;
}

/* Makes a walker of each group that might move, and lists their first moves. */
INLINE int start_walkers(move_list *moves, walker *w, const q3_fit *fit, const batch *b)
{
	uint64_t restless[Q3_GROUPS * LANES / 64] = { 0 };
	for (int g = 0, at = 0; g < Q3_GROUPS; g++, at += Q3_SIZE) {
		uint64_t lanes = restless_lanes(&fit[g], b->level + at, b->weight + at, b->x + at);
		restless[g * LANES / 64] |= lanes << g * LANES % 64;
	}
	int count = 0;
	for (unsigned part = 0; part < Q3_GROUPS * LANES / 64; part++)
		for (uint64_t bits = restless[part]; bits; bits &= bits - 1, w++) {
			unsigned index = 64 * part + (unsigned)__builtin_ctzll(bits);
			int g = w->group = (int)(index / LANES), lane = w->lane = (int)(index % LANES);
			w->x = b->source[lane] + g * Q3_SIZE;
			w->step = 0;
			w->untried = ALL_UNTRIED;
			UNROLLED
			for (int k = 0; k < Q3_SIZE / LANES; k++)
				w->level[k] = first_level(splat(fit[g].gain[lane]), load_floats(w->x + k * LANES));
			walk(moves, &count, w, fit[g].sum.wlx[lane], fit[g].sum.wll[lane]);
		}
	return count;
}

/* Leaves each group's scale in `scale`, and its levels in the batch; a negligible group has the lowest. The batch's
 * weights serve as scratch. */
OUTLINE void descend_q3(vfloat *scale, batch *b)
{
	q3_fit fit[Q3_GROUPS];
	walker walkers[Q3_GROUPS * LANES];
	move_list moves = { 0 };
	for (int g = 0; g < Q3_GROUPS; g++)
		fit[g].gain = first_gain(b->x + g * Q3_SIZE);
	for (int g = 0, at = 0; g < Q3_GROUPS; g++, at += Q3_SIZE)
		fit[g].sum = start_q3(b->level + at, b->weight + at, b->x + at, fit[g].gain);
	int count = start_walkers(&moves, walkers, fit, b);
	while (count)
		count = try_moves(&moves, count, fit, b->level);
	for (int g = 0; g < Q3_GROUPS; g++) {
		vmask negligible = fit[g].gain == 0;
		scale[g] = only_if(~negligible, scale_of(fit[g].sum));
		if (any(negligible))
			for (int i = g * Q3_SIZE; i < (g + 1) * Q3_SIZE; i++)
				b->level[i] = pick(negligible, splat(-Q3_REACH), b->level[i]);
	}
}

#endif
