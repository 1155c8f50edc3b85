#include "os/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sendfile.h>
#include <sys/uio.h>
#endif

#include "base/bytes.h"
#include "base/text.h"
#include "os/path.h"
#include "os/system.h"

/* Linux shortens a read or write of 2 GiB or more, but macOS refuses it. */
enum { MOST_PER_CALL = 1 << 30 };

/* A parent may hand down a descriptor that does not block. */
static bool should_retry(int fd, short event)
{
	if (errno == EAGAIN)
		return poll(&(struct pollfd){ .fd = fd, .events = event }, 1, -1) >= 0 || errno == EINTR;
	return errno == EINTR;
}

ssize_t ck_read_upto(int fd, uint64_t offset, void *out, size_t size, ck_error *err)
{
	size_t done = 0;
	while (done < size) {
		char *at = (char *)out + done;
		const size_t step = ck_min(size - done, MOST_PER_CALL);
		ssize_t got = offset == CK_NEXT ? read(fd, at, step) : pread(fd, at, step, (off_t)(offset + done));
		if (got == 0)
			break;
		if (got > 0)
			done += (size_t)got;
		else if (!should_retry(fd, POLLIN))
			return ck_fail_errno(err, "cannot read");
	}
	return (ssize_t)done;
}

int ck_write_all(int fd, uint64_t offset, const void *data, size_t size, ck_error *err)
{
	for (size_t done = 0; done < size;) {
		const char *at = (const char *)data + done;
		const size_t step = ck_min(size - done, MOST_PER_CALL);
		ssize_t put = offset == CK_NEXT ? write(fd, at, step) : pwrite(fd, at, step, (off_t)(offset + done));
		if (put >= 0)
			done += (size_t)put;
		else if (!should_retry(fd, POLLOUT))
			return ck_fail_errno(err, "cannot write");
	}
	return 0;
}

static int read_to_end(int fd, size_t limit, ck_buffer *out, ck_error *err)
{
	struct stat status;
	size_t step = fstat(fd, &status) == 0 && status.st_size > 0 ? (size_t)status.st_size + 1 : 1 << 16;
	for (size_t total = 0; total <= limit && step - 1 <= ck_max(limit, 1 << 16); step = 1 << 16) {
		char *at = ck_put_zeros(out, step);
		ssize_t got = at ? ck_read_upto(fd, CK_NEXT, at, step, err) : ck_buffer_check(out, err);
		if (got < 0)
			return -1;
		out->size -= step - (size_t)got;
		total += (size_t)got;
		if ((size_t)got < step && total <= limit)
			return 0;
	}
	return ck_fail(err, "is larger than the limit of %zu bytes", limit);
}

int ck_read_file(const char *path, size_t limit, ck_buffer *out, ck_error *err)
{
	if (ck_is_url(path))
		return ck_url_read(path, CK_REMOTE_FILE, limit, out, err);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return ck_fail_errno(err, "%s", path);
	int status = read_to_end(fd, limit, out, err);
	close(fd);
	return status < 0 ? ck_context(err, "%s", path) : 0;
}

int ck_read_text_file(const char *path, size_t limit, ck_buffer *out, ck_error *err)
{
	if (ck_read_file(path, limit, out, err) < 0)
		return -1;
	return ck_text_normalize(out, err) < 0 ? ck_context(err, "%s", path) : 0;
}

/* $TMPDIR, or /var/tmp: /tmp is often in RAM. */
const char *ck_spool_folder(void)
{
	const char *folder = getenv("TMPDIR");
	return folder && *folder ? folder : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

int ck_open_spool(ck_error *err)
{
	const char *folder = ck_spool_folder();
	int fd = -1;
#if CK_LINUX
	fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0)
		return fd;
#endif
	ck_buffer path = { 0 };
	ck_put_format(&path, "%s/ck-XXXXXX", folder);
	if (*ck_buffer_text(&path))
		fd = mkostemp(path.data, O_CLOEXEC);
	if (fd < 0)
		ck_fail_errno(err, "cannot make a temporary file in %s (set TMPDIR)", folder);
	else
		unlink(path.data);
	ck_buffer_free(&path);
	return fd;
}

int ck_write_spool(int fd, uint64_t offset, const void *data, size_t size, ck_error *err)
{
	if (ck_write_all(fd, offset, data, size, err) < 0)
		return ck_context(err, "temporary file in %s (set TMPDIR)", ck_spool_folder());
	return 0;
}

int ck_read_spool(int fd, uint64_t offset, void *out, size_t size, ck_error *err)
{
	ssize_t got = ck_read_upto(fd, offset, out, size, err);
	if (got >= 0 && (size_t)got == size)
		return 0;
	if (got >= 0)
		ck_fail(err, "is too short");
	return ck_context(err, "temporary file in %s", ck_spool_folder());
}

void ck_discard_spool(int fd, uint64_t offset, uint64_t size)
{
#if CK_LINUX
	fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
#else
	(void)fd, (void)offset, (void)size;
#endif
}

bool ck_is_pipe(int fd)
{
	struct stat status;
	return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

#if CK_LINUX
/* Never to a socket, which may hold a file's pages for long after the call. */
static bool may_splice(int to)
{
	const char *setting = getenv("CK_SPLICE");
	struct stat status;
	return !(setting && strcmp(setting, "0") == 0) && fstat(to, &status) == 0 && !S_ISSOCK(status.st_mode);
}

uint64_t ck_splice(int from, uint64_t offset, int to, uint64_t size)
{
	uint64_t done = 0;
	if (!may_splice(to))
		return 0;
	while (done < size) {
		off_t at = (off_t)(offset + done);
		ssize_t moved = offset == CK_NEXT ? splice(from, NULL, to, NULL, size - done, 0)
		                                  : sendfile(to, from, &at, size - done);
		if (moved > 0)
			done += (uint64_t)moved;
		else if (moved == 0 || errno != EINTR)
			break;
	}
	return done;
}

size_t ck_splice_some(int from, int to, size_t size)
{
	ssize_t moved = may_splice(to) ? splice(from, NULL, to, NULL, size, 0) : 0;
	return moved > 0 ? (size_t)moved : 0;
}

bool ck_takes_pages(int fd)
{
	return ck_is_pipe(fd) && may_splice(fd);
}

size_t ck_give_pages(int fd, const void *data, size_t size)
{
	size_t done = 0;
	while (done < size) {
		ssize_t moved = vmsplice(fd, &(struct iovec){ (char *)data + done, size - done }, 1, 0);
		if (moved > 0)
			done += (size_t)moved;
		else if (moved == 0 || errno != EINTR)
			break;
	}
	return done;
}

void ck_grow_pipe(int fd)
{
	int size = fcntl(fd, F_GETPIPE_SZ);
	if (size > 0 && size < 1 << 20)
		fcntl(fd, F_SETPIPE_SZ, 1 << 20);
}
#else
uint64_t ck_splice(int from, uint64_t offset, int to, uint64_t size)
{
	(void)from, (void)offset, (void)to, (void)size;
	return 0;
}

size_t ck_splice_some(int from, int to, size_t size)
{
	(void)from, (void)to, (void)size;
	return 0;
}

bool ck_takes_pages(int fd)
{
	(void)fd;
	return false;
}

size_t ck_give_pages(int fd, const void *data, size_t size)
{
	(void)fd, (void)data, (void)size;
	return 0;
}

void ck_grow_pipe(int fd)
{
	(void)fd;
}
#endif
