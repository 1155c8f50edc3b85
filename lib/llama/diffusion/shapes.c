#include "shapes.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"

#define KEY_PREFIX "comfy.gguf.orig_shape."
enum { ROW = 256, GGML_MAX_RANK = 4 };

static int store_as(ck_model *model, size_t index, const char *key, size_t rank, const uint64_t *shape, ck_error *err)
{
	const ck_tensor *tensor = ck_model_tensor(model, index);
	int32_t real[CK_MAX_RANK];
	for (size_t axis = 0; axis < ck_tensor_rank(tensor); axis++) {
		if (ck_tensor_shape(tensor)[axis] > INT32_MAX)
			return ck_fail(err, "tensor '%s' has a dimension too long for its key", ck_tensor_name(tensor));
		real[axis] = (int32_t)ck_tensor_shape(tensor)[axis];
	}
	if (ck_meta_set_numbers(ck_model_meta(model), key, CK_VALUE_I32, real, ck_tensor_rank(tensor), err) < 0)
		return -1;
	return ck_model_replace(model, index, ck_op_reshape(model, tensor, rank, shape, err), err);
}

static int fold_into_rows(ck_model *model, size_t index, const char *key, ck_error *err)
{
	const ck_tensor *tensor = ck_model_tensor(model, index);
	uint64_t elements = ck_tensor_elements(tensor);
	size_t rank = ck_tensor_rank(tensor);
	if (ck_dtype_kind_of(ck_tensor_dtype(tensor)) != CK_KIND_FLOAT || rank < 2 || rank > GGML_MAX_RANK ||
	    elements <= ROW || elements % ROW || ck_tensor_row_length(tensor) % ROW == 0)
		return 0;
	return store_as(model, index, key, 2, (uint64_t[]){ elements / ROW, ROW }, err);
}

static int fold_outer_axes(ck_model *model, size_t index, const char *key, ck_error *err)
{
	const ck_tensor *tensor = ck_model_tensor(model, index);
	if (ck_tensor_rank(tensor) <= GGML_MAX_RANK)
		return 0;
	size_t surplus = ck_tensor_rank(tensor) - GGML_MAX_RANK;
	uint64_t shape[GGML_MAX_RANK];
	memcpy(shape, ck_tensor_shape(tensor) + surplus, sizeof shape);
	for (size_t axis = 0; axis < surplus; axis++)
		shape[0] *= ck_tensor_shape(tensor)[axis];
	return store_as(model, index, key, GGML_MAX_RANK, shape, err);
}

static int unfold(ck_model *model, size_t index, const char *key, ck_error *err)
{
	const ck_tensor *tensor = ck_model_tensor(model, index);
	ck_value value = ck_meta_get(ck_model_meta(model), key);
	if (value.type == CK_VALUE_NONE || ck_dtype_block_elements(ck_tensor_dtype(tensor)) != 1)
		return 0;
	uint64_t shape[CK_MAX_RANK], elements = 1;
	size_t rank = 0;
	bool sound = value.type == CK_VALUE_ARRAY && ck_value_count(value) <= CK_MAX_RANK;
	for (ck_value item = { 0 }; sound && ck_value_next(value, &item); rank++)
		sound = ck_value_uint(item, &shape[rank]) && !__builtin_mul_overflow(elements, shape[rank], &elements);
	if (!sound || elements != ck_tensor_elements(tensor))
		return ck_fail(err, "%s: key '%s' is not a shape that its tensor can take",
		               ck_model_file(model, 0) ? ck_model_file(model, 0) : "standard input", key);
	ck_meta_remove(ck_model_meta(model), key);
	return ck_model_replace(model, index, ck_op_reshape(model, tensor, rank, shape, err), err);
}

static int change_each(ck_model *model, int (*change)(ck_model *, size_t, const char *, ck_error *), ck_error *err)
{
	ck_buffer key = { 0 };
	int status = 0;
	for (size_t i = 0; status == 0 && i < ck_model_count(model); i++) {
		key.size = 0;
		ck_put_format(&key, KEY_PREFIX "%s", ck_tensor_name(ck_model_tensor(model, i)));
		const char *text = ck_buffer_text(&key);
		status = ck_buffer_check(&key, err) < 0 ? -1 : change(model, i, text, err);
	}
	ck_buffer_free(&key);
	return status;
}

int fold_rows(ck_model *model, ck_error *err)
{
	return change_each(model, fold_into_rows, err);
}

int fold_to_four_axes(ck_model *model, ck_error *err)
{
	return change_each(model, fold_outer_axes, err);
}

int restore_shapes(ck_model *model, ck_error *err)
{
	const ck_meta *meta = ck_model_meta(model);
	for (size_t i = 0; i < ck_meta_count(meta); i++)
		if (ck_starts_with(ck_meta_key(meta, i), KEY_PREFIX))
			return change_each(model, unfold, err);
	return 0;
}
