/* Buffered output to a descriptor or, atomically, to a path. Its messages name the output. */
#ifndef CK_OS_SINK_H
#define CK_OS_SINK_H

#include "os/io.h"

typedef struct ck_sink ck_sink;

/* Borrows `fd`. */
ck_sink *ck_sink_on(int fd, const char *name, ck_error *err);
/* A regular file is replaced only by ck_sink_commit. */
ck_sink *ck_sink_create(const char *path, ck_error *err);
/* The same for one of a set of files, whose name ck chose: if that is a symbolic link, the link is replaced. */
ck_sink *ck_sink_create_shard(const char *path, ck_error *err);
/* Bytes taken so far, the buffered ones included. */
uint64_t ck_sink_offset(const ck_sink *sink);
int ck_sink_fd(const ck_sink *sink);

int ck_sink_write(ck_sink *sink, const void *data, size_t size, ck_error *err) CK_MUST_USE;
/* The same for memory that will never be written again, to a sink whose descriptor ck_takes_pages. */
int ck_sink_give(ck_sink *sink, const void *data, size_t size, ck_error *err) CK_MUST_USE;
/* Fails if the buffer has. */
int ck_sink_write_buffer(ck_sink *sink, const ck_buffer *buffer, ck_error *err) CK_MUST_USE;
int ck_sink_zeros(ck_sink *sink, uint64_t count, ck_error *err) CK_MUST_USE;
/* As ck_splice. A failure to write what it has taken shows at the next flush. */
uint64_t ck_sink_splice(ck_sink *sink, int fd, uint64_t offset, uint64_t size);
/* A hint that about `size` more bytes will come. Fails only if there is no room for them. */
int ck_sink_reserve(ck_sink *sink, uint64_t size, ck_error *err) CK_MUST_USE;
int ck_sink_flush(ck_sink *sink, ck_error *err) CK_MUST_USE;
/* Flushes, and frees what only further writing would need. */
int ck_sink_complete(ck_sink *sink, ck_error *err) CK_MUST_USE;
/* The first half of committing, which may take long: flushes, and meets any write error that the system has put off.
 * If any of the sinks replaces a file, or the caller will delete one (`supersedes`), all reach the disk. */
int ck_sinks_settle(ck_sink *const *sinks, size_t count, bool supersedes, ck_error *err) CK_MUST_USE;
/* The second half: every created file gets its name, or none does. Hold signals from here until the sinks are freed. */
int ck_sinks_publish(ck_sink *const *sinks, size_t count, ck_error *err) CK_MUST_USE;
/* Both, for one sink. */
int ck_sink_commit(ck_sink *sink, ck_error *err) CK_MUST_USE;
/* Discards what was not committed. Takes NULL too. */
void ck_sink_free(ck_sink *sink);

#endif
