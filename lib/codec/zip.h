/* Reading zip archives: zip64 too, with members that are stored or deflated. Messages name the member, not the file. */
#ifndef CK_CODEC_ZIP_H
#define CK_CODEC_ZIP_H

#include "base/map.h"
#include "blob/blob.h"

typedef struct ck_zip_member {
	const char *name; /* terminated, though it may hold a NUL */
	uint64_t size, packed_size, header_offset;
	uint32_t crc;
	uint16_t name_size, method, flags;
	bool repeated; /* another member has the same name, so neither can be read */
} ck_zip_member;

typedef struct ck_zip {
	ck_blob *file;
	ck_zip_member *members; /* in the directory's order */
	size_t count;
	bool crc_optional; /* the caller's to set: a CRC of 0 means that the writer computed none */
	ck_map names;
	ck_arena arena;
} ck_zip;

/* Whether a file starts as a zip archive does. */
bool ck_zip_recognises(const uint8_t *head, size_t size);
/* Reads the directory. After a failure the ck_zip is empty, and closing it is harmless. */
int ck_zip_open(ck_zip *zip, ck_blob *file, ck_error *err) CK_MUST_USE;
void ck_zip_close(ck_zip *zip);
/* NULL if there is no such member. */
const ck_zip_member *ck_zip_find(const ck_zip *zip, const char *name);

/* In a remote file, has each member's header and `extra` more bytes fetched, side by side. */
void ck_zip_prefetch_headers(const ck_zip *zip, size_t extra);
/* A member's contents, which outlive the ck_zip. The CRC of a deflated member is always checked, and that of a stored
 * one if `verify`; without it, a stored member is a plain slice of the file. A CRC error from ck_scope_finish starts
 * with `file_name` and the member's, unless that is NULL. */
ck_blob *ck_zip_blob(const ck_zip *zip, const ck_zip_member *member, bool verify, ck_scope *scope,
                     const char *file_name, ck_error *err);
/* The same, for what follows a start that the caller has read already. */
ck_blob *ck_zip_blob_after(const ck_zip *zip, const ck_zip_member *member, const void *start, size_t start_size,
                           bool verify, ck_scope *scope, const char *file_name, ck_error *err);
/* Appends the first `size` bytes of a member, or all of a shorter one. Checks the CRC if that is all of it. */
int ck_zip_read(const ck_zip *zip, const ck_zip_member *member, size_t size, ck_buffer *out, ck_error *err) CK_MUST_USE;

#endif
