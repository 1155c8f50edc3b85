/* A tensor rule with its names and sizes worked out. Its sources are transformers' tensors, and its targets
 * llama.cpp's, whichever way it is then read. */
#ifndef CK_ENGINE_RULE_H
#define CK_ENGINE_RULE_H

#include "engine.h"

enum { HF_MAX_RANK = 8, HF_MAX_SIDES = 16 };

/* A node of a shape: one axis (ARCH_AXIS), or axes that are merged (ARCH_PRODUCT) or laid end to end (ARCH_SUM). */
typedef struct hf_axis {
	arch_node_kind kind;
	const char *text;
	uint64_t size;
	const struct hf_axis *first, *next;
} hf_axis;

/* One tensor of a rule. */
typedef struct hf_side {
	const char *name;     /* NULL for the target _, which is thrown away */
	const char *name_end; /* if it is a stack of numbered tensors: what follows the number */
	bool quoted;
	size_t rank; /* a stack's counts its own axis, which is the first */
	const hf_axis *dimensions[HF_MAX_RANK];
	uint64_t shape[HF_MAX_RANK];
} hf_side;

/* A change of values or dtype, made to each target after the layout. As libck's operations, NULL gives NULL. */
typedef const ck_tensor *hf_change(hf_job *job, const ck_tensor *in, const hf_value *argument);
typedef struct hf_transform {
	const char *name;
	bool takes_argument;
	hf_change *forward;  /* NULL if it changes nothing */
	hf_change *backward; /* NULL if the values are unchanged, or if it is `one_way` */
	bool one_way;
	bool sets_dtype; /* so the tensor need not hold floats, and is not made f32 */
} hf_transform;

typedef struct hf_transform_use {
	const hf_transform *transform;
	hf_value argument;
} hf_transform_use;

struct hf_rule {
	const arch_line *line;
	bool optional; /* "maybe" or "copy" */
	bool is_copy;  /* its source holds again what its target has from another line */
	size_t source_count, target_count, transform_count;
	hf_side *sources, *targets;
	hf_transform_use *transforms;
};

/* rule.c */

/* Runs a rule's line, and the rule for its bias if it has one. */
void hf_run_rule(hf_job *job, const arch_line *line);
/* Calls job->apply, unless an earlier line has made the target. */
void hf_offer_rule(hf_job *job, const hf_rule *rule);
void hf_run_make(hf_job *job, const arch_line *line);
/* `name` after `prefix`, unless it starts with a slash. */
const char *hf_prefixed(hf_job *job, const char *prefix, const char *name);
/* The name of tensor `index` of a stack; or the side's own, if it is none. Valid until `text` changes. */
const char *hf_side_name(const hf_side *side, uint64_t index, ck_buffer *text);
bool hf_is_made(const hf_job *job, const char *target);

/* hf/forward.c */

bool hf_must_be_f32(const hf_side *target);
/* Whether the checkpoint has the rule's first source. */
bool hf_has_source(hf_job *job, const hf_rule *rule);
/* Marks it used, and raises `arrival` to its place. Fails unless the checkpoint has it, with that shape. */
const ck_tensor *hf_take_source(hf_job *job, const hf_rule *rule, const hf_side *side, size_t *arrival);

/* hf/quantized.c: `tensor`, the rule's only source, as ggml's blocks if it has their number format; else itself. It may
 * then swap the source's last two dimensions. */
const ck_tensor *hf_keep_blocks(hf_job *job, hf_side *source, const ck_tensor *tensor);
/* Before the source is taken: if it is NVFP4 and llama.cpp can apply its global scale, makes it ggml's blocks, and adds
 * that scale to the outputs. */
void hf_keep_nvfp4(hf_job *job, const hf_rule *rule);

/* layout.c */

/* Turns the tensors `in`, laid out as `from`, into `out`, laid out as `to`. On failure they are NULL. */
void hf_rearrange(hf_job *job, const hf_side *from, size_t from_count, const ck_tensor *const *in, const hf_side *to,
                  size_t to_count, const ck_tensor **out);
/* Whether the rule changes nothing but the name. */
bool hf_only_renames(const hf_rule *rule);
/* ck_op_concat; tensors of several dtypes become f32 first. */
const ck_tensor *hf_concat(hf_job *job, const ck_tensor **parts, size_t count, size_t axis);

/* transforms.c */

/* NULL if there is none. */
const hf_transform *hf_find_transform(const char *name);
const ck_tensor *hf_to_f32(hf_job *job, const ck_tensor *in);

#endif
