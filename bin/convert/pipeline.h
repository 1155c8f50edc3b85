/* Programs joined by pipes, as data: they can be printed for a shell, or run without one. */
#ifndef CK_CONVERT_PIPELINE_H
#define CK_CONVERT_PIPELINE_H

#include "base/arena.h"
#include "cli/driver.h"

enum { MOST_TYPES = 48, MOST_STAGES = 2 * MOST_TYPES + 8, MOST_WORDS = 24 };

typedef struct stage {
	const char *argv[MOST_WORDS + 1];
	const char *shown[MOST_WORDS]; /* shell syntax to print in place of a word; or NULL */
	size_t count;
	const struct stage *input; /* an earlier one, which may feed others too; or NULL */
	const char *creates;       /* a new file, to remove if another stage fails; or NULL */
} stage;

/* A zeroed one is empty. The stages without an input all start at once. */
typedef struct pipeline {
	stage stages[MOST_STAGES];
	size_t count;
} pipeline;

/* pipeline.c */
stage *add_stage(pipeline *line, const stage *input, const char *program);
void add_word(stage *to, const char *word);
/* Adds nothing if `value` is NULL. */
void add_option(stage *to, const char *name, const char *value);
/* The stage after `previous` that reads `from`, starting from NULL; NULL after the last. */
const stage *next_reader(const pipeline *line, const stage *from, const stage *previous);
/* For bash or zsh, with a line break between pipelines that share no stage. */
void put_pipeline(ck_buffer *out, const pipeline *line);

/* run.c: returns 0; or 1, with a stage's message in `failure`, which must be empty; or -1. The last stage
 * writes to `output`, if that is not -1. If this process is told to end, it stops the stages first. */
int run_pipeline(const pipeline *line, int output, ck_buffer *failure, ck_error *err) CK_MUST_USE;

#endif
