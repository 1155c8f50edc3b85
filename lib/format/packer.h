/* What a format's writer is given. It writes what goes around the tensors; the runner writes their bytes to `sink`.
 * By the time of `begin`, names are distinct, dtypes are ones that the format holds, and all data is present. */
#ifndef CK_FORMAT_PACKER_H
#define CK_FORMAT_PACKER_H

#include "blob/blob.h"
#include "ck/experimental/write.h"
#include "tensor/manifest.h"

typedef struct ck_packer {
	ck_scope *scope;          /* for memory and notes */
	ck_manifest *manifest;    /* an indexed copy, in writing order, that the writer may edit in `arrange` */
	const char *path;         /* NULL when writing to a descriptor */
	uint64_t split_bytes;     /* 0 for one file; else `sink` is NULL until the writer calls ck_packer_next_file */
	const size_t *split_ends; /* if not NULL, as given to ck_model_split_at; it overrides split_bytes */
	size_t split_files;
	bool split_if_needed;         /* see ck_model_split_if_needed */
	ck_side_files_fn *side_files; /* see ck_model_set_side_files */
	void *side_files_context;
	bool supersedes; /* set by a writer whose `committed` deletes files */
	bool checksum;   /* the user asked for checksums */
	ck_sink *sink;
	ck_buffer sinks; /* of ck_sink *: all are committed in order after `end`, or none is */
	bool wants_crc;  /* set by `begin`: `crc` is then the tensor's CRC-32 at `end_tensor` */
	uint32_t crc;
	void *state; /* the writer's own */
} ck_packer;

/* Every function is optional. */
typedef struct ck_writer {
	const char *name;
	const char *title;  /* in messages: "GGUF" */
	bool splits;        /* honours split_bytes */
	bool takes_partial; /* takes tensors that are not present, and is not called for them; and FP8 scale links */
	bool (*holds)(ck_dtype dtype);
	/* Checks, reorders and adds metadata before anything is written. Reordering makes a piped input spool. */
	int (*arrange)(ck_packer *packer, ck_error *err);
	int (*begin)(ck_packer *packer, ck_error *err);
	int (*begin_tensor)(ck_packer *packer, size_t index, ck_error *err);
	/* Before bytes go at `offset` of a tensor: may write, and may lower `size` to what can go in one run. */
	int (*frame)(ck_packer *packer, size_t index, uint64_t offset, uint64_t *size, ck_error *err);
	int (*end_tensor)(ck_packer *packer, size_t index, ck_error *err);
	int (*end)(ck_packer *packer, ck_error *err);
	/* After any failure, perhaps before `begin`, while `sink` is still open. */
	void (*interrupt)(ck_packer *packer);
	/* One of these comes last, when the sinks are gone. */
	void (*committed)(ck_packer *packer);
	void (*abort)(ck_packer *packer);
} ck_writer;

/* Makes `sink`, which the packer now owns, the output from here on. Fails on NULL, with the error as it stands. */
int ck_packer_use_sink(ck_packer *packer, ck_sink *sink, ck_error *err) CK_MUST_USE;
/* The same for a new file. */
int ck_packer_next_file(ck_packer *packer, const char *path, ck_error *err) CK_MUST_USE;
/* Fails on a tensor name that is not UTF-8. `needer` is who requires it: "fdl". */
int ck_packer_require_utf8(const ck_packer *packer, const char *needer, ck_error *err) CK_MUST_USE;
/* For a format that has no place for metadata. */
void ck_packer_note_lost_metadata(const ck_packer *packer);

static inline bool ck_packer_splits(const ck_packer *packer)
{
	return packer->split_bytes || packer->split_ends;
}

/* What a format's files take, at most, besides the tensors' bytes. */
typedef struct ck_overhead {
	uint64_t first_file, other_files;
	uint64_t (*of_tensor)(const ck_packer *packer, const ck_tensor *tensor); /* its header entry and padding */
} ck_overhead;

/* Cuts the list into files of at most split_bytes, and returns where each one's tensors end. A tensor too large for
 * that gets a file of its own, and a note. The first file holds no tensor if that is the only way to fit. */
size_t *ck_packer_split(const ck_packer *packer, ck_overhead overhead, size_t *files, ck_error *err);

#endif
