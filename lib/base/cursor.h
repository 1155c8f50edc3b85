/* Bounded reading of bytes in memory. A read past the end yields zero and sets `overrun`, which stays set, so a
 * parser checks once per record. */
#ifndef CK_BASE_CURSOR_H
#define CK_BASE_CURSOR_H

#include "base/bytes.h"

typedef struct ck_cursor {
	const uint8_t *at;
	size_t left;
	bool overrun;
} ck_cursor;

static inline ck_cursor ck_cursor_over(const void *data, size_t size)
{
	return (ck_cursor){ .at = data, .left = size };
}

/* NULL on overrun. */
static inline const uint8_t *ck_take(ck_cursor *cursor, uint64_t size)
{
	if (cursor->overrun || size > cursor->left) {
		cursor->overrun = true;
		return NULL;
	}
	const uint8_t *start = cursor->at;
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return start;
}

/* A little-endian number of up to 8 bytes. */
static inline uint64_t ck_take_uint(ck_cursor *cursor, size_t size)
{
	const uint8_t *at = ck_take(cursor, size);
	return at ? ck_load(at, size) : 0;
}

#endif
