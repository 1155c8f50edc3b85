#include "codec/inflate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/bytes.h"

enum {
	INPUT_BYTES = 128 << 10,
	FIRST_INPUT_BYTES = 1 << 10, /* enough for a reader that wants only a header */
	SKIP_BYTES = 4 << 10,
	MAX_RATIO = 1032, /* two bits for a match of 258 bytes */
};

typedef struct inflater {
	z_stream stream;
	uint64_t taken, given;
	uint8_t input[INPUT_BYTES];
} inflater;

typedef struct inflated_blob {
	ck_blob blob;
	inflater *running;
} inflated_blob;

static void stop(void *context)
{
	inflated_blob *self = context;
	if (self->running)
		inflateEnd(&self->running->stream);
	free(self->running);
	self->running = NULL;
}

static int start(inflated_blob *self, ck_error *err)
{
	stop(self);
	inflater *state = malloc(sizeof *state);
	if (!state)
		return ck_fail_memory(err);
	memset(state, 0, offsetof(inflater, input));
	if (inflateInit2(&state->stream, -MAX_WBITS) != Z_OK) {
		free(state);
		return ck_fail_memory(err);
	}
	self->running = state;
	return 0;
}

static int refill(inflater *state, ck_blob *packed, ck_scratch *scratch, ck_error *err)
{
	size_t size = ck_min(packed->size - state->taken, state->taken ? INPUT_BYTES : FIRST_INPUT_BYTES);
	if (ck_blob_read(packed, state->taken, size, state->input, scratch, err) < 0)
		return -1;
	state->taken += size;
	state->stream.next_in = state->input;
	state->stream.avail_in = (uInt)size;
	return 0;
}

static int produce(inflated_blob *self, uint8_t *out, size_t size, ck_scratch *scratch, ck_error *err)
{
	inflater *state = self->running;
	z_stream *stream = &state->stream;
	ck_blob *packed = self->blob.inputs[0];
	while (size) {
		if (!stream->avail_in && state->taken < packed->size && refill(state, packed, scratch, err) < 0)
			return -1;
		stream->next_out = out;
		stream->avail_out = (uInt)ck_min(size, 1 << 30);
		int status = inflate(stream, Z_NO_FLUSH);
		size_t made = (size_t)(stream->next_out - out);
		out += made;
		size -= made;
		state->given += made;
		if (status == Z_MEM_ERROR)
			return ck_fail_memory(err);
		if (status == Z_DATA_ERROR)
			return ck_fail(err, "the compressed data is corrupt (%s)", stream->msg);
		if (status != Z_OK && size)
			return ck_fail(err,
			               "the compressed data is corrupt: it ends after %" PRIu64 " of %" PRIu64 " bytes",
			               state->given, self->blob.size);
	}
	return 0;
}

static int read_inflated(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	inflated_blob *self = (inflated_blob *)blob;
	if ((!self->running || self->running->given > offset) && start(self, err) < 0)
		return -1;
	int status = 0;
	while (status == 0 && self->running->given < offset) {
		uint8_t skipped[SKIP_BYTES];
		status = produce(self, skipped, ck_min(offset - self->running->given, SKIP_BYTES), scratch, err);
	}
	if (status == 0)
		status = produce(self, out, size, scratch, err);
	if (status < 0 || offset + size == blob->size)
		stop(self);
	return status;
}

static void release_inflated(ck_blob *blob)
{
	stop(blob);
}

ck_blob *ck_blob_inflated(ck_scope *scope, ck_blob *packed, uint64_t size, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_inflated, .release = release_inflated };
	if (!packed)
		return NULL;
	if (size / MAX_RATIO > packed->size) {
		ck_fail(err, "corrupt: %" PRIu64 " compressed bytes cannot hold %" PRIu64, packed->size, size);
		return NULL;
	}
	inflated_blob *self = ck_blob_new(scope, sizeof *self, &ops, size, &packed, 1, err);
	return self && ck_arena_defer(&scope->arena, stop, self, err) == 0 ? &self->blob : NULL;
}
