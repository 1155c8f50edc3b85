#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bytes.h"
#include "tensor/group.h"

ck_shape_string ck_shape_text(size_t rank, const uint64_t *shape)
{
	ck_shape_string out = { "[" };
	size_t used = 1, axis = 0;
	for (; axis < rank && used + 32 < sizeof out.text; axis++)
		used += (size_t)snprintf(out.text + used, 24, "%s%" PRIu64, axis ? ", " : "", shape[axis]);
	snprintf(out.text + used, sizeof out.text - used, "%s]", axis < rank ? ", ..." : "");
	return out;
}

static int measure(ck_tensor *tensor, ck_error *err)
{
	uint64_t block = ck_dtype_block_elements(tensor->dtype), product = 1;
	if (!block)
		return ck_fail(err, "has the unknown dtype %d", tensor->dtype);
	if (tensor->rank > CK_MAX_RANK)
		return ck_fail(err, "has %zu dimensions, and the limit is %d", tensor->rank, CK_MAX_RANK);
	bool empty = false, fits = true;
	for (size_t axis = 0; axis < tensor->rank; axis++) { /* an empty tensor's other axes must not overflow either */
		empty = empty || !tensor->shape[axis];
		fits = fits && ck_mul(product, ck_max(tensor->shape[axis], 1), &product);
	}
	if (!fits || product > CK_MAX_BYTES / 8)
		return ck_fail(err, "shape %s is too large: its size overflows",
		               ck_shape_text(tensor->rank, tensor->shape).text);
	if (ck_tensor_row_length(tensor) % block)
		return ck_fail(err, "rows of %" PRIu64 " are not whole %s blocks of %" PRIu64,
		               ck_tensor_row_length(tensor), ck_dtype_name(tensor->dtype), block);
	tensor->elements = empty ? 0 : product;
	tensor->bytes = ck_dtype_span(tensor->dtype, tensor->elements);
	return 0;
}

ck_tensor *ck_tensor_new(ck_arena *arena, ck_dtype dtype, size_t rank, const uint64_t *shape, ck_error *err)
{
	ck_tensor measured = { .name = "", .dtype = dtype, .rank = rank, .shape = shape };
	if (measure(&measured, err) < 0)
		return NULL;
	ck_tensor *tensor = ck_alloc(arena, 1, sizeof *tensor + rank * sizeof *shape, err);
	if (!tensor)
		return NULL;
	*tensor = measured;
	tensor->shape = (const uint64_t *)(tensor + 1);
	if (rank)
		memcpy(tensor + 1, shape, rank * sizeof *shape);
	tensor->identity = tensor;
	return tensor;
}

const char *ck_tensor_name(const ck_tensor *tensor)
{
	return tensor->name;
}

const char *ck_tensor_origin(const ck_tensor *tensor)
{
	return tensor->origin;
}

ck_dtype ck_tensor_dtype(const ck_tensor *tensor)
{
	return tensor->dtype;
}

size_t ck_tensor_rank(const ck_tensor *tensor)
{
	return tensor->rank;
}

const uint64_t *ck_tensor_shape(const ck_tensor *tensor)
{
	return tensor->shape;
}

uint64_t ck_tensor_elements(const ck_tensor *tensor)
{
	return tensor->elements;
}

uint64_t ck_tensor_bytes(const ck_tensor *tensor)
{
	return tensor->bytes;
}

uint64_t ck_tensor_rows(const ck_tensor *tensor)
{
	return tensor->elements ? tensor->elements / ck_tensor_row_length(tensor) : 0;
}

uint64_t ck_tensor_row_length(const ck_tensor *tensor)
{
	return tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
}

bool ck_tensor_present(const ck_tensor *tensor)
{
	return tensor->data != NULL;
}

bool ck_tensor_needs_scale(const ck_tensor *tensor)
{
	return tensor->group && (tensor->group->scheme == CK_SCHEME_FP8 || ck_is_fp8(tensor->dtype));
}

const ck_tensor *ck_tensor_scale(const ck_tensor *tensor)
{
	return ck_tensor_needs_scale(tensor) ? ck_group_member(tensor->group, CK_ROLE_SCALE) : NULL;
}
