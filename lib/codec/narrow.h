#ifndef CK_CODEC_NARROW_H
#define CK_CODEC_NARROW_H

#include "blob/blob.h"

/* `count` integers of 2 or 4 bits, packed from the low end of each byte, as one byte each. `in` must hold them all. */
ck_blob *ck_blob_widened(ck_scope *scope, ck_blob *in, unsigned bits, bool is_signed, uint64_t count, ck_error *err);

#endif
