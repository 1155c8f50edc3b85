/* One run of ck-cast: choose a type for each tensor, then cast them. */
#ifndef CK_CAST_CASTING_H
#define CK_CAST_CASTING_H

#include "imatrix.h"
#include "recipe.h"

/* In place of a type: leave the tensor as it is. */
#define KEEP CK_NO_DTYPE

typedef struct rule {
	const char *glob;
	ck_dtype dtype;
} rule;

typedef struct cast_request {
	const char *type_name;
	ck_dtype dtype;       /* the recipe's base type, if there is a recipe */
	const recipe *recipe; /* NULL if llama-quantize has no such type */
	ck_buffer rules;
	const char *imatrix_path;
	bool pure, sort;
} cast_request;

/* Tensors to tell the user of, once nothing is left to fail. */
typedef struct tally {
	size_t count;
	const char *first;
} tally;

typedef struct casting {
	const cast_request *request;
	ck_model *model;
	bool has_architecture;
	size_t count;
	size_t *order;   /* llama-quantize's */
	ck_dtype *types; /* for each tensor */
	bool *is_scale;  /* of some FP8 weight: it follows that weight, whatever TYPE says */
	bool *dropped;
	ck_map names; /* to indexes */
	imatrix importance;
	tally widened, enlarged, halved; /* their rows did not fit the type asked for */
	tally packed, unweighted, requantized, scaled, activation_scales;
	ck_arena arena;
} casting;

/* casting.c: edits `job->model`, which then borrows from the job until it is closed. */
int cast_model(casting *job, ck_error *err) CK_MUST_USE;
void casting_free(casting *job);

/* choose.c: fills `types`. */
int choose_types(casting *job, ck_error *err) CK_MUST_USE;

/* scales.c: fills `is_scale`; and, once types are chosen, `dropped`. */
void find_scales(casting *job);
void drop_spent_scales(casting *job);

static inline void tally_add(tally *list, const ck_tensor *tensor)
{
	if (!list->count++)
		list->first = ck_tensor_name(tensor);
}

static inline bool is_block(ck_dtype dtype)
{
	return ck_dtype_kind_of(dtype) == CK_KIND_BLOCK;
}

#endif
