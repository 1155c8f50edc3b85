/* Fuzzes both readers of the stream. The CRCs of the preamble and manifest are made right, to get past them. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/stream/stream.h"

static void mend_crcs(uint8_t *data, size_t size)
{
	ck_preamble preamble;
	memcpy(&preamble, data, sizeof preamble);
	if (preamble.manifest_bytes <= size - sizeof preamble)
		preamble.manifest_crc = ck_crc(CK_CRC32, 0, data + sizeof preamble, preamble.manifest_bytes);
	else
		preamble.manifest_bytes %= 1 << 20; /* a large one is only slow to allocate */
	preamble.preamble_crc = ck_preamble_crc(&preamble);
	memcpy(data, &preamble, sizeof preamble);
}

/* Returns a CRC of the tensors' bytes, or -1. With a descriptor, reads it as a pipe. */
static int64_t read_stream(const uint8_t *data, size_t size, int fd)
{
	static char buffer[1 << 20];
	ck_error err;
	ck_scope scope = { 0 };
	ck_reader reader = { .scope = &scope, .options = &(ck_read_options){ 0 }, .name = "input" };
	reader.manifest = ck_manifest_new(&scope.arena, &err);
	reader.file = ck_blob_memory(&scope, data, size, &err);
	bool sound =
		(fd < 0 ? ck_format_stream.read(&reader, &err) : ck_stream_read_pipe(&reader, fd, NULL, 0, &err)) == 0;
	uint32_t crc = 0;
	for (size_t i = 0; sound && i < reader.manifest->count; i++) {
		ck_blob *blob = reader.manifest->tensors[i]->data;
		if (!blob)
			continue;
		ck_blob_expect(blob, true);
		sound = blob->size <= sizeof buffer && ck_blob_read(blob, 0, blob->size, buffer, NULL, &err) == 0;
		crc = sound ? ck_crc(CK_CRC32, crc, buffer, blob->size) : 0;
	}
	sound = sound && ck_scope_finish(&scope, &err) == 0;
	ck_scope_free(&scope);
	return sound ? (int64_t)crc : -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	if (size < sizeof(ck_preamble))
		return 0;
	uint8_t *data = memcpy(malloc(size), input, size);
	mend_crcs(data, size);
	int fd = memfd_create("stream", 0);
	if (pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	int64_t piped = read_stream(data, size, fd), saved = read_stream(data, size, -1);
	if (piped >= 0 && piped != saved) /* the pipe's reader is the stricter: it sees every frame header */
		abort();
	close(fd);
	free(data);
	return 0;
}
