/* Buffered, bounded parsing of a blob, for headers whose size is not known beforehand. */
#ifndef CK_BLOB_SCANNER_H
#define CK_BLOB_SCANNER_H

#include "blob/blob.h"

/* Start with { .blob = blob }. Set `offset` to seek. */
typedef struct ck_scanner {
	ck_blob *blob;
	uint64_t offset;
	ck_buffer window;
	uint64_t window_offset;
} ck_scanner;

/* The next `size` bytes, valid until the next call. Checks the size against the blob before it allocates. */
const uint8_t *ck_scan(ck_scanner *scanner, uint64_t size, ck_error *err);
/* A little-endian number of up to 8 bytes. */
int ck_scan_uint(ck_scanner *scanner, size_t size, uint64_t *value, ck_error *err) CK_MUST_USE;
int ck_scan_skip(ck_scanner *scanner, uint64_t size, ck_error *err) CK_MUST_USE;
void ck_scanner_free(ck_scanner *scanner);

static inline uint64_t ck_scan_left(const ck_scanner *scanner)
{
	return scanner->offset < scanner->blob->size ? scanner->blob->size - scanner->offset : 0;
}

#endif
