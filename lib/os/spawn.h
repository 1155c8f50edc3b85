/* Running a helper program that was built and installed with libck, and reading what it writes. */
#ifndef CK_OS_SPAWN_H
#define CK_OS_SPAWN_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "ck/error.h"

/* A zeroed one is not running. */
typedef struct ck_child {
	pid_t pid;
	FILE *output;
} ck_child;

/* Looks beside libck.so; for a static program, in ../lib/ck and ../lib. Never in PATH. */
bool ck_find_helper(const char *name, char path[PATH_MAX]);
/* Runs argv[0] with `input` as its standard input, and no standard error. */
int ck_child_start(ck_child *child, const char *const *argv, int input, ck_error *err) CK_MUST_USE;
/* For a child whose output has ended too early: waits for it, and fails with what became of it. */
int ck_child_fail(ck_child *child, const char *name, ck_error *err);
/* Kills it, if it is still running. */
void ck_child_stop(ck_child *child);

#endif
