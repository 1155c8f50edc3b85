#ifndef CK_FORMAT_TRUNCATION_H
#define CK_FORMAT_TRUNCATION_H

#include <inttypes.h>

#include "blob/blob.h"

/* For a format whose header gives the size of the whole file: says how much of a download is missing. */
static inline int ck_check_complete(const ck_blob *file, uint64_t size, ck_error *err)
{
	if (file->size >= size)
		return 0;
	return ck_fail(err, "truncated: %" PRIu64 " byte%s missing (the file has %" PRIu64 " of %" PRIu64 ")",
	               size - file->size, size - file->size == 1 ? " is" : "s are", file->size, size);
}

#endif
