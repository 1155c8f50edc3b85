/* Sharing the CPUs under make -j. With a limit, make runs a jobserver: a pipe with a token for each free job slot,
 * and every thread but the first needs one. Without a limit there is none, so ck processes count among themselves. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "cli/internal.h"
#include "os/io.h"

enum { MAX_SLOTS = 1024, HELD = 0x100 };

static enum { ALONE, JOBSERVER, WITHHELD, UNLIMITED } mode;
static int take_fd = -1, give_fd = -1;
static atomic_int slots[MAX_SLOTS]; /* HELD, with the token's byte */
static double started;

static void open_jobserver(const char *auth)
{
	char path[4096], *end;
	if (strncmp(auth, "fifo:", 5) == 0) {
		snprintf(path, sizeof path, "%.*s", (int)strcspn(auth + 5, " "), auth + 5);
	} else {
		long from = strtol(auth, &end, 10), to = *end == ',' ? strtol(end + 1, NULL, 10) : -1;
		if (from <= STDERR_FILENO || to <= STDERR_FILENO || !ck_is_pipe((int)from) || !ck_is_pipe((int)to))
			return;
		/* Opened anew, because make shares the descriptor and would see O_NONBLOCK too. */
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

/* A CPU is a locked byte of /dev/null: every process can open that, and a lock ends with its holder. */
static bool lock_cpu(size_t cpu, short type)
{
	struct flock range = { .l_type = type, .l_start = (off_t)0x636b << 24 | (off_t)cpu, .l_len = 1 };
	return fcntl(take_fd, F_SETLK, &range) == 0;
}

static bool take_slot(void)
{
	for (size_t i = 0; i < (mode == UNLIMITED ? ck_min(ck_cpu_count(), MAX_SLOTS) : MAX_SLOTS); i++) {
		uint8_t token = 0;
		if (slots[i] || (mode == UNLIMITED && !lock_cpu(i, F_WRLCK)))
			continue;
		if (mode == JOBSERVER && read(take_fd, &token, 1) != 1)
			return false;
		slots[i] = HELD | token;
		return true;
	}
	return false;
}

/* Waits a moment, so that jobs that make is about to start get their slots first. */
static bool acquire(void *context)
{
	static bool counted;
	(void)context;
	if (mode == UNLIMITED && !counted)
		counted = take_slot();
	return (mode == JOBSERVER || counted) && cli_seconds() - started > 0.05 && take_slot();
}

static bool give_slot(size_t index)
{
	int slot = atomic_exchange(&slots[index], 0);
	if (!slot)
		return false;
	return mode == UNLIMITED ? lock_cpu(index, F_UNLCK) : write(give_fd, &(uint8_t){ (uint8_t)slot }, 1) == 1;
}

static void release(void *context)
{
	(void)context;
	for (size_t i = MAX_SLOTS; i-- && !give_slot(i);)
		;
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

void cli_share_cpus(ck_model *model, bool computes)
{
	if (mode == ALONE)
		return;
	if (mode == UNLIMITED)
		take_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	started = cli_seconds();
	ck_model_share_cpus(model, computes && mode != WITHHELD ? acquire : refuse, release, NULL);
}
