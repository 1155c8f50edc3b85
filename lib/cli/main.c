/* A program's course: parse, load, edit, write or report, exit. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/internal.h"
#include "cli/report.h"
#include "os/draft.h"
#include "os/limits.h"
#include "os/path.h"
#include "os/sink.h"

static bool output_begun;

static void clean_up_and_die(int signal_number)
{
	ck_remove_temporaries();
	ck_drafts_remove(); /* this program's own: it links lib/os apart from libck */
	cli_return_tokens();
	cli_clear_progress();
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

static void prepare_process(void)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
	for (size_t i = 0; i < CK_COUNT(endings); i++) {
		struct sigaction before;
		sigaction(endings[i], NULL, &before);
		if (before.sa_handler != SIG_IGN || endings[i] == SIGPIPE) /* nohup is honoured */
			sigaction(endings[i], &(struct sigaction){ .sa_handler = clean_up_and_die }, NULL);
	}
	signal(SIGXFSZ, SIG_IGN); /* so that it is an error with a message */
	cli_find_jobserver();
	/* A closed standard descriptor would be reused for a file. Opened the wrong way round, it fails as if closed.
	 */
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
			_exit(1);
	ck_allow_most_open_files(); /* every shard stays open */
}

static void print_note(void *context, const char *note)
{
	(void)context;
	cli_note("%s", note);
}

ck_model *cli_open_beside(ck_model *model, const char *path, ck_error *err)
{
	ck_model *child = ck_model_new_child(model, err);
	if (!child)
		return NULL;
	ck_model_set_key(child, NULL);
	size_t first = 0;
	while (ck_model_file(model, first))
		first++;
	if (ck_model_load(child, &path, 1, err) < 0)
		return NULL;
	for (size_t i = first; ck_model_file(model, i); i++)
		cli_depends_on(ck_model_file(model, i));
	return child;
}

static bool reports(const cli_program *program)
{
	return !program->format || (program->report_if && *program->report_if) ||
	       (program->format_if && !*program->format_if);
}

static bool to_standard_output(void)
{
	return !cli_given.output || strcmp(cli_given.output, "-") == 0;
}

static bool feeds_next_stage(const cli_program *program)
{
	return cli_writes_stream(program) && !reports(program) && to_standard_output() && ck_is_pipe(STDOUT_FILENO);
}

static int configure(const cli_program *program, ck_model *model, ck_error *err)
{
	const cli_common *given = &cli_given;
	ck_model_on_note(model, print_note, NULL);
	ck_remote_set_notes(print_note, NULL);
	ck_model_set_key(model, given->key);
	cli_share_cpus(model, program->traits & CLI_COMPUTES, !feeds_next_stage(program));
	/* Text that is printed as it comes, to a terminal or a pager, has no room for a progress line. */
	bool prints_as_it_goes = reports(program) && !(program->traits & CLI_COMPUTES) && to_standard_output() &&
	                         (isatty(STDOUT_FILENO) || ck_is_pipe(STDOUT_FILENO));
	if (!feeds_next_stage(program))
		cli_claim_progress();
	if (!prints_as_it_goes)
		cli_watch_progress(model);
	bool failed =
		ck_model_set(model, CK_SET_THREADS, (int64_t)given->threads, err) < 0 ||
		ck_model_set(model, CK_SET_VERIFY, given->verify || program->traits & CLI_VERIFIES, err) < 0 ||
		ck_model_set(model, CK_SET_ONNX_CONSTANTS, given->onnx_constants, err) < 0 ||
		ck_model_set(model, CK_SET_SPLIT_BYTES, (int64_t)given->split_bytes, err) < 0 ||
		ck_model_set(model, CK_SET_CHECKSUM, given->checksum, err) < 0 ||
		(given->untyped != CK_NO_DTYPE && ck_model_set(model, CK_SET_UNTYPED_DTYPE, given->untyped, err) < 0);
	return failed ? -1 : 0;
}

/* Returns the number of leading operands that are not inputs. */
static int check_usage(const cli_program *program, char **operands, int count, ck_error *err)
{
	int own = program->take_operands ? program->take_operands(operands, count, err) : 0;
	if (own < 0)
		return -1;
	if (own == count && !(program->traits & CLI_OWN_INPUTS) && isatty(STDIN_FILENO))
		return ck_fail(err, "no input: name a file, or pipe one in");
	if (!reports(program) && to_standard_output() && isatty(STDOUT_FILENO))
		return ck_fail(err, "will not write binary data to a terminal: add a pipe, or -o FILE");
	if (cli_given.split_bytes && to_standard_output())
		return ck_fail(err, "--split needs -o");
	if (cli_given.deps_target && !cli_given.deps)
		return ck_fail(err, "--deps-target needs --deps");
	if (cli_given.deps && !cli_given.deps_target && !ck_ends_with(cli_given.deps, ".d"))
		return ck_fail(err, "--deps needs a name that ends in .d, or else --deps-target");
	if (cli_given.deps && !to_standard_output() && cli_same_file(cli_given.deps, cli_given.output))
		return ck_fail(err, "--deps and -o name the same file");
	return own;
}

static int flush_text(FILE *out, const char *name, ck_error *err)
{
	errno = EIO;
	if (ferror(out)) /* stdio keeps no errno for an earlier failure, so provoke it again */
		fputc('\n', out);
	bool failed = fflush(out) != 0 || ferror(out);
	int copy = failed ? -1 : dup(fileno(out)); /* a network file system reports a full disk only on close */
	return failed || (copy >= 0 && close(copy) < 0) ? ck_fail_errno(err, "%s: cannot write", name) : 0;
}

static int report_to(const cli_program *program, ck_model *model, FILE *out, const char *name, ck_error *err)
{
	int status = program->report(model, out, err);
	if (status < 0 || ck_model_finish(model, err) < 0 || flush_text(out, name, err) < 0 ||
	    cli_write_deps(model, err) < 0)
		return -1;
	return status;
}

static int report_to_file(const cli_program *program, ck_model *model, const char *path, ck_error *err)
{
	ck_sink *sink = cli_protect_models(model, path, "a report", err) < 0 ? NULL : ck_sink_create(path, err);
	if (!sink)
		return -1;
	FILE *out = fdopen(dup(ck_sink_fd(sink)), "w");
	int status = out ? report_to(program, model, out, path, err) : ck_fail_errno(err, "%s", path);
	if (out && fclose(out) != 0 && status >= 0)
		status = ck_fail_errno(err, "%s: cannot write", path);
	/* Again, as a report may open inputs of its own. */
	if (status >= 0 && (cli_protect_models(model, path, "a report", err) < 0 || ck_sink_commit(sink, err) < 0))
		status = -1;
	ck_sink_free(sink);
	return status;
}

static int check_output_name(const cli_program *program, const ck_model *model, ck_error *err)
{
	const char *lesser = strcmp(program->format, "raw") == 0 ? "a dump" : NULL;
	if (cli_writes_stream(program) && cli_count_absent(model))
		lesser = "a dry run or a part";
	if (lesser && cli_protect_models(model, cli_given.output, lesser, err) < 0)
		return -1;
	return 0;
}

static int write_output(const cli_program *program, ck_model *model, ck_error *err)
{
	if ((!to_standard_output() && check_output_name(program, model, err) < 0) || cli_write_deps(model, err) < 0)
		return -1;
	if (!to_standard_output()) {
		if (ck_model_save(model, program->format, cli_given.output, err) < 0)
			return -1;
		if (cli_writes_stream(program))
			cli_check_stream_name(cli_given.output);
		return 0;
	}
	output_begun = true;
	if (ck_model_write(model, program->format, STDOUT_FILENO, err) < 0)
		return -1;
	close(STDOUT_FILENO); /* the next stage need not wait for this one to exit */
	return 0;
}

static int process(const cli_program *program, ck_model *model, char **inputs, int count, ck_error *err)
{
	static const char *const standard_input[] = { "-" };
	const char *const *paths = count ? (const char *const *)inputs : standard_input;
	if (configure(program, model, err) < 0 ||
	    (!(program->traits & CLI_OWN_INPUTS) && ck_model_load(model, paths, count ? (size_t)count : 1, err) < 0) ||
	    (program->edit && program->edit(model, err) < 0) ||
	    (cli_given.parts && ck_model_keep_part(model, cli_given.part, cli_given.parts, err) < 0) ||
	    cli_stamp_part(model, err) < 0 || (cli_given.dry_run && ck_model_drop_data(model, err) < 0))
		return -1;
	if (!reports(program))
		return write_output(program, model, err);
	if (to_standard_output())
		return report_to(program, model, stdout, "standard output", err);
	return report_to_file(program, model, cli_given.output, err);
}

static int inform(const cli_program *program, ck_error *err)
{
	if (cli_given.help)
		cli_print_help(program);
	else if (cli_given.describe)
		cli_describe(program);
	else
		printf("%s %s\n", program->name, ck_version());
	return flush_text(stdout, "standard output", err);
}

static int run(const cli_program *program, char **args, int count, ck_error *err)
{
	count = cli_parse(program, args, count, err);
	if (cli_given.help || cli_given.version || cli_given.describe)
		return inform(program, err);
	int own = count < 0 ? -1 : check_usage(program, args, count, err);
	if (own < 0) {
		err->kind = CK_ERROR_USAGE;
		return -1;
	}
	cli_record_operands(program, args, own);
	ck_model *model = ck_model_new(err);
	int status = model ? process(program, model, args + own, count - own, err) : -1;
	cli_clear_progress();
	ck_model_close(model);
	return status;
}

int cli_main(int argc, char **argv, const cli_program *program)
{
	ck_error err = { 0 };
	cli_name = program->name;
	prepare_process();
	int status = run(program, argv + 1, argc - 1, &err);
	if (status >= 0)
		return status;
	if (err.kind == CK_ERROR_USAGE)
		cli_say_failure("%s (see %s --help)", err.message, program->name);
	else if (err.kind == CK_ERROR_FAILED && strstr(err.message, "out of memory") &&
	         ck_address_limit() != UINT64_MAX)
		cli_say_failure("%s (ulimit -v or -d allows %s)", err.message, cli_size_text(ck_address_limit()).text);
	else if (err.kind == CK_ERROR_FAILED)
		cli_say_failure("%s", err.message);
	if (!output_begun && feeds_next_stage(program)) {
		signal(SIGPIPE, SIG_IGN);
		ck_stream_abort(STDOUT_FILENO);
	}
	return err.kind == CK_ERROR_USAGE || program->traits & CLI_LIKE_DIFF ? 2 : 1;
}
