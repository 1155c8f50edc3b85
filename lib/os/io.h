/* Descriptors. Calls retry on signals and short counts. Messages give the cause; the caller names the file. */
#ifndef CK_OS_IO_H
#define CK_OS_IO_H

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* In place of an offset: the descriptor's own position, as on a pipe. */
#define CK_NEXT UINT64_MAX

/* The count is short only at the end of the input. */
ssize_t ck_read_upto(int fd, uint64_t offset, void *out, size_t size, ck_error *err) CK_MUST_USE;
int ck_write_all(int fd, uint64_t offset, const void *data, size_t size, ck_error *err) CK_MUST_USE;
/* Appends a whole file, of at most `limit` bytes. Its messages do name the file. */
int ck_read_file(const char *path, size_t limit, ck_buffer *out, ck_error *err) CK_MUST_USE;
/* The same, then ck_text_normalize. */
int ck_read_text_file(const char *path, size_t limit, ck_buffer *out, ck_error *err) CK_MUST_USE;
/* $TMPDIR or /var/tmp. */
const char *ck_spool_folder(void);
/* A new file without a name, in that folder. */
int ck_open_spool(ck_error *err) CK_MUST_USE;
int ck_write_spool(int fd, uint64_t offset, const void *data, size_t size, ck_error *err) CK_MUST_USE;
int ck_read_spool(int fd, uint64_t offset, void *out, size_t size, ck_error *err) CK_MUST_USE;
/* Gives the range's disk space back, where the system can. */
void ck_discard_spool(int fd, uint64_t offset, uint64_t size);
/* Or a socket. */
bool ck_is_pipe(int fd);
/* Moves bytes within the kernel, unless CK_SPLICE=0. Returns how many: the caller copies the rest, and so meets any
 * error or the end of the input. */
uint64_t ck_splice(int from, uint64_t offset, int to, uint64_t size);
/* The same between pipes, in one step: it does not wait for room to move the rest. */
size_t ck_splice_some(int from, int to, size_t size);
/* Puts memory that will never be written again (see pages.h) into a pipe, by reference. Returns as ck_splice does. */
bool ck_takes_pages(int fd);
size_t ck_give_pages(int fd, const void *data, size_t size);
/* Best effort, and harmless on what is not a pipe. */
void ck_grow_pipe(int fd);

#endif
