#include "format/reader.h"

#include <stdio.h>

#include "base/bytes.h"

ck_tensor *ck_reader_add(ck_reader *reader, const char *name, size_t name_size, ck_dtype dtype, size_t rank,
                         const uint64_t *shape, ck_error *err)
{
	ck_arena *arena = &reader->scope->arena;
	const char *copy = ck_copy(arena, name, ck_min(name_size, CK_MAX_NAME_BYTES), err);
	if (!copy)
		return NULL;
	ck_tensor *tensor = NULL;
	if (name_size > CK_MAX_NAME_BYTES)
		ck_fail(err, "its name has %zu bytes, and the limit is %d", name_size, CK_MAX_NAME_BYTES);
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

int ck_reader_place(ck_reader *reader, ck_tensor *tensor, ck_blob *within, uint64_t offset, ck_error *err)
{
	tensor->data = ck_blob_slice(reader->scope, within, offset, tensor->bytes, err);
	return tensor->data ? 0 : ck_context(err, "tensor '%s'", tensor->name);
}

enum { NAMES_SHOWN = 3, NAME_BYTES_SHOWN = 60 };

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
