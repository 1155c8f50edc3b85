/* What --best adds to the search of a block, beside weighing by the importance alone. ggml chooses a group's points for
 * the scale that the group would like, and then stores another. This chooses them again for the two nearest scales that
 * can be stored, and keeps the better. */
#ifndef CK_KERNEL_CODEBOOK_BEST_H
#define CK_KERNEL_CODEBOOK_BEST_H

#include "kernel/codebook/nearest.h"
#include "kernel/codebook/ternary.h"

/* Sets the group's points for one scale, and returns their error. */
OUTLINE vfloat round_group(vint *point, const group *g, vfloat scale)
{
	const int run = g->format->run;
	const bool ternary = g->format->book == CK_BOOK_IQ1;
	vfloat error = { 0 };
	query q;
	q.step = ternary ? 1 : 2;
	q.scale = scale;
	for (int r = 0; r * run < g->format->group; r++) {
		q.x = g->x + r * run;
		q.pull = g->weight + r * run;
		q.first = ternary ? shifts_of(g->signs[r]) - 1 : splat(1);
		vfloat gain = 1 / (scale * q.step), offset = q.first / q.step;
		for (int i = 0; i < run; i++)
			q.level[i] = to_int(clamp(q.x[i] * gain - offset, 0, (float)(level_count(run) - 1)) + 0.5F);
		point[r] = nearest_points(g, &q, splat_int(-1));
		for (int i = 0; i < run; i++) {
			vfloat miss =
				(computed_level_value(coordinate(point[r], i, run), run, 0, q.step, 1) + q.first) *
					scale -
				q.x[i];
			error += q.pull[i] * miss * miss;
		}
	}
	return error;
}

INLINE void round_for_stored_scale(const group *g, vint *multiplier, vfloat block_scale)
{
	vint low = to_int(clamp(0.5F * (*g->scale / block_scale - 1), 0, (float)(g->format->top_multiplier - 1))),
	     other[8];
	vfloat error = round_group(g->point, g, block_scale * to_float(2 * low + 1));
	vmask higher = round_group(other, g, block_scale * to_float(2 * low + 3)) < error;
	for (int r = 0; r * g->format->run < g->format->group; r++)
		g->point[r] = pick_int(higher, other[r], g->point[r]);
	*multiplier = low - higher;
}

#endif
