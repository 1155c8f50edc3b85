#include "os/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "base/text.h"
#include "os/draft.h"
#include "os/system.h"

enum { BUFFER_BYTES = 32 << 10, RESERVE_STEP = 4 << 20, WRITEBACK_STEP = 32 << 20 };

struct ck_sink {
	int fd;
	bool owns_fd;
	ck_draft *draft;
	int relay[2];
	bool has_relay;
	bool failed; /* for good, since it is not known how much of the failed write went out */
	ck_error failure;
	uint64_t offset;
	uint64_t reserved, to_reserve; /* the file position up to which space is allocated, and how much more will be */
	uint64_t reserve_at;           /* the `offset` at which to allocate more */
	uint64_t written_back;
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

static int open_output(ck_sink *sink, const char *path, bool follow, ck_error *err)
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
	sink->draft = ck_draft_open(path, follow, err);
	if (!sink->draft)
		return -1;
	sink->fd = ck_draft_fd(sink->draft);
	return 0;
}

static ck_sink *create(const char *path, bool follow, ck_error *err)
{
	ck_sink *sink = ck_sink_on(-1, path, err);
	if (sink && open_output(sink, path, follow, err) < 0) {
		ck_context(err, "%s", path);
		ck_sink_free(sink);
		return NULL;
	}
	return sink;
}

ck_sink *ck_sink_create(const char *path, ck_error *err)
{
	return create(path, true, err);
}

ck_sink *ck_sink_create_shard(const char *path, ck_error *err)
{
	return create(path, false, err);
}

uint64_t ck_sink_offset(const ck_sink *sink)
{
	return sink->offset;
}

int ck_sink_fd(const ck_sink *sink)
{
	return sink->fd;
}

/* Allocates disk space without changing the file's size, so that a file cut short looks it. False only if the disk is
 * full. */
static bool allocate(ck_sink *sink, uint64_t size)
{
	const uint64_t start = sink->reserved;
	sink->reserved += size;
	sink->reserve_at += size;
	sink->to_reserve -= size;
#if CK_LINUX
	return fallocate(sink->fd, FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)size) == 0 || errno != ENOSPC;
#else
	(void)start;
	return true;
#endif
}

/* Before the bytes up to `end` are written: allocating ahead makes that faster, and starting the disk on a file that
 * will be synced shortens the wait at the end. */
static void prepare_disk(ck_sink *sink, uint64_t end)
{
	if (sink->to_reserve && end > sink->reserve_at)
		allocate(sink, ck_min(sink->to_reserve, ck_max(end - sink->reserve_at, RESERVE_STEP)));
#if CK_LINUX
	if (sink->draft && ck_draft_replaces(sink->draft) && sink->offset - sink->written_back >= 2 * WRITEBACK_STEP) {
		sync_file_range(sink->fd, (off_t)sink->written_back, WRITEBACK_STEP, SYNC_FILE_RANGE_WRITE);
		sink->written_back += WRITEBACK_STEP;
	}
#endif
}

static int write_through(ck_sink *sink, const void *data, size_t size, ck_error *err)
{
	prepare_disk(sink, sink->offset);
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

int ck_sink_give(ck_sink *sink, const void *data, size_t size, ck_error *err)
{
	if (size > BUFFER_BYTES && ck_sink_flush(sink, err) < 0)
		return -1;
	const size_t given = size > BUFFER_BYTES ? ck_give_pages(sink->fd, data, size) : 0;
	sink->offset += given;
	return ck_sink_write(sink, (const char *)data + given, size - given, err);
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
	if (CK_LINUX && !sink->has_relay && !ck_is_pipe(sink->fd) && ck_open_pipe(sink->relay) == 0) {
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

/* Splices through a pipe of our own. Splicing straight to a file locks the input pipe for the whole copy, and its
 * writer spins meanwhile; a pipe takes the pages over at once. */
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
	prepare_disk(sink, sink->offset + size);
	uint64_t moved = offset == CK_NEXT && open_relay(sink) ? splice_by_relay(sink, fd, size)
	                                                       : ck_splice(fd, offset, sink->fd, size);
	sink->offset += moved;
	return moved;
}

static bool has_room(int fd, uint64_t size)
{
	struct statvfs disk;
	return fstatvfs(fd, &disk) == 0 && disk.f_frsize && size / disk.f_frsize < disk.f_bavail;
}

/* A temporary file (draft.h) is allocated in full now. Any other file outlives a failure, so it is allocated a step at
 * a time. */
int ck_sink_reserve(ck_sink *sink, uint64_t size, ck_error *err)
{
	struct stat status;
	if (size < 1 << 20 || fstat(sink->fd, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	sink->reserved = (uint64_t)status.st_size;
	sink->reserve_at = sink->offset - sink->buffered;
	sink->to_reserve = size;
	if ((!sink->draft && has_room(sink->fd, size)) || allocate(sink, size))
		return 0;
	ck_fail_errno(err, "%s: cannot write %ju bytes", sink->name, (uintmax_t)size);
	return ftruncate(sink->fd, status.st_size) < 0 ? ck_fail_errno(err, "%s", sink->name) : -1;
}

int ck_sink_complete(ck_sink *sink, ck_error *err)
{
	close_relay(sink);
	return ck_sink_flush(sink, err);
}

static int settle(ck_sink *sink, bool sync, ck_error *err)
{
	if (ck_sink_flush(sink, err) < 0)
		return -1;
	if (sync && sink->draft && ck_sync_file(sink->fd) < 0 && errno != EINVAL && errno != ENOTSUP)
		return ck_fail_errno(err, "%s: cannot write", sink->name);
	int copy = dup(sink->fd); /* a network file system reports a full disk only on close */
	return copy >= 0 && close(copy) < 0 ? ck_fail_errno(err, "%s: cannot write", sink->name) : 0;
}

int ck_sinks_settle(ck_sink *const *sinks, size_t count, bool supersedes, ck_error *err)
{
	for (size_t i = 0; i < count; i++)
		supersedes = supersedes || (sinks[i]->draft && ck_draft_replaces(sinks[i]->draft));
	for (size_t i = 0; i < count; i++)
		if (settle(sinks[i], supersedes, err) < 0)
			return -1;
	return 0;
}

static int on_draft(int (*step)(ck_draft *, ck_error *), const ck_sink *sink, ck_error *err)
{
	return sink->draft && step(sink->draft, err) < 0 ? ck_context(err, "%s", sink->name) : 0;
}

/* All the old files of a set leave before any new one comes, so not even SIGKILL leaves a mixture that loads. */
int ck_sinks_publish(ck_sink *const *sinks, size_t count, ck_error *err)
{
	int status = 0;
	for (size_t i = 0; count > 1 && i < count && status == 0; i++)
		status = on_draft(ck_draft_set_old_aside, sinks[i], err);
	for (size_t i = 0; i < count && status == 0; i++)
		status = on_draft(ck_draft_commit, sinks[i], err);
	for (size_t i = 0; i < count && status < 0; i++)
		if (sinks[i]->draft)
			ck_draft_undo(sinks[i]->draft);
	return status;
}

int ck_sink_commit(ck_sink *sink, ck_error *err)
{
	return ck_sinks_settle(&sink, 1, false, err) < 0 ? -1 : ck_sinks_publish(&sink, 1, err);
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
