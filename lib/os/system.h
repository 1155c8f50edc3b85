/* What differs between Linux with glibc, Linux with musl, and macOS. */
#ifndef CK_OS_SYSTEM_H
#define CK_OS_SYSTEM_H

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <crt_externs.h>
#include <xlocale.h> /* uselocale, which older SDKs leave out of locale.h */
#endif

/* Whether calls that only Linux has are used. `make PORTABLE=1` turns them off, to test what other systems run. */
#if defined __linux__ && !defined CK_PORTABLE
#define CK_LINUX 1
#else
#define CK_LINUX 0
#endif

/* The flags for regcomp. macOS knows \b, \w and the like only with REG_ENHANCED. */
#ifdef __APPLE__
#define CK_REGEX_SYNTAX (REG_EXTENDED | REG_ENHANCED)
#else
#define CK_REGEX_SYNTAX REG_EXTENDED
#endif

static inline struct timespec ck_modified_time(const struct stat *status)
{
#ifdef __APPLE__
	return status->st_mtimespec;
#else
	return status->st_mtim;
#endif
}

static inline char **ck_environment(void)
{
#ifdef __APPLE__
	return *_NSGetEnviron(); /* a shared library cannot name `environ` there */
#else
	return environ;
#endif
}

/* memrchr. */
static inline const char *ck_find_last(const char *text, char wanted, size_t size)
{
#if CK_LINUX
	return memrchr(text, wanted, size);
#else
	while (size--)
		if (text[size] == wanted)
			return text + size;
	return NULL;
#endif
}

/* As pipe and socketpair, but the ends close on exec. */
int ck_open_pipe(int ends[2]);
int ck_open_socket_pair(int ends[2]);
/* As send, on such a socket. It never raises SIGPIPE. */
ssize_t ck_send(int socket, const void *data, size_t size);
/* As fsync, which on macOS stops at the disk's cache. */
int ck_sync_file(int fd);
/* Has malloc give freed blocks of this size or more back to the system, if it can be told to. */
void ck_give_back_blocks_from(int bytes);

#endif
