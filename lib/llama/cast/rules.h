/* Rules that override a tensor's type: GLOB=TYPE, from the command line or a file. */
#ifndef CK_CAST_RULES_H
#define CK_CAST_RULES_H

#include "base/arena.h"
#include "base/buffer.h"
#include "ck/ck.h"

/* In place of a type: leave the tensor as it is. */
#define KEEP CK_NO_DTYPE

/* Starts the lines of a plan that hold a number for each column of the head, which --best takes as its importances. */
#define HEAD_IMPORTANCE "#head-importance"

typedef struct rule {
	const char *glob;
	ck_dtype dtype;
	const char *file; /* NULL for one from the command line */
	size_t line;
} rule;

/* A zeroed list is empty. */
typedef struct rule_list {
	ck_buffer rules;
	ck_buffer head_importance; /* of float: from the HEAD_IMPORTANCE lines of the last file that has any */
	ck_arena arena;
} rule_list;

static inline bool is_block(ck_dtype dtype)
{
	return ck_dtype_kind_of(dtype) == CK_KIND_BLOCK;
}

static inline size_t rules_count(const rule_list *list)
{
	return list->rules.size / sizeof(rule);
}

static inline const rule *rules_at(const rule_list *list, size_t index)
{
	return (const rule *)list->rules.data + index;
}

/* Whether ck can cast to it. */
bool is_target(ck_dtype dtype);
/* The name of such a type, or "keep". */
int parse_target(const char *name, ck_dtype *dtype, ck_error *err) CK_MUST_USE;

int rules_add(rule_list *list, const char *text, ck_error *err) CK_MUST_USE;
/* One rule a line. A # at the start of a line or after a space begins a comment. `path` must outlive the list. */
int rules_read(rule_list *list, const char *path, ck_error *err) CK_MUST_USE;
void rules_free(rule_list *list);

#endif
