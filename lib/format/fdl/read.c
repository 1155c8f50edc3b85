#include <inttypes.h>

#include "base/bytes.h"
#include "format/fdl/fdl.h"
#include "format/formats.h"

static bool recognises(const ck_probe *probe)
{
	return probe->size >= FDL_FIELD && ck_load32(probe->head) == FDL_MAGIC;
}

static int read_shape(ck_scanner *in, uint64_t *rank, uint64_t *shape, ck_error *err)
{
	if (ck_scan_uint(in, FDL_FIELD, rank, err) < 0)
		return -1;
	if (*rank > CK_MAX_RANK)
		return ck_fail(err, "%" PRIu64 " dimensions exceed the limit of %d", *rank, CK_MAX_RANK);
	for (size_t axis = 0; axis < *rank; axis++) {
		if (ck_scan_uint(in, FDL_FIELD, &shape[axis], err) < 0)
			return -1;
	}
	return 0;
}

static int read_tensor(ck_reader *reader, ck_scanner *in, ck_buffer *name, ck_error *err)
{
	uint64_t rank, shape[CK_MAX_RANK];
	if (ck_scan_name(in, FDL_FIELD, name, err) < 0)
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
	if (ck_scan_uint(in, FDL_FIELD, &version, err) < 0)
		return -1;
	if (version != FDL_VERSION)
		return ck_fail(err, "fdl version %" PRIu64 " is not supported (%d is)", version, FDL_VERSION);
	if (ck_scan_uint(in, FDL_FIELD, &count, err) < 0)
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
	ck_scanner in = { .blob = reader->file, .offset = FDL_FIELD };
	ck_buffer name = { 0 };
	int status = read_tensors(reader, &in, &name, err);
	ck_buffer_free(&name);
	ck_scanner_free(&in);
	return status;
}

const ck_format ck_format_fdl = { .name = "fdl", .recognises = recognises, .read = read_fdl };
