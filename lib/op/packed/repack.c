/* MXFP4 and NVFP4 as ggml's blocks: the same numbers, in another order. */
#include <math.h>

#include "base/bytes.h"
#include "op/packed/layout.h"

typedef struct repacked_blob {
	ck_blob blob;
	ck_dtype dtype;
	const ck_tensor *scale;
} repacked_blob;

static int read_repacked(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const repacked_blob *self = (const repacked_blob *)blob;
	const uint64_t first = offset / blob->grain, blocks = size / blob->grain;
	const size_t code_bytes = ck_dtype_block_elements(self->dtype) / 2, scale_bytes = blob->grain - code_bytes;
	uint8_t *codes = ck_scratch_take(scratch, size, err);
	if (!codes)
		return -1;
	uint8_t *scales = codes + blocks * code_bytes;
	if (ck_blob_read(blob->inputs[0], first * code_bytes, blocks * code_bytes, codes, scratch, err) < 0 ||
	    ck_blob_read(blob->inputs[1], first * scale_bytes, blocks * scale_bytes, scales, scratch, err) < 0)
		return -1;
	/* ggml takes a NaN for a number, and its e4m3 scales have no sign. */
	const uint8_t limit = self->dtype == CK_MXFP4 ? 255 : 127;
	for (size_t i = 0; i < blocks * scale_bytes; i++)
		if (scales[i] >= limit)
			return ck_fail(err, "its scale '%s' holds a NaN or a negative value", self->scale->name);
	ck_repack_fp4(self->dtype, out, codes, scales, blocks);
	return 0;
}

static const ck_tensor *codes_of(const ck_tensor *tensor)
{
	return tensor->codes ? tensor->codes : tensor;
}

ck_dtype ck_tensor_repacks_to(const ck_tensor *tensor)
{
	const ck_group *group = codes_of(tensor)->group;
	const ck_dtype dtype = group ? ck_scheme_traits_of(group->scheme)->ggml : CK_NO_DTYPE;
	if (dtype == CK_NO_DTYPE || group->rank < 2 || group->column_axis + 1 != group->rank)
		return CK_NO_DTYPE;
	const bool down = group->scheme == CK_SCHEME_GPT_OSS;
	const uint64_t run = dtype == CK_MXFP4 ? 32 : 16;
	const bool fits = group->tile_rows == (down ? run : 1) && group->tile_columns == (down ? 1 : run) &&
	                  group->shape[group->rank - 1 - down] % ck_dtype_block_elements(dtype) == 0;
	return fits ? dtype : CK_NO_DTYPE;
}

static const ck_tensor *repack(ck_scope *scope, const ck_tensor *tensor, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_repacked };
	const ck_tensor *codes = codes_of(tensor);
	const ck_dtype dtype = ck_tensor_repacks_to(tensor);
	if (dtype == CK_NO_DTYPE)
		return ck_op_refuse(tensor, err, "is not MXFP4 or NVFP4 in rows of whole blocks");
	ck_packed_layout layout;
	const ck_tensor *plain = ck_lay_out(scope, codes, &layout, err);
	if (!plain)
		return NULL;
	uint64_t shape[CK_MAX_RANK];
	memcpy(shape, plain->shape, plain->rank * sizeof *shape);
	if (layout.group->scheme == CK_SCHEME_GPT_OSS) {
		shape[plain->rank - 2] = plain->shape[plain->rank - 1];
		shape[plain->rank - 1] = plain->shape[plain->rank - 2];
	}
	ck_tensor *result = ck_tensor_new(&scope->arena, dtype, plain->rank, shape, err);
	if (!result)
		return NULL;
	result->name = tensor->name;
	result->origin = tensor->origin;
	const ck_tensor *scale = ck_group_member(layout.group, CK_ROLE_SCALE);
	if (!codes->data || !tensor->data || !scale->data)
		return result;
	repacked_blob *self = ck_blob_new(scope, sizeof *self, &ops, result->bytes,
	                                  (ck_blob *[]){ codes->data, scale->data }, 2, err);
	if (!self)
		return NULL;
	self->dtype = dtype;
	self->scale = scale;
	self->blob.grain = ck_dtype_block_bytes(dtype);
	self->blob.ordered_inputs = 1;
	self->blob.file_label = codes->origin;
	self->blob.tensor_label = codes->name;
	return ck_op_attach(result, &self->blob);
}

static int read_factor(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const ck_unpacked_blob *self = (const ck_unpacked_blob *)blob;
	float factor;
	(void)offset;
	if (ck_read_member(self, CK_ROLE_GLOBAL, 0, 1, &factor, scratch, err) < 0)
		return -1;
	if (self->layout.group->scheme == CK_SCHEME_CT_NVFP4)
		factor = 1 / factor;
	memcpy(out, &factor, size);
	return isfinite(factor) ? 0 : ck_fail(err, "its global scale is too small to divide by");
}

static const ck_tensor *factor_of(ck_model *model, const ck_tensor *codes, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_factor };
	const ck_tensor *global = ck_group_member(codes->group, CK_ROLE_GLOBAL);
	const uint64_t shape[] = { 1 };
	if (!global)
		return ck_op_copy(model, CK_F32, 1, shape, &(float){ 1 }, err);
	ck_tensor *result = ck_op_result(model, global, CK_F32, 1, shape, err);
	if (!result || !global->data)
		return result;
	/* In `input_of`, 0 means no such member, so the global scale is passed as input 1 too. */
	ck_blob *inputs[] = { global->data, global->data };
	ck_unpacked_blob *self = ck_blob_new(model->scope, sizeof *self, &ops, sizeof(float), inputs, 2, err);
	if (!self)
		return NULL;
	self->layout.group = codes->group;
	self->input_of[CK_ROLE_GLOBAL] = 1;
	self->blob.grain = sizeof(float);
	self->blob.file_label = codes->origin;
	self->blob.tensor_label = codes->name;
	return ck_op_attach(result, &self->blob);
}

const ck_tensor *ck_op_repack(ck_model *model, const ck_tensor *tensor, const ck_tensor **factor, ck_error *err)
{
	const ck_tensor *blocks = tensor ? repack(model->scope, tensor, err) : NULL;
	*factor = NULL;
	if (blocks && blocks->dtype == CK_NVFP4 && !(*factor = factor_of(model, codes_of(tensor), err)))
		return NULL;
	return blocks;
}

const ck_tensor *ck_cast_input(ck_scope *scope, const ck_tensor *in, ck_dtype dtype, ck_error *err)
{
	if (in && in->codes && dtype == CK_MXFP4 && in->codes->group->scheme == CK_SCHEME_MXFP4 &&
	    ck_tensor_repacks_to(in) == dtype)
		return repack(scope, in, err);
	/* A packer may have widened integer codes to a type that its format has, which loses nothing. */
	if (!in || !in->group || in->dtype == dtype || (ck_is_integer(dtype) && ck_is_integer(in->dtype)) ||
	    (in->group->scheme == CK_SCHEME_UNSTATED && !in->group->member_count))
		return in;
	const ck_tensor *plain = ck_unpack_within(scope, in, false, err);
	if (plain && (plain->rank != in->rank || memcmp(plain->shape, in->shape, in->rank * sizeof *in->shape) != 0))
		return ck_op_refuse(
			in, err,
			"holds the codes of a %s weight %s, which are not numbers: unpack it first, as ck-cast does",
			ck_tensor_scheme(in), ck_shape_text(plain->rank, plain->shape).text);
	return plain;
}
