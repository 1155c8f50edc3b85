/* One thread's working memory: a stack of buffers that are kept between reads. A zeroed one is empty. */
#ifndef CK_BLOB_SCRATCH_H
#define CK_BLOB_SCRATCH_H

#include "base/buffer.h"

typedef struct ck_scratch {
	ck_buffer levels;
	size_t depth;
} ck_scratch;

/* Not zeroed, aligned to 64 bytes, and valid until the blob's `read` returns: ck_blob_read pops what it took. */
void *ck_scratch_take(ck_scratch *scratch, size_t size, ck_error *err);
void ck_scratch_free(ck_scratch *scratch);

#endif
