#ifndef CK_LIST_LIST_H
#define CK_LIST_LIST_H

#include "base/arena.h"
#include "cli/report.h"

typedef enum list_style { LIST_TSV, LIST_TERMINAL, LIST_JSON } list_style;

/* In JSON these are the members of an object, and the items of an array. */
void list_metadata(ck_buffer *out, const ck_meta *meta, list_style style);
int list_tensors(ck_buffer *out, ck_model *model, list_style style, bool with_stats, bool folded, ck_error *err)
	CK_MUST_USE;
/* The name to show for each tensor, such as "blk.{0..31}.attn_q.weight"; NULL for one that an earlier name covers. */
const char **list_fold(ck_arena *arena, const ck_model *model, ck_error *err);

/* For a terminal: tensors, parameters and bytes, by dtype and in all. */
void list_totals(ck_buffer *out, const ck_model *model);

#endif
