/* Sharing the CPUs under make -j. With a limit, make runs a jobserver: a pipe with a token for each free job slot,
 * and every thread but the first needs one. Without a limit there is none, so ck processes count among themselves. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "cli/internal.h"
#include "os/io.h"
#include "os/limits.h"
#include "os/system.h"

enum { MAX_SLOTS = 1024, HELD = 0x100 };

#define YIELD_SECONDS 0.05 /* lets the jobs that make is about to start take their tokens first */
#define RETRY_SECONDS 0.005

static enum { ALONE, JOBSERVER, WITHHELD, UNLIMITED } mode;
static int take_fd = -1, give_fd = -1;
static atomic_int slots[MAX_SLOTS]; /* HELD, with the token's byte */
static double next_try;

/* Make closes the two ends for a recipe without a +, and their numbers may be in use again. */
static bool are_one_pipe(long from, long to)
{
	struct stat a, b;
	return from > STDERR_FILENO && to > STDERR_FILENO && fstat((int)from, &a) == 0 && fstat((int)to, &b) == 0 &&
	       S_ISFIFO(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static void open_jobserver(const char *auth)
{
	char path[4096], *end;
	if (strncmp(auth, "fifo:", 5) == 0) {
		snprintf(path, sizeof path, "%.*s", (int)strcspn(auth + 5, " "), auth + 5);
	} else {
		long from = strtol(auth, &end, 10), to = *end == ',' ? strtol(end + 1, NULL, 10) : -1;
		if (!CK_LINUX || !are_one_pipe(from, to))
			return;
		/* Opened anew, because make shares the descriptor and would see O_NONBLOCK too. Only Linux can do that.
		 */
		snprintf(path, sizeof path, "/proc/self/fd/%ld", from);
	}
	take_fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	give_fd = take_fd >= 0 && ck_is_pipe(take_fd) ? open(path, O_WRONLY | O_CLOEXEC) : -1;
}

void cli_find_jobserver(void)
{
	const char *flags = getenv("MAKEFLAGS"), *auth = NULL;
	for (const char *word = flags; word && *word && strncmp(word, "-- ", 3) != 0; word += strspn(word, " ")) {
		size_t length = strcspn(word, " ");
		if (strncmp(word, "--jobserver-auth=", 17) == 0 || strncmp(word, "--jobserver-fds=", 16) == 0)
			auth = strchr(word, '=') + 1;
		else if (length == 2 && strncmp(word, "-j", 2) == 0)
			mode = UNLIMITED;
		word += length;
	}
	if (auth) {
		open_jobserver(auth);
		mode = give_fd >= 0 ? JOBSERVER : WITHHELD;
	}
}

/* Without a jobserver, a busy thread is a locked byte of /dev/null: every process can open that, and a lock ends with
 * its holder. Each process group, and so each run of make, has its own range. */
static struct flock slot_range(size_t first, size_t count, short type)
{
	return (struct flock){ .l_type = type,
		               .l_start = (off_t)getpgrp() * MAX_SLOTS + (off_t)first,
		               .l_len = (off_t)count };
}

static bool lock_slot(size_t index, short type)
{
	struct flock range = slot_range(index, 1, type);
	return fcntl(take_fd, F_SETLK, &range) == 0;
}

static bool others_hold(size_t first, size_t count)
{
	struct flock range = slot_range(first, count, F_WRLCK);
	return fcntl(take_fd, F_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

static size_t count_busy(void)
{
	size_t busy = 0;
	bool more = true;
	for (size_t i = 0; i < MAX_SLOTS; i++) {
		more = more && others_hold(i, MAX_SLOTS - i);
		busy += slots[i] || (more && others_hold(i, 1));
	}
	return busy;
}

static bool take_slot(void)
{
	for (size_t i = 0; i < MAX_SLOTS; i++) {
		uint8_t token = 0;
		if (slots[i] || (mode == UNLIMITED && !lock_slot(i, F_WRLCK)))
			continue;
		if (mode == JOBSERVER && read(take_fd, &token, 1) != 1)
			return false;
		slots[i] = HELD | token;
		return true;
	}
	return false;
}

static bool give_slot(size_t index)
{
	int slot = atomic_exchange(&slots[index], 0);
	if (!slot)
		return false;
	return mode == UNLIMITED ? lock_slot(index, F_UNLCK) : write(give_fd, &(uint8_t){ (uint8_t)slot }, 1) == 1;
}

static void release(void *context)
{
	(void)context;
	for (size_t i = MAX_SLOTS; i-- && !give_slot(i);)
		;
}

static bool acquire(void *context)
{
	if (cli_seconds() < next_try)
		return false;
	bool taken = take_slot();
	/* Counts busy threads after taking the lock, so that two stages cannot both get the last CPU. */
	if (taken && mode == UNLIMITED && count_busy() > ck_cpu_count()) {
		release(context);
		taken = false;
	}
	if (!taken)
		next_try = cli_seconds() + RETRY_SECONDS;
	return taken;
}

void cli_return_tokens(void)
{
	for (size_t i = 0; mode == JOBSERVER && i < MAX_SLOTS; i++)
		give_slot(i);
}

static bool refuse(void *context)
{
	(void)context;
	return false;
}

void cli_share_cpus(ck_model *model, bool computes, bool ends_pipeline)
{
	if (mode == UNLIMITED) {
		take_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
		if (ends_pipeline) /* a pipeline is one job, as it is for a jobserver */
			take_slot();
	}
	next_try = cli_seconds() + YIELD_SECONDS;
	if (mode != ALONE && !cli_given.threads)
		ck_model_share_cpus(model, computes && mode != WITHHELD ? acquire : refuse, release, NULL);
}
