/* The parts of ck-quantize. Each gives one of llama-quantize's flags the meaning that it has there. */
#ifndef CK_QUANTIZE_QUANTIZE_H
#define CK_QUANTIZE_QUANTIZE_H

#include <stdio.h>

#include "llama/cast/casting.h"

/* types.c: the flags that steer the choice of types. */
typedef struct type_flags {
	ck_dtype output, embedding; /* CK_NO_DTYPE unless given */
	bool leave_output, allow_requantize;
	ck_buffer patterns;
	ck_arena arena;
} type_flags;

int parse_ggml_type(const char *name, ck_dtype *dtype, ck_error *err) CK_MUST_USE;
/* REGEX=TYPE; and a file of them, apart by spaces or lines. */
int add_pattern(type_flags *flags, const char *text, ck_error *err) CK_MUST_USE;
int add_pattern_file(type_flags *flags, const char *path, ck_error *err) CK_MUST_USE;
/* Fills the job's `types` and `needs_entry`. */
int choose_as_llama(casting *job, type_flags *flags, ck_error *err) CK_MUST_USE;
int refuse_requantizing(const casting *job, ck_error *err) CK_MUST_USE;
/* The general.file_type of a copy: the input's, or else a guess from its commonest type. */
uint64_t copied_file_type(const casting *job);
void type_flags_free(type_flags *flags);

/* overrides.c: KEY=TYPE:VALUE. With NULL for `meta`, only checks the text. */
int apply_override(ck_meta *meta, const char *text, ck_error *err) CK_MUST_USE;

/* prune.c: --prune-layers. */
typedef struct pruning {
	ck_buffer layers;          /* of uint64_t, ascending and distinct */
	const char **former_names; /* of the tensors that are left, as the importance matrix knows them */
	uint64_t layers_left;
	ck_arena arena;
} pruning;

/* L0,L1,... */
int prune_add(pruning *cut, const char *list, ck_error *err) CK_MUST_USE;
/* Drops those layers, and numbers the others anew. */
int prune_tensors(pruning *cut, ck_model *model, ck_error *err) CK_MUST_USE;
int prune_describe(pruning *cut, ck_meta *meta, const char *architecture, ck_error *err) CK_MUST_USE;
void prune_free(pruning *cut);

/* shards.c: --keep-split. Appends to `ends` the index after each input file's last tensor. */
int find_shards(const casting *job, ck_buffer *ends, ck_error *err) CK_MUST_USE;

/* sizes.c: --dry-run. */
void print_sizes(const casting *job, FILE *out);

#endif
