/* What a format's reader is given. A reader lists tensors and describes their bytes with blobs; it reads no weights.
 * Its messages give the cause, and the tensor if there is one; the source layer puts the file's name first. */
#ifndef CK_FORMAT_READER_H
#define CK_FORMAT_READER_H

#include "blob/scanner.h"
#include "format/unreadable.h"
#include "tensor/manifest.h"

typedef struct ck_read_options {
	const char *key; /* into a pickle; NULL for the default */
	bool verify;
	bool onnx_constants;
	ck_dtype untyped_dtype; /* CK_NO_DTYPE unless the user gave one */
} ck_read_options;

typedef struct ck_reader {
	ck_scope *scope;
	const ck_read_options *options;
	ck_manifest *manifest; /* of this file alone */
	ck_blob *file;
	const char *name; /* for messages and notes: the path, or "standard input" */
	const char *path; /* NULL if the file has none, and so no neighbours */
	const char *stem; /* the name for a lone tensor: the file's, without folder or last extension */
	bool used_key;    /* set by a reader that honoured options->key; otherwise giving one is an error */
	size_t name_bytes, opaque_count;
} ck_reader;

enum { CK_PROBE_BYTES = 4096 };

/* The start of a file, to tell its format by. `size` is short only if the file is. */
typedef struct ck_probe {
	const uint8_t *head;
	size_t size;
	ck_blob *file;
	const char *path; /* may be NULL; only to explain a file that is in no format */
} ck_probe;

typedef struct ck_format {
	const char *name;
	/* Also true of a damaged file that is evidently of this format, so that `read` can say what is wrong. */
	bool (*recognises)(const ck_probe *probe);
	int (*read)(ck_reader *reader, ck_error *err);
} ck_format;

/* Appends a tensor, for the reader to set its `data`. Fails, naming the tensor, on a bad name or shape. */
ck_tensor *ck_reader_add(ck_reader *reader, const char *name, size_t name_size, ck_dtype dtype, size_t rank,
                         const uint64_t *shape, ck_error *err);
/* Call after failing to describe a tensor. If that was by ck_fail_unreadable, lists it as CK_OPAQUE, notes the reason,
 * and succeeds. Otherwise names the tensor in the error. `rank` is 0 if the shape is unknown. */
int ck_reader_add_opaque(ck_reader *reader, const char *name, size_t name_size, size_t rank, const uint64_t *shape,
                         ck_error *err) CK_MUST_USE;
/* Sets the tensor's data to its bytes at `offset` in `within`. Fails, naming the tensor, if they are not all there. */
int ck_reader_place(ck_reader *reader, ck_tensor *tensor, ck_blob *within, uint64_t offset, ck_error *err) CK_MUST_USE;

/* For a format whose header gives the size of the whole file: says how much of a download is missing. */
int ck_check_complete(const ck_blob *file, uint64_t size, ck_error *err) CK_MUST_USE;
/* Replaces `name` with the one at `in`, which follows its length of `width` bytes. */
int ck_scan_name(ck_scanner *in, size_t width, ck_buffer *name, ck_error *err) CK_MUST_USE;
/* The little-endian form of a plain dtype's elements. */
ck_blob *ck_from_big_endian(ck_scope *scope, ck_blob *stored, ck_dtype dtype, ck_error *err);

/* Whether a path that a file gives is absolute, or has a "..". */
bool ck_path_leaves_folder(const char *path);
/* Opens a file of bare weights that the one being read refers to. */
ck_blob *ck_reader_open_data(ck_reader *reader, const char *path, ck_error *err);

/* neighbours.c. The files opened so far, for a format that names each many times. A zeroed one is empty. */
typedef struct ck_neighbours {
	ck_map names;
	ck_buffer files; /* of ck_blob * */
} ck_neighbours;
/* The path of `name` in the folder of the file being read. Fails if it leaves that, or the file has no path. */
const char *ck_reader_path_beside(const ck_reader *reader, const char *name, ck_error *err);
/* Opens that file once, as ck_reader_open_data does. Borrows `name`. */
ck_blob *ck_reader_neighbour(ck_reader *reader, ck_neighbours *opened, const char *name, ck_error *err);
void ck_neighbours_free(ck_neighbours *opened);

/* Counts things that a reader leaves out, for one note that names the first few. A zeroed one is empty. */
typedef struct ck_tally {
	size_t count;
	char names[200];
} ck_tally;
void ck_tally_add(ck_tally *tally, const char *name, size_t size);
/* Notes "FILE: skipped 3 WHAT: a, b, c", unless the tally is empty. `what` reads after any number: "string array(s)".
 */
void ck_reader_note_skipped(ck_reader *reader, const ck_tally *tally, const char *what);

#endif
