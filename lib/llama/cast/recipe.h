/* llama-quantize's recipes: which type each tensor of a llama.cpp model gets. */
#ifndef CK_CAST_RECIPE_H
#define CK_CAST_RECIPE_H

#include "ck/ck.h"

typedef struct recipe {
	const char *name;
	ck_dtype base;
	uint32_t file_type; /* general.file_type */
	uint32_t bit;       /* stands for it in the table of exceptions */
	bool needs_imatrix;
} recipe;

/* Each in turn, then NULL. */
const recipe *recipe_at(size_t index);
/* Takes either case. NULL if there is none. */
const recipe *recipe_find(const char *name);

/* Whether llama.cpp can run with this tensor quantized. */
bool recipe_may_quantize(const ck_tensor *tensor);
/* Whether a recipe touches it at all. */
bool recipe_covers(const ck_tensor *tensor);
bool recipe_is_embedding(const char *name);
/* The type that stands in for `dtype` where rows are not whole blocks of it. */
ck_dtype recipe_fit(ck_dtype dtype, uint64_t row_length);

/* Fills `order` with the model's indexes as llama-quantize visits and writes them: by layer, then by name. */
int recipe_order(const ck_model *model, size_t *order, ck_error *err) CK_MUST_USE;
/* Sets types[i], before recipe_fit, for each tensor that the recipe covers. Looks at no tensor's bytes. */
int recipe_choose(const recipe *chosen, ck_model *model, const size_t *order, bool has_imatrix, ck_dtype *types,
                  ck_error *err) CK_MUST_USE;

#endif
