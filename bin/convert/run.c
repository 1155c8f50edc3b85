/* Runs a pipeline. Each stage's standard error comes here, so that the job has one progress line and one failure. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "os/draft.h"
#include "os/io.h"
#include "os/limits.h"
#include "os/system.h"
#include "pipeline.h"

/* Stages clean up on this as on SIGTERM, and their status then tells them from one that somebody else has killed. */
#define STOP_SIGNAL SIGUSR2

enum { TEE_BYTES = 128 << 10 };

typedef struct process {
	volatile pid_t pid; /* 0 unless it is running */
	int status;
	int messages;    /* its standard error; -1 after the end */
	ck_buffer heard; /* what is not yet a whole line */
	uint64_t done, total;
	/* A stage with several readers is copied to them by a thread, from its `tee_from` to the `tee_to` of each. */
	int input, tee_from, tee_to;
	pthread_t tee;
	bool has_tee;
} process;

static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
static const pipeline *running;
static process processes[MOST_STAGES];
static volatile sig_atomic_t ended_by;
static ck_buffer *first_failure; /* later ones may only follow from stopping the stages */
static ck_buffer notes;          /* those relayed so far, as several stages may have the same to say */

static process *process_of(const stage *of)
{
	return &processes[of - running->stages];
}

static void close_end(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static int open_pipe(int *from, int *to, ck_error *err)
{
	int ends[2];
	if (ck_open_pipe(ends) < 0)
		return ck_fail_errno(err, "cannot make a pipe");
	*from = ends[0];
	*to = ends[1];
	return 0;
}

/* Readers first, so that none lives to complain of a stream cut short. */
static void stop_all(void)
{
	for (size_t i = MOST_STAGES; i--;)
		if (processes[i].pid)
			kill(processes[i].pid, STOP_SIGNAL);
}

static void on_ending(int signal_number)
{
	const int saved = errno;
	ended_by = signal_number;
	stop_all();
	errno = saved;
}

/* Errors need no report: a reader fails on a stream that is cut short, and one that has gone has said why. */
static void *tee_output(void *context)
{
	const stage *from = context;
	int *source = &process_of(from)->tee_from;
	char *piece = malloc(TEE_BYTES);
	for (ssize_t size; piece && (size = read(*source, piece, TEE_BYTES)) > 0;) {
		for (const stage *reader = NULL; (reader = next_reader(running, from, reader));) {
			int *to = &process_of(reader)->tee_to;
			if (*to >= 0 && ck_write_all(*to, CK_NEXT, piece, (size_t)size, &(ck_error){ 0 }) < 0)
				close_end(to);
		}
	}
	for (const stage *reader = NULL; (reader = next_reader(running, from, reader));)
		close_end(&process_of(reader)->tee_to);
	close_end(source);
	free(piece);
	return NULL;
}

/* Makes the pipes from a stage to its readers, and gives the end that it writes. */
static int connect_readers(const stage *from, int *output, ck_error *err)
{
	const stage *first = next_reader(running, from, NULL);
	process *self = process_of(from);
	if (!next_reader(running, from, first))
		return open_pipe(&process_of(first)->input, output, err);
	for (const stage *reader = first; reader; reader = next_reader(running, from, reader))
		if (open_pipe(&process_of(reader)->input, &process_of(reader)->tee_to, err) < 0)
			return -1;
	if (open_pipe(&self->tee_from, output, err) < 0)
		return -1;
	errno = ck_start_thread(&self->tee, tee_output, (void *)from);
	self->has_tee = errno == 0;
	return self->has_tee ? 0 : ck_fail_errno(err, "cannot start a thread");
}

/* `standard` has its three descriptors, or -1 to share ours. */
static int spawn(const stage *what, const int standard[3], ck_error *err)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t settings;
	sigset_t none, stop;
	char path[PATH_MAX];
	pid_t pid = 0;
	sigemptyset(&none);
	sigemptyset(&stop);
	sigaddset(&stop, STOP_SIGNAL);
	if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&settings))
		return ck_fail_memory(err);
	posix_spawnattr_setsigmask(&settings, &none);
	posix_spawnattr_setsigdefault(&settings, &stop);
	int error = posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	for (int fd = 0; fd < 3 && !error; fd++)
		error = standard[fd] < 0 ? 0 : posix_spawn_file_actions_adddup2(&actions, standard[fd], fd);
	if (!error)
		error = posix_spawnp(&pid, cli_find_program(what->argv[0], path), &actions, &settings,
		                     (char *const *)what->argv, ck_environment());
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&settings);
	process_of(what)->pid = error ? 0 : pid;
	errno = error;
	return error ? ck_fail_errno(err, "cannot run %s", what->argv[0]) : 0;
}

static int start(const stage *what, int last_output, ck_error *err)
{
	process *self = process_of(what);
	int output = -1, messages = -1;
	const bool feeds = next_reader(running, what, NULL) != NULL;
	const bool failed = (feeds && connect_readers(what, &output, err) < 0) ||
	                    open_pipe(&self->messages, &messages, err) < 0 ||
	                    spawn(what, (int[]){ self->input, feeds ? output : last_output, messages }, err) < 0;
	close_end(&output);
	close_end(&messages);
	return failed ? -1 : 0;
}

/* The job's progress is the bytes written of all its outputs. */
static void take_progress(const stage *from, const char *numbers)
{
	char *rest;
	uint64_t done = 0, total = 0;
	if (next_reader(running, from, NULL))
		return;
	process_of(from)->done = strtoull(numbers, &rest, 10);
	process_of(from)->total = strtoull(rest, NULL, 10);
	for (size_t i = 0; i < running->count; i++) {
		done += processes[i].done;
		total += processes[i].total;
	}
	cli_show_progress(done, total);
}

static void take_line(const stage *from, const char *line)
{
	if (ck_starts_with(line, CLI_PROGRESS_TAG)) {
		take_progress(from, line + strlen(CLI_PROGRESS_TAG));
	} else if (ck_starts_with(line, CLI_FAILURE_TAG)) {
		if (!first_failure->size)
			ck_put_text(first_failure, line + strlen(CLI_FAILURE_TAG));
	} else if (!strstr(ck_buffer_text(&notes), line)) {
		ck_put_format(&notes, "%s\n", line);
		cli_relay(line);
	}
}

/* Signals wait, so that no handler kills a number that is no longer ours. */
static void reap(process *self)
{
	close_end(&self->messages);
	const sigset_t before = ck_hold_signals();
	if (self->pid)
		waitpid(self->pid, &self->status, 0);
	self->pid = 0;
	ck_resume_signals(&before);
	if (self->status)
		stop_all();
}

static void listen_to(const stage *from)
{
	process *self = process_of(from);
	char text[4096];
	const ssize_t size = read(self->messages, text, sizeof text);
	if (size == 0 || (size < 0 && errno != EINTR))
		reap(self);
	for (ssize_t i = 0; i < size; i++) {
		if (text[i] != '\n') {
			ck_put(&self->heard, text + i, 1);
			continue;
		}
		take_line(from, ck_buffer_text(&self->heard));
		self->heard.size = 0;
	}
}

static void listen_to_all(void)
{
	for (;;) {
		struct pollfd polled[MOST_STAGES];
		bool any = false;
		for (size_t i = 0; i < running->count; i++) {
			polled[i] = (struct pollfd){ .fd = processes[i].messages, .events = POLLIN };
			any |= polled[i].fd >= 0;
		}
		if (!any)
			return;
		poll(polled, (nfds_t)running->count, -1);
		for (size_t i = 0; i < running->count; i++)
			if (polled[i].revents)
				listen_to(&running->stages[i]);
	}
}

enum { BLAMELESS, STOPPED, FAILED, KILLED };

/* How likely it is that this stage's end caused the others'. Those after a stage that is killed complain of a stream
 * cut short, and those before it get SIGPIPE. */
static int blame(const process *self)
{
	const int signal_number = WIFSIGNALED(self->status) ? WTERMSIG(self->status) : 0;
	if (signal_number && signal_number != STOP_SIGNAL && signal_number != SIGPIPE)
		return KILLED;
	return !self->status ? BLAMELESS : signal_number ? STOPPED : FAILED;
}

static int judge(ck_error *err)
{
	process *worst = processes;
	for (size_t i = 0; i < running->count; i++)
		worst = blame(&processes[i]) > blame(worst) ? &processes[i] : worst;
	const char *name = running->stages[worst - processes].argv[0];
	if (blame(worst) == BLAMELESS)
		return 0;
	if (blame(worst) != KILLED && first_failure->size)
		return 1;
	if (WIFSIGNALED(worst->status))
		return ck_fail(err, "%s was ended by a signal (%s)", name, strsignal(WTERMSIG(worst->status)));
	return ck_fail(err, "%s failed, with status %d", name, WEXITSTATUS(worst->status));
}

/* Signals wait meanwhile, and for good in the threads that this starts. */
static int start_all(int output, ck_error *err)
{
	const sigset_t before = ck_hold_signals();
	int status = 0;
	for (size_t i = 0; i < running->count; i++)
		processes[i] = (process){ .messages = -1, .input = -1, .tee_from = -1, .tee_to = -1 };
	for (size_t i = 0; i < running->count; i++) {
		if (status == 0)
			status = start(&running->stages[i], i + 1 == running->count ? output : -1, err);
		close_end(&processes[i].input);
	}
	if (status < 0 || ended_by)
		stop_all();
	ck_resume_signals(&before);
	return status;
}

/* A stage that fails leaves no file. One that had finished has its file removed, so that the job can be run again. */
static void clean_up(bool failed)
{
	for (size_t i = 0; i < running->count; i++) {
		process *self = &processes[i];
		if (self->has_tee)
			pthread_join(self->tee, NULL);
		if (failed && running->stages[i].creates && self->done == self->total && self->total)
			unlink(running->stages[i].creates);
		ck_buffer_free(&self->heard);
	}
	ck_buffer_free(&notes);
	cli_show_progress(0, 0);
}

int run_pipeline(const pipeline *line, int output, ck_buffer *failure, ck_error *err)
{
	struct sigaction before[CK_COUNT(endings)];
	if (setenv(CLI_TAGS_VARIABLE, "1", 1) < 0)
		return ck_fail_memory(err);
	running = line;
	first_failure = failure;
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, no status could be had */
	for (size_t i = 0; i < CK_COUNT(endings); i++) {
		sigaction(endings[i], NULL, &before[i]);
		if (before[i].sa_handler != SIG_IGN)
			sigaction(endings[i], &(struct sigaction){ .sa_handler = on_ending }, NULL);
	}
	int status = start_all(output, err);
	listen_to_all();
	if (status == 0)
		status = judge(err);
	clean_up(status != 0);
	for (size_t i = 0; i < CK_COUNT(endings); i++)
		sigaction(endings[i], &before[i], NULL);
	unsetenv(CLI_TAGS_VARIABLE);
	if (ended_by)
		raise(ended_by);
	return status;
}
