#include "format/stream/stream.h"

typedef struct writing {
	uint64_t frame_end; /* in the sink; where the next header may go */
	uint32_t *crcs;
} writing;

static ck_preamble seal(ck_preamble preamble)
{
	memcpy(preamble.magic, CK_STREAM_MAGIC, sizeof preamble.magic);
	preamble.version = CK_STREAM_VERSION;
	preamble.preamble_crc = ck_preamble_crc(&preamble);
	return preamble;
}

static int write_manifest(ck_packer *packer, const ck_buffer *bytes, ck_error *err)
{
	const ck_manifest *manifest = packer->manifest;
	const ck_provenance from = manifest->parts ? *manifest->provenance : (ck_provenance){ 0 };
	ck_preamble preamble = seal((ck_preamble){ .flags = packer->checksum ? CK_STREAM_CHECKSUMS : 0,
	                                           .manifest_bytes = bytes->size,
	                                           .part = manifest->part,
	                                           .parts = manifest->parts,
	                                           .fingerprint = manifest->fingerprint,
	                                           .place = from.place,
	                                           .edition = from.edition,
	                                           .manifest_crc = ck_crc(CK_CRC32, 0, bytes->data, bytes->size) });
	if (ck_sink_write(packer->sink, &preamble, sizeof preamble, err) < 0)
		return -1;
	return ck_sink_write_buffer(packer->sink, bytes, err);
}

static int begin(ck_packer *packer, ck_error *err)
{
	writing *state = ck_alloc(&packer->scope->arena, 1, sizeof *state, err);
	if (!state)
		return -1;
	state->crcs = ck_alloc(&packer->scope->arena, packer->manifest->count, sizeof *state->crcs, err);
	ck_buffer bytes = { 0 };
	int status = -1;
	if (state->crcs && ck_stream_encode(packer->manifest, &bytes, err) == 0) {
		packer->state = state;
		packer->wants_crc = packer->checksum;
		status = write_manifest(packer, &bytes, err);
		state->frame_end = ck_sink_offset(packer->sink);
	}
	ck_buffer_free(&bytes);
	return status;
}

/* Writes a frame header, after padding the previous frame to its stated end; after a failure that frame may be far
 * short. */
static int write_header(ck_packer *packer, ck_frame_header header, ck_error *err)
{
	writing *state = packer->state;
	uint64_t offset = ck_sink_offset(packer->sink);
	if (ck_sink_zeros(packer->sink, state->frame_end - ck_min(offset, state->frame_end), err) < 0)
		return -1;
	state->frame_end += sizeof header + ck_stream_aligned(header.size);
	return ck_sink_write(packer->sink, &header, sizeof header, err);
}

static int frame(ck_packer *packer, size_t index, uint64_t offset, uint64_t *size, ck_error *err)
{
	*size = ck_min(*size, CK_FRAME_BYTES - offset % CK_FRAME_BYTES);
	if (offset % CK_FRAME_BYTES)
		return 0;
	return write_header(packer, ck_data_header(index, offset, packer->manifest->tensors[index]->bytes), err);
}

static int end_tensor(ck_packer *packer, size_t index, ck_error *err)
{
	(void)err;
	((writing *)packer->state)->crcs[index] = packer->crc;
	return 0;
}

static int end(ck_packer *packer, ck_error *err)
{
	ck_frame_header header = ck_end_header(packer->manifest, packer->checksum);
	if (packer->manifest->parts)
		header.piped = packer->manifest->provenance->piped + packer->scope->piped_digest;
	if (write_header(packer, header, err) < 0 ||
	    ck_sink_write(packer->sink, ((writing *)packer->state)->crcs, header.size, err) < 0)
		return -1;
	return ck_sink_zeros(packer->sink, ck_padding(header.size, CK_RECORD_BYTES), err);
}

/* A file gets no ABORT: whoever reads it later has seen no message, and is told that it is truncated. */
void ck_stream_write_abort(int fd)
{
	ck_preamble preamble = seal((ck_preamble){ .flags = CK_STREAM_ABORTED });
	if (ck_is_pipe(fd) && ck_write_all(fd, CK_NEXT, &preamble, sizeof preamble, &(ck_error){ 0 }) < 0)
		return;
}

static void send_abort(ck_packer *packer)
{
	ck_error unheard;
	if (!packer->sink || !ck_is_pipe(ck_sink_fd(packer->sink)))
		return;
	if (!packer->state)
		ck_stream_write_abort(ck_sink_fd(packer->sink));
	else if (write_header(packer, (ck_frame_header){ .tag = { 'A', 'B', 'R', 'T' } }, &unheard) < 0 ||
	         ck_sink_flush(packer->sink, &unheard) < 0)
		return;
}

const ck_writer ck_writer_stream = {
	.name = "stream",
	.title = "a ck stream",
	.takes_partial = true,
	.begin = begin,
	.frame = frame,
	.end_tensor = end_tensor,
	.end = end,
	.interrupt = send_abort,
};
