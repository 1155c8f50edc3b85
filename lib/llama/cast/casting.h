/* Casting a model: casting_begin, then fill `types` (choose_types does so as ck-cast means it), then casting_apply.
 * The first step unpacks packed weights, and the second changes nothing, so types can be chosen again and again to
 * compare sizes. */
#ifndef CK_CAST_CASTING_H
#define CK_CAST_CASTING_H

#include "imatrix.h"
#include "packed.h"
#include "recipe.h"
#include "rules.h"

typedef struct cast_request {
	ck_dtype dtype;       /* TYPE; for a recipe that is no type's name, its base type */
	const recipe *recipe; /* NULL if TYPE is none */
	rule_list rules;
	bool pure, best;
} cast_request;

/* Tensors to tell the user of, once nothing is left to fail. */
typedef struct tally {
	size_t count;
	const char *first;
} tally;

typedef struct casting {
	const cast_request *request;
	const imatrix *importance; /* averaged; empty if there is none */
	ck_model *model;
	const char *architecture; /* NULL if the model names none */
	size_t count;
	size_t *order; /* llama-quantize's */
	packed_weights packed;
	/* These have one item for each tensor. */
	bool *is_spared; /* llama.cpp needs it unquantized */
	const imatrix_entry **entries;
	ck_dtype *types;
	bool *needs_entry; /* the recipe does not allow its type without importances */

	tally widened, enlarged, halved; /* their rows did not fit the type asked for */
	tally unweighted, zeroed, requantized;
	ck_arena arena;
} casting;

/* casting.c. The job must start zeroed but for `request` and `importance`. */
int casting_begin(casting *job, ck_model *model, ck_error *err) CK_MUST_USE;
/* Whether TYPE applies to it: a float or a block type, and no part of a weight that stays packed. */
bool casting_is_weight(const casting *job, size_t index);
/* The tensor's size in its chosen type. */
uint64_t casting_bytes(const casting *job, size_t index);
/* Edits the model, which then borrows from the job and the importances until it is closed, and tells the user what
 * there is to know. With `as_llama`, the tensors get the job's order, and lose leading axes of 1 as in ggml. */
int casting_apply(casting *job, bool as_llama, ck_error *err) CK_MUST_USE;
/* Sets general.file_type and the key that goes with it. */
int casting_label(ck_meta *meta, uint64_t file_type, ck_error *err) CK_MUST_USE;
void casting_free(casting *job);

/* choose.c: fills `types` and `needs_entry` for the job's request. */
int choose_types(casting *job, ck_error *err) CK_MUST_USE;
/* Gives a tensor a recipe's type, or what stands in for it where the rows do not fit. */
void choose_fitted(casting *job, size_t index, ck_dtype wanted);

/* importance.c: the tensor's importances, or NULL if it has none that fit; and how many runs of them it takes. */
const float *importance_of(const casting *job, size_t index);
uint64_t importance_sets(const ck_tensor *tensor);
/* Fails if the chosen types need importances that are missing or of the wrong size. */
int check_importance(casting *job, ck_error *err) CK_MUST_USE;

static inline void tally_add(tally *list, const ck_tensor *tensor)
{
	if (!list->count++)
		list->first = ck_tensor_name(tensor);
}

#endif
