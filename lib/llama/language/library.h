/* The architecture files at hand: the user's, then those built in. Each is parsed when it is first needed. */
#ifndef CK_LANGUAGE_LIBRARY_H
#define CK_LANGUAGE_LIBRARY_H

#include "syntax.h"

typedef struct arch_library {
	ck_arena *arena;
	arch_file *files;
	size_t count;
} arch_library;

/* Names and texts, ending with NULLs. The build makes this of lib/llama/arch. */
extern const char *const arch_built_in[][2];

int arch_open_library(arch_library *library, ck_arena *arena, const char *const *paths, size_t count, ck_error *err)
	CK_MUST_USE;
/* Steps `line`, from NULL, through the unindented lines of that kind, and back to NULL. For speed, it passes over the
 * files that do not hold the text `mention`. */
int arch_next_line(arch_library *library, arch_line_kind kind, const char *mention, const arch_line **line,
                   ck_error *err) CK_MUST_USE;
/* What `use NAME` runs: a piece, or else the built-in NAME.arch as a piece without parameters. NULL on failure. */
const arch_line *arch_find_piece(arch_library *library, const char *name, ck_error *err);

#endif
