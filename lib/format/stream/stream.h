/* The ck stream. docs/stream.md is its specification. */
#ifndef CK_FORMAT_STREAM_STREAM_H
#define CK_FORMAT_STREAM_STREAM_H

#include "base/bytes.h"
#include "blob/provenance.h"
#include "format/formats.h"

#define CK_STREAM_MAGIC "\211CKS\r\n\032\n"

enum {
	CK_STREAM_VERSION = 1,
	CK_STREAM_MAGIC_BYTES = 8,
	CK_RECORD_BYTES = 64, /* the preamble and each frame's header; also the alignment of everything */
	CK_FRAME_BYTES = 256 << 10,
};

enum { CK_STREAM_CHECKSUMS = 1, CK_STREAM_ABORTED = 2 };

typedef struct ck_preamble {
	char magic[CK_STREAM_MAGIC_BYTES];
	uint32_t version, flags;
	uint64_t manifest_bytes;
	uint32_t part, parts;
	uint64_t fingerprint;
	uint64_t place, edition; /* see ck_provenance */
	uint32_t manifest_crc, preamble_crc;
} ck_preamble;

typedef struct ck_frame_header {
	char tag[4]; /* "DATA", "END!" or "ABRT" */
	uint32_t tensor;
	uint64_t offset, size;
	uint64_t piped; /* in END; see ck_provenance */
	uint8_t reserved[32];
} ck_frame_header;

_Static_assert(sizeof(ck_preamble) == CK_RECORD_BYTES && sizeof(ck_frame_header) == CK_RECORD_BYTES, "no padding");

static inline uint64_t ck_stream_aligned(uint64_t size)
{
	return size + ck_padding(size, CK_RECORD_BYTES);
}

static inline uint32_t ck_preamble_crc(const ck_preamble *preamble)
{
	return ck_crc(CK_CRC32, 0, preamble, offsetof(ck_preamble, preamble_crc));
}

/* The header of the frame that starts at `offset` of a tensor. */
static inline ck_frame_header ck_data_header(size_t index, uint64_t offset, uint64_t tensor_bytes)
{
	return (ck_frame_header){ .tag = { 'D', 'A', 'T', 'A' },
		                  .tensor = (uint32_t)index,
		                  .offset = offset,
		                  .size = ck_min(tensor_bytes - offset, CK_FRAME_BYTES) };
}

/* END is followed by the checksums, if there are any: one for every tensor of the manifest. */
static inline ck_frame_header ck_end_header(const ck_manifest *manifest, bool checksums)
{
	return (ck_frame_header){ .tag = { 'E', 'N', 'D', '!' }, .size = checksums ? 4 * manifest->count : 0 };
}

/* Whether `found` is that header. The END of a part also completes its provenance. */
static inline bool ck_accept_header(const ck_manifest *manifest, const void *found, ck_frame_header wanted)
{
	if (manifest->provenance && memcmp(wanted.tag, "END!", sizeof wanted.tag) == 0)
		manifest->provenance->piped = wanted.piped =
			ck_load((const uint8_t *)found + offsetof(ck_frame_header, piped), 8);
	return memcmp(found, &wanted, sizeof wanted) == 0;
}

/* saved.c: ck_stream_decode, and a part's provenance. */
const bool *ck_stream_open(ck_reader *reader, const ck_preamble *preamble, const void *bytes, ck_error *err);

/* manifest.c */
int ck_stream_encode(const ck_manifest *manifest, ck_buffer *out, ck_error *err) CK_MUST_USE;
/* Fails unless this version of ck can read the stream. An aborted one is CK_ERROR_UPSTREAM. */
int ck_stream_check_preamble(const ck_preamble *preamble, ck_error *err) CK_MUST_USE;
/* Lists the tensors, without data, and returns a flag for each: whether it is present. The metadata borrows `bytes`. */
const bool *ck_stream_decode(ck_reader *reader, const ck_preamble *preamble, const void *bytes, ck_error *err);

/* piped.c: reads a stream from a descriptor that cannot seek. Its first `head_size` bytes, at most a preamble, have
 * been taken already. */
int ck_stream_read_pipe(ck_reader *reader, int fd, const void *head, size_t head_size, ck_error *err) CK_MUST_USE;

/* write.c: a whole stream that says only ABORT, if `fd` is a pipe. */
void ck_stream_write_abort(int fd);

#endif
