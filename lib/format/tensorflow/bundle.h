/* The parts of the TensorBundle reader. PREFIX.index is a LevelDB table from names to protobuf entries, and
 * PREFIX.data-K-of-N hold the bytes. */
#ifndef CK_FORMAT_TENSORFLOW_BUNDLE_H
#define CK_FORMAT_TENSORFLOW_BUNDLE_H

#include "base/cursor.h"
#include "format/boxes.h"
#include "format/reader.h"

typedef struct ck_table_row {
	const char *key; /* terminated, but may hold NULs */
	size_t key_size;
	ck_cursor value;
} ck_table_row;

/* Stored CRCs are rotated and offset. */
static inline uint32_t ck_bundle_unmask(uint32_t masked)
{
	uint32_t rotated = masked - 0xa282ead8;
	return rotated >> 17 | rotated << 15;
}

/* table.c */
bool ck_table_has_footer(ck_blob *file);
/* Appends up to `limit` rows, in order. Their bytes live in `arena`. */
int ck_table_read(ck_blob *file, ck_arena *arena, size_t limit, ck_buffer *rows, ck_error *err) CK_MUST_USE;

/* slices.c */
/* Appends the key of the row that describes a slice. A length of UINT64_MAX is the whole axis. */
void ck_bundle_slice_key(ck_buffer *key, const ck_tensor *tensor, const ck_box *slice);

#endif
