/* What all operations share, and the tensors that come from the caller. */
#include <string.h>

#include "op/model.h"

const ck_tensor *ck_op_blame(const ck_tensor *tensor, ck_error *err)
{
	if (*tensor->name)
		ck_context(err, "tensor '%s'", tensor->name);
	if (tensor->origin)
		ck_context(err, "%s", tensor->origin);
	return NULL;
}

ck_tensor *ck_op_result(ck_model *model, const ck_tensor *like, ck_dtype dtype, size_t rank, const uint64_t *shape,
                        ck_error *err)
{
	ck_tensor *result = ck_tensor_new(&model->scope->arena, dtype, rank, shape, err);
	if (!result) {
		ck_op_blame(like, err);
		return NULL;
	}
	result->name = like->name;
	result->origin = like->origin;
	return result;
}

const ck_tensor *ck_op_attach(ck_tensor *result, ck_blob *data)
{
	result->data = data;
	return data ? result : NULL;
}

/* A constant, or a tensor from another file, is present in every part. So only inputs from the same file as the absent
 * tensor can show that the inputs lie in different parts. */
int ck_op_all_present(const ck_tensor *const *in, size_t count, bool *present, ck_error *err)
{
	const ck_tensor *absent = NULL;
	for (size_t i = 0; i < count; i++)
		if (!in[i]->data && (!absent || !absent->origin))
			absent = in[i];
	*present = !absent;
	for (size_t i = 0; absent && absent->origin && i < count; i++) {
		if (!in[i]->data || !in[i]->origin || strcmp(in[i]->origin, absent->origin) != 0)
			continue;
		ck_op_refuse(in[i], err,
		             "cannot be combined with '%s', as they come from different parts: give --part to this "
		             "program, not to an earlier stage",
		             absent->name);
		return -1;
	}
	return 0;
}

const ck_tensor *ck_op_borrow(ck_model *model, ck_dtype dtype, size_t rank, const uint64_t *shape, const void *data,
                              ck_error *err)
{
	ck_tensor *result = ck_tensor_new(&model->scope->arena, dtype, rank, shape, err);
	if (!result || (!data && result->bytes))
		return result;
	return ck_op_attach(result, ck_blob_memory(model->scope, data, result->bytes, err));
}

const ck_tensor *ck_op_copy(ck_model *model, ck_dtype dtype, size_t rank, const uint64_t *shape, const void *data,
                            ck_error *err)
{
	ck_tensor *result = ck_tensor_new(&model->scope->arena, dtype, rank, shape, err);
	const void *copy = result ? ck_copy(&model->scope->arena, data, result->bytes, err) : NULL;
	return copy ? ck_op_attach(result, ck_blob_memory(model->scope, copy, result->bytes, err)) : NULL;
}

typedef struct generated_blob {
	ck_blob blob;
	ck_fill_fn *fill;
	void *context;
} generated_blob;

static int read_generated(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)scratch;
	const generated_blob *generated = (generated_blob *)blob;
	return generated->fill(generated->context, offset, size, out, err);
}

const ck_tensor *ck_op_generate(ck_model *model, ck_dtype dtype, size_t rank, const uint64_t *shape, ck_fill_fn *fill,
                                void *context, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_generated };
	ck_tensor *result = ck_tensor_new(&model->scope->arena, dtype, rank, shape, err);
	generated_blob *generated =
		result ? ck_blob_new(model->scope, sizeof *generated, &ops, result->bytes, NULL, 0, err) : NULL;
	if (!generated)
		return NULL;
	generated->blob.grain = ck_dtype_block_bytes(dtype);
	generated->fill = fill;
	generated->context = context;
	return ck_op_attach(result, &generated->blob);
}
