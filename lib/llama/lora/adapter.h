/* A LoRA adapter, as changes to the tensors of a base model. ck-lora and ck-adapter share this. */
#ifndef CK_LORA_ADAPTER_H
#define CK_LORA_ADAPTER_H

#include "base/map.h"
#include "ck/ck.h"
#include "config.h"

/* The models of an image pipeline, which one adapter may change together. */
typedef enum lora_component {
	LORA_DENOISER,
	LORA_TEXT_ENCODER,
	LORA_TEXT_ENCODER_2,
	LORA_TEXT_ENCODER_3,
	LORA_COMPONENTS
} lora_component;

/* All that an adapter does to one tensor. */
typedef struct lora_change {
	const char *name;           /* the tensor's, in the model that was trained */
	const char *module;         /* if it has factors or a bias: what rank_pattern calls it */
	const ck_tensor *saved;     /* replaces the base's, before anything is added */
	const ck_tensor *original;  /* what `saved` was before training */
	const ck_tensor *a, *b;     /* [rank, inputs] and [outputs, rank] */
	const ck_tensor *bias;      /* lora_B's, for a tensor that is a bias */
	const ck_tensor *magnitude; /* DoRA's, one for each output */
	const ck_tensor *alpha;     /* kohya's, in place of a setting */
	const ck_tensor *rows;      /* retrained, for the tokens in `row_numbers` */
	const ck_json *row_numbers;
	uint64_t experts; /* if not 0, the tensor is a stack, `a` is [experts, rank, inputs] and `b` [experts, outputs,
	                     rank] */
	bool is_embedding, is_parameter;
	lora_component component; /* of an image model's adapter; `name` is within it */
	float scale;
	unsigned third; /* 1 to 3 if the target joins Q, K and V, and this is for one of them */
	size_t target;  /* the index of the base's tensor, or LORA_NO_TARGET */
} lora_change;

#define LORA_NO_TARGET SIZE_MAX

/* The caller zeroes it, and sets the first members. */
typedef struct lora_adapter {
	double strength;  /* multiplies each scale */
	const char *only; /* the name of the one component to read; NULL for all */

	const char *path; /* of its tensors */
	const char *folder;
	bool is_for_images; /* in kohya's or diffusers' layout, and not PEFT's */
	bool stacks_transposed;
	lora_config config;
	lora_config component_configs[LORA_COMPONENTS]; /* in place of `config`, if it is for images */
	lora_change *changes;                           /* with room for one more */
	size_t count;
	ck_map names; /* to indexes in `changes`, while they are read */
	ck_arena arena;
} lora_adapter;

/* files.c. `path` is the adapter's folder, or its file of tensors, which become those of a child of `model`. */
int lora_load(lora_adapter *lora, ck_model *model, const char *path, ck_error *err) CK_MUST_USE;
void lora_free(lora_adapter *lora);

/* adapter.c: reads the changes from the tensors of `file`. */
int lora_read_changes(lora_adapter *lora, ck_model *file, ck_error *err) CK_MUST_USE;
/* Whether B A is an expert's matrix or its transpose depends on the model's class and on PEFT's version, but is the
 * same for all an adapter's stacks. Settles it from the shape of one stack's matrices; false if they are square. */
bool lora_orient_stacks(lora_adapter *lora, const lora_change *stack, uint64_t rows, uint64_t columns);
#define LORA_ONLY_SQUARE_STACKS                                                                                        \
	"all the adapted experts' matrices are square, so nothing says if B A is to be transposed"
/* Then: one expert's factors, such that `b` times `a` has the layout of its matrix. */
int lora_expert_factors(const lora_adapter *lora, ck_model *model, const lora_change *stack, uint64_t expert,
                        const ck_tensor **a, const ck_tensor **b, ck_error *err) CK_MUST_USE;
bool lora_same_shape(const ck_tensor *a, const ck_tensor *b);
/* 1 or 0, or -1 on failure. Not for tensors on a pipe. */
int lora_same_bytes(const ck_tensor *a, const ck_tensor *b, ck_error *err) CK_MUST_USE;

/* components.c */

/* diffusers' name for it; NULL past the last. */
const char *lora_component_name(size_t component);
/* By any of its names; LORA_COMPONENTS if there is none. */
lora_component lora_component_named(const char *name);
/* Which component a tensor of an image model's adapter is for, and its name past what says so. */
const char *lora_split_component(const char *name, lora_component *component);
/* Reads the settings that diffusers keeps in the file's metadata. */
int lora_read_component_configs(lora_adapter *lora, ck_model *file, ck_error *err) CK_MUST_USE;

#endif
