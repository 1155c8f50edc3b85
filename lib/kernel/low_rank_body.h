/* The low-rank update, for vectors of LOW_RANK_LANES floats. Defines the function LOW_RANK_ADD. */
#include "base/bytes.h"
#include "kernel/low_rank.h"

typedef float lanes __attribute__((vector_size(LOW_RANK_LANES * sizeof(float)), aligned(1), may_alias));
typedef float unaligned_float __attribute__((aligned(1), may_alias));

enum {
	VECTORS = CK_PANEL / LOW_RANK_LANES,
	TILE_ROWS = 8 / VECTORS, /* eight sums in flight hide the adder's latency, and fit in registers */
	STRIP = 8 * CK_PANEL, /* columns whose panels stay in the first-level cache from one tile of rows to the next */
};

/* Columns [from, to) of one panel, in `rows` rows. `out` is at column `from`. */
static inline __attribute__((always_inline)) void add_tile(const ck_low_rank *product, const float *left, size_t rows,
                                                           const float *panel, size_t from, size_t to,
                                                           unaligned_float *out)
{
	size_t depth = product->depth, stride = product->columns;
	float scale = product->scale;
	lanes sums[TILE_ROWS * VECTORS] = { 0 };
	for (size_t k = 0; k < depth; k++, panel += CK_PANEL)
#pragma GCC unroll 8
		for (size_t i = 0; i < rows * VECTORS; i++)
			sums[i] += left[i / VECTORS * depth + k] * ((const lanes *)panel)[i % VECTORS];
	if (to - from == CK_PANEL) {
#pragma GCC unroll 8
		for (size_t i = 0; i < rows * VECTORS; i++)
			((lanes *)(out + i / VECTORS * stride))[i % VECTORS] += sums[i] * scale;
		return;
	}
	float edge[TILE_ROWS * CK_PANEL];
#pragma GCC unroll 8
	for (size_t i = 0; i < rows * VECTORS; i++)
		((lanes *)edge)[i] = sums[i] * scale;
	for (size_t row = 0; row < rows; row++)
		for (size_t column = from; column < to; column++)
			out[row * stride + column - from] += edge[row * CK_PANEL + column];
}

static inline __attribute__((always_inline)) void add_strip(const ck_low_rank *product, size_t row, size_t rows,
                                                            size_t from, size_t to, unaligned_float *out)
{
	const float *left = product->left + row * product->depth;
	for (size_t start = from - from % CK_PANEL; start < to; start += CK_PANEL) {
		size_t first = ck_max(start, from);
		add_tile(product, left, rows, product->panels + start * product->depth, first - start,
		         ck_min(to - start, CK_PANEL), out + (first - from));
	}
}

/* Columns [from, to) of `rows` rows. `out` is at the first of both. */
static void add_block(const ck_low_rank *product, size_t row, size_t rows, size_t from, size_t to, unaligned_float *out)
{
	for (size_t start = from, end; start < to; start = end) {
		end = ck_min(start - start % STRIP + STRIP, to);
		size_t i = 0;
		for (; i + TILE_ROWS <= rows; i += TILE_ROWS)
			add_strip(product, row + i, TILE_ROWS, start, end, out + i * product->columns + (start - from));
		for (; i < rows; i++)
			add_strip(product, row + i, 1, start, end, out + i * product->columns + (start - from));
	}
}

void LOW_RANK_ADD(const ck_low_rank *product, size_t first, size_t count, void *values)
{
	unaligned_float *out = values;
	while (count) {
		size_t column = first % product->columns, width = ck_min(count, product->columns - column);
		size_t rows = width == product->columns ? count / width : 1;
		add_block(product, first / product->columns, rows, column, column + width, out);
		first += rows * width;
		count -= rows * width;
		out += rows * width;
	}
}
