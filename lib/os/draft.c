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
#include "os/system.h"

struct ck_draft {
	int fd;
	int folder_length; /* of `target`, with the slash */
	char target[PATH_MAX];
	char name[PATH_MAX];  /* empty while it has none */
	char aside[PATH_MAX]; /* where the old file waits; or empty */
	bool replaces, committed;
	_Atomic(ck_draft *) *slot; /* in named_drafts; or NULL */
};

static _Atomic(ck_draft *) named_drafts[1 << 16];

static void list_as_named(ck_draft *draft)
{
	static atomic_size_t next;
	for (size_t tried = 0; tried < CK_COUNT(named_drafts) && !draft->slot; tried++) {
		_Atomic(ck_draft *) *slot = &named_drafts[next++ % CK_COUNT(named_drafts)];
		if (atomic_compare_exchange_strong(slot, &(ck_draft *){ NULL }, draft))
			draft->slot = slot;
	}
}

void ck_drafts_remove(void)
{
	for (size_t i = 0; i < CK_COUNT(named_drafts); i++) {
		const ck_draft *draft = named_drafts[i];
		if (draft && draft->name[0])
			unlink(draft->name);
	}
}

sigset_t ck_hold_signals(void)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	return before;
}

void ck_resume_signals(const sigset_t *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* Writes `folder_length` bytes of the target, then `rest`. */
static bool beside_target(const ck_draft *draft, const char *rest, char out[PATH_MAX])
{
	errno = ENAMETOOLONG;
	return snprintf(out, PATH_MAX, "%.*s%s", draft->folder_length, draft->target, rest) < PATH_MAX;
}

/* A hub cache keeps each file as blobs/HASH, which every snapshot that has it links to. */
static bool is_cached_blob(const char *path)
{
	const char *slash = strrchr(path, '/'), *leaf = slash ? slash + 1 : path;
	const size_t digits = strspn(leaf, "0123456789abcdef"), folder = strlen("blobs/");
	return !leaf[digits] && (digits == 40 || digits == 64) && (size_t)(leaf - path) >= folder &&
	       memcmp(leaf - folder, "blobs/", folder) == 0;
}

static bool find_target(ck_draft *draft, const char *path, bool follow)
{
	char next[PATH_MAX], link[PATH_MAX];
	follow = follow && !(realpath(path, next) && is_cached_blob(next));
	for (int hops = 0; hops < 40; hops++) {
		if (path[0] == '/')
			draft->folder_length = 0;
		if (!beside_target(draft, path, next))
			return false;
		memcpy(draft->target, next, sizeof next);
		const char *slash = strrchr(next, '/');
		draft->folder_length = slash ? (int)(slash - next) + 1 : 0;
		ssize_t length = follow ? readlink(next, link, sizeof link - 1) : -1;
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

static bool next_hidden_name(const ck_draft *draft, const char *suffix, char out[PATH_MAX])
{
	static atomic_uint serial;
	char leaf[48];
	snprintf(leaf, sizeof leaf, ".ck-%ld-%u.%s", (long)getpid(), serial++, suffix);
	return beside_target(draft, leaf, out);
}

/* Creates the file under a fresh name, or links it there if it is open already. */
static bool give_name(ck_draft *draft)
{
	char name[PATH_MAX];
	bool made;
	do {
		if (!next_hidden_name(draft, "tmp", name))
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
		list_as_named(draft);
	}
	return made;
}

static bool open_unnamed(ck_draft *draft)
{
#if CK_LINUX
	const char *setting = getenv("CK_UNNAMED_FILES");
	char folder[PATH_MAX];
	if (!(setting && strcmp(setting, "0") == 0) && access("/proc/self/fd", X_OK) == 0 &&
	    beside_target(draft, ".", folder))
		draft->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
#endif
	return draft->fd >= 0;
}

/* Runs `step` with signals blocked, so that no handler runs between creating a temporary name and recording it. */
static bool without_signals(bool (*step)(ck_draft *), ck_draft *draft)
{
	const sigset_t before = ck_hold_signals();
	bool done = step(draft);
	ck_resume_signals(&before);
	return done;
}

static bool is_mount_point(const char *path)
{
#if CK_LINUX && defined STATX_ATTR_MOUNT_ROOT
	struct statx status;
	return statx(AT_FDCWD, path, 0, 0, &status) == 0 && status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
#else
	(void)path;
	return false;
#endif
}

static int create(ck_draft *draft, const char *path, bool follow, ck_error *err)
{
	struct stat old;
	if (!find_target(draft, path, follow))
		return ck_fail_errno(err, "cannot create");
	draft->replaces = lstat(draft->target, &old) == 0;
	const bool regular = draft->replaces && S_ISREG(old.st_mode);
	if (regular && faccessat(AT_FDCWD, draft->target, W_OK, AT_EACCESS) < 0)
		return ck_fail_errno(err, "cannot replace");
	if (regular && is_mount_point(draft->target))
		return ck_fail(err,
		               "is mounted by itself, so it cannot be replaced: mount its folder, or write it with >");
	if (!open_unnamed(draft) && !without_signals(give_name, draft))
		return ck_fail_errno(err, "cannot create");
	if (regular)
		fchmod(draft->fd, old.st_mode & 0777);
	return 0;
}

ck_draft *ck_draft_open(const char *path, bool follow, ck_error *err)
{
	ck_draft *draft = calloc(1, sizeof *draft);
	if (!draft) {
		ck_fail_memory(err);
		return NULL;
	}
	draft->fd = -1;
	if (create(draft, path, follow, err) == 0)
		return draft;
	ck_draft_free(draft);
	return NULL;
}

int ck_draft_fd(const ck_draft *draft)
{
	return draft->fd;
}

bool ck_draft_replaces(const ck_draft *draft)
{
	return draft->replaces;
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
	draft->committed = without_signals(take_place, draft);
	return draft->committed ? 0 : ck_fail_errno(err, "cannot create");
}

int ck_draft_set_old_aside(ck_draft *draft, ck_error *err)
{
	char name[PATH_MAX];
	struct stat old;
	if (lstat(draft->target, &old) < 0)
		return 0;
	if (S_ISDIR(old.st_mode))
		return ck_fail(err, "cannot replace: it has become a folder");
	do {
		if (!next_hidden_name(draft, "old", name))
			return ck_fail_errno(err, "cannot replace");
	} while (lstat(name, &old) == 0);
	if (rename(draft->target, name) < 0)
		return ck_fail_errno(err, "cannot replace");
	memcpy(draft->aside, name, sizeof name);
	return 0;
}

/* An old file that cannot go back stays under its hidden name. */
void ck_draft_undo(ck_draft *draft)
{
	if (draft->committed)
		unlink(draft->target);
	if (draft->aside[0])
		rename(draft->aside, draft->target);
	draft->aside[0] = '\0';
	draft->committed = false;
}

void ck_draft_free(ck_draft *draft)
{
	if (!draft)
		return;
	if (draft->name[0])
		unlink(draft->name);
	if (draft->aside[0])
		unlink(draft->aside);
	if (draft->slot)
		*draft->slot = NULL;
	if (draft->fd >= 0)
		close(draft->fd);
	free(draft);
}
