/* A stream in a file, where every offset follows from the manifest. */
#include <inttypes.h>

#include "format/stream/stream.h"

/* A tensor's bytes, without the frame headers between them. */
typedef struct framed_blob {
	ck_blob blob;
	uint64_t start;
} framed_blob;

static uint64_t place_of(const ck_blob *blob, uint64_t offset)
{
	return ((const framed_blob *)blob)->start + offset + (offset / CK_FRAME_BYTES + 1) * CK_RECORD_BYTES;
}

static uint64_t run_at(uint64_t offset, uint64_t size)
{
	return ck_min(size, CK_FRAME_BYTES - offset % CK_FRAME_BYTES);
}

static int read_framed(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	for (size_t done = 0, run; done < size; done += run) {
		run = run_at(offset + done, size - done);
		if (ck_blob_read(blob->inputs[0], place_of(blob, offset + done), run, (char *)out + done, scratch,
		                 err) < 0)
			return -1;
	}
	return 0;
}

static int send_framed(ck_blob *blob, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent, ck_error *err)
{
	for (uint64_t run = 0, moved = 0; *sent < size && moved == run; *sent += moved) {
		run = run_at(offset + *sent, size - *sent);
		if (ck_blob_send(blob->inputs[0], place_of(blob, offset + *sent), run, sink, &moved, err) < 0)
			return -1;
	}
	return 0;
}

/* Gives each present tensor its data, and advances `offset` to END. */
static int place_tensors(ck_reader *reader, const bool *present, uint64_t *offset, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_framed, .send = send_framed };
	for (size_t i = 0; i < reader->manifest->count; i++) {
		ck_tensor *tensor = reader->manifest->tensors[i];
		if (!present[i])
			continue;
		framed_blob *framed =
			ck_blob_new(reader->scope, sizeof *framed, &ops, tensor->bytes, &reader->file, 1, err);
		if (!framed)
			return -1;
		framed->start = *offset;
		tensor->data = &framed->blob;
		uint64_t frames = (tensor->bytes + CK_FRAME_BYTES - 1) / CK_FRAME_BYTES;
		*offset += frames * CK_RECORD_BYTES + ck_stream_aligned(tensor->bytes);
	}
	return 0;
}

static int attach_checksums(ck_reader *reader, uint64_t offset, ck_error *err)
{
	ck_manifest *manifest = reader->manifest;
	uint32_t *crcs = ck_alloc(manifest->arena, manifest->count, sizeof *crcs, err);
	if (!crcs || ck_blob_read(reader->file, offset, manifest->count * sizeof *crcs, crcs, NULL, err) < 0)
		return -1;
	for (size_t i = 0; i < manifest->count; i++) {
		ck_tensor *tensor = manifest->tensors[i];
		if (!tensor->data)
			continue;
		tensor->data = ck_blob_checked(reader->scope, tensor->data, CK_CRC32, crcs[i], reader->name, err);
		if (!tensor->data)
			return -1;
	}
	return 0;
}

static int read_end(ck_reader *reader, uint64_t offset, ck_error *err)
{
	ck_frame_header found, end = ck_end_header(reader->manifest, reader->manifest->checksummed);
	uint64_t total = offset + sizeof end + ck_stream_aligned(end.size), size = reader->file->size;
	if (size < total)
		return ck_fail(err, "the stream is truncated: %" PRIu64 " of its %" PRIu64 " bytes are missing",
		               total - size, total);
	if (ck_blob_read(reader->file, offset, sizeof found, &found, NULL, err) < 0)
		return -1;
	if (!ck_accept_header(reader->manifest, &found, end))
		return ck_fail(err, "the stream has no END: it is damaged, or the program that wrote it failed");
	if (size > total)
		return ck_fail(err, "%" PRIu64 " bytes follow the stream's END (give streams as separate files)",
		               size - total);
	return reader->manifest->checksummed ? attach_checksums(reader, offset + sizeof end, err) : 0;
}

const bool *ck_stream_open(ck_reader *reader, const ck_preamble *preamble, const void *bytes, ck_error *err)
{
	if (preamble->parts) {
		ck_provenance *provenance = ck_alloc(&reader->scope->arena, 1, sizeof *provenance, err);
		if (!provenance)
			return NULL;
		*provenance = (ck_provenance){ .place = preamble->place, .edition = preamble->edition };
		reader->manifest->provenance = provenance;
	}
	return ck_stream_decode(reader, preamble, bytes, err);
}

static int read_saved(ck_reader *reader, ck_error *err)
{
	ck_preamble preamble;
	if (ck_blob_read(reader->file, 0, sizeof preamble, &preamble, NULL, err) < 0)
		return -1;
	if (ck_stream_check_preamble(&preamble, err) < 0) {
		err->kind = CK_ERROR_FAILED; /* unlike on a pipe, the user has seen no earlier message */
		return -1;
	}
	if (ck_blob_check_range(reader->file, sizeof preamble, preamble.manifest_bytes, err) < 0)
		return ck_context(err, "manifest");
	void *bytes = ck_alloc(&reader->scope->arena, 1, preamble.manifest_bytes, err);
	if (!bytes || ck_blob_read(reader->file, sizeof preamble, preamble.manifest_bytes, bytes, NULL, err) < 0)
		return -1;
	const bool *present = ck_stream_open(reader, &preamble, bytes, err);
	uint64_t offset = sizeof preamble + preamble.manifest_bytes;
	return present && place_tensors(reader, present, &offset, err) == 0 ? read_end(reader, offset, err) : -1;
}

static bool recognises(const ck_probe *probe)
{
	return probe->size >= 4 &&
	       memcmp(probe->head, CK_STREAM_MAGIC, ck_min(probe->size, CK_STREAM_MAGIC_BYTES)) == 0;
}

const ck_format ck_format_stream = { "stream", recognises, read_saved };
