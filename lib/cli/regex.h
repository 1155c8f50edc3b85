/* Regular expressions as Python and C++ spell them, run by the C library. */
#ifndef CK_CLI_REGEX_H
#define CK_CLI_REGEX_H

#include <regex.h>

#include "base/arena.h"

/* Compiles `pattern` between two pieces of POSIX extended syntax, for regexec without submatches. It lives as long as
 * the arena. Look-arounds and back references are refused, and so is what would take long to compile. */
const regex_t *cli_compile_regex(ck_arena *arena, const char *before, const char *pattern, const char *after,
                                 ck_error *err);

#endif
