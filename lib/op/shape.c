/* Operations that move elements and leave their values alone. They count in blocks along the last axis. */
#include <inttypes.h>

#include "base/bytes.h"
#include "op/model.h"

static ck_tensor *start(ck_model *model, const ck_tensor *in, size_t rank, const uint64_t *shape, ck_error *err)
{
	if (!ck_tensor_needs_scale(in))
		return ck_op_result(model, in, in->dtype, rank, shape, err);
	ck_op_refuse(in, err, "is FP8 with a separate scale, which would no longer fit: put ck-cast bf16 first");
	return NULL;
}

static void to_blocks(const ck_tensor *tensor, uint64_t *shape, uint64_t *strides)
{
	uint64_t stride = 1;
	for (size_t axis = tensor->rank; axis--; stride *= shape[axis]) {
		shape[axis] =
			tensor->shape[axis] / (axis + 1 == tensor->rank ? ck_dtype_block_elements(tensor->dtype) : 1);
		if (strides)
			strides[axis] = stride;
	}
}

static const ck_tensor *view(ck_model *model, const ck_tensor *in, ck_tensor *result, uint64_t first,
                             const uint64_t *strides, ck_error *err)
{
	uint64_t shape[CK_MAX_RANK];
	if (!result || !in->data)
		return result;
	to_blocks(result, shape, NULL);
	size_t width = ck_dtype_block_bytes(in->dtype);
	return ck_op_attach(result,
	                    ck_blob_strided(model->scope, in->data, width, first, result->rank, shape, strides, err));
}

const ck_tensor *ck_op_reshape(ck_model *model, const ck_tensor *in, size_t rank, const uint64_t *shape, ck_error *err)
{
	ck_tensor *result = in ? start(model, in, rank, shape, err) : NULL;
	if (!result)
		return NULL;
	if (result->elements != in->elements)
		return ck_op_refuse(in, err, "cannot reshape %s to %s: the sizes differ",
		                    ck_shape_text(in->rank, in->shape).text, ck_shape_text(rank, shape).text);
	result->data = in->data;
	return result;
}

const ck_tensor *ck_op_permute(ck_model *model, const ck_tensor *in, const size_t *axes, ck_error *err)
{
	uint64_t blocks[CK_MAX_RANK], old_strides[CK_MAX_RANK], shape[CK_MAX_RANK], strides[CK_MAX_RANK], seen = 0;
	if (!in)
		return NULL;
	to_blocks(in, blocks, old_strides);
	for (size_t i = 0; i < in->rank; i++) {
		if (axes[i] >= in->rank || seen >> axes[i] & 1)
			return ck_op_refuse(in, err, "the axes are not an order of its %zu dimensions", in->rank);
		seen |= (uint64_t)1 << axes[i];
		shape[i] = in->shape[axes[i]];
		strides[i] = old_strides[axes[i]];
	}
	if (in->rank && ck_dtype_kind_of(in->dtype) == CK_KIND_BLOCK && axes[in->rank - 1] != in->rank - 1)
		return ck_op_refuse(in, err, "is %s, whose last axis cannot move: put ck-cast f32 first",
		                    ck_dtype_name(in->dtype));
	return view(model, in, start(model, in, in->rank, shape, err), 0, strides, err);
}

static const ck_tensor *refuse_axis(const ck_tensor *in, size_t axis, ck_error *err)
{
	return ck_op_refuse(in, err, "has no axis %zu: its shape is %s", axis, ck_shape_text(in->rank, in->shape).text);
}

const ck_tensor *ck_op_slice(ck_model *model, const ck_tensor *in, size_t axis, uint64_t first, uint64_t count,
                             ck_error *err)
{
	uint64_t shape[CK_MAX_RANK], strides[CK_MAX_RANK];
	if (!in)
		return NULL;
	if (axis >= in->rank)
		return refuse_axis(in, axis, err);
	if (!ck_fits(first, count, in->shape[axis]))
		return ck_op_refuse(in, err, "axis %zu has %" PRIu64 " entries, too few for %" PRIu64 " from %" PRIu64,
		                    axis, in->shape[axis], count, first);
	uint64_t block = axis + 1 == in->rank ? ck_dtype_block_elements(in->dtype) : 1;
	if (first % block || count % block)
		return ck_op_refuse(in, err, "cannot be cut inside a %s block of %" PRIu64 ": put ck-cast f32 first",
		                    ck_dtype_name(in->dtype), block);
	to_blocks(in, shape, strides);
	memcpy(shape, in->shape, in->rank * sizeof *shape);
	shape[axis] = count;
	return view(model, in, start(model, in, in->rank, shape, err), first / block * strides[axis], strides, err);
}

static bool joins(const ck_tensor *a, const ck_tensor *b, size_t axis)
{
	bool same = a->dtype == b->dtype && a->rank == b->rank;
	for (size_t i = 0; same && i < a->rank; i++)
		same = i == axis || a->shape[i] == b->shape[i];
	return same;
}

const ck_tensor *ck_op_concat(ck_model *model, const ck_tensor *const *in, size_t count, size_t axis, ck_error *err)
{
	uint64_t shape[CK_MAX_RANK], turns = 1;
	if (!count)
		ck_fail(err, "there are no tensors to join");
	for (size_t i = 0; i < count; i++)
		if (!in[i])
			return NULL;
	ck_blob **blobs = count ? ck_alloc(&model->scope->arena, count, sizeof *blobs, err) : NULL;
	if (!blobs)
		return NULL;
	const ck_tensor *first = in[0];
	if (axis >= first->rank)
		return refuse_axis(first, axis, err);
	memcpy(shape, first->shape, first->rank * sizeof *shape);
	shape[axis] = 0;
	bool present;
	if (ck_op_all_present(in, count, &present, err) < 0)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		if (ck_tensor_needs_scale(in[i]))
			return start(model, in[i], first->rank, shape, err);
		if (!joins(first, in[i], axis))
			return ck_op_refuse(in[i], err,
			                    "is %s %s, and cannot be joined on axis %zu to '%s', which is %s %s",
			                    ck_dtype_name(in[i]->dtype), ck_shape_text(in[i]->rank, in[i]->shape).text,
			                    axis, first->name, ck_dtype_name(first->dtype),
			                    ck_shape_text(first->rank, first->shape).text);
		shape[axis] = ck_min(shape[axis] + in[i]->shape[axis], CK_MAX_BYTES);
		blobs[i] = in[i]->data;
	}
	for (size_t i = 0; i < axis; i++)
		turns *= shape[i];
	ck_tensor *result = start(model, first, first->rank, shape, err);
	return result && present ? ck_op_attach(result, ck_blob_joined(model->scope, blobs, count, turns, err))
	                         : result;
}
