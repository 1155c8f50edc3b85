/* Finds the tensors that a glob matches without trying each, so that thousands of rules cost little. */
#ifndef CK_CAST_NAME_INDEX_H
#define CK_CAST_NAME_INDEX_H

#include "base/arena.h"
#include "ck/ck.h"

typedef struct name_index {
	size_t count;
	struct indexed_name *by_start, *by_end;
	size_t *found; /* the indexes that the last search gave, in no order */
} name_index;

int name_index_build(name_index *index, const ck_model *model, ck_arena *arena, ck_error *err) CK_MUST_USE;
/* Returns how many it put in `found`. */
size_t name_index_search(name_index *index, const char *glob);

#endif
