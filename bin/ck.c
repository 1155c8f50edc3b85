/* The front command: `ck NAME` runs ck-NAME. It knows the programs' names, from the build, and nothing of their work.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/driver.h"
#include "os/spawn.h"

enum { LONGEST_NAME = 40, MOST_SLIPS = 2, MOST_GLOBS = 8 };

static const char *const names[] = { CK_PROGRAMS };

/* A program is listed under the first heading that has a glob for it. */
static const struct {
	const char *heading, *globs[MOST_GLOBS];
} groups[] = {
	{ "Start here", { "convert" } },
	{ "Look at a checkpoint", { "list", "dump", "check", "diff" } },
	{ "Read one, or translate it", { "extract", "hf", "to-hf", "adapter", "diffusion" } },
	{ "Edit and combine", { "select", "rename", "shape", "meta", "fit", "lora", "merge" } },
	{ "Quantize", { "cast", "plan", "imatrix", "quantize" } },
	{ "Write a format", { "pack-*" } },
	{ "Others", { "*" } },
};

static size_t group_of(const char *name)
{
	for (size_t group = 0;; group++)
		for (const char *const *glob = groups[group].globs; *glob; glob++)
			if (cli_matches(*glob, name))
				return group;
}

static const char *find(const char *name, char path[PATH_MAX])
{
	static char full[PATH_MAX];
	snprintf(full, sizeof full, "ck-%s", name);
	return cli_find_program(full, path);
}

/* The summary is the program's own. One that is not beside ck is only named. */
static void print_program(const char *name)
{
	static const char field[] = "summary\t";
	char path[PATH_MAX], line[256];
	const char *argv[] = { find(name, path), "--describe", NULL }, *summary = "\n";
	ck_child child = { 0 };
	if (argv[0] == path && ck_child_start(&child, argv, STDIN_FILENO, &(ck_error){ 0 }) == 0)
		while (*summary == '\n' && fgets(line, sizeof line, child.output))
			if (ck_starts_with(line, field))
				summary = line + strlen(field);
	printf("  %-17s %s", name, summary);
	ck_child_stop(&child);
}

static void print_overview(void)
{
	printf("ck: convert, inspect and quantize model checkpoints\n\nUsage: ck PROGRAM [ARG...]\n");
	for (size_t group = 0; group < CK_COUNT(groups); group++) {
		bool headed = false;
		for (size_t i = 0; i < CK_COUNT(names); i++) {
			if (group_of(names[i]) != group)
				continue;
			if (!headed)
				printf("\n%s\n", groups[group].heading);
			headed = true;
			print_program(names[i]);
		}
	}
	printf("\n'ck list' is the same as 'ck-list'. See 'ck help PROGRAM', and 'man ck'.\n\n"
	       "Example:\n  ck convert hf://HuggingFaceTB/SmolLM2-135M-Instruct q4_k_m\n");
}

/* How many letters must be added, dropped, changed or swapped. */
static size_t count_slips(const char *typed, const char *name)
{
	const size_t rows = strnlen(typed, LONGEST_NAME), columns = strnlen(name, LONGEST_NAME);
	size_t slips[LONGEST_NAME + 1][LONGEST_NAME + 1];
	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			size_t least = i + j;
			if (i && j)
				least = ck_min(ck_min(slips[i - 1][j], slips[i][j - 1]) + 1,
				               slips[i - 1][j - 1] + (typed[i - 1] != name[j - 1]));
			if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
				least = ck_min(least, slips[i - 2][j - 2] + 1);
			slips[i][j] = least;
		}
	}
	return slips[rows][columns];
}

/* A part of a name, such as "pack" or "gguf", is as near as can be. */
static size_t distance(const char *typed, const char *name)
{
	return strlen(typed) > MOST_SLIPS && strstr(name, typed) ? 0 : count_slips(typed, name);
}

static void refuse(const char *typed)
{
	size_t least = ck_min(MOST_SLIPS, strlen(typed) ? strlen(typed) - 1 : 0);
	for (size_t i = 0; i < CK_COUNT(names); i++)
		least = ck_min(least, distance(typed, names[i]));
	ck_buffer near = { 0 };
	for (size_t i = 0; i < CK_COUNT(names); i++)
		if (distance(typed, names[i]) == least && strcmp(typed, names[i]) != 0)
			ck_put_format(&near, "%s'%s'", near.size ? " or " : "", names[i]);
	if (near.size)
		cli_warn("there is no program '%s'; did you mean %s?", typed, ck_buffer_text(&near));
	else
		cli_warn("there is no program '%s'; ck alone lists them", typed);
	ck_buffer_free(&near);
}

/* argv[0] is the name without "ck-". Returns only if the program cannot be run. */
static int run(char **argv)
{
	char path[PATH_MAX];
	const char *name = argv[0];
	errno = ENOENT;
	if (!strchr(name, '/')) {
		argv[0] = (char *)find(name, path);
		execvp(argv[0], argv);
	}
	/* execvp also gives EACCES for a folder on the PATH that it may not search. */
	if (errno == ENOENT || (errno == EACCES && argv[0] != path)) {
		refuse(name);
		return 2;
	}
	cli_warn("cannot run %s: %s", argv[0], strerror(errno));
	return 1;
}

int main(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : "help";
	const bool helps = strcmp(first, "help") == 0 || strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0;
	if (helps && argc > 2 && argv[2][0] != '-' && strcmp(argv[2], "help") != 0)
		return run((char *[]){ argv[2], "--help", NULL });
	if (helps)
		print_overview();
	else if (strcmp(first, "--version") == 0 || strcmp(first, "version") == 0)
		printf("ck %s\n", CK_VERSION);
	else
		return run(argv + 1);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return 0;
	cli_warn("standard output: cannot write");
	return 1;
}
