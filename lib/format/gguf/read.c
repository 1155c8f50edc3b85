#include <inttypes.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "blob/scanner.h"
#include "format/formats.h"
#include "format/gguf/gguf.h"

enum {
	MAX_KEYS = 1 << 20,
	LEAST_KEY_BYTES = 8 + 4 + 1,
	LEAST_TENSOR_BYTES = 8 + 4 + 4 + 8,
};

typedef struct extent {
	uint64_t offset;
	ck_tensor *tensor;
} extent;

static bool recognises(const ck_probe *probe)
{
	return probe->size >= 4 && memcmp(probe->head, CK_GGUF_MAGIC, 4) == 0;
}

static int read_version(ck_scanner *in, ck_error *err)
{
	uint64_t version;
	if (ck_scan_skip(in, 4, err) < 0 || ck_scan_uint(in, 4, &version, err) < 0)
		return -1;
	if (version && !(version & 0xffffff))
		return ck_fail(err,
		               "is a big-endian GGUF, which ck does not read; convert it with gguf-convert-endian");
	if (version < 2 || version > CK_GGUF_VERSION)
		return ck_fail(err, "GGUF version %" PRIu64 " is not supported (2 and 3 are)", version);
	return 0;
}

static int read_count(ck_scanner *in, const char *what, uint64_t limit, uint64_t least_bytes, uint64_t *count,
                      ck_error *err)
{
	if (ck_scan_uint(in, 8, count, err) < 0)
		return -1;
	if (*count > limit)
		return ck_fail(err, "its count of %" PRIu64 " %s exceeds the limit of %" PRIu64, *count, what, limit);
	if (*count * least_bytes > ck_scan_left(in))
		return ck_fail(err, "is too short for its %" PRIu64 " %s (truncated?)", *count, what);
	return 0;
}

static int check_header_size(const ck_scanner *in, ck_error *err)
{
	return in->offset > CK_MAX_MANIFEST_BYTES ? ck_fail(err, "the header exceeds the limit of 512 MiB") : 0;
}

static int skip_values(ck_scanner *in, uint64_t type, uint64_t count, int depth, ck_error *err)
{
	if (type > CK_VALUE_F64)
		return ck_fail(err, "unknown value type %" PRIu64, type);
	if (depth > CK_MAX_VALUE_DEPTH)
		return ck_fail(err, "arrays are nested more than %d deep", CK_MAX_VALUE_DEPTH);
	if (count > ck_scan_left(in))
		return ck_fail(err, "the file is too short for %" PRIu64 " more values (truncated?)", count);
	size_t width = ck_value_width((ck_value_type)type);
	if (width)
		return ck_scan_skip(in, count * width, err) < 0 ? -1 : check_header_size(in, err);
	for (uint64_t i = 0; i < count; i++) {
		uint64_t item_type = 0, length;
		if ((type == CK_VALUE_ARRAY && ck_scan_uint(in, 4, &item_type, err) < 0) ||
		    ck_scan_uint(in, 8, &length, err) < 0)
			return -1;
		int status = type == CK_VALUE_ARRAY ? skip_values(in, item_type, length, depth + 1, err)
		                                    : ck_scan_skip(in, length, err);
		if (status < 0 || check_header_size(in, err) < 0)
			return -1;
	}
	return 0;
}

static int skip_keys(ck_scanner *in, uint64_t count, ck_error *err)
{
	ck_buffer key = { 0 };
	int status = 0;
	for (uint64_t i = 0, type; status == 0 && i < count; i++) {
		status = ck_scan_name(in, 8, &key, err);
		if (status == 0 && (ck_scan_uint(in, 4, &type, err) < 0 || skip_values(in, type, 1, 0, err) < 0))
			status = ck_context(err, "key '%s'", ck_buffer_text(&key));
	}
	ck_buffer_free(&key);
	return status;
}

static int take_key(ck_reader *reader, ck_cursor *in, ck_error *err)
{
	uint64_t size = ck_take_uint(in, 8);
	const uint8_t *name = ck_take(in, size);
	uint64_t type = ck_take_uint(in, 4);
	if (in->overrun)
		return ck_fail(err, "changed while it was being read");
	const char *key = ck_copy(&reader->scope->arena, name, size, err);
	if (!key)
		return -1;
	ck_meta *meta = &reader->manifest->meta;
	if (strlen(key) != size)
		return ck_fail(err, "key '%s' has a NUL byte in its name", key);
	if (ck_meta_get(meta, key).type != CK_VALUE_NONE)
		return ck_fail(err, "key '%s' occurs twice", key);
	ck_value value;
	if (ck_value_parse(type, in->at, in->left, &value, err) < 0)
		return ck_context(err, "key '%s'", key);
	ck_take(in, value.size);
	return ck_meta_borrow(meta, key, value, err);
}

/* Nothing gives the metadata's size, so it is measured first. Then one copy of its bytes serves as all the values. */
static int read_keys(ck_reader *reader, ck_scanner *in, uint64_t count, ck_error *err)
{
	uint64_t start = in->offset;
	if (skip_keys(in, count, err) < 0)
		return -1;
	size_t size = in->offset - start;
	void *bytes = ck_alloc(&reader->scope->arena, size + 1, 1, err);
	if (!bytes || ck_blob_read(reader->file, start, size, bytes, NULL, err) < 0)
		return -1;
	ck_cursor cursor = ck_cursor_over(bytes, size);
	for (uint64_t i = 0; i < count; i++) {
		if (take_key(reader, &cursor, err) < 0)
			return -1;
	}
	return 0;
}

typedef struct description {
	uint64_t rank, shape[CK_MAX_RANK], type, offset;
} description;

static int read_description(ck_scanner *in, description *out, ck_error *err)
{
	if (ck_scan_uint(in, 4, &out->rank, err) < 0)
		return -1;
	if (out->rank > CK_MAX_RANK)
		return ck_fail(err, "%" PRIu64 " dimensions exceed the limit of %d", out->rank, CK_MAX_RANK);
	for (size_t axis = out->rank; axis--;) {
		if (ck_scan_uint(in, 8, &out->shape[axis], err) < 0)
			return -1;
	}
	if (ck_scan_uint(in, 4, &out->type, err) < 0 || ck_scan_uint(in, 8, &out->offset, err) < 0)
		return -1;
	return out->offset > CK_MAX_BYTES ? ck_fail(err, "its offset is beyond any file") : check_header_size(in, err);
}

static int read_tensor(ck_reader *reader, ck_scanner *in, ck_buffer *name, extent *out, ck_error *err)
{
	if (ck_scan_name(in, 8, name, err) < 0)
		return ck_context(err, "tensor %zu", reader->manifest->count + 1);
	description found;
	if (read_description(in, &found, err) < 0)
		return ck_context(err, "tensor '%s'", ck_buffer_text(name));
	ck_meta *meta = &reader->manifest->meta;
	ck_dtype dtype = ck_dtype_from_ggml(found.type);
	if (dtype == CK_F8_E4M3 && !ck_gguf_keeps_fp8(meta) &&
	    ck_meta_set_uint(meta, CK_GGUF_KEEP_FP8, CK_VALUE_U8, 1, err) < 0)
		return -1;
	out->offset = found.offset;
	if (dtype == CK_NO_DTYPE) {
		ck_fail_unreadable(err,
		                   "unknown dtype %" PRIu64 " (one that ggml has removed, a newer one, or a fork's)",
		                   found.type);
		if (ck_reader_add_opaque(reader, ck_buffer_text(name), name->size, found.rank, found.shape, err) < 0)
			return -1;
		out->tensor = reader->manifest->tensors[reader->manifest->count - 1];
		return 0;
	}
	out->tensor = ck_reader_add(reader, name->data, name->size, dtype, found.rank, found.shape, err);
	return out->tensor ? 0 : -1;
}

static int compare_extents(const void *a, const void *b)
{
	const extent *x = a, *y = b;
	if (x->offset != y->offset)
		return x->offset < y->offset ? -1 : 1;
	return (x->tensor->bytes > y->tensor->bytes) - (x->tensor->bytes < y->tensor->bytes);
}

/* Checks the tensors' offsets, which alone can show that the writer used another alignment, or another meaning for a
 * dtype's number. Sets `size` to the end of the last tensor's bytes. */
static int check_layout(ck_reader *reader, extent *extents, size_t count, uint64_t alignment, uint64_t *size,
                        ck_error *err)
{
	qsort(extents, count, sizeof *extents, compare_extents);
	const ck_tensor *previous = NULL;
	uint64_t unused = 0;
	*size = 0;
	for (const extent *at = extents; at < extents + count; at++) {
		if (!at->tensor->bytes)
			continue;
		if (at->offset % alignment)
			return ck_fail(
				err, "tensor '%s': its offset %" PRIu64 " is not a multiple of the alignment, %" PRIu64,
				at->tensor->name, at->offset, alignment);
		if (previous && at->offset < *size)
			return ck_fail(err, "tensors '%s' and '%s' overlap", previous->name, at->tensor->name);
		unused += at->offset - *size - ck_padding(*size, alignment);
		*size = at->offset + at->tensor->bytes;
		previous = at->tensor;
	}
	if (unused && !reader->opaque_count && *size <= reader->file->size)
		ck_note(reader->scope,
		        "%s: %" PRIu64 " bytes between the tensors belong to none; ggml refuses such a file",
		        reader->name, unused);
	return 0;
}

static int place_tensors(ck_reader *reader, extent *extents, size_t count, uint64_t header_size, ck_error *err)
{
	uint64_t alignment, size;
	if (ck_gguf_alignment(&reader->manifest->meta, &alignment, err) < 0 ||
	    check_layout(reader, extents, count, alignment, &size, err) < 0)
		return -1;
	/* The padding after the last bytes may be absent. */
	uint64_t start = header_size + ck_padding(header_size, alignment), end = start + size;
	if (size && ck_check_complete(reader->file, end, err) < 0)
		return -1;
	for (const extent *at = extents; at < extents + count; at++) {
		uint64_t offset = at->tensor->bytes ? start + at->offset : 0;
		if (at->tensor->dtype != CK_OPAQUE &&
		    ck_reader_place(reader, at->tensor, reader->file, offset, err) < 0)
			return -1;
	}
	end += ck_padding(end, alignment);
	if (reader->file->size > end && !reader->opaque_count)
		ck_note(reader->scope, "%s: ignored %" PRIu64 " bytes after the end of the GGUF", reader->name,
		        reader->file->size - end);
	return 0;
}

static int read_tensors(ck_reader *reader, ck_scanner *in, size_t count, ck_error *err)
{
	extent *extents = calloc(count + 1, sizeof *extents);
	if (!extents)
		return ck_fail_memory(err);
	ck_buffer name = { 0 };
	int status = 0;
	for (size_t i = 0; status == 0 && i < count; i++)
		status = read_tensor(reader, in, &name, &extents[i], err);
	if (status == 0)
		status = place_tensors(reader, extents, count, in->offset, err);
	ck_buffer_free(&name);
	free(extents);
	return status;
}

static int read_gguf(ck_reader *reader, ck_error *err)
{
	ck_scanner in = { .blob = reader->file };
	uint64_t tensors, keys;
	bool failed = read_version(&in, err) < 0 ||
	              read_count(&in, "tensors", CK_MAX_TENSORS, LEAST_TENSOR_BYTES, &tensors, err) < 0 ||
	              read_count(&in, "metadata keys", MAX_KEYS, LEAST_KEY_BYTES, &keys, err) < 0 ||
	              read_keys(reader, &in, keys, err) < 0 || read_tensors(reader, &in, tensors, err) < 0;
	ck_scanner_free(&in);
	return failed ? -1 : 0;
}

const ck_format ck_format_gguf = { .name = "gguf", .recognises = recognises, .read = read_gguf };
