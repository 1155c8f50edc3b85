/* Writing zip archives of stored members, in one pass and with no times, so a pipe gets the bytes that a file would.
 * Each member's data starts at a multiple of 64 bytes, to be fit for mmap. Zip64 is used only where it is needed. */
#ifndef CK_CODEC_ZIP_WRITER_H
#define CK_CODEC_ZIP_WRITER_H

#include "os/sink.h"

enum { CK_ZIP_MAX_NAME_BYTES = 65535 };

/* Start with { .sink = sink }, on a sink that has taken nothing yet. */
typedef struct ck_zip_writer {
	ck_sink *sink;
	ck_buffer directory, record;
	size_t count;
	size_t entry;  /* where the open member's entry starts in `directory` */
	uint64_t size; /* of the open member */
} ck_zip_writer;

/* The caller then writes `size` bytes to the sink. The name is UTF-8, and within the limit. */
int ck_zip_begin_member(ck_zip_writer *zip, const char *name, uint64_t size, ck_error *err) CK_MUST_USE;
int ck_zip_end_member(ck_zip_writer *zip, uint32_t crc, ck_error *err) CK_MUST_USE;
/* A whole member at once. */
int ck_zip_add_member(ck_zip_writer *zip, const char *name, const void *data, size_t size, ck_error *err) CK_MUST_USE;
int ck_zip_write_directory(ck_zip_writer *zip, ck_error *err) CK_MUST_USE;
void ck_zip_writer_free(ck_zip_writer *zip);

#endif
