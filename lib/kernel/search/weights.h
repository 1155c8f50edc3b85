/* How much each element's error counts. */
#ifndef CK_KERNEL_SEARCH_WEIGHTS_H
#define CK_KERNEL_SEARCH_WEIGHTS_H

#include "kernel/search/batch.h"

INLINE vfloat sum_of_squares(const vfloat *x, int count)
{
	vfloat sum = { 0 };
	for (int i = 0; i < count; i++)
		sum += x[i] * x[i];
	return sum;
}

static void weigh_by_square(batch *b)
{
	for (int i = 0; i < DEPTH; i++)
		b->weight[i] = b->x[i] * b->x[i];
}

static void weigh_by_magnitude(batch *b)
{
	for (int i = 0; i < DEPTH; i++)
		b->weight[i] = magnitude(b->x[i]);
}

/* Each element's magnitude, plus the root mean square of its group of 32. */
static void weigh_by_magnitude_and_group(batch *b)
{
	enum { SIZE = 32, GROUPS = DEPTH / SIZE };
	vfloat sum[GROUPS] = { 0 };
	for (int i = 0; i < SIZE; i++) {
		UNROLLED
		for (int g = 0; g < GROUPS; g++)
			sum[g] += b->x[g * SIZE + i] * b->x[g * SIZE + i];
	}
	for (int g = 0; g < GROUPS; g++) {
		vfloat typical = square_root(sum[g] / (float)SIZE);
		for (int i = g * SIZE; i < (g + 1) * SIZE; i++)
			b->weight[i] = typical + magnitude(b->x[i]);
	}
}

/* Multiplies importance by sqrt(power + x^2), as ggml does, so that large elements count for more. */
OUTLINE void weigh_by_importance(batch *b, int first, int count, vfloat power)
{
	for (int i = first; i < first + count; i++)
		b->weight[i] *= square_root(power + b->x[i] * b->x[i]);
}

/* The same for a large block, whose `power` is a multiple of its mean square. Also adds up each group's weights. */
OUTLINE void weigh_block(batch *b, float multiple, int size, vfloat *group_weight)
{
	weigh_by_importance(b, 0, DEPTH, multiple * sum_of_squares(b->x, DEPTH) / (float)DEPTH);
	for (int g = 0; g < DEPTH / size; g++) {
		vfloat sum = { 0 };
		for (int i = g * size; i < (g + 1) * size; i++)
			sum += b->weight[i];
		group_weight[g] = sum;
	}
}

#endif
