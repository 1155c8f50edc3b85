/* Metadata values as people type them. */
#ifndef CK_META_VALUE_H
#define CK_META_VALUE_H

#include "base/arena.h"
#include "ck/meta.h"

typedef struct assignment {
	const char *key;
	ck_value_type type; /* of the items, for an array; CK_VALUE_NONE if it was not given */
	bool array;
	const char *text; /* what follows the = */
} assignment;

/* KEY[:TYPE]=TEXT. */
int assignment_parse(assignment *out, ck_arena *arena, const char *arg, ck_error *err) CK_MUST_USE;
/* Gives the key the value that `text` spells; it is terminated at `size`. A key without a type keeps the one that it
 * has, and a new one is a string. */
int assignment_apply(assignment what, ck_meta *meta, const char *text, size_t size, ck_error *err) CK_MUST_USE;

#endif
