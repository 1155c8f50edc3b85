#include "os/spawn.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/io.h"
#include "os/system.h"

#if CK_LINUX
/* The file that this code was loaded from: libck.so, or a static program. Unlike dladdr's answer, the kernel's is
 * absolute, and is there for static programs too. */
static bool find_own_file(char path[PATH_MAX])
{
	FILE *maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return false;
	bool found = false;
	for (char line[PATH_MAX + 128], *rest; !found && fgets(line, sizeof line, maps);) {
		uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
		const char *name = strchr(line, '/');
		found = name && (uintptr_t)find_own_file - start < end - start;
		if (found)
			snprintf(path, PATH_MAX, "%s", name);
	}
	fclose(maps);
	return found;
}
#else
/* Links are resolved, since a package manager may link the programs into a folder that has no helpers near it. */
static bool find_own_file(char path[PATH_MAX])
{
	static const char within = 0;
	Dl_info file;
	return dladdr(&within, &file) && strchr(file.dli_fname, '/') && realpath(file.dli_fname, path);
}
#endif

bool ck_find_helper(const char *name, char path[PATH_MAX])
{
	static const char folders[][12] = { "", "../lib/ck/", "../lib/" };
	if (!find_own_file(path))
		return false;
	char *tail = strrchr(path, '/') + 1;
	size_t room = (size_t)(path + PATH_MAX - tail);
	for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
		if ((size_t)snprintf(tail, room, "%s%s", folders[i], name) < room && !access(path, X_OK))
			return true;
	return false;
}

/* Returns an error number. */
static int spawn(pid_t *pid, const char *const *argv, int input, int output)
{
	posix_spawn_file_actions_t actions;
	int error = posix_spawn_file_actions_init(&actions);
	if (error)
		return error;
	error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	if (!error)
		error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (!error)
		error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (!error)
		error = posix_spawn(pid, argv[0], &actions, NULL, (char *const *)argv, ck_environment());
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

int ck_child_start(ck_child *child, const char *const *argv, int input, ck_error *err)
{
	int ends[2];
	if (ck_open_pipe(ends) < 0)
		return ck_fail_errno(err, "cannot run %s", argv[0]);
	ck_grow_pipe(ends[0]);
	pid_t pid = 0;
	FILE *output = fdopen(ends[0], "r");
	int error = output ? spawn(&pid, argv, input, ends[1]) : errno;
	close(ends[1]);
	if (!error) {
		*child = (ck_child){ pid, output };
		return 0;
	}
	if (output)
		fclose(output);
	else
		close(ends[0]);
	errno = error;
	return ck_fail_errno(err, "cannot run %s", argv[0]);
}

/* Waits for the child. The status is 0 if the application has reaped it already, as by ignoring SIGCHLD. */
static int reap(ck_child *child)
{
	int status = 0;
	fclose(child->output);
	while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	*child = (ck_child){ 0 };
	return status;
}

int ck_child_fail(ck_child *child, const char *name, ck_error *err)
{
	int status = reap(child);
	if (WIFSIGNALED(status))
		return ck_fail(err, "%s crashed (%s); the file may be damaged", name, strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) == 127)
		return ck_fail(err, "%s cannot start: a library that it needs is missing", name);
	return ck_fail(err, "%s stopped early, with status %d", name, WEXITSTATUS(status));
}

void ck_child_stop(ck_child *child)
{
	if (!child->output)
		return;
	/* Only while it is still ours: the number of a child that the application has reaped may be in use again. */
	siginfo_t info = { 0 };
	if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
		kill(child->pid, SIGKILL);
	reap(child);
}
