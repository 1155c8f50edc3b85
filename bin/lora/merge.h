/* The steps of a merge. */
#ifndef CK_LORA_MERGE_H
#define CK_LORA_MERGE_H

#include "llama/lora/adapter.h"

/* merge.c: edits the model. Every change is applied, or it is an error. The model then borrows from `lora`. */
int merge_adapter(lora_adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;

typedef struct renaming {
	const char *from, *to;
} renaming;

/* Looks up PEFT's names among the base's. */
typedef struct matcher {
	ck_map base;
	renaming prefix; /* `from` is NULL until it is known */
	ck_buffer name, respelled, expert;
} matcher;

/* match.c */

/* Sets each change's `target`. */
int match_names(lora_adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;
/* The index of the base's tensor, or LORA_NO_TARGET. */
size_t find_in_base(matcher *match, const char *name);

/* experts.c */

/* A change to a stack whose experts the base stores apart becomes a change to each. */
int match_experts(matcher *match, lora_adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;
/* What such a base may call the stack's first matrix. Valid until the next look-up of an expert. */
const char *first_expert_name(matcher *match, const lora_change *stack);

/* quantized.c: if the adapter changes a quantized weight, decodes all those of the model, and points each change at its
 * tensor's new place. */
int decode_base(lora_adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;

/* match_images.c: match_names, for an image model's adapter. */
int match_image_names(lora_adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;

/* tying.c: where the base's embedding is also its head and the adapter changes either, decides whether they can stay
 * one tensor. If not, adds the head to the model, as the target of a change. */
int settle_tying(lora_adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;

/* rows.c: each gives an f32 tensor. */

/* DoRA: scales the weights of each output so that their norm is its magnitude. */
const ck_tensor *set_magnitudes(lora_adapter *lora, ck_model *model, const lora_change *update, const ck_tensor *weight,
                                bool transposed, ck_error *err);
/* Puts in the rows of the tokens that were retrained. */
const ck_tensor *replace_rows(lora_adapter *lora, ck_model *model, const lora_change *update, const ck_tensor *weight,
                              ck_error *err);

#endif
