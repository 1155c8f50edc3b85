#include "blob/blob.h"

#include <inttypes.h>

#include "base/bytes.h"

void *ck_blob_new(ck_scope *scope, size_t struct_size, const ck_blob_ops *ops, uint64_t size, ck_blob *const *inputs,
                  size_t input_count, ck_error *err)
{
	for (size_t i = 0; i < input_count; i++)
		if (!inputs[i])
			return NULL;
	ck_blob *blob = ck_alloc(&scope->arena, 1, struct_size + input_count * sizeof *inputs, err);
	if (!blob)
		return NULL;
	*blob = (ck_blob){ .ops = ops, .size = size, .grain = 1, .input_count = (uint32_t)input_count };
	if (input_count)
		blob->inputs = memcpy((char *)blob + struct_size, inputs, input_count * sizeof *inputs);
	return blob;
}

uint64_t ck_blob_piece(const ck_blob *blob, uint64_t unit)
{
	uint64_t step = ck_lcm(blob->grain, unit), piece = blob->piece ? blob->piece : CK_PIECE_BYTES;
	return ck_max(piece - piece % step, step);
}

int ck_blob_check_range(const ck_blob *blob, uint64_t offset, uint64_t size, ck_error *err)
{
	uint64_t end;
	if (ck_fits(offset, size, blob->size))
		return 0;
	if (!ck_add(offset, size, &end))
		return ck_fail(err, "%" PRIu64 " bytes at offset %" PRIu64 " overflow: out of range", size, offset);
	return ck_fail(err,
	               "needs %" PRIu64 " bytes at offset %" PRIu64 ", but there are only %" PRIu64
	               " (truncated? %" PRIu64 " missing)",
	               size, offset, blob->size, end - blob->size);
}

static int label_error(const ck_blob *blob, ck_error *err)
{
	if (blob->tensor_label)
		ck_context(err, "tensor '%s'", blob->tensor_label);
	return blob->file_label ? ck_context(err, "%s", blob->file_label) : -1;
}

static int read_grains(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	uint64_t start = offset - offset % blob->grain;
	uint64_t end = ck_min(offset + size + ck_padding(offset + size, blob->grain), blob->size);
	if (end - start == size)
		return blob->ops->read(blob, offset, size, out, scratch, err);
	char *whole = ck_scratch_take(scratch, end - start, err);
	if (!whole || blob->ops->read(blob, start, end - start, whole, scratch, err) < 0)
		return -1;
	memcpy(out, whole + (offset - start), size);
	return 0;
}

int ck_blob_read(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	if (ck_blob_check_range(blob, offset, size, err) < 0)
		return label_error(blob, err);
	if (!size)
		return 0;
	ck_scratch own = { 0 };
	if (!scratch)
		scratch = &own;
	size_t depth = scratch->depth;
	int status = read_grains(blob, offset, size, out, scratch, err);
	scratch->depth = depth;
	if (scratch == &own)
		ck_scratch_free(&own);
	return status < 0 ? label_error(blob, err) : 0;
}

int ck_blob_send(ck_blob *blob, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent, ck_error *err)
{
	*sent = 0;
	return blob->ops->send && blob->ops->send(blob, offset, size, sink, sent, err) < 0 ? label_error(blob, err) : 0;
}

/* Unordered inputs are announced first, so that a pipe knows to spool an ordered input that arrives before them. */
void ck_blob_expect(ck_blob *blob, bool in_order)
{
	blob->read_once = blob->passes++ == 0 && in_order;
	if (blob->ops->prefetch) {
		blob->ops->prefetch(blob);
		return;
	}
	if (blob->ops->expect) {
		blob->ops->expect(blob, in_order);
		return;
	}
	for (size_t i = blob->ordered_inputs; i < blob->input_count; i++)
		ck_blob_expect(blob->inputs[i], false);
	for (size_t i = 0; i < blob->ordered_inputs; i++)
		ck_blob_expect(blob->inputs[i], in_order);
}

void ck_blob_release(ck_blob *blob)
{
	if (blob->passes)
		blob->passes--;
	if (!blob->passes && blob->ops->release)
		blob->ops->release(blob);
	for (size_t i = 0; i < blob->input_count; i++)
		ck_blob_release(blob->inputs[i]);
}

static void release_one(void *context)
{
	ck_blob *blob = context;
	blob->ops->release(blob);
}

ck_blob *ck_blob_release_at_end(ck_scope *scope, ck_blob *blob, ck_error *err)
{
	return ck_arena_defer(&scope->arena, release_one, blob, err) < 0 ? NULL : blob;
}

static int refuse_expansion(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)offset, (void)size, (void)out, (void)scratch;
	return ck_fail(err,
	               "expands a few stored bytes to %" PRIu64 ", past the limit of 1 GiB for all such tensors; "
	               "leave it out with ck-select",
	               blob->size);
}

/* Does nothing, but op/measure.c stops at the first failed read of a blob that has `expect`, and so does not step
 * through the terabytes left. */
static void expect_refusal(ck_blob *blob, bool in_order)
{
	(void)blob, (void)in_order;
}

ck_blob *ck_blob_limit_expansion(ck_scope *scope, ck_blob *blob, uint64_t stored, ck_error *err)
{
	enum { MAX_EXPANDED_BYTES = 1 << 30 };
	static const ck_blob_ops refusing = { .read = refuse_expansion, .expect = expect_refusal };
	if (!blob || blob->size <= stored)
		return blob;
	if (blob->size - stored > MAX_EXPANDED_BYTES - scope->expanded)
		return ck_blob_new(scope, sizeof(ck_blob), &refusing, blob->size, NULL, 0, err);
	scope->expanded += blob->size - stored;
	return blob;
}

int ck_blob_spool(ck_blob *blob, int fd, ck_scratch *scratch, ck_error *err)
{
	uint64_t piece = ck_blob_piece(blob, 1);
	void *buffer = ck_scratch_take(scratch, piece, err);
	if (!buffer)
		return -1;
	if (blob->ops->prefetch)
		blob->ops->prefetch(blob);
	for (uint64_t at = 0; at < blob->size; at += piece) {
		size_t size = ck_min(piece, blob->size - at);
		if (ck_blob_read(blob, at, size, buffer, scratch, err) < 0 ||
		    ck_write_spool(fd, at, buffer, size, err) < 0)
			return -1;
	}
	return 0;
}
