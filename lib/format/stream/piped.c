/* Reads a stream from a pipe, where tensors can only come in order. blob/feed.h makes blobs of them. */
#include <inttypes.h>

#include "blob/feed.h"
#include "format/stream/stream.h"

typedef struct piped {
	int fd;
	const ck_manifest *manifest; /* the stream's own, which no edit reorders */
	uint32_t *crcs;              /* of what has been read, if the stream has checksums */
	uint64_t frame_left, padding;
	ck_scope *scope;
	const ck_feed *feed;
	uint64_t digest;
} piped;

/* Whether to add the bytes read to the pipe's digest. Those read while the model is still being edited count too, as a
 * part may yet be cut from it. */
static bool is_digested(const piped *stream)
{
	return !stream->manifest->parts && (stream->scope->digests_pipes || !ck_feed_announced(stream->feed));
}

static int take(int fd, void *out, size_t size, ck_error *err)
{
	ssize_t got = ck_read_upto(fd, CK_NEXT, out, size, err);
	if (got < 0)
		return -1;
	return (size_t)got == size
	               ? 0
	               : ck_fail(err, "the stream is truncated: it has no END (was an earlier stage killed?)");
}

static int take_header(piped *stream, ck_frame_header wanted, ck_error *err)
{
	char bytes[2 * CK_RECORD_BYTES];
	const char *found = bytes + stream->padding;
	if (take(stream->fd, bytes, stream->padding + sizeof wanted, err) < 0)
		return -1;
	if (memcmp(found, "ABRT", sizeof wanted.tag) == 0)
		return ck_failure(ck_error_set(err, CK_ERROR_UPSTREAM, "the program that wrote this stream failed"));
	if (!ck_accept_header(stream->manifest, found, wanted))
		return ck_fail(err, "the stream is damaged: a frame is not where the manifest puts it");
	stream->frame_left = wanted.size;
	stream->padding = ck_padding(wanted.size, CK_RECORD_BYTES);
	return 0;
}

static int enter_frame(piped *stream, size_t index, uint64_t offset, ck_error *err)
{
	if (stream->frame_left)
		return 0;
	return take_header(stream, ck_data_header(index, offset, stream->manifest->tensors[index]->bytes), err);
}

static int read_tensor(void *context, size_t index, uint64_t offset, uint64_t size, void *out, ck_error *err)
{
	piped *stream = context;
	char dropped[32 << 10];
	for (uint64_t done = 0, run; done < size; done += run) {
		if (enter_frame(stream, index, offset + done, err) < 0)
			return -1;
		run = ck_min(ck_min(size - done, stream->frame_left), out ? CK_FRAME_BYTES : sizeof dropped);
		char *at = out ? (char *)out + done : dropped;
		if (take(stream->fd, at, run, err) < 0)
			return -1;
		if (stream->crcs)
			stream->crcs[index] = ck_crc(CK_CRC32, stream->crcs[index], at, run);
		if (is_digested(stream))
			ck_digest_add(&stream->digest, at, run);
		stream->frame_left -= run;
	}
	return 0;
}

static int send_tensor(void *context, size_t index, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent,
                       ck_error *err)
{
	piped *stream = context;
	if (is_digested(stream))
		return 0;
	for (uint64_t run = 0, moved = 0; *sent < size && moved == run; *sent += moved) {
		if (enter_frame(stream, index, offset + *sent, err) < 0)
			return -1;
		run = ck_min(size - *sent, stream->frame_left);
		moved = ck_sink_splice(sink, stream->fd, CK_NEXT, run);
		stream->frame_left -= moved;
	}
	return 0;
}

static int compare_checksums(piped *stream, ck_error *err)
{
	uint32_t recorded[CK_RECORD_BYTES / 4];
	for (size_t i = 0; i < stream->manifest->count; i++) {
		if (i % CK_COUNT(recorded) == 0 && take(stream->fd, recorded, sizeof recorded, err) < 0)
			return -1;
		if (stream->crcs[i] != recorded[i % CK_COUNT(recorded)])
			return ck_fail(err, "tensor '%s': is damaged: its checksum (CRC) is wrong",
			               stream->manifest->tensors[i]->name);
	}
	return 0;
}

static int read_end(void *context, ck_error *err)
{
	piped *stream = context;
	if (take_header(stream, ck_end_header(stream->manifest, stream->crcs), err) < 0 ||
	    (stream->crcs && compare_checksums(stream, err) < 0))
		return -1;
	stream->scope->piped_digest += stream->digest;
	ssize_t more = ck_read_upto(stream->fd, CK_NEXT, &(char){ 0 }, 1, err);
	return more > 0 ? ck_fail(err, "more bytes follow the stream's END (give streams as separate files)")
	                : (int)more;
}

static int offer_tensors(ck_reader *reader, int fd, const bool *present, ck_error *err)
{
	static const ck_feed_ops plain = { read_tensor, send_tensor, read_end },
				 summed = { read_tensor, NULL, read_end };
	const ck_manifest *manifest = reader->manifest;
	piped *stream = ck_alloc(manifest->arena, 1, sizeof *stream, err);
	if (!stream)
		return -1;
	*stream = (piped){ .fd = fd, .manifest = manifest, .scope = reader->scope };
	if (manifest->checksummed) {
		stream->crcs = ck_alloc(manifest->arena, manifest->count, sizeof *stream->crcs, err);
		if (!stream->crcs)
			return -1;
	}
	ck_feed *feed = ck_feed_new(reader->scope, stream->crcs ? &summed : &plain, stream, reader->name, err);
	stream->feed = feed;
	for (size_t i = 0; feed && i < manifest->count; i++) {
		ck_tensor *tensor = manifest->tensors[i];
		tensor->data = present[i] ? ck_feed_add(feed, i, tensor->bytes, err) : NULL;
		if (present[i] && !tensor->data)
			return -1;
	}
	return feed ? 0 : -1;
}

int ck_stream_read_pipe(ck_reader *reader, int fd, const void *head, size_t head_size, ck_error *err)
{
	ck_preamble preamble;
	if (head_size)
		memcpy(&preamble, head, head_size);
	if (take(fd, (char *)&preamble + head_size, sizeof preamble - head_size, err) < 0 ||
	    ck_stream_check_preamble(&preamble, err) < 0)
		return -1;
	void *bytes = ck_alloc(&reader->scope->arena, 1, preamble.manifest_bytes, err);
	if (!bytes || take(fd, bytes, preamble.manifest_bytes, err) < 0)
		return -1;
	const bool *present = ck_stream_open(reader, &preamble, bytes, err);
	return present ? offer_tensors(reader, fd, present, err) : -1;
}
