/* The preamble and the manifest, to and from bytes. */
#include <inttypes.h>

#include "base/cursor.h"
#include "format/stream/links.h"
#include "format/stream/stream.h"

enum { PRESENT = 1 };

static void put_name(ck_buffer *out, const char *name)
{
	ck_put_uint(out, strlen(name), 4);
	ck_put_text(out, name);
}

static void put_tensor(ck_buffer *out, const ck_tensor *tensor, const ck_map *places)
{
	put_name(out, tensor->name);
	ck_put_uint(out, (uint64_t)tensor->dtype, 2);
	ck_put_uint(out, (tensor->data ? PRESENT : 0) | ck_link_flag(tensor), 1);
	ck_put_uint(out, tensor->rank, 1);
	ck_put(out, tensor->shape, tensor->rank * sizeof *tensor->shape);
	ck_put_link(out, tensor, places);
}

int ck_stream_encode(const ck_manifest *manifest, ck_buffer *out, ck_error *err)
{
	ck_map places = { 0 };
	if (ck_manifest_places(manifest, &places, err) < 0) {
		ck_map_free(&places);
		return -1;
	}
	ck_put_uint(out, ck_meta_count(&manifest->meta), 4);
	ck_put_uint(out, manifest->count, 4);
	for (size_t i = 0; i < ck_meta_count(&manifest->meta); i++) {
		ck_value value = ck_meta_value(&manifest->meta, i);
		put_name(out, ck_meta_key(&manifest->meta, i));
		ck_put_uint(out, (uint64_t)value.type, 4);
		ck_put(out, value.data, value.size);
	}
	for (size_t i = 0; i < manifest->count; i++)
		put_tensor(out, manifest->tensors[i], &places);
	ck_map_free(&places);
	ck_put_zeros(out, ck_padding(out->size, CK_RECORD_BYTES));
	if (out->size > CK_MAX_MANIFEST_BYTES)
		return ck_fail(err, "the names and metadata take %zu bytes, and the limit is %d", out->size,
		               CK_MAX_MANIFEST_BYTES);
	return ck_buffer_check(out, err);
}

int ck_stream_check_preamble(const ck_preamble *preamble, ck_error *err)
{
	if (preamble->version != CK_STREAM_VERSION)
		return ck_fail(err, "is a ck stream of version %" PRIu32 ", and this ck reads version %d",
		               preamble->version, CK_STREAM_VERSION);
	if (preamble->preamble_crc != ck_preamble_crc(preamble))
		return ck_fail(err, "the stream's preamble is damaged: its CRC is wrong");
	if (preamble->flags & CK_STREAM_ABORTED)
		return ck_failure(ck_error_set(err, CK_ERROR_UPSTREAM, "the program that wrote this stream failed"));
	if (preamble->flags & ~(uint32_t)CK_STREAM_CHECKSUMS)
		return ck_fail(err, "the stream has flags 0x%" PRIx32 ", which need a later version of ck",
		               preamble->flags);
	if (preamble->manifest_bytes > CK_MAX_MANIFEST_BYTES || preamble->manifest_bytes % CK_RECORD_BYTES)
		return ck_fail(err, "a manifest of %" PRIu64 " bytes is unaligned or over the limit of %d",
		               preamble->manifest_bytes, CK_MAX_MANIFEST_BYTES);
	if (preamble->part > preamble->parts || (preamble->parts && !preamble->part))
		return ck_fail(err, "claims to be part %" PRIu32 " of %" PRIu32, preamble->part, preamble->parts);
	return 0;
}

static int fail_short(ck_error *err)
{
	return ck_fail(err, "the stream's manifest is shorter than its contents");
}

static int take_key(ck_cursor *in, ck_meta *meta, ck_error *err)
{
	size_t size = ck_take_uint(in, 4);
	const uint8_t *name = ck_take(in, size);
	uint64_t type = ck_take_uint(in, 4);
	if (in->overrun)
		return fail_short(err);
	const char *key = ck_copy(meta->arena, name, size, err);
	if (!key)
		return -1;
	if (strlen(key) != size || ck_meta_get(meta, key).type != CK_VALUE_NONE)
		return ck_fail(err, "key '%s' occurs twice or holds a NUL byte", key);
	ck_value value;
	if (ck_value_parse(type, in->at, in->left, &value, err) < 0)
		return ck_context(err, "key '%s'", key);
	ck_take(in, value.size);
	return ck_meta_borrow(meta, key, value, err);
}

static int take_tensor(ck_cursor *in, ck_reader *reader, bool *present, ck_buffer *places, ck_error *err)
{
	uint64_t shape[UINT8_MAX];
	size_t size = ck_take_uint(in, 4);
	const char *name = (const char *)ck_take(in, size);
	uint64_t dtype = ck_take_uint(in, 2), flags = ck_take_uint(in, 1), rank = ck_take_uint(in, 1);
	for (size_t axis = 0; axis < rank; axis++)
		shape[axis] = ck_take_uint(in, 8);
	if (in->overrun)
		return fail_short(err);
	ck_tensor *tensor = ck_reader_add(reader, name, size, (ck_dtype)dtype, rank, shape, err);
	if (!tensor)
		return -1;
	if (flags & ~(uint64_t)(PRESENT | CK_LINK_FLAGS))
		return ck_fail(err, "tensor '%s': has flags that need a later version of ck", tensor->name);
	*present = flags & PRESENT;
	if (ck_take_link(in, reader->manifest->arena, tensor, flags, places, err) < 0 && !in->overrun)
		return ck_context(err, "tensor '%s'", tensor->name);
	return in->overrun ? fail_short(err) : 0;
}

static int take_all(ck_cursor *in, ck_reader *reader, bool **present, ck_buffer *places, ck_error *err)
{
	ck_manifest *manifest = reader->manifest;
	uint64_t keys = ck_take_uint(in, 4), count = ck_take_uint(in, 4);
	if (in->overrun || count > in->left / 8)
		return fail_short(err);
	*present = ck_alloc(manifest->arena, count, sizeof **present, err);
	if (!*present)
		return -1;
	for (uint64_t i = 0; i < keys; i++)
		if (take_key(in, &manifest->meta, err) < 0)
			return -1;
	for (uint64_t i = 0; i < count; i++)
		if (take_tensor(in, reader, *present + i, places, err) < 0)
			return -1;
	if (in->left >= CK_RECORD_BYTES)
		return ck_fail(err, "the stream's manifest is longer than its contents");
	return ck_resolve_links(manifest, places, err) < 0 ? -1 : ck_manifest_index(manifest, err);
}

const bool *ck_stream_decode(ck_reader *reader, const ck_preamble *preamble, const void *bytes, ck_error *err)
{
	if (ck_crc(CK_CRC32, 0, bytes, preamble->manifest_bytes) != preamble->manifest_crc) {
		ck_fail(err, "the stream's manifest is damaged: its CRC is wrong");
		return NULL;
	}
	reader->manifest->part = preamble->part;
	reader->manifest->parts = preamble->parts;
	reader->manifest->fingerprint = preamble->fingerprint;
	reader->manifest->checksummed = preamble->flags & CK_STREAM_CHECKSUMS;
	ck_cursor in = ck_cursor_over(bytes, preamble->manifest_bytes);
	bool *present = NULL;
	ck_buffer places = { 0 };
	int status = take_all(&in, reader, &present, &places, err);
	ck_buffer_free(&places);
	return status < 0 ? NULL : present;
}
