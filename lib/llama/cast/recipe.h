/* llama-quantize's recipes: which type each weight of a llama.cpp model gets. Nothing here reads a tensor's bytes. */
#ifndef CK_CAST_RECIPE_H
#define CK_CAST_RECIPE_H

#include "facts.h"

typedef struct recipe {
	const char *name;
	ck_dtype base;      /* what most weights get; not always the type of the same name */
	uint32_t file_type; /* general.file_type */
	uint32_t bits;      /* stand for it in the table of exceptions */
} recipe;

/* Each in turn, then NULL. */
const recipe *recipe_at(size_t index);
/* Takes either case. NULL if there is none. */
const recipe *recipe_find(const char *name);
/* The type of a weight with these facts (from survey_next), before recipe_fit. */
ck_dtype recipe_type(const recipe *chosen, uint32_t facts);
/* The fallback type for `dtype` where rows are not whole blocks of it; else `dtype`. */
ck_dtype recipe_fit(ck_dtype dtype, uint64_t row_length);
/* Whether llama-quantize refuses to make this tensor so without importances. */
bool recipe_needs_importance(const recipe *chosen, const char *name, ck_dtype dtype);

#endif
