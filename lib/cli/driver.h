/* For ck and ck-convert, which run the other programs. */
#ifndef CK_CLI_DRIVER_H
#define CK_CLI_DRIVER_H

#include <limits.h>

#include "cli/internal.h"

/* With this variable set, a program's standard error is for its parent to read. Besides notes, it has lines that start
 * with these tags: "progress\tDONE\tTOTAL", in bytes, and "failure\tMESSAGE". */
#define CLI_TAGS_VARIABLE "CK_TAGGED_MESSAGES"
#define CLI_PROGRESS_TAG "progress\t"
#define CLI_FAILURE_TAG "failure\t"

/* What to give to execvp: the program beside this one, so that versions do not mix, or else `name` itself. */
const char *cli_find_program(const char *name, char path[PATH_MAX]);
/* Prints another program's message as it is. */
void cli_relay(const char *line);
/* Draws the progress line, if that is due, for a job that began with the first call. done == total ends the job. */
void cli_show_progress(uint64_t done, uint64_t total);
/* "gguf" for "model.gguf", as ck-pack-gguf writes it; NULL if no program does. */
const char *cli_packer_for(const char *path);

#endif
