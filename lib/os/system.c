#include "os/system.h"

#include <fcntl.h>
#include <sys/socket.h>
#if CK_LINUX && defined __GLIBC__
#include <malloc.h>
#endif

#if CK_LINUX
int ck_open_pipe(int ends[2])
{
	return pipe2(ends, O_CLOEXEC);
}

int ck_open_socket_pair(int ends[2])
{
	return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
}
#else
/* A program that another thread starts before this inherits them. */
static int close_on_exec(const int ends[2])
{
	fcntl(ends[0], F_SETFD, FD_CLOEXEC);
	fcntl(ends[1], F_SETFD, FD_CLOEXEC);
	return 0;
}

int ck_open_pipe(int ends[2])
{
	return pipe(ends) < 0 ? -1 : close_on_exec(ends);
}

int ck_open_socket_pair(int ends[2])
{
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		return -1;
#ifdef SO_NOSIGPIPE
	for (int end = 0; end < 2; end++)
		setsockopt(ends[end], SOL_SOCKET, SO_NOSIGPIPE, &(int){ 1 }, sizeof(int));
#endif
	return close_on_exec(ends);
}
#endif

ssize_t ck_send(int socket, const void *data, size_t size)
{
#ifdef SO_NOSIGPIPE
	return send(socket, data, size, 0);
#else
	return send(socket, data, size, MSG_NOSIGNAL);
#endif
}

int ck_sync_file(int fd)
{
#ifdef F_FULLFSYNC
	if (fcntl(fd, F_FULLFSYNC) == 0) /* not every file system has it */
		return 0;
#endif
	return fsync(fd);
}

void ck_give_back_blocks_from(int bytes)
{
#ifdef M_MMAP_THRESHOLD
	mallopt(M_MMAP_THRESHOLD, bytes);
	mallopt(M_TRIM_THRESHOLD, 2 * bytes);
#else
	(void)bytes;
#endif
}
