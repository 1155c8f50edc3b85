/* Quantizes to FP8 with scales. A *strip* is the rows of one row of tiles. A first pass over each strip finds the
 * greatest magnitudes, which are kept until both the codes and the scales have been written. */
#include <float.h>
#include <pthread.h>
#include <stdlib.h>

#include "kernel/half.h"
#include "kernel/kernels.h"
#include "op/packed.h"

enum { STRIP_ROWS = 128, TILE = 128, LARGEST_E4M3 = 448, READ_ELEMENTS = CK_PIECE_BYTES / sizeof(float) };
enum { UNCLAIMED, CLAIMED, MEASURED };

typedef struct scales_blob {
	ck_blob blob;
	ck_fp8_scales kind;
	uint64_t rows, columns; /* of one matrix */
	uint64_t down, strips;  /* strips in one matrix, and in all */
	uint64_t per_strip;     /* room in `peaks` */
	pthread_mutex_t lock;
	pthread_cond_t measured;
	uint32_t *peaks; /* as the bits of an f32 */
	uint8_t *states;
} scales_blob;

static void release_peaks(ck_blob *blob)
{
	scales_blob *self = (scales_blob *)blob;
	free(self->peaks);
	self->peaks = NULL;
}

/* `row` counts through all matrices. */
static uint64_t strip_of(const scales_blob *self, uint64_t row)
{
	return row / self->rows * self->down + row % self->rows / STRIP_ROWS;
}

static uint32_t *peak_of(const scales_blob *self, uint64_t row, uint64_t column)
{
	const uint64_t within = self->kind == CK_FP8_PER_ROW    ? row % self->rows % STRIP_ROWS
	                        : self->kind == CK_FP8_PER_TILE ? column / TILE
	                                                        : 0;
	return self->peaks + strip_of(self, row) * self->per_strip + within;
}

/* How many elements from `at` surely have one scale. */
static uint64_t run_from(const scales_blob *self, uint64_t at)
{
	const uint64_t column = at % self->columns, rest = self->columns - column;
	return self->kind == CK_FP8_PER_TILE ? ck_min(rest, TILE - column % TILE) : rest;
}

static int measure_strip(scales_blob *self, uint64_t strip, ck_scratch *scratch, ck_error *err)
{
	const uint64_t top = strip % self->down * STRIP_ROWS,
		       first = (strip / self->down * self->rows + top) * self->columns;
	const uint64_t end = first + ck_min(STRIP_ROWS, self->rows - top) * self->columns;
	float *values = ck_scratch_take(scratch, READ_ELEMENTS * sizeof *values, err);
	for (uint64_t start = first; values && start < end; start += READ_ELEMENTS) {
		const uint64_t stop = ck_min(end, start + READ_ELEMENTS);
		if (ck_blob_read(self->blob.inputs[0], start * sizeof *values, (stop - start) * sizeof *values, values,
		                 scratch, err) < 0)
			return -1;
		for (uint64_t at = start, run; at < stop; at += run) {
			run = ck_min(run_from(self, at), stop - at);
			uint32_t *peak = peak_of(self, at / self->columns, at % self->columns);
			*peak = (uint32_t)ck_max(*peak, ck_kernels_active()->peak(values + (at - start), run));
			if (*peak >= CK_F32_INFINITY)
				return ck_fail(err, "holds a NaN or an infinity, which scaled FP8 cannot");
		}
	}
	scratch->depth -= values != NULL;
	return values ? 0 : -1;
}

/* Returns once the strips in [first, end) are measured. Rather than wait for another thread's strip, a thread measures
 * a later one. */
static int measure_strips(scales_blob *self, uint64_t first, uint64_t end, ck_scratch *scratch, ck_error *err)
{
	int status = 0;
	pthread_mutex_lock(&self->lock);
	if (!self->peaks && (self->peaks = calloc(self->strips, self->per_strip * sizeof *self->peaks + 1)))
		self->states = (uint8_t *)(self->peaks + self->strips * self->per_strip);
	if (!self->peaks)
		status = ck_fail_memory(err);
	while (status == 0 && first < end) {
		if (self->states[first] == MEASURED) {
			first++;
			continue;
		}
		uint8_t *state = memchr(self->states + first, UNCLAIMED, self->strips - first);
		if (!state) {
			pthread_cond_wait(&self->measured, &self->lock);
			continue;
		}
		*state = CLAIMED;
		pthread_mutex_unlock(&self->lock);
		status = measure_strip(self, (uint64_t)(state - self->states), scratch, err);
		pthread_mutex_lock(&self->lock);
		*state = status == 0 ? MEASURED : UNCLAIMED;
		pthread_cond_broadcast(&self->measured);
	}
	pthread_mutex_unlock(&self->lock);
	return status;
}

/* Measures all that the scales of these rows depend on. */
static int measure_rows(scales_blob *self, uint64_t first, uint64_t last, ck_scratch *scratch, ck_error *err)
{
	if (self->kind == CK_FP8_PER_TENSOR)
		return measure_strips(self, first / self->rows * self->down, (last / self->rows + 1) * self->down,
		                      scratch, err);
	return measure_strips(self, strip_of(self, first), strip_of(self, last) + 1, scratch, err);
}

/* The scale of an element. Never 0, since an inference engine divides by it. */
static float scale_at(const scales_blob *self, uint64_t row, uint64_t column)
{
	uint32_t peak = *peak_of(self, row, column);
	for (uint64_t strip = 0; self->kind == CK_FP8_PER_TENSOR && strip < self->down; strip++)
		peak = (uint32_t)ck_max(peak, self->peaks[row / self->rows * self->down + strip]);
	const float scale = ck_f32_from_bits(peak) / LARGEST_E4M3;
	return !peak ? 1 : scale < FLT_MIN ? FLT_MIN : scale;
}

/* The first row that scale number `index` serves. */
static uint64_t row_of_scale(const scales_blob *self, uint64_t index)
{
	if (self->kind != CK_FP8_PER_TILE)
		return self->kind == CK_FP8_PER_ROW ? index : index * self->rows;
	const uint64_t strip = index / self->per_strip;
	return strip / self->down * self->rows + strip % self->down * STRIP_ROWS;
}

static int read_scales(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	scales_blob *self = (scales_blob *)blob;
	const uint64_t first = offset / sizeof(float), count = size / sizeof(float);
	if (measure_rows(self, row_of_scale(self, first), row_of_scale(self, first + count - 1), scratch, err) < 0)
		return -1;
	for (uint64_t i = 0; i < count; i++) {
		const float scale = scale_at(self, row_of_scale(self, first + i), (first + i) % self->per_strip * TILE);
		memcpy((char *)out + i * sizeof scale, &scale, sizeof scale);
	}
	return 0;
}

static void divide(float *values, size_t count, float scale)
{
	typedef float lanes __attribute__((vector_size(16), aligned(4), may_alias));
	size_t i = 0;
	for (; i + 4 <= count; i += 4)
		*(lanes *)(values + i) /= scale;
	for (; i < count; i++)
		values[i] /= scale;
}

static int read_codes(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	scales_blob *scales = (scales_blob *)blob->inputs[1];
	const uint64_t end = offset + size, columns = scales->columns;
	if (measure_rows(scales, offset / columns, (end - 1) / columns, scratch, err) < 0)
		return -1;
	float *values = ck_scratch_take(scratch, size * sizeof *values, err);
	if (!values ||
	    ck_blob_read(blob->inputs[0], offset * sizeof *values, size * sizeof *values, values, scratch, err) < 0)
		return -1;
	const uint64_t matrix = scales->rows * columns;
	for (uint64_t at = offset, run; at < end; at += run) {
		run = ck_min(scales->kind == CK_FP8_PER_TENSOR ? matrix - at % matrix : run_from(scales, at), end - at);
		divide(values + (at - offset), run, scale_at(scales, at / columns, at % columns));
	}
	if (ck_convert(CK_F8_E4M3, out, CK_F32, values, size) != CK_CONVERTED)
		return ck_fail(err, "changed between the two passes over it");
	return 0;
}

static ck_blob *labelled(ck_blob *blob, const ck_tensor *in)
{
	blob->file_label = in->origin;
	blob->tensor_label = in->name;
	return blob;
}

static int attach_blobs(ck_scope *scope, const ck_tensor *in, ck_fp8_scales kind, ck_tensor *codes, ck_tensor *scale,
                        ck_error *err)
{
	static const ck_blob_ops scale_ops = { .read = read_scales, .release = release_peaks },
				 code_ops = { .read = read_codes };
	scales_blob *self = ck_blob_new(scope, sizeof *self, &scale_ops, scale->bytes, &in->data, 1, err);
	if (!self)
		return -1;
	self->blob.grain = sizeof(float);
	self->kind = kind;
	self->rows = in->shape[in->rank - 2];
	self->columns = in->shape[in->rank - 1];
	self->down = ck_tiles(self->rows, STRIP_ROWS);
	self->strips = in->elements / self->columns / self->rows * self->down;
	self->per_strip = kind == CK_FP8_PER_ROW    ? ck_min(STRIP_ROWS, self->rows)
	                  : kind == CK_FP8_PER_TILE ? ck_tiles(self->columns, TILE)
	                                            : 1;
	self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	self->measured = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	scale->data = ck_blob_release_at_end(scope, labelled(&self->blob, in), err);
	codes->data = ck_blob_new(scope, sizeof(ck_blob), &code_ops, codes->bytes,
	                          (ck_blob *[]){ in->data, scale->data }, 2, err);
	if (!codes->data)
		return -1;
	labelled(codes->data, in)->piece = READ_ELEMENTS;
	return 0;
}

const ck_tensor *ck_op_scale_fp8(ck_model *model, const ck_tensor *in, ck_fp8_scales kind, const ck_tensor **scale,
                                 ck_error *err)
{
	if (!(in = ck_op_cast(model, in, CK_F32, err)))
		return NULL;
	if (in->rank < 2 || !in->elements)
		return ck_op_refuse(in, err, "is %s, and scaled FP8 is for matrices",
		                    ck_shape_text(in->rank, in->shape).text);
	const size_t rank = in->rank;
	const uint64_t rows = in->shape[rank - 2], columns = in->shape[rank - 1];
	const uint64_t tile_rows = kind == CK_FP8_PER_TENSOR ? rows : kind == CK_FP8_PER_ROW ? 1 : TILE;
	const uint64_t tile_columns = kind == CK_FP8_PER_TILE ? TILE : columns;
	uint64_t shape[CK_MAX_RANK];
	memcpy(shape, in->shape, rank * sizeof *shape);
	shape[rank - 2] = ck_tiles(rows, tile_rows);
	shape[rank - 1] = ck_tiles(columns, tile_columns);
	ck_arena *arena = &model->scope->arena;
	ck_tensor *codes = ck_op_result(model, in, CK_F8_E4M3, rank, in->shape, err);
	ck_tensor *scales =
		codes ? ck_op_result(model, in, CK_F32, kind == CK_FP8_PER_TENSOR && rank == 2 ? 1 : rank, shape, err)
		      : NULL;
	if (!scales || !ck_group_new(arena, codes, CK_SCHEME_FP8, err) ||
	    ck_group_add(arena, codes->group, CK_ROLE_SCALE, scales, err) < 0 ||
	    (in->data && attach_blobs(model->scope, in, kind, codes, scales, err) < 0))
		return NULL;
	codes->group->tile_rows = tile_rows;
	codes->group->tile_columns = tile_columns;
	*scale = scales;
	return codes;
}
