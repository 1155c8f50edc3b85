/* Adds the product of two thin matrices, such as LoRA's B and A, to a large one. `depth` is their shared dimension.
 * Each sum runs in its order, without fused multiply-adds, so every instruction set gives the same bytes. */
#ifndef CK_KERNEL_LOW_RANK_H
#define CK_KERNEL_LOW_RANK_H

#include "kernel/kernels.h"

enum { CK_PANEL = 16 };

typedef struct ck_low_rank {
	const float *left;   /* [rows][depth] */
	const float *panels; /* the right factor, as [columns / CK_PANEL, rounded up][depth][CK_PANEL] */
	size_t depth, columns;
	float scale;
} ck_low_rank;

/* Puts row `row` of the right factor in its place. */
void ck_low_rank_pack(float *panels, const float *values, size_t row, size_t depth, size_t columns);

/* Adds `count` elements of the scaled product, from element `first`, to the floats at `values`, which need no
 * alignment. */
typedef void ck_low_rank_fn(const ck_low_rank *product, size_t first, size_t count, void *values);
ck_low_rank_fn ck_low_rank_add_portable, ck_low_rank_add_avx2, ck_low_rank_add_avx512;
/* For any available instruction set. */
ck_low_rank_fn *ck_low_rank_kernel(ck_isa isa);

#endif
