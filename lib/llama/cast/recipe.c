/* The tables follow llama_tensor_get_type_impl in llama.cpp's src/llama-quant.cpp, which tests/peers compares. */
#include "recipe.h"

#include <strings.h>

#include "base/bytes.h"

enum recipe_bit {
	Q4_0 = 1 << 0,
	Q5_0 = 1 << 1,
	Q8_0 = 1 << 2,
	Q2_K = 1 << 3,
	Q2_K_S = 1 << 4,
	Q3_K_S = 1 << 5,
	Q3_K_M = 1 << 6,
	Q3_K_L = 1 << 7,
	Q4_K_S = 1 << 8,
	Q4_K_M = 1 << 9,
	Q5_K_M = 1 << 10,
	IQ1 = 1 << 11,
	IQ2_XS = 1 << 12, /* and iq2_xxs */
	IQ2_M = 1 << 13,  /* and iq2_s */
	IQ3_XXS = 1 << 14,
	IQ3_XS = 1 << 15,
	IQ3_S = 1 << 16,
	IQ3_M = 1 << 17,
	IQ4 = 1 << 18,
	TWO_BITS = 1 << 19, /* q2_0 and the ternary types */
	FP4 = 1 << 20,
	MXFP4_MOE = 1 << 21,
	OTHER_BLOCKS = 1 << 22,
	ALL_BLOCKS = (1 << 23) - 1,
	WIDE_ENDS = 1 << 23, /* added to another: the embedding and the head are q8_0 */

	IQ1_IQ2 = IQ1 | IQ2_XS | IQ2_M,
	IQ3 = IQ3_XXS | IQ3_XS | IQ3_S | IQ3_M,
};

/* Of rows with one file type, the first has the name that llama-quantize gives that number. */
static const recipe recipes[] = {
	{ "f32", CK_F32, 0, 0 },
	{ "f16", CK_F16, 1, 0 },
	{ "bf16", CK_BF16, 32, 0 },
	{ "q1_0", CK_Q1_0, 40, OTHER_BLOCKS },
	{ "q2_0", CK_Q2_0, 41, TWO_BITS },
	{ "q4_0", CK_Q4_0, 2, Q4_0 },
	{ "q4_1", CK_Q4_1, 3, OTHER_BLOCKS },
	{ "q5_0", CK_Q5_0, 8, Q5_0 },
	{ "q5_1", CK_Q5_1, 9, OTHER_BLOCKS },
	{ "q8_0", CK_Q8_0, 7, Q8_0 },
	{ "q2_k", CK_Q2_K, 10, Q2_K },
	{ "q2_k_s", CK_Q2_K, 21, Q2_K_S },
	{ "q3_k", CK_Q3_K, 12, Q3_K_M },
	{ "q3_k_s", CK_Q3_K, 11, Q3_K_S },
	{ "q3_k_m", CK_Q3_K, 12, Q3_K_M },
	{ "q3_k_l", CK_Q3_K, 13, Q3_K_L },
	{ "q4_k", CK_Q4_K, 15, Q4_K_M },
	{ "q4_k_s", CK_Q4_K, 14, Q4_K_S },
	{ "q4_k_m", CK_Q4_K, 15, Q4_K_M },
	{ "q5_k", CK_Q5_K, 17, Q5_K_M },
	{ "q5_k_s", CK_Q5_K, 16, OTHER_BLOCKS },
	{ "q5_k_m", CK_Q5_K, 17, Q5_K_M },
	{ "q6_k", CK_Q6_K, 18, OTHER_BLOCKS },
	{ "iq1_s", CK_IQ1_S, 24, IQ1 },
	{ "iq1_m", CK_IQ1_M, 31, IQ1 },
	{ "iq2_xxs", CK_IQ2_XXS, 19, IQ2_XS },
	{ "iq2_xs", CK_IQ2_XS, 20, IQ2_XS },
	{ "iq2_s", CK_IQ2_XS, 28, IQ2_M },
	{ "iq2_m", CK_IQ2_S, 29, IQ2_M },
	{ "iq3_xxs", CK_IQ3_XXS, 23, IQ3_XXS },
	{ "iq3_xs", CK_IQ3_S, 22, IQ3_XS },
	{ "iq3_s", CK_IQ3_S, 26, IQ3_S },
	{ "iq3_m", CK_IQ3_S, 27, IQ3_M },
	{ "iq4_nl", CK_IQ4_NL, 25, IQ4 },
	{ "iq4_xs", CK_IQ4_XS, 30, IQ4 },
	{ "tq1_0", CK_TQ1_0, 36, TWO_BITS },
	{ "tq2_0", CK_TQ2_0, 37, TWO_BITS },
	{ "mxfp4_moe", CK_MXFP4, 38, MXFP4_MOE },

	/* llama-quantize has none of these. The last five are publishers' names. */
	{ "mxfp4", CK_MXFP4, 38, FP4 },
	{ "nvfp4", CK_NVFP4, 39, FP4 },
	{ "q2_k_l", CK_Q2_K, 10, Q2_K | WIDE_ENDS },
	{ "q3_k_xl", CK_Q3_K, 13, Q3_K_L | WIDE_ENDS },
	{ "q4_k_l", CK_Q4_K, 15, Q4_K_M | WIDE_ENDS },
	{ "q5_k_l", CK_Q5_K, 17, Q5_K_M | WIDE_ENDS },
	{ "q6_k_l", CK_Q6_K, 18, OTHER_BLOCKS | WIDE_ENDS },
};

#define BASE CK_NO_DTYPE

/* The first row whose facts all hold decides. With none, a tensor gets the recipe's base type. */
static const struct exception {
	uint32_t facts, recipes;
	ck_dtype dtype;
} exceptions[] = {
	{ EIGHT_BITS, ALL_BLOCKS, CK_Q8_0 },

	{ HEAD, WIDE_ENDS | Q8_0 | FP4 | MXFP4_MOE, CK_Q8_0 },
	{ HEAD | FALCON, ALL_BLOCKS, CK_Q8_0 },
	{ HEAD | RAGGED, ALL_BLOCKS, CK_Q8_0 },
	{ HEAD, IQ1_IQ2 | IQ3_XXS, CK_Q5_K },
	{ HEAD, ALL_BLOCKS, CK_Q6_K },

	{ EXPERTS, MXFP4_MOE, CK_MXFP4 },
	{ 0, MXFP4_MOE, CK_Q8_0 },

	{ EMBEDDING, WIDE_ENDS, CK_Q8_0 },
	{ EMBEDDING, IQ1 | IQ2_XS, CK_Q2_K },
	{ EMBEDDING, IQ2_M | IQ3_XXS, CK_IQ3_S },
	{ EMBEDDING, TWO_BITS, CK_Q4_K },

	{ VALUE | GROUPED, IQ1_IQ2, CK_Q4_K },
	{ VALUE | MANY_EXPERTS, IQ1_IQ2, CK_Q4_K },
	{ VALUE, IQ1 | IQ2_XS, CK_Q2_K },
	{ VALUE, IQ2_M, CK_IQ3_S },
	{ KEY | EIGHT_EXPERTS, IQ1_IQ2, CK_Q4_K },
	{ ATTENTION_OUTPUT | EIGHT_EXPERTS, IQ1_IQ2, CK_Q5_K },
	{ ATTENTION_OUTPUT, IQ1, CK_IQ2_XXS },
	{ ATTENTION_OUTPUT, IQ2_M, CK_IQ3_S },
	{ DOWN | MET_EARLY, IQ1 | IQ2_XS, CK_Q2_K },
	{ DOWN | MET_EARLY, IQ2_M, CK_IQ3_S },
	{ 0, IQ1_IQ2, BASE },

	{ KEY | EIGHT_EXPERTS, ALL_BLOCKS, CK_Q8_0 },
	{ KEY, IQ3_XS, CK_IQ3_XXS },
	{ KEY, IQ3_XXS, CK_IQ2_S },
	{ QUERY, IQ3_XS, CK_IQ3_XXS },
	{ QUERY, IQ3_XXS, CK_IQ2_S },

	{ VALUE | EIGHT_EXPERTS, ALL_BLOCKS, CK_Q8_0 },
	{ VALUE | FAVOURED, Q4_K_M | Q5_K_M, CK_Q6_K },
	{ VALUE | SEVENTY_B, Q2_K | Q3_K_S | Q3_K_M | Q4_K_S | Q4_K_M | IQ3_M, CK_Q5_K },
	{ VALUE | SEVENTY_B | GROUPED, Q2_K_S | IQ3, CK_Q5_K },
	{ VALUE | GROUPED, Q2_K | Q2_K_S | IQ3, CK_Q4_K },
	{ VALUE | GROUPED, IQ4, CK_Q5_K },
	{ VALUE | FIRST_TWO, Q3_K_M, CK_Q5_K },
	{ VALUE | FIRST_FOUR, Q4_K_S, CK_Q5_K },
	{ VALUE | NO_IMATRIX, IQ3_XXS, CK_IQ3_S },
	{ VALUE, Q2_K, CK_Q3_K },
	{ VALUE, Q3_K_M | IQ3_M, CK_Q4_K },
	{ VALUE, Q3_K_L, CK_Q5_K },

	{ ATTENTION_OUTPUT | FALCON, Q3_K_L, CK_Q4_K },
	{ ATTENTION_OUTPUT | FALCON, ALL_BLOCKS, BASE },
	{ ATTENTION_OUTPUT | EIGHT_EXPERTS, Q2_K | Q3_K_S | Q3_K_M | Q4_K_S | Q4_K_M | IQ3 | IQ4, CK_Q5_K },
	{ ATTENTION_OUTPUT | EIGHT_EXPERTS, ALL_BLOCKS, BASE },
	{ ATTENTION_OUTPUT, Q2_K, CK_Q3_K },
	{ ATTENTION_OUTPUT, IQ3_XXS, CK_IQ3_S },
	{ ATTENTION_OUTPUT, Q3_K_M | IQ3_M, CK_Q4_K },
	{ ATTENTION_OUTPUT, Q3_K_L, CK_Q5_K },

	{ UP | MIDDLE, IQ3_XS, CK_IQ3_XXS },
	{ GATE | MIDDLE, IQ3_XS, CK_IQ3_XXS },

	{ DOWN | FIRST_SIXTEENTH, Q3_K_M, CK_Q5_K },
	{ DOWN | FALCON | FIRST_SIXTEENTH, Q4_K_M, CK_Q6_K },
	{ DOWN | FALCON | FAVOURED, Q3_K_M, CK_Q4_K },
	{ DOWN | FALCON | FAVOURED, Q4_K_M, CK_Q5_K },
	{ DOWN | FALCON, Q3_K_L, CK_Q4_K },
	{ DOWN | FALCON, Q3_K_M | Q4_K_S, BASE },
	{ DOWN | FAVOURED, Q4_K_M | Q5_K_M, CK_Q6_K },
	{ DOWN | FAVOURED | EIGHT_EXPERTS, IQ3_M, CK_Q4_K },
	{ DOWN | FIRST_EIGHTH, Q2_K_S | IQ3_M, CK_Q4_K },
	{ DOWN | FIRST_EIGHTH, Q4_K_S, CK_Q5_K },
	{ DOWN | FIRST_EIGHTH | NO_IMATRIX, IQ3_XXS, CK_Q4_K },
	{ DOWN | FIRST_EIGHTH | NO_IMATRIX, IQ4, CK_Q5_K },
	{ DOWN | FIRST_EIGHTH | IMATRIX, Q4_0, CK_Q4_1 },
	{ DOWN | FIRST_EIGHTH | IMATRIX, Q5_0, CK_Q5_1 },
	{ DOWN | NO_IMATRIX, IQ3_XXS, CK_Q3_K },
	{ DOWN, Q2_K, CK_Q3_K },
	{ DOWN, Q3_K_M, CK_Q4_K },
	{ DOWN, Q3_K_L, CK_Q5_K },
};

/* The fallback for each type where rows are not whole blocks. llama-quantize has none for q1_0 or nvfp4, and fails
 * there. */
static const ck_dtype stand_ins[][2] = {
	{ CK_Q1_0, CK_Q4_0 },      { CK_Q2_0, CK_Q4_0 },     { CK_TQ1_0, CK_Q4_0 },   { CK_TQ2_0, CK_Q4_0 },
	{ CK_Q2_K, CK_Q4_0 },      { CK_Q3_K, CK_Q4_0 },     { CK_Q4_K, CK_Q5_0 },    { CK_Q5_K, CK_Q5_1 },
	{ CK_Q6_K, CK_Q8_0 },      { CK_NVFP4, CK_MXFP4 },   { CK_IQ1_S, CK_IQ4_NL }, { CK_IQ1_M, CK_IQ4_NL },
	{ CK_IQ2_XXS, CK_IQ4_NL }, { CK_IQ2_XS, CK_IQ4_NL }, { CK_IQ2_S, CK_IQ4_NL }, { CK_IQ3_XXS, CK_IQ4_NL },
	{ CK_IQ3_S, CK_IQ4_NL },   { CK_IQ4_XS, CK_IQ4_NL },
};

const recipe *recipe_at(size_t index)
{
	return index < CK_COUNT(recipes) ? &recipes[index] : NULL;
}

const recipe *recipe_find(const char *name)
{
	const char *dtype_name = ck_dtype_name(ck_dtype_parse(name)); /* fp16 is f16 */
	for (size_t i = 0; i < CK_COUNT(recipes); i++)
		if (strcasecmp(recipes[i].name, dtype_name ? dtype_name : name) == 0)
			return &recipes[i];
	return NULL;
}

ck_dtype recipe_type(const recipe *chosen, uint32_t facts)
{
	for (const struct exception *row = exceptions; row < exceptions + CK_COUNT(exceptions); row++)
		if ((row->recipes & chosen->bits) && (row->facts & facts) == row->facts)
			return row->dtype == BASE ? chosen->base : row->dtype;
	return chosen->base;
}

ck_dtype recipe_fit(ck_dtype dtype, uint64_t row_length)
{
	for (size_t i = 0; i < CK_COUNT(stand_ins); i++)
		if (dtype == stand_ins[i][0] && row_length % ck_dtype_block_elements(dtype))
			dtype = stand_ins[i][1];
	return row_length % ck_dtype_block_elements(dtype) ? CK_F16 : dtype;
}

bool recipe_needs_importance(const recipe *chosen, const char *name, ck_dtype dtype)
{
	static const ck_dtype lowest[] = { CK_IQ1_S, CK_IQ1_M, CK_IQ2_XXS, CK_IQ2_XS, CK_IQ2_S, CK_IQ3_XXS };
	if (is_embedding_name(name) || is_output_name(name))
		return false;
	for (size_t i = 0; i < CK_COUNT(lowest); i++)
		if (dtype == lowest[i])
			return true;
	return dtype == CK_Q2_K && (chosen->bits & Q2_K_S);
}
