/* fastnn's fdl, in little-endian u32s: the magic, the version and the count; then for each tensor the length of its
 * name, the name, the rank, the dimensions, and the f32 values. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "blob/scanner.h"
#include "format/formats.h"

enum { MAGIC = 0x46444c00, VERSION = 1, FIELD = 4 };

static bool recognises(const ck_probe *probe)
{
	return probe->size >= FIELD && ck_load32(probe->head) == MAGIC;
}

static int read_shape(ck_scanner *in, uint64_t *rank, uint64_t *shape, ck_error *err)
{
	if (ck_scan_uint(in, FIELD, rank, err) < 0)
		return -1;
	if (*rank > CK_MAX_RANK)
		return ck_fail(err, "%" PRIu64 " dimensions exceed the limit of %d", *rank, CK_MAX_RANK);
	for (size_t axis = 0; axis < *rank; axis++) {
		if (ck_scan_uint(in, FIELD, &shape[axis], err) < 0)
			return -1;
	}
	return 0;
}

static int read_name(ck_scanner *in, ck_buffer *name, ck_error *err)
{
	uint64_t size;
	if (ck_scan_uint(in, FIELD, &size, err) < 0)
		return -1;
	if (size > CK_MAX_NAME_BYTES)
		return ck_fail(err, "a name of %" PRIu64 " bytes exceeds the limit of %d", size, CK_MAX_NAME_BYTES);
	const uint8_t *text = ck_scan(in, size, err);
	if (!text)
		return -1;
	name->size = 0;
	ck_put(name, text, size);
	return ck_buffer_check(name, err);
}

static int read_tensor(ck_reader *reader, ck_scanner *in, ck_buffer *name, ck_error *err)
{
	uint64_t rank, shape[CK_MAX_RANK];
	if (read_name(in, name, err) < 0)
		return ck_context(err, "tensor %zu", reader->manifest->count + 1);
	if (read_shape(in, &rank, shape, err) < 0)
		return ck_context(err, "tensor '%s'", ck_buffer_text(name));
	ck_tensor *tensor = ck_reader_add(reader, name->data, name->size, CK_F32, rank, shape, err);
	if (!tensor || ck_reader_place(reader, tensor, reader->file, in->offset, err) < 0)
		return -1;
	in->offset += tensor->bytes;
	return 0;
}

static int read_tensors(ck_reader *reader, ck_scanner *in, ck_buffer *name, ck_error *err)
{
	uint64_t version, count;
	if (ck_scan_uint(in, FIELD, &version, err) < 0)
		return -1;
	if (version != VERSION)
		return ck_fail(err, "fdl version %" PRIu64 " is not supported (%d is)", version, VERSION);
	if (ck_scan_uint(in, FIELD, &count, err) < 0)
		return -1;
	if (count > CK_MAX_TENSORS)
		return ck_fail(err, "its count of %" PRIu64 " tensors exceeds the limit of %d", count, CK_MAX_TENSORS);
	for (uint64_t i = 0; i < count; i++) {
		if (read_tensor(reader, in, name, err) < 0)
			return -1;
	}
	if (ck_scan_left(in))
		return ck_fail(err, "has %" PRIu64 " bytes after its last tensor", ck_scan_left(in));
	return 0;
}

static int read_fdl(ck_reader *reader, ck_error *err)
{
	ck_scanner in = { .blob = reader->file, .offset = FIELD };
	ck_buffer name = { 0 };
	int status = read_tensors(reader, &in, &name, err);
	ck_buffer_free(&name);
	ck_scanner_free(&in);
	return status;
}

const ck_format ck_format_fdl = { .name = "fdl", .recognises = recognises, .read = read_fdl };

static bool holds(ck_dtype dtype)
{
	return dtype == CK_F32;
}

static int check_tensor(const ck_tensor *tensor, ck_error *err)
{
	if (!ck_utf8_valid(tensor->name, strlen(tensor->name)))
		return ck_fail(err, "tensor '%s': fdl needs names in UTF-8; use ck-rename", tensor->name);
	for (size_t axis = 0; axis < tensor->rank; axis++) {
		if (tensor->shape[axis] > UINT32_MAX)
			return ck_fail(err, "tensor '%s': a dimension of %" PRIu64 " exceeds fdl's 32 bits",
			               tensor->name, tensor->shape[axis]);
	}
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(ck_tensor *const *)a)->name, (*(ck_tensor *const *)b)->name);
}

static int arrange(ck_packer *packer, ck_error *err)
{
	ck_manifest *manifest = packer->manifest;
	for (size_t i = 0; i < manifest->count; i++) {
		if (check_tensor(manifest->tensors[i], err) < 0)
			return -1;
	}
	if (manifest->count)
		qsort((void *)manifest->tensors, manifest->count, sizeof *manifest->tensors, compare_names);
	manifest->indexed = false;
	size_t keys = ck_meta_count(&manifest->meta) - (ck_meta_get(&manifest->meta, "format").type != CK_VALUE_NONE);
	if (keys)
		ck_note(packer->scope, "left out %zu metadata key%s, as fdl has no metadata", keys, ck_plural(keys));
	return 0;
}

static int begin(ck_packer *packer, ck_error *err)
{
	const ck_manifest *manifest = packer->manifest;
	uint32_t header[] = { MAGIC, VERSION, (uint32_t)manifest->count };
	uint64_t size = sizeof header;
	for (size_t i = 0; i < manifest->count; i++) {
		const ck_tensor *tensor = manifest->tensors[i];
		size += FIELD * (2 + tensor->rank) + strlen(tensor->name) + tensor->bytes;
	}
	return ck_sink_reserve(packer->sink, size, err) < 0 ? -1
	                                                    : ck_sink_write(packer->sink, header, sizeof header, err);
}

static int begin_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	const ck_tensor *tensor = packer->manifest->tensors[index];
	uint32_t name_size = (uint32_t)strlen(tensor->name), shape[1 + CK_MAX_RANK] = { (uint32_t)tensor->rank };
	for (size_t axis = 0; axis < tensor->rank; axis++)
		shape[1 + axis] = (uint32_t)tensor->shape[axis];
	if (ck_sink_write(packer->sink, &name_size, FIELD, err) < 0 ||
	    ck_sink_write(packer->sink, tensor->name, name_size, err) < 0)
		return -1;
	return ck_sink_write(packer->sink, shape, FIELD * (1 + tensor->rank), err);
}

const ck_writer ck_writer_fdl = {
	.name = "fdl",
	.title = "fdl",
	.holds = holds,
	.arrange = arrange,
	.begin = begin,
	.begin_tensor = begin_tensor,
};
