#include "format/reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"
#include "os/path.h"

/* Limits the total size of names: many formats store a shared prefix once, so a small file can stand for very long
 * ones. */
enum { MAX_NAME_MIB = 256, NAMES_SHOWN = 3, NAME_BYTES_SHOWN = 60 };

ck_tensor *ck_reader_add(ck_reader *reader, const char *name, size_t name_size, ck_dtype dtype, size_t rank,
                         const uint64_t *shape, ck_error *err)
{
	ck_arena *arena = &reader->scope->arena;
	const char *copy = ck_copy(arena, name, ck_min(name_size, CK_MAX_NAME_BYTES), err);
	if (!copy)
		return NULL;
	ck_tensor *tensor = NULL;
	reader->name_bytes += name_size;
	if (name_size > CK_MAX_NAME_BYTES)
		ck_fail(err, "its name has %zu bytes, and the limit is %d", name_size, CK_MAX_NAME_BYTES);
	else if (reader->name_bytes > (size_t)MAX_NAME_MIB << 20)
		ck_fail(err, "the names so far are over the limit of %d MiB", MAX_NAME_MIB);
	else if (strlen(copy) != name_size)
		ck_fail(err, "its name holds a NUL byte");
	else
		tensor = ck_tensor_new(arena, dtype, rank, shape, err);
	if (!tensor) {
		ck_context(err, "tensor '%s'", copy);
		return NULL;
	}
	tensor->name = copy;
	tensor->origin = reader->name;
	return ck_manifest_append(reader->manifest, tensor, err) < 0 ? NULL : tensor;
}

int ck_reader_add_opaque(ck_reader *reader, const char *name, size_t name_size, size_t rank, const uint64_t *shape,
                         ck_error *err)
{
	if (err->kind != CK_ERROR_UNREADABLE)
		return ck_context(err, "tensor '%.*s'", (int)ck_min(name_size, CK_MAX_NAME_BYTES), name);
	ck_tensor *tensor = ck_reader_add(reader, name, name_size, CK_OPAQUE, rank, shape, err);
	if (!tensor || !(tensor->why_opaque = ck_copy(&reader->scope->arena, err->message, strlen(err->message), err)))
		return -1;
	if (reader->opaque_count < NAMES_SHOWN)
		ck_note(reader->scope, "%s: tensor '%s' can only be listed: %s", reader->name, tensor->name,
		        err->message);
	else if (reader->opaque_count == NAMES_SHOWN)
		ck_note(reader->scope, "%s: more tensors can only be listed; ck-list shows them as opaque",
		        reader->name);
	reader->opaque_count++;
	return 0;
}

int ck_reader_place(ck_reader *reader, ck_tensor *tensor, ck_blob *within, uint64_t offset, ck_error *err)
{
	tensor->data = ck_blob_slice(reader->scope, within, offset, tensor->bytes, err);
	return tensor->data ? 0 : ck_context(err, "tensor '%s'", tensor->name);
}

int ck_check_complete(const ck_blob *file, uint64_t size, ck_error *err)
{
	if (file->size >= size)
		return 0;
	return ck_fail(err, "truncated: %" PRIu64 " byte%s missing (the file has %" PRIu64 " of %" PRIu64 ")",
	               size - file->size, size - file->size == 1 ? " is" : "s are", file->size, size);
}

int ck_scan_name(ck_scanner *in, size_t width, ck_buffer *name, ck_error *err)
{
	uint64_t size;
	if (ck_scan_uint(in, width, &size, err) < 0)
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

ck_blob *ck_from_big_endian(ck_scope *scope, ck_blob *stored, ck_dtype dtype, ck_error *err)
{
	return ck_blob_swapped(scope, stored, ck_dtype_block_bytes(dtype == CK_C64 ? CK_F32 : dtype), err);
}

bool ck_path_leaves_folder(const char *path)
{
	return path[0] == '/' || ck_is_url(path) || strcmp(path, "..") == 0 || ck_starts_with(path, "../") ||
	       strstr(path, "/../") || ck_ends_with(path, "/..");
}

/* Raw weights have no magic number, so a Git LFS pointer left in their place could pass for data. */
ck_blob *ck_reader_open_data(ck_reader *reader, const char *path, ck_error *err)
{
	char head[sizeof CK_LFS_POINTER_START] = { 0 };
	ck_blob *file = ck_blob_open(reader->scope, path, err);
	if (!file)
		return NULL;
	if (ck_blob_read(file, 0, ck_min(file->size, sizeof head - 1), head, NULL, err) < 0)
		ck_context(err, "%s", path);
	else if (strcmp(head, CK_LFS_POINTER_START) == 0)
		ck_fail(err, "%s: " CK_LFS_POINTER_MESSAGE, path);
	else
		return file;
	return NULL;
}

/* A long name keeps its end, where names that are alike differ. */
void ck_tally_add(ck_tally *tally, const char *name, size_t size)
{
	size_t used = strlen(tally->names), shown = ck_min(size, NAME_BYTES_SHOWN), room = sizeof tally->names - used;
	if (tally->count < NAMES_SHOWN)
		snprintf(tally->names + used, room, "%s%s%.*s", tally->count ? ", " : "", shown < size ? "..." : "",
		         (int)shown, name + (size - shown));
	else if (tally->count == NAMES_SHOWN)
		snprintf(tally->names + used, room, ", ...");
	tally->count++;
}

void ck_reader_note_skipped(ck_reader *reader, const ck_tally *tally, const char *what)
{
	if (tally->count)
		ck_note(reader->scope, "%s: skipped %zu %s: %s", reader->name, tally->count, what, tally->names);
}
