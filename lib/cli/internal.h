/* What the files of the command-line layer share with each other. */
#ifndef CK_CLI_INTERNAL_H
#define CK_CLI_INTERNAL_H

#include "cli/cli.h"

/* The options that programs share. */
typedef struct cli_common {
	const char *key, *output, *deps, *deps_target;
	bool quiet, verify, onnx_constants, checksum, dry_run;
	bool help, version, describe;
	uint64_t threads, split_bytes;
	uint32_t part, parts;
	ck_dtype untyped;
} cli_common;

extern cli_common cli_given;
extern const char *cli_name;

/* options.c: the program's own options, then the shared ones that apply to it; NULL after the last. */
const cli_option *cli_option_at(const cli_program *program, size_t index);
size_t cli_own_option_count(const cli_program *program);
bool cli_writes_stream(const cli_program *program);
/* parse.c: moves the operands to the front of `args`, and returns their number. */
int cli_parse(const cli_program *program, char **args, int count, ck_error *err) CK_MUST_USE;

/* help.c */
void cli_print_help(const cli_program *program);
/* Everything about the program, one field a line, for the generator of man pages and completions. */
void cli_describe(const cli_program *program);

/* messages.c: one process at a time has the progress line. A pipeline's last stage claims it at the start, so an
 * earlier one gets it only if the pipeline ends in another program, such as ssh. */
bool cli_claim_progress(void);
void cli_watch_progress(ck_model *model);
/* Safe in a signal handler. */
void cli_clear_progress(void);
double cli_seconds(void);
/* As cli_warn, for the message with which a program fails. */
void cli_say_failure(const char *format, ...) CK_PRINTF(1, 2);

/* stamp.c */
void cli_record_option(const cli_program *program, const cli_option *option, const char *arg);
void cli_record_operands(const cli_program *program, char **operands, int count);
int cli_stamp_part(ck_model *model, ck_error *err) CK_MUST_USE;

/* deps.c: steps through the files given to cli_depends_on. Start with NULL; NULL ends. */
const char *cli_next_side_file(const char *previous);
int cli_write_deps(const ck_model *model, ck_error *err) CK_MUST_USE;

/* protect.c: fails if writing `path` would replace an input, or what is named like a checkpoint. For output that is
 * no whole model; `what` says what it is: "a report". */
int cli_protect_models(const ck_model *model, const char *path, const char *what, ck_error *err) CK_MUST_USE;
/* Warns if a stream is about to be saved under the name of another format. */
void cli_check_stream_name(const char *path);
bool cli_same_file(const char *a, const char *b);

/* jobs.c: call before any file is opened, so that make's descriptors are not mistaken. */
void cli_find_jobserver(void);
void cli_share_cpus(ck_model *model, bool computes, bool ends_pipeline);
/* Safe in a signal handler. */
void cli_return_tokens(void);

#endif
