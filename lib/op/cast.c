/* Operations on values: conversion, quantization and the caller's own. */
#include <inttypes.h>

#include "base/bytes.h"
#include "ck/experimental/quantize.h"
#include "ck/experimental/rows.h"
#include "kernel/kernels.h"
#include "op/packed.h"

typedef struct cast_blob {
	ck_blob blob;
	const ck_tensor *in;
	ck_dtype to;
	const float *importance;
	uint64_t rows_per_set;
	bool best, whole_rows;
	ck_map_fn *change;
	void *context;
} cast_blob;

static int explain(const cast_blob *cast, ck_convert_status status, ck_error *err)
{
	if (status == CK_CONVERTED)
		return 0;
	if (status == CK_CONVERT_NOT_FINITE)
		ck_op_refuse(cast->in, err, "holds a NaN or an infinity, which %s cannot", ck_dtype_name(cast->to));
	else
		ck_op_refuse(cast->in, err, "holds a value too large for %s: it would become infinite",
		             ck_dtype_name(cast->to));
	return -1;
}

static int quantize(const cast_blob *cast, uint64_t first, size_t count, const char *in, char *out, ck_scratch *scratch,
                    ck_error *err)
{
	const ck_kernels *kernels = ck_kernels_active();
	const uint64_t length = ck_tensor_row_length(cast->in);
	float *widened = ck_scratch_take(scratch, count * sizeof *widened, err);
	if (!widened)
		return -1;
	ck_convert_status status = ck_convert(CK_F32, widened, cast->in->dtype, in, count);
	if (!cast->importance && status == CK_CONVERTED) /* with no importance, a piece need not be whole rows */
		return explain(cast, ck_quantize_rows_best(kernels, cast->to, out, widened, 1, count, NULL), err);
	for (uint64_t row = first / length, end = row + count / length, rows; row < end && status == CK_CONVERTED;
	     row += rows) {
		rows = ck_min(end - row, cast->rows_per_set - row % cast->rows_per_set);
		status = (cast->best ? ck_quantize_rows_best
		                     : ck_quantize_rows)(kernels, cast->to, out, widened, rows, length,
		                                         cast->importance + row / cast->rows_per_set * length);
		widened += rows * length;
		out += ck_dtype_span(cast->to, rows * length);
	}
	return explain(cast, status, err);
}

static uint64_t elements_in(ck_dtype dtype, uint64_t bytes)
{
	return bytes / ck_dtype_block_bytes(dtype) * ck_dtype_block_elements(dtype);
}

static int read_cast(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const cast_blob *cast = (cast_blob *)blob;
	const ck_dtype from = cast->in->dtype;
	const uint64_t first = elements_in(cast->to, offset), count = elements_in(cast->to, size);
	void *in = from == cast->to ? out : ck_scratch_take(scratch, ck_dtype_span(from, count), err);
	if (!in ||
	    ck_blob_read(blob->inputs[0], ck_dtype_span(from, first), ck_dtype_span(from, count), in, scratch, err) < 0)
		return -1;
	if (cast->importance || cast->best)
		return quantize(cast, first, count, in, out, scratch, err);
	if (from != cast->to && explain(cast, ck_convert(cast->to, out, from, in, count), err) < 0)
		return -1;
	if (cast->change)
		cast->change(cast->context, first, count, out);
	return 0;
}

static ck_blob *new_cast_blob(ck_scope *scope, const ck_tensor *result, cast_blob settings, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_cast };
	const ck_tensor *in = settings.in;
	cast_blob *cast = ck_blob_new(scope, sizeof *cast, &ops, result->bytes, &in->data, 1, err);
	if (!cast)
		return NULL;
	settings.blob = cast->blob;
	*cast = settings;
	uint64_t unit =
		cast->importance || cast->whole_rows ? ck_tensor_row_length(in) : ck_dtype_block_elements(cast->to);
	unit = ck_lcm(unit, elements_in(in->dtype, ck_lcm(in->data->grain, ck_dtype_block_bytes(in->dtype))));
	cast->blob.grain = ck_dtype_span(cast->to, unit);
	uint64_t units =
		ck_min(ck_blob_piece(in->data, 1) / ck_dtype_span(in->dtype, unit), CK_PIECE_BYTES / cast->blob.grain);
	cast->blob.piece = ck_max(units, 1) * cast->blob.grain;
	cast->blob.ordered_inputs = 1;
	return &cast->blob;
}

static const ck_tensor *apply(ck_scope *scope, cast_blob settings, ck_error *err)
{
	const ck_tensor *in = settings.in = ck_cast_input(scope, settings.in, settings.to, err);
	if (!in || (in->dtype == settings.to && !settings.change))
		return in;
	if (ck_kernels_check(err) < 0)
		return NULL;
	ck_tensor *result = ck_tensor_new(&scope->arena, settings.to, in->rank, in->shape, err);
	if (!result)
		return ck_op_blame(in, err);
	if (in->dtype != settings.to && !ck_dtype_can_quantize(in->dtype, settings.to))
		return ck_op_refuse(in, err, "cannot cast %s to %s", ck_dtype_name(in->dtype),
		                    ck_dtype_name(settings.to));
	if (ck_dtype_needs_importance(settings.to) && !settings.importance && in->elements)
		return ck_op_refuse(in, err, "cannot be quantized to %s without an importance matrix",
		                    ck_dtype_name(settings.to));
	result->name = in->name;
	result->origin = in->origin;
	return in->data ? ck_op_attach(result, new_cast_blob(scope, result, settings, err)) : result;
}

const ck_tensor *ck_cast_within(ck_scope *scope, const ck_tensor *in, ck_dtype dtype, ck_error *err)
{
	return apply(scope, (cast_blob){ .in = in, .to = dtype }, err);
}

const ck_tensor *ck_op_cast(ck_model *model, const ck_tensor *in, ck_dtype dtype, ck_error *err)
{
	return ck_cast_within(model->scope, in, dtype, err);
}

static const ck_tensor *apply_quantizer(ck_scope *scope, cast_blob settings, uint64_t sets, ck_error *err)
{
	const ck_tensor *in = settings.in = ck_cast_input(scope, settings.in, settings.to, err);
	if (!in || !in->elements || ck_dtype_kind_of(settings.to) != CK_KIND_BLOCK)
		return ck_cast_within(scope, in, settings.to, err);
	if (settings.importance) {
		uint64_t rows = ck_tensor_rows(in);
		if (!sets || rows % sets)
			return ck_op_refuse(in, err,
			                    "its %" PRIu64 " rows do not divide among %" PRIu64 " sets of importance",
			                    rows, sets);
		settings.rows_per_set = rows / sets;
	}
	return apply(scope, settings, err);
}

const ck_tensor *ck_op_quantize(ck_model *model, const ck_tensor *in, ck_dtype dtype, const float *importance,
                                uint64_t sets, ck_error *err)
{
	return apply_quantizer(model->scope, (cast_blob){ .in = in, .to = dtype, .importance = importance }, sets, err);
}

const ck_tensor *ck_op_quantize_best(ck_model *model, const ck_tensor *in, ck_dtype dtype, const float *importance,
                                     uint64_t sets, ck_error *err)
{
	cast_blob settings = { .in = in, .to = dtype, .importance = importance, .best = true };
	return apply_quantizer(model->scope, settings, sets, err);
}

const ck_tensor *ck_op_map(ck_model *model, const ck_tensor *in, ck_map_fn *change, void *context, ck_error *err)
{
	return apply(model->scope, (cast_blob){ .in = in, .to = CK_F32, .change = change, .context = context }, err);
}

const ck_tensor *ck_op_map_rows(ck_model *model, const ck_tensor *in, ck_map_fn *change, void *context, ck_error *err)
{
	cast_blob settings = { .in = in, .to = CK_F32, .change = change, .context = context };
	settings.whole_rows = in && in->elements;
	return apply(model->scope, settings, err);
}
