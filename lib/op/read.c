/* Reading a tensor into the caller's buffer. */
#include <inttypes.h>

#include "base/bytes.h"
#include "op/model.h"

int ck_op_require_data(const ck_tensor *tensor, ck_error *err)
{
	if (tensor->data)
		return 0;
	if (tensor->dtype == CK_OPAQUE)
		ck_op_refuse(tensor, err, "%s (to leave it out, give the file to ck-select --exclude)",
		             tensor->why_opaque ? tensor->why_opaque : "has a type that ck cannot read");
	else
		ck_op_refuse(tensor, err, "is listed without its data: this is a dry run, or one part of several");
	return -1;
}

/* In pieces, so that an operation's working memory does not grow with the request. */
int ck_tensor_read(const ck_tensor *tensor, uint64_t offset, size_t size, void *out, ck_error *err)
{
	if (ck_op_require_data(tensor, err) < 0)
		return -1;
	if (!ck_fits(offset, size, tensor->bytes)) {
		ck_op_refuse(tensor, err, "has %" PRIu64 " bytes, too few for %zu from %" PRIu64, tensor->bytes, size,
		             offset);
		return -1;
	}
	const uint64_t piece = ck_blob_piece(tensor->data, 1);
	ck_scratch scratch = { 0 };
	int status = 0;
	for (size_t done = 0, step; done < size && status == 0; done += step) {
		step = ck_min(size - done, piece - (offset + done) % piece);
		status = ck_blob_read(tensor->data, offset + done, step, (char *)out + done, &scratch, err);
	}
	ck_scratch_free(&scratch);
	return status;
}

int ck_tensor_read_rows(const ck_tensor *tensor, uint64_t first, uint64_t count, void *out, ck_error *err)
{
	uint64_t rows = ck_tensor_rows(tensor), row_bytes = ck_dtype_span(tensor->dtype, ck_tensor_row_length(tensor));
	if (ck_fits(first, count, rows))
		return ck_tensor_read(tensor, first * row_bytes, count * row_bytes, out, err);
	ck_op_refuse(tensor, err, "has %" PRIu64 " rows, too few for %" PRIu64 " from %" PRIu64, rows, count, first);
	return -1;
}

int ck_tensor_read_rows_f32(const ck_tensor *tensor, uint64_t first, uint64_t count, float *out, ck_error *err)
{
	ck_scope own = { 0 }; /* the model's scope is not thread-safe */
	const ck_tensor *widened = ck_cast_within(&own, tensor, CK_F32, err);
	int status = widened ? ck_tensor_read_rows(widened, first, count, out, err) : -1;
	ck_scope_free(&own);
	return status;
}
