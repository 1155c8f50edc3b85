#ifndef CK_LIST_LIST_H
#define CK_LIST_LIST_H

#include "cli/report.h"

typedef enum list_style { LIST_TSV, LIST_TERMINAL, LIST_JSON } list_style;

/* In JSON these are the members of an object, and the items of an array. */
void list_metadata(ck_buffer *out, const ck_meta *meta, list_style style);
int list_tensors(ck_buffer *out, ck_model *model, list_style style, bool with_stats, ck_error *err) CK_MUST_USE;

/* For a terminal: tensors, parameters and bytes, by dtype and in all. */
void list_totals(ck_buffer *out, const ck_model *model);

#endif
