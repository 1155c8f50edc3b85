/* An FP8 weight times its scale. */
#include <float.h>
#include <math.h>

#include "base/bytes.h"
#include "kernel/convert.h"
#include "op/packed.h"

enum { WINDOW = 1024, LARGEST_FP8 = 57344 };

typedef struct scaled_blob {
	ck_blob blob;
	ck_dtype weight_dtype, scale_dtype;
	uint64_t rows, columns; /* of one matrix */
	uint64_t tile_rows, tile_columns;
	uint64_t down, across; /* tiles in one matrix */
	uint64_t sharers;      /* consecutive matrices with the same scales */
	uint64_t scale_count;
} scaled_blob;

/* The scales from `first` on. */
typedef struct window {
	uint64_t first, count;
	float values[WINDOW];
} window;

static int move_window(const scaled_blob *self, window *scales, uint64_t first, ck_scratch *scratch, ck_error *err)
{
	uint8_t stored[WINDOW * sizeof(double)];
	size_t width = ck_dtype_block_bytes(self->scale_dtype);
	scales->first = first;
	scales->count = ck_min(WINDOW, self->scale_count - first);
	if (ck_blob_read(self->blob.inputs[1], first * width, scales->count * width, stored, scratch, err) < 0)
		return -1;
	if (ck_convert(CK_F32, scales->values, self->scale_dtype, stored, scales->count) != CK_CONVERTED)
		return ck_fail(err, "its scale is too large for f32");
	return 0;
}

typedef float unaligned_float __attribute__((aligned(1)));

static bool would_overflow(const unaligned_float *values, size_t count, float scale)
{
	if (fabsf(scale) <= FLT_MAX / LARGEST_FP8 / 2 || !isfinite(scale))
		return false;
	for (size_t i = 0; i < count; i++)
		if (isfinite(values[i]) && isinf(values[i] * scale))
			return true;
	return false;
}

static void multiply(unaligned_float *values, size_t count, float scale)
{
	typedef float lanes __attribute__((vector_size(64), aligned(1), may_alias));
	size_t i = 0;
	for (; i + 16 <= count; i += 16)
		*(lanes *)(values + i) *= scale;
	for (; i < count; i++)
		values[i] *= scale;
}

static int read_scaled(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const scaled_blob *self = (const scaled_blob *)blob;
	uint64_t first = offset / sizeof(float), left = size / sizeof(float);
	void *stored = ck_scratch_take(scratch, left, err);
	if (!stored || ck_blob_read(blob->inputs[0], first, left, stored, scratch, err) < 0)
		return -1;
	ck_convert(CK_F32, out, self->weight_dtype, stored, left);

	window scales = { 0 };
	unaligned_float *values = out;
	for (uint64_t row = first / self->columns, column = first % self->columns; left; row++, column = 0) {
		uint64_t band = row / self->rows / self->sharers * self->down + row % self->rows / self->tile_rows;
		for (uint64_t tile = column / self->tile_columns; left && tile < self->across; tile++) {
			uint64_t index = band * self->across + tile;
			if (index - scales.first >= scales.count && move_window(self, &scales, index, scratch, err) < 0)
				return -1;
			float scale = scales.values[index - scales.first];
			size_t count = ck_min(left, ck_min((tile + 1) * self->tile_columns, self->columns) - column);
			if (would_overflow(values, count, scale))
				return ck_fail(err, "its scale %g makes a value too large for f32", (double)scale);
			multiply(values, count, scale);
			values += count;
			column += count;
			left -= count;
		}
	}
	return 0;
}

/* A link may come from a stream, so nothing about it is taken on trust. */
static bool measure(const ck_tensor *weight, scaled_blob *layout)
{
	const ck_scale_link *link = &weight->scale;
	if (!link->tile_rows || !link->tile_columns)
		return false;
	if (!weight->elements)
		return true;
	layout->rows = weight->rank >= 2 ? weight->shape[weight->rank - 2] : 1;
	layout->columns = weight->rank ? weight->shape[weight->rank - 1] : 1;
	layout->tile_rows = ck_min(link->tile_rows, layout->rows);
	layout->tile_columns = ck_min(link->tile_columns, layout->columns);
	layout->down = (layout->rows - 1) / layout->tile_rows + 1;
	layout->across = (layout->columns - 1) / layout->tile_columns + 1;
	layout->scale_count = link->tensor->elements;
	uint64_t tiles = layout->down * layout->across, grids = layout->scale_count / tiles;
	uint64_t matrices = weight->elements / layout->rows / layout->columns;
	if (!grids || layout->scale_count % tiles || matrices % grids)
		return false;
	layout->sharers = matrices / grids;
	return true;
}

static int check_link(const ck_tensor *weight, scaled_blob *layout, ck_error *err)
{
	const ck_tensor *scale = weight->scale.tensor;
	if (!scale)
		return ck_fail(err, "this FP8 weight means nothing without its scale, which is not in the input "
		                    "(is it in another shard, or was it dropped or edited?)");
	if (weight->dtype != CK_F8_E4M3 && weight->dtype != CK_F8_E5M2)
		return ck_fail(err, "it has a scale, but is %s rather than FP8", ck_dtype_name(weight->dtype));
	if (ck_dtype_kind_of(scale->dtype) != CK_KIND_FLOAT || scale->scale.needed)
		return ck_fail(err, "its scale '%s' is %s, and only plain float scales can be applied", scale->name,
		               ck_dtype_name(scale->dtype));
	if (!measure(weight, layout))
		return ck_fail(err,
		               "cannot tell how the scale '%s' %s tiles this FP8 weight %s; it takes one scale tensor, "
		               "and a matching quantization_config.weight_block_size in config.json beside the file",
		               scale->name, ck_shape_text(scale->rank, scale->shape).text,
		               ck_shape_text(weight->rank, weight->shape).text);
	if (weight->data && !scale->data)
		return ck_fail(err, "the bytes of its scale '%s' are not in this part", scale->name);
	return 0;
}

const ck_tensor *ck_apply_scale(ck_scope *scope, const ck_tensor *weight, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_scaled };
	scaled_blob layout = { .weight_dtype = weight->dtype };
	if (check_link(weight, &layout, err) < 0)
		return ck_op_blame(weight, err);
	ck_tensor *result = ck_tensor_new(&scope->arena, CK_F32, weight->rank, weight->shape, err);
	if (!result)
		return ck_op_blame(weight, err);
	result->name = weight->name;
	result->origin = weight->origin;
	if (!weight->data)
		return result;

	ck_blob *inputs[] = { weight->data, weight->scale.tensor->data };
	scaled_blob *self = ck_blob_new(scope, sizeof *self, &ops, result->bytes, inputs, CK_COUNT(inputs), err);
	if (!self)
		return NULL;
	layout.scale_dtype = weight->scale.tensor->dtype;
	layout.blob = self->blob;
	*self = layout;
	self->blob.grain = sizeof(float);
	self->blob.ordered_inputs = 1;
	self->blob.file_label = weight->origin;
	self->blob.tensor_label = weight->name;
	result->data = &self->blob;
	return result;
}

const ck_tensor *ck_cast_input(ck_scope *scope, const ck_tensor *in, ck_dtype dtype, ck_error *err)
{
	return in && in->scale.needed && in->dtype != dtype ? ck_apply_scale(scope, in, err) : in;
}
