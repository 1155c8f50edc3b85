/* The command line that all programs share. A program is a description and one or two functions; parsing, help,
 * inputs, output, notes, progress and exit status are here. */
#ifndef CK_CLI_CLI_H
#define CK_CLI_CLI_H

#include <stdio.h>

#include "base/buffer.h"
#include "ck/ck.h"

/* What a shell offers for an argument. */
typedef enum cli_words { CLI_NOTHING, CLI_FILES, CLI_TENSORS, CLI_DTYPES, CLI_CHOICES } cli_words;

/* One row serves parsing, --help, the man page and the completions. Set one of `flag`, `text` and `take`. */
typedef struct cli_option {
	const char *name;
	char letter;
	const char *arg; /* its name in help; NULL if the option takes none */
	const char *help;
	bool *flag;
	const char **text;                           /* may be given once */
	int (*take)(const char *arg, ck_error *err); /* called for each use, in order; a failure is a usage error */
	bool required;
	cli_words words;
} cli_option;

typedef enum cli_trait {
	CLI_COMPUTES = 1,   /* takes -j */
	CLI_PARTS = 2,      /* takes --part and --dry-run, which apply after `edit` */
	CLI_SPLITS = 4,     /* takes --split */
	CLI_OWN_INPUTS = 8, /* the operands are not loaded: `edit` or `report` gets an empty model */
	CLI_LIKE_DIFF = 16, /* failure exits 2, as 1 means "different" */
	CLI_VERIFIES = 32,  /* behaves as if given --verify */
	CLI_DRIVES = 1024,  /* only runs other programs, and so takes no --deps */
} cli_trait;

typedef struct cli_program {
	const char *name;
	const char *summary;     /* one line, in lower case */
	const char *operands;    /* "[FILE...]" if NULL */
	const char *description; /* paragraphs, a blank line apart; a line that starts with a space is kept as it is */
	const char *example;     /* one command a line */
	const cli_option *options; /* ends with { 0 } */
	unsigned traits;
	/* Optional: the words for CLI_CHOICES and, if there is `take_operands`, the first operand; NULL after the last.
	 */
	const char *(*choice)(size_t index);
	/* Optional: checks the command line before any input is opened, and returns how many leading operands are not
	 * inputs. A failure is a usage error. */
	int (*take_operands)(char **operands, int count, ck_error *err);
	/* Optional: edits the loaded model. */
	int (*edit)(ck_model *model, ck_error *err);
	/* Then the model is written in `format`; or, if that is NULL, `report` prints to `out`, which is standard
	 * output or the -o file. It returns the exit status, or -1. The model is finished before `out` is kept. */
	const char *format;
	int (*report)(ck_model *model, FILE *out, ck_error *err);
	/* Optional: a flag that, when set, picks `report` over `format`; or the reverse. */
	const bool *report_if, *format_if;
} cli_program;

int cli_main(int argc, char **argv, const cli_program *program);

/* For `take_operands`: acts as if the option with this long name had been given. */
int cli_imply(const char *name, const char *arg, ck_error *err) CK_MUST_USE;

/* One line on standard error, after the program's name, made printable. -q silences a note but not a warning. */
void cli_note(const char *format, ...) CK_PRINTF(1, 2);
void cli_warn(const char *format, ...) CK_PRINTF(1, 2);

/* Loads a second input into a child of `model`, with its settings but not its --key. */
ck_model *cli_open_beside(ck_model *model, const char *path, ck_error *err);
/* Adds a file that the program read by itself to those that --deps lists. */
void cli_depends_on(const char *path);

/* A shell glob, in which * also matches dots and slashes. */
bool cli_matches(const char *glob, const char *name);
int cli_parse_uint(const char *text, uint64_t *value, ck_error *err) CK_MUST_USE;
int cli_parse_float(const char *text, double *value, ck_error *err) CK_MUST_USE;
/* "500M", "4.5GB", "2GiB": K, M, G and T are powers of 1000, as for llama.cpp and Hugging Face, unless "i" follows. */
int cli_parse_size(const char *text, uint64_t *bytes, ck_error *err) CK_MUST_USE;
/* "1.5 GB": printf("%s", cli_size_text(bytes).text). */
typedef struct cli_size_string {
	char text[16];
} cli_size_string;
cli_size_string cli_size_text(uint64_t bytes);

#endif
