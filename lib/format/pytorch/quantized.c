/* Tensors in PyTorch's own quantized types. Each is listed as its integers, NAME_scale and NAME_zero_point, which are
 * linked as one packed weight. */
#include "base/bytes.h"
#include "format/pytorch/torch.h"
#include "tensor/group.h"

static ck_tensor *add_number(ck_reader *reader, const char *name, ck_dtype dtype, const void *number, ck_error *err)
{
	ck_tensor *tensor = ck_reader_add(reader, name, strlen(name), dtype, 0, NULL, err);
	const void *copy = tensor ? ck_copy(&reader->scope->arena, number, tensor->bytes, err) : NULL;
	if (copy)
		tensor->data = ck_blob_memory(reader->scope, copy, tensor->bytes, err);
	return copy && tensor->data ? tensor : NULL;
}

/* `value` is a Python number, or a tensor of one number for each channel. */
static const ck_tensor *add_member(torch_file *file, const ck_tensor *codes, const char *suffix, const ck_py *value,
                                   ck_error *err)
{
	const char *name = ck_print(&file->pickles.arena, err, "%s%s", codes->name, suffix);
	if (!name)
		return NULL;
	if (value->kind == CK_PY_FLOAT) /* PyTorch multiplies by the nearest float */
		return add_number(file->reader, name, CK_F32, &(float){ (float)value->real }, err);
	if (value->kind == CK_PY_INT)
		return add_number(file->reader, name, CK_I64, &value->integer, err);
	torch_view view;
	ck_blob *data = torch_plain_tensor(file, value, &view, err);
	if (!data) {
		ck_context(err, "tensor '%s'", name);
		return NULL;
	}
	ck_tensor *tensor =
		ck_reader_add(file->reader, name, strlen(name), view.type->dtype, view.rank, view.shape, err);
	if (tensor)
		tensor->data = data;
	return tensor;
}

int torch_check_quantizer(const torch_file *file, const ck_py *quantizer, ck_error *err)
{
	const char *scheme = torch_global_name(ck_py_at(quantizer, 0));
	const ck_py *scale = ck_py_at(quantizer, 1), *zero = ck_py_at(quantizer, 2);
	if (zero && strcmp(scheme, "torch.per_tensor_affine") == 0 && scale->kind == CK_PY_FLOAT &&
	    zero->kind == CK_PY_INT)
		return 0;
	if (ck_py_at(quantizer, 3) &&
	    strncmp(scheme, "torch.per_channel_affine", strlen("torch.per_channel_affine")) == 0 &&
	    torch_is_tensor(file, scale) && torch_is_tensor(file, zero))
		return 0;
	return ck_fail_unreadable(err, "it is quantized in a form that ck does not know (%s): save its .dequantize()",
	                          scheme);
}

int torch_add_quantizer(torch_file *file, ck_tensor *codes, const ck_py *quantizer, ck_error *err)
{
	uint64_t axis = 0;
	if (ck_py_at(quantizer, 3) && (!ck_py_size(ck_py_at(quantizer, 3), &axis) || axis >= codes->rank))
		return ck_fail(err, "tensor '%s': the axis of its scales is out of range", codes->name);
	const ck_tensor *scale = add_member(file, codes, "_scale", ck_py_at(quantizer, 1), err);
	const ck_tensor *zero = scale ? add_member(file, codes, "_zero_point", ck_py_at(quantizer, 2), err) : NULL;
	return zero ? ck_link_affine(&file->reader->scope->arena, codes, scale, zero, axis, 0, err) : -1;
}
