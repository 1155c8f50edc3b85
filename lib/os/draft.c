#include "os/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/bytes.h"

struct ck_draft {
	int fd;
	int folder_length; /* of `target`, with the slash */
	char target[PATH_MAX];
	char name[PATH_MAX]; /* empty while it has none */
};

static _Atomic(ck_draft *) named_drafts[1024];

static void swap_named(ck_draft *old, ck_draft *new)
{
	for (size_t i = 0; i < CK_COUNT(named_drafts); i++)
		if (atomic_compare_exchange_strong(&named_drafts[i], &(ck_draft *){ old }, new))
			return;
}

void ck_drafts_remove(void)
{
	for (size_t i = 0; i < CK_COUNT(named_drafts); i++) {
		const ck_draft *draft = named_drafts[i];
		if (draft && draft->name[0])
			unlink(draft->name);
	}
}

/* Writes `folder_length` bytes of the target, then `rest`. */
static bool beside_target(const ck_draft *draft, const char *rest, char out[PATH_MAX])
{
	errno = ENAMETOOLONG;
	return snprintf(out, PATH_MAX, "%.*s%s", draft->folder_length, draft->target, rest) < PATH_MAX;
}

/* A symbolic link stays, and its target is replaced, as with the shell's >. */
static bool find_target(ck_draft *draft, const char *path)
{
	char next[PATH_MAX], link[PATH_MAX];
	for (int hops = 0; hops < 40; hops++) {
		if (path[0] == '/')
			draft->folder_length = 0;
		if (!beside_target(draft, path, next))
			return false;
		memcpy(draft->target, next, sizeof next);
		const char *slash = strrchr(next, '/');
		draft->folder_length = slash ? (int)(slash - next) + 1 : 0;
		ssize_t length = readlink(next, link, sizeof link - 1);
		if (length < 0)
			return true;
		link[length] = '\0';
		path = link;
	}
	errno = ELOOP;
	return false;
}

static int link_to(const ck_draft *draft, const char *name)
{
	char self[32];
	snprintf(self, sizeof self, "/proc/self/fd/%d", draft->fd);
	return linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

/* Creates the file under a fresh name, or links it there if it is open already. */
static bool give_name(ck_draft *draft)
{
	static atomic_uint serial;
	char leaf[48], name[PATH_MAX];
	bool made;
	do {
		snprintf(leaf, sizeof leaf, ".ck-%ld-%u.tmp", (long)getpid(), serial++);
		if (!beside_target(draft, leaf, name))
			return false;
		if (draft->fd >= 0) {
			made = link_to(draft, name) == 0;
		} else {
			draft->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
			made = draft->fd >= 0;
		}
	} while (!made && errno == EEXIST);
	if (made) {
		memcpy(draft->name, name, sizeof name);
		swap_named(NULL, draft);
	}
	return made;
}

static bool open_unnamed(ck_draft *draft)
{
#ifdef O_TMPFILE
	const char *setting = getenv("CK_UNNAMED_FILES");
	char folder[PATH_MAX];
	if (!(setting && strcmp(setting, "0") == 0) && access("/proc/self/fd", X_OK) == 0 &&
	    beside_target(draft, ".", folder))
		draft->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
	return draft->fd >= 0;
}

/* So that no handler runs between a name's making and its recording. */
static bool without_signals(bool (*step)(ck_draft *), ck_draft *draft)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	bool done = step(draft);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return done;
}

ck_draft *ck_draft_open(const char *path, ck_error *err)
{
	ck_draft *draft = calloc(1, sizeof *draft);
	if (!draft) {
		ck_fail_memory(err);
		return NULL;
	}
	draft->fd = -1;
	if (!find_target(draft, path) || !(open_unnamed(draft) || without_signals(give_name, draft))) {
		ck_fail_errno(err, "cannot create");
		ck_draft_free(draft);
		return NULL;
	}
	struct stat old;
	if (stat(draft->target, &old) == 0)
		fchmod(draft->fd, old.st_mode & 0777);
	return draft;
}

int ck_draft_fd(const ck_draft *draft)
{
	return draft->fd;
}

static bool take_place(ck_draft *draft)
{
	if (!draft->name[0] && link_to(draft, draft->target) == 0)
		return true;
	if ((!draft->name[0] && !give_name(draft)) || rename(draft->name, draft->target) < 0)
		return false;
	draft->name[0] = '\0';
	return true;
}

int ck_draft_commit(ck_draft *draft, ck_error *err)
{
	/* A network file system reports a full disk only on close. */
	int copy = dup(draft->fd);
	if (copy >= 0 && close(copy) < 0)
		return ck_fail_errno(err, "cannot write");
	return without_signals(take_place, draft) ? 0 : ck_fail_errno(err, "cannot create");
}

void ck_draft_free(ck_draft *draft)
{
	if (!draft)
		return;
	if (draft->name[0])
		unlink(draft->name);
	swap_named(draft, NULL);
	if (draft->fd >= 0)
		close(draft->fd);
	free(draft);
}
