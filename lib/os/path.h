/* Questions about an input, which may be a local path or a URL. Messages name it. ck_read_file takes both too. */
#ifndef CK_OS_PATH_H
#define CK_OS_PATH_H

#include <sys/stat.h>

#include "base/buffer.h"
#include "ck/experimental/remote.h"

/* Of a URL, only the type and the size are filled in. */
int ck_path_stat(const char *path, struct stat *status, ck_error *err) CK_MUST_USE;
/* Also true if a server cannot be asked: reading the file then says why, where "absent" would change a result. */
bool ck_path_exists(const char *path);
/* Appends the names in a folder, each ended by a NUL, in no order. Those that start with a dot are left out. */
int ck_path_list(const char *path, ck_buffer *names, ck_error *err) CK_MUST_USE;
/* Steps through them, from NULL. */
const char *ck_next_name(const ck_buffer *names, const char *previous);

/* Has the first bytes of a remote file fetched ahead, beside other requests. Harmless on any other path. */
void ck_path_prefetch(const char *path, uint64_t size);

/* Fails unless there is a thing of that kind at the URL. */
int ck_url_find(const char *url, ck_remote_kind kind, ck_remote_info *info, ck_error *err) CK_MUST_USE;
/* Appends all of it. */
int ck_url_read(const char *url, ck_remote_kind kind, size_t limit, ck_buffer *out, ck_error *err) CK_MUST_USE;

#endif
