/* One of ck-shape's options: its text, parsed, and its effect on a model. */
#ifndef CK_SHAPE_RULE_H
#define CK_SHAPE_RULE_H

#include "ck/ck.h"
#include "pattern.h"

typedef enum rule_kind { TRANSPOSE, FROM_KERAS, PERMUTE, RESHAPE, SPLIT, UNSTACK, CONCAT, STACK } rule_kind;

/* An entry of a list of axes or sizes. */
typedef struct rule_term {
	int64_t value;
	bool relative; /* in a reshape, the size of that axis; in a split, that many equal shares */
} rule_term;

typedef struct rule {
	rule_kind kind;
	const char *text;
	pattern from, to;
	rule_term *terms;
	size_t term_count;
	int64_t axis; /* from the end, if negative */
} rule;

/* parse.c */
int rule_parse(rule *out, ck_arena *arena, rule_kind kind, const char *text, ck_error *err) CK_MUST_USE;
/* apply.c */
int rule_apply(const rule *step, ck_model *model, ck_error *err) CK_MUST_USE;

/* each.c and join.c add the rule's results to the model. Their messages name the tensor. */
int rule_add_rearranged(const rule *step, ck_model *model, const ck_tensor *in, ck_error *err) CK_MUST_USE;
int rule_add_pieces(const rule *step, ck_model *model, const ck_tensor *in, const pattern_match *match, ck_error *err)
	CK_MUST_USE;
/* Adds the whole of the old list, with each joined tensor where the first of its parts was. */
int rule_add_joined(const rule *step, ck_model *model, const ck_tensor *const *old, size_t count, ck_error *err)
	CK_MUST_USE;

/* each.c: turns a negative axis into its place among `rank`. */
int resolve_axis(const ck_tensor *in, int64_t axis, size_t rank, size_t *out, ck_error *err) CK_MUST_USE;

#endif
