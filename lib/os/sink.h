/* Buffered output to a descriptor or, atomically, to a path. Its messages name the output. */
#ifndef CK_OS_SINK_H
#define CK_OS_SINK_H

#include "os/io.h"

typedef struct ck_sink ck_sink;

/* Borrows `fd`. */
ck_sink *ck_sink_on(int fd, const char *name, ck_error *err);
/* A regular file is replaced only by ck_sink_commit. */
ck_sink *ck_sink_create(const char *path, ck_error *err);
/* Bytes taken so far, the buffered ones included. */
uint64_t ck_sink_offset(const ck_sink *sink);
int ck_sink_fd(const ck_sink *sink);

int ck_sink_write(ck_sink *sink, const void *data, size_t size, ck_error *err) CK_MUST_USE;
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
/* Flushes, and gives a created file its name. */
int ck_sink_commit(ck_sink *sink, ck_error *err) CK_MUST_USE;
/* Discards what was not committed. Takes NULL too. */
void ck_sink_free(ck_sink *sink);

#endif
