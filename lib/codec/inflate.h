/* Raw deflate streams as blobs. */
#ifndef CK_CODEC_INFLATE_H
#define CK_CODEC_INFLATE_H

#include "blob/blob.h"

/* The `size` bytes that `packed` inflates to. One thread at a time may read it, and a read that goes backwards starts
 * over, so it belongs under ck_blob_forward. Holds memory only between its first byte and its last. */
ck_blob *ck_blob_inflated(ck_scope *scope, ck_blob *packed, uint64_t size, ck_error *err);

#endif
