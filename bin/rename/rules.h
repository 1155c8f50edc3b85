/* Renaming rules. */
#ifndef CK_RENAME_RULES_H
#define CK_RENAME_RULES_H

#include <regex.h>

#include "base/arena.h"
#include "base/map.h"
#include "cli/cli.h"

/* sub.c: REGEX=TEXT. */
typedef struct substitution {
	regex_t regex;
	const char *text;
} substitution;

int substitution_compile(substitution *sub, const char *rule, ck_error *err) CK_MUST_USE;
/* Appends the name with every match replaced, and returns whether there was any. */
bool substitution_apply(const substitution *sub, const char *name, ck_buffer *out);

/* map.c: a file of old and new names. */
typedef struct name_pair {
	const char *old_name, *new_name;
	bool used;
} name_pair;

typedef struct name_map {
	ck_arena arena;
	ck_buffer pairs; /* of name_pair */
	ck_map by_old_name;
} name_map;

/* Its messages name the file. */
int name_map_load(name_map *map, const char *path, ck_error *err) CK_MUST_USE;
/* NULL if the map lacks the name. */
const char *name_map_use(name_map *map, const char *name);
const char *name_map_first_unused(const name_map *map);
void name_map_free(name_map *map);

#endif
