/* A *blob* is a run of bytes of known size that any thread can read at any offset: a file, a part of one, a zip member,
 * a strided view, or the result of an operation on other blobs. Readers describe tensors with blobs, and filters stack
 * more on top; bytes move only when the runner (op/runner.h) pulls them.
 *
 * A *grain* is the smallest unit that a blob can compute, such as one quantized block. A *piece* is what one thread
 * reads at a time, a *pass* is one reading of the blob, and to *spool* is to copy to a temporary file.
 *
 * A kind of blob is a struct that starts with a ck_blob, made by ck_blob_new. Constructors return NULL on failure, and
 * pass on a NULL input with the error as it stands, so that calls nest. */
#ifndef CK_BLOB_BLOB_H
#define CK_BLOB_BLOB_H

#include "base/crc.h"
#include "blob/scope.h"
#include "blob/scratch.h"
#include "os/sink.h"

enum { CK_PIECE_BYTES = 256 << 10 }; /* stays in a core's cache */

typedef struct ck_blob ck_blob;

typedef struct ck_blob_ops {
	/* The range is in bounds, not empty, and whole grains (the last of the blob may be short). */
	int (*read)(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err);
	/* Optional: writes the range to `sink`, if it can without a copy. Sets `sent`; the caller reads the rest. */
	int (*send)(ck_blob *blob, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent, ck_error *err);
	/* Optional, and only for a blob that cannot be read on past a failure, such as a pipe: see ck_blob_expect. The
	 * default tells the inputs, by `ordered_inputs`. */
	void (*expect)(ck_blob *blob, bool in_order);
	/* Optional, for what lies on a server: called by ck_blob_expect, which then leaves the inputs alone. */
	void (*prefetch)(ck_blob *blob);
	/* Optional: frees what was held for reads that will not come. */
	void (*release)(ck_blob *blob);
} ck_blob_ops;

struct ck_blob {
	const ck_blob_ops *ops;
	uint64_t size;
	uint64_t grain; /* the unit that `read` works in; 1 by default */
	uint64_t piece; /* the size of a read worth one thread's turn; 0 for the default */
	ck_blob **inputs;
	uint32_t input_count; /* the counts are narrow because a large model has hundreds of thousands of blobs */
	/* Reading this blob once from start to end reads each of its first `ordered_inputs` inputs likewise: every
	 * byte, once, in order, and in that input's grains. Such an input can come down a pipe without being spooled.
	 */
	uint32_t ordered_inputs;
	uint32_t passes; /* announced, and not yet released */
	bool read_once;  /* just one pass was announced, in order */
	/* If set, a failed read's message starts with them. */
	const char *file_label, *tensor_label;
};

/* A zeroed struct of `struct_size` bytes that starts with a ck_blob, with its own copy of the input list. */
void *ck_blob_new(ck_scope *scope, size_t struct_size, const ck_blob_ops *ops, uint64_t size, ck_blob *const *inputs,
                  size_t input_count, ck_error *err);

/* The size of read to ask for: about CK_PIECE_BYTES, in whole grains and whole `unit`s. */
uint64_t ck_blob_piece(const ck_blob *blob, uint64_t unit);
/* Any range; one out of bounds is an error. `scratch` may be NULL. */
int ck_blob_read(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
	CK_MUST_USE;
int ck_blob_send(ck_blob *blob, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent, ck_error *err)
	CK_MUST_USE;
/* Announces one pass over the blob; passes are announced in the order that they will start. `in_order` promises
 * every byte once, with reads begun in order. */
void ck_blob_expect(ck_blob *blob, bool in_order);
/* Has a range fetched ahead of its reading, if the blob is a remote file or a slice of one. */
void ck_blob_prefetch(const ck_blob *blob, uint64_t offset, uint64_t size);
/* Ends a pass. Calls `release` on the blob and on those below it that have no other pass to come. */
void ck_blob_release(ck_blob *blob);
/* Has `release` called when the scope is freed too, and returns the blob. */
ck_blob *ck_blob_release_at_end(ck_scope *scope, ck_blob *blob, ck_error *err);
/* Copies all of the blob to the start of a file from ck_open_spool. */
int ck_blob_spool(ck_blob *blob, int fd, ck_scratch *scratch, ck_error *err) CK_MUST_USE;
/* Fails with "needs N bytes at offset O, but ... (truncated?)" unless the range is in bounds. */
int ck_blob_check_range(const ck_blob *blob, uint64_t offset, uint64_t size, ck_error *err) CK_MUST_USE;

/* A regular file. It is listed in the scope, and ck_scope_finish fails if it has changed. Names the path on failure. */
ck_blob *ck_blob_open(ck_scope *scope, const char *path, ck_error *err);
/* ck_blob_open calls this for a URL, which is not listed in the scope: neither make nor stat could look at it. */
ck_blob *ck_blob_remote(ck_scope *scope, const char *url, ck_error *err);
/* For a blob that ck_blob_remote made: whether this is one, and ck_remote_info's `version`, and ck_remote_expect. */
bool ck_blob_is_remote(const ck_blob *blob);
uint64_t ck_blob_remote_version(const ck_blob *file);
void ck_blob_remote_expect(const ck_blob *file, uint64_t offset, uint64_t size);
/* As ck_blob_open, for a descriptor, which the scope now owns. `name` is for messages. */
ck_blob *ck_blob_adopt(ck_scope *scope, int fd, const char *name, ck_error *err);
/* The descriptor and offset at which the blob lies, if it is a file or a slice of one; else -1. */
int ck_blob_locate(const ck_blob *blob, uint64_t *offset);
/* A digest of samples from every file that the scope has opened: cheap, and the same on any machine. */
int ck_scope_fingerprint(ck_scope *scope, uint64_t *fingerprint, ck_error *err) CK_MUST_USE;
/* Borrows `data`. */
ck_blob *ck_blob_memory(ck_scope *scope, const void *data, size_t size, ck_error *err);
/* Checks the range, as ck_blob_check_range does. */
ck_blob *ck_blob_slice(ck_scope *scope, ck_blob *in, uint64_t offset, uint64_t size, ck_error *err);
/* Reverses the bytes of each `width`-byte number. */
ck_blob *ck_blob_swapped(ck_scope *scope, ck_blob *in, size_t width, ck_error *err);
/* The elements of a strided view, row-major. `first` and `strides` count elements of `width` bytes. Checks that the
 * view lies within `in`. A contiguous view costs nothing, and one with long runs holds no memory. One whose
 * leading axes stay in place holds one block of the others at a time. */
ck_blob *ck_blob_strided(ck_scope *scope, ck_blob *in, size_t width, uint64_t first, size_t rank, const uint64_t *shape,
                         const uint64_t *strides, ck_error *err);
/* For a blob that makes its size out of `stored` bytes by repeating or filling, which lets a tiny file claim terabytes.
 * Returns `blob`; or, past a limit for the whole scope, one of that size whose reads fail. */
ck_blob *ck_blob_limit_expansion(ck_scope *scope, ck_blob *blob, uint64_t stored, ck_error *err);
/* Fails the read that completes it, or else ck_scope_finish, if the CRC is wrong. A blob that is never read is not
 * checked. `label` (the file, and the member) starts the message from ck_scope_finish. */
ck_blob *ck_blob_checked(ck_scope *scope, ck_blob *in, ck_crc_kind kind, uint32_t crc, const char *label,
                         ck_error *err);
/* While no thread reads: completes every checksum under `blob`, and fails if one is wrong. ck_scope_finish then leaves
 * those to the caller. */
int ck_blob_settle(ck_blob *blob, ck_error *err) CK_MUST_USE;
/* For a blob that is cheap only when read forwards, such as a deflated member. `in` is read by one thread at a time,
 * and nearly always where the last read ended; it must still cope with any offset. It is spooled if reads go back. */
ck_blob *ck_blob_forward(ck_scope *scope, ck_blob *in, ck_error *err);
/* `turns` times over, the next 1/`turns` of each input; so with one turn, the inputs end to end. */
ck_blob *ck_blob_joined(ck_scope *scope, ck_blob *const *inputs, size_t count, uint64_t turns, ck_error *err);

#endif
