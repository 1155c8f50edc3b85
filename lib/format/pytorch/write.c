/* Writes what torch.save makes of a dict of contiguous tensors, with only the opcodes and names that
 * torch.load(weights_only=True) allows. */
#include <stdio.h>

#include "base/bytes.h"
#include "codec/pickle_opcodes.h"
#include "format/formats.h"
#include "format/pytorch/types.h"
#include "format/zip_packer.h"

static bool holds(ck_dtype dtype)
{
	return torch_type_of_dtype(dtype) != NULL;
}

static void put_opcode(ck_buffer *out, enum pickle_opcode opcode)
{
	ck_put_uint(out, opcode, 1);
}

static void put_size(ck_buffer *out, uint64_t number)
{
	size_t width = number <= UINT8_MAX ? 1 : number <= INT32_MAX ? 4 : 8;
	put_opcode(out, width == 1 ? OP_BININT1 : width == 4 ? OP_BININT : OP_LONG1);
	if (width == 8)
		ck_put_uint(out, width, 1);
	ck_put_uint(out, number, width);
}

static void put_sizes(ck_buffer *out, const uint64_t *numbers, size_t count)
{
	put_opcode(out, OP_MARK);
	for (size_t i = 0; i < count; i++)
		put_size(out, numbers[i]);
	put_opcode(out, OP_TUPLE);
}

static void put_string(ck_buffer *out, const char *text)
{
	put_opcode(out, OP_BINUNICODE);
	ck_put_uint(out, strlen(text), 4);
	ck_put_text(out, text);
}

static void put_global(ck_buffer *out, const char *module, const char *name, const char *suffix)
{
	ck_put_format(out, "%c%s\n%s%s\n", OP_GLOBAL, module, name, suffix);
}

static void put_storage(ck_buffer *out, const ck_tensor *tensor, const torch_type *type, size_t index)
{
	char key[24];
	snprintf(key, sizeof key, "%zu", index);
	put_opcode(out, OP_MARK);
	put_string(out, "storage");
	put_global(out, *type->storage ? "torch" : "torch.storage", *type->storage ? type->storage : "Untyped",
	           "Storage");
	put_string(out, key);
	put_string(out, "cpu");
	put_size(out, *type->storage ? tensor->elements : tensor->bytes);
	put_opcode(out, OP_TUPLE);
	put_opcode(out, OP_BINPERSID);
}

/* _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks); v3 adds the dtype. */
static int put_tensor(ck_buffer *out, const ck_tensor *tensor, size_t index, ck_error *err)
{
	const torch_type *type = torch_type_of_dtype(tensor->dtype);
	uint64_t strides[CK_MAX_RANK], stride = 1;
	for (size_t axis = tensor->rank; axis--;) {
		strides[axis] = stride;
		if (!ck_mul(stride, ck_max(tensor->shape[axis], 1), &stride) || stride > INT64_MAX)
			return ck_fail(err, "tensor '%s': its shape is too large for PyTorch", tensor->name);
	}
	put_string(out, tensor->name);
	put_global(out, "torch._utils", "_rebuild_tensor_v", *type->storage ? "2" : "3");
	put_opcode(out, OP_MARK);
	put_storage(out, tensor, type, index);
	put_size(out, 0);
	put_sizes(out, tensor->shape, tensor->rank);
	put_sizes(out, strides, tensor->rank);
	put_opcode(out, OP_NEWFALSE);
	put_global(out, "collections", "OrderedDict", "");
	put_opcode(out, OP_EMPTY_TUPLE);
	put_opcode(out, OP_REDUCE);
	if (!*type->storage)
		put_global(out, "torch", type->name, "");
	put_opcode(out, OP_TUPLE);
	put_opcode(out, OP_REDUCE);
	return 0;
}

static int put_pickle(ck_buffer *out, const ck_manifest *manifest, ck_error *err)
{
	ck_put(out, (uint8_t[]){ OP_PROTO, 2, OP_EMPTY_DICT, OP_MARK }, 4);
	for (size_t i = 0; i < manifest->count; i++)
		if (put_tensor(out, manifest->tensors[i], i, err) < 0)
			return -1;
	put_opcode(out, OP_SETITEMS);
	put_opcode(out, OP_STOP);
	return ck_buffer_check(out, err);
}

static int begin(ck_packer *packer, ck_error *err)
{
	if (ck_zip_packer_begin(packer, err) < 0)
		return -1;
	ck_zip_packer *state = packer->state;
	if (put_pickle(&state->text, packer->manifest, err) < 0 ||
	    ck_zip_add_member(&state->zip, "archive/data.pkl", state->text.data, state->text.size, err) < 0 ||
	    ck_zip_add_member(&state->zip, "archive/byteorder", "little", strlen("little"), err) < 0)
		return -1;
	ck_buffer_free(&state->text);
	return ck_zip_add_member(&state->zip, "archive/version", "3\n", 2, err);
}

static int begin_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	char name[40];
	snprintf(name, sizeof name, "archive/data/%zu", index);
	return ck_zip_packer_begin_tensor(packer, index, name, "", 0, err);
}

const ck_writer ck_writer_pt = {
	.name = "pt",
	.title = "PyTorch",
	.holds = holds,
	.arrange = ck_zip_packer_arrange,
	.begin = begin,
	.begin_tensor = begin_tensor,
	.end_tensor = ck_zip_packer_end_tensor,
	.end = ck_zip_packer_end,
};
