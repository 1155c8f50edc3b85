#include "os/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "base/text.h"
#include "os/draft.h"

enum { BUFFER_BYTES = 32 << 10 };

struct ck_sink {
	int fd;
	bool owns_fd;
	ck_draft *draft;
	int relay[2];
	bool has_relay;
	bool failed; /* for good, since it is not known how much of the failed write went out */
	ck_error failure;
	uint64_t offset;
	size_t buffered;
	char buffer[BUFFER_BYTES];
	char name[];
};

ck_sink *ck_sink_on(int fd, const char *name, ck_error *err)
{
	size_t name_size = strlen(name) + 1;
	ck_sink *sink = calloc(1, sizeof *sink + name_size);
	if (!sink) {
		ck_fail_memory(err);
		return NULL;
	}
	memcpy(sink->name, name, name_size);
	sink->fd = fd;
	ck_grow_pipe(fd);
	return sink;
}

static bool names_a_descriptor(const char *path)
{
	return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
	       ck_starts_with(path, "/dev/fd/") || ck_starts_with(path, "/proc/self/fd/");
}

static int open_output(ck_sink *sink, const char *path, ck_error *err)
{
	struct stat status;
	if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || names_a_descriptor(path))) {
		sink->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | (S_ISREG(status.st_mode) ? O_APPEND : 0));
		if (sink->fd < 0)
			return ck_fail_errno(err, "cannot write");
		sink->owns_fd = true;
		ck_grow_pipe(sink->fd);
		return 0;
	}
	sink->draft = ck_draft_open(path, err);
	if (!sink->draft)
		return -1;
	sink->fd = ck_draft_fd(sink->draft);
	return 0;
}

ck_sink *ck_sink_create(const char *path, ck_error *err)
{
	ck_sink *sink = ck_sink_on(-1, path, err);
	if (sink && open_output(sink, path, err) < 0) {
		ck_context(err, "%s", path);
		ck_sink_free(sink);
		return NULL;
	}
	return sink;
}

uint64_t ck_sink_offset(const ck_sink *sink)
{
	return sink->offset;
}

int ck_sink_fd(const ck_sink *sink)
{
	return sink->fd;
}

static int write_through(ck_sink *sink, const void *data, size_t size, ck_error *err)
{
	sink->failed = sink->failed || ck_write_all(sink->fd, CK_NEXT, data, size, &sink->failure) < 0;
	if (!sink->failed)
		return 0;
	*err = sink->failure;
	return ck_context(err, "%s", sink->name);
}

int ck_sink_flush(ck_sink *sink, ck_error *err)
{
	if (write_through(sink, sink->buffer, sink->buffered, err) < 0)
		return -1;
	sink->buffered = 0;
	return 0;
}

int ck_sink_write(ck_sink *sink, const void *data, size_t size, ck_error *err)
{
	if (size > BUFFER_BYTES - sink->buffered && ck_sink_flush(sink, err) < 0)
		return -1;
	sink->offset += size;
	if (size > BUFFER_BYTES)
		return write_through(sink, data, size, err);
	if (size)
		memcpy(sink->buffer + sink->buffered, data, size);
	sink->buffered += size;
	return 0;
}

int ck_sink_write_buffer(ck_sink *sink, const ck_buffer *buffer, ck_error *err)
{
	return ck_buffer_check(buffer, err) < 0 ? -1 : ck_sink_write(sink, buffer->data, buffer->size, err);
}

int ck_sink_zeros(ck_sink *sink, uint64_t count, ck_error *err)
{
	static const char zeros[256];
	for (uint64_t step; count; count -= step) {
		step = ck_min(count, sizeof zeros);
		if (ck_sink_write(sink, zeros, step, err) < 0)
			return -1;
	}
	return 0;
}

static bool open_relay(ck_sink *sink)
{
	if (!sink->has_relay && !ck_is_pipe(sink->fd) && pipe2(sink->relay, O_CLOEXEC) == 0) {
		sink->has_relay = true;
		ck_grow_pipe(sink->relay[1]);
	}
	return sink->has_relay;
}

static void close_relay(ck_sink *sink)
{
	for (size_t end = 0; sink->has_relay && end < 2; end++)
		close(sink->relay[end]);
	sink->has_relay = false;
}

static void empty_relay(ck_sink *sink, uint64_t left)
{
	left -= ck_splice(sink->relay[0], CK_NEXT, sink->fd, left);
	for (size_t step; left && !sink->failed; left -= step) {
		step = ck_min(left, BUFFER_BYTES);
		sink->failed = ck_read_upto(sink->relay[0], CK_NEXT, sink->buffer, step, &sink->failure) < 0 ||
		               ck_write_all(sink->fd, CK_NEXT, sink->buffer, step, &sink->failure) < 0;
	}
}

/* Splicing to a file locks the pipe for the whole copy, and its writer spins meanwhile. A pipe of our own takes the
 * pages over at once. */
static uint64_t splice_by_relay(ck_sink *sink, int fd, uint64_t size)
{
	uint64_t done = 0;
	for (size_t moved; done < size && !sink->failed && (moved = ck_splice_some(fd, sink->relay[1], size - done));
	     done += moved)
		empty_relay(sink, moved);
	return done;
}

uint64_t ck_sink_splice(ck_sink *sink, int fd, uint64_t offset, uint64_t size)
{
	if (ck_sink_flush(sink, &(ck_error){ 0 }) < 0)
		return 0;
	uint64_t moved = offset == CK_NEXT && open_relay(sink) ? splice_by_relay(sink, fd, size)
	                                                       : ck_splice(fd, offset, sink->fd, size);
	sink->offset += moved;
	return moved;
}

int ck_sink_reserve(ck_sink *sink, uint64_t size, ck_error *err)
{
#ifdef FALLOC_FL_KEEP_SIZE
	/* The size is kept, so that a file cut short also looks it. */
	struct stat status;
	if (fstat(sink->fd, &status) < 0 || !S_ISREG(status.st_mode) || size < 1 << 20 ||
	    fallocate(sink->fd, FALLOC_FL_KEEP_SIZE, status.st_size, (off_t)size) == 0 || errno != ENOSPC)
		return 0;
	ck_fail_errno(err, "%s: cannot write %ju bytes", sink->name, (uintmax_t)size);
	return ftruncate(sink->fd, status.st_size) < 0 ? ck_fail_errno(err, "%s", sink->name) : -1;
#else
	(void)sink, (void)size, (void)err;
	return 0;
#endif
}

int ck_sink_complete(ck_sink *sink, ck_error *err)
{
	close_relay(sink);
	return ck_sink_flush(sink, err);
}

int ck_sink_commit(ck_sink *sink, ck_error *err)
{
	if (ck_sink_flush(sink, err) < 0)
		return -1;
	return sink->draft && ck_draft_commit(sink->draft, err) < 0 ? ck_context(err, "%s", sink->name) : 0;
}

void ck_sink_free(ck_sink *sink)
{
	if (!sink)
		return;
	ck_draft_free(sink->draft);
	close_relay(sink);
	if (sink->owns_fd)
		close(sink->fd);
	free(sink);
}
