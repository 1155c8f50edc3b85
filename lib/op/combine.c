#include "ck/experimental/combine.h"

#include "base/bytes.h"
#include "op/model.h"

typedef struct combined_blob {
	ck_blob blob; /* its inputs are f32 */
	ck_combine_fn *combine;
	ck_prepare_fn *prepare;
	void *context;
} combined_blob;

static int read_combined(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const combined_blob *self = (combined_blob *)blob;
	const size_t padding = ck_padding(size, 64);
	float **values = (float **)ck_scratch_take(scratch, blob->input_count * sizeof *values, err);
	if (!values || (self->prepare && self->prepare(self->context, err) < 0))
		return -1;
	for (size_t i = 0; i < blob->input_count; i++) {
		values[i] = ck_scratch_take(scratch, size + padding, err);
		if (!values[i] || ck_blob_read(blob->inputs[i], offset, size, values[i], scratch, err) < 0)
			return -1;
		memset((char *)values[i] + size, 0, padding);
	}
	if (self->combine(self->context, offset / sizeof(float), size / sizeof(float), values, err) < 0)
		return -1;
	memcpy(out, values[0], size);
	return 0;
}

const ck_tensor *ck_op_combine(ck_model *model, const ck_tensor *const *in, size_t count, ck_combine_fn *combine,
                               ck_prepare_fn *prepare, void *context, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_combined };
	if (!count) {
		ck_fail_usage(err, "there are no tensors to combine");
		return NULL;
	}
	ck_blob **inputs = (ck_blob **)ck_alloc(&model->scope->arena, count, sizeof *inputs, err);
	uint64_t grain = sizeof(float);
	for (size_t i = 0; inputs && i < count; i++) {
		const ck_tensor *wide = ck_op_cast(model, in[i], CK_F32, err);
		if (!wide)
			return NULL;
		if (wide->rank != in[0]->rank || memcmp(wide->shape, in[0]->shape, wide->rank * sizeof(uint64_t)) != 0)
			return ck_op_refuse(wide, err, "is %s, not %s", ck_shape_text(wide->rank, wide->shape).text,
			                    ck_shape_text(in[0]->rank, in[0]->shape).text);
		if ((inputs[i] = wide->data))
			grain = ck_lcm(grain, wide->data->grain);
		else if (inputs[0] && ck_op_require_data(wide, err) < 0)
			return NULL;
	}
	ck_tensor *result = inputs ? ck_op_result(model, in[0], CK_F32, in[0]->rank, in[0]->shape, err) : NULL;
	if (!result || !inputs[0])
		return result;
	combined_blob *self = ck_blob_new(model->scope, sizeof *self, &ops, result->bytes, inputs, count, err);
	if (!self)
		return NULL;
	*self = (combined_blob){ self->blob, combine, prepare, context };
	self->blob.grain = grain;
	/* All the inputs' pieces stay in the cache together. */
	self->blob.piece = ck_max(CK_PIECE_BYTES / count * 2 / 4096, 8) * 4096;
	self->blob.ordered_inputs = prepare ? 0 : (uint32_t)count;
	return ck_op_attach(result, &self->blob);
}
