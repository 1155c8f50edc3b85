/* Decompressing a block that is all in memory. Each returns the bytes made, or -1 if the input is damaged or would
 * make more than `capacity`. */
#ifndef CK_CODEC_EXPAND_H
#define CK_CODEC_EXPAND_H

#include "base/cursor.h"

/* Deflate with zlib's header and checksum. */
int64_t ck_expand_zlib(ck_cursor in, uint8_t *out, size_t capacity);
int64_t ck_expand_lzf(ck_cursor in, uint8_t *out, size_t capacity);
/* What follows the length at the start of a Snappy block. */
int64_t ck_expand_snappy(ck_cursor in, uint8_t *out, size_t capacity);

#endif
