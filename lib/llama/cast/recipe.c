/* The choices are those of llama.cpp b9222, against which tests/peers checks them. */
#include "recipe.h"

#include <stdlib.h>
#include <strings.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "base/text.h"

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
	IQ4 = 1 << 11,
	MXFP4 = 1 << 12,
	MXFP4_MOE = 1 << 13,
	OTHER_BLOCKS = 1 << 14,
	ALL_BLOCKS = (1 << 15) - 1,
};

static const recipe recipes[] = {
	{ "f32", CK_F32, 0, 0, false },
	{ "f16", CK_F16, 1, 0, false },
	{ "bf16", CK_BF16, 32, 0, false },
	{ "q4_0", CK_Q4_0, 2, Q4_0, false },
	{ "q4_1", CK_Q4_1, 3, OTHER_BLOCKS, false },
	{ "q5_0", CK_Q5_0, 8, Q5_0, false },
	{ "q5_1", CK_Q5_1, 9, OTHER_BLOCKS, false },
	{ "q8_0", CK_Q8_0, 7, Q8_0, false },
	{ "q2_k", CK_Q2_K, 10, Q2_K, false },
	{ "q2_k_s", CK_Q2_K, 21, Q2_K_S, true },
	{ "q3_k_s", CK_Q3_K, 11, Q3_K_S, false },
	{ "q3_k_m", CK_Q3_K, 12, Q3_K_M, false },
	{ "q3_k", CK_Q3_K, 12, Q3_K_M, false },
	{ "q3_k_l", CK_Q3_K, 13, Q3_K_L, false },
	{ "q4_k_s", CK_Q4_K, 14, Q4_K_S, false },
	{ "q4_k_m", CK_Q4_K, 15, Q4_K_M, false },
	{ "q4_k", CK_Q4_K, 15, Q4_K_M, false },
	{ "q5_k_s", CK_Q5_K, 16, OTHER_BLOCKS, false },
	{ "q5_k_m", CK_Q5_K, 17, Q5_K_M, false },
	{ "q5_k", CK_Q5_K, 17, Q5_K_M, false },
	{ "q6_k", CK_Q6_K, 18, OTHER_BLOCKS, false },
	{ "iq4_nl", CK_IQ4_NL, 25, IQ4, false },
	{ "iq4_xs", CK_IQ4_XS, 30, IQ4, false },
	{ "mxfp4", CK_MXFP4, 38, MXFP4, false },
	{ "mxfp4_moe", CK_MXFP4, 38, MXFP4_MOE, false },
};

/* What can be true of a tensor, or of its model. */
enum fact {
	HEAD = 1 << 0, /* output.weight, or the embedding that serves as it */
	VALUE = 1 << 1,
	KEY = 1 << 2,
	ATTENTION_OUTPUT = 1 << 3,
	DOWN = 1 << 4,
	STACKED = 1 << 5,
	RAGGED = 1 << 6, /* its rows are not whole blocks of the base type */
	FIRST_TWO = 1 << 7,
	FIRST_FOUR = 1 << 8,
	FIRST_SIXTEENTH = 1 << 9,
	FIRST_EIGHTH = 1 << 10,
	FAVOURED = 1 << 11, /* in the first or last eighth, or every third between */
	FALCON = 1 << 12,
	GROUPED = 1 << 13, /* four or more query heads to a key head */
	EIGHT_EXPERTS = 1 << 14,
	SEVENTY_B = 1 << 15,
	IMATRIX = 1 << 16,
	NO_IMATRIX = 1 << 17,
};

#define BASE CK_NO_DTYPE

/* The first row whose facts all hold decides. With none, a tensor gets the recipe's base type. */
static const struct exception {
	uint32_t facts, recipes;
	ck_dtype dtype;
} exceptions[] = {
	{ HEAD, Q8_0 | MXFP4 | MXFP4_MOE, CK_Q8_0 },
	{ HEAD | FALCON, ALL_BLOCKS, CK_Q8_0 },
	{ HEAD | RAGGED, ALL_BLOCKS, CK_Q8_0 },
	{ HEAD, ALL_BLOCKS, CK_Q6_K },

	{ STACKED, MXFP4_MOE, CK_MXFP4 },
	{ 0, MXFP4_MOE, CK_Q8_0 },

	{ KEY | EIGHT_EXPERTS, ALL_BLOCKS, CK_Q8_0 },

	{ VALUE | EIGHT_EXPERTS, ALL_BLOCKS, CK_Q8_0 },
	{ VALUE | FAVOURED, Q4_K_M | Q5_K_M, CK_Q6_K },
	{ VALUE | SEVENTY_B, Q2_K | Q3_K_S | Q3_K_M | Q4_K_S | Q4_K_M, CK_Q5_K },
	{ VALUE | SEVENTY_B | GROUPED, Q2_K_S, CK_Q5_K },
	{ VALUE | GROUPED, Q2_K | Q2_K_S, CK_Q4_K },
	{ VALUE | GROUPED, IQ4, CK_Q5_K },
	{ VALUE | FIRST_TWO, Q3_K_M, CK_Q5_K },
	{ VALUE | FIRST_FOUR, Q4_K_S, CK_Q5_K },
	{ VALUE, Q2_K, CK_Q3_K },
	{ VALUE, Q3_K_M, CK_Q4_K },
	{ VALUE, Q3_K_L, CK_Q5_K },

	{ ATTENTION_OUTPUT | FALCON, Q3_K_L, CK_Q4_K },
	{ ATTENTION_OUTPUT | FALCON, ALL_BLOCKS, BASE },
	{ ATTENTION_OUTPUT | EIGHT_EXPERTS, Q2_K | Q3_K_S | Q3_K_M | Q4_K_S | Q4_K_M | IQ4, CK_Q5_K },
	{ ATTENTION_OUTPUT | EIGHT_EXPERTS, ALL_BLOCKS, BASE },
	{ ATTENTION_OUTPUT, Q2_K, CK_Q3_K },
	{ ATTENTION_OUTPUT, Q3_K_M, CK_Q4_K },
	{ ATTENTION_OUTPUT, Q3_K_L, CK_Q5_K },

	{ DOWN | FIRST_SIXTEENTH, Q3_K_M, CK_Q5_K },
	{ DOWN | FALCON | FIRST_SIXTEENTH, Q4_K_M, CK_Q6_K },
	{ DOWN | FALCON | FAVOURED, Q3_K_M, CK_Q4_K },
	{ DOWN | FALCON | FAVOURED, Q4_K_M, CK_Q5_K },
	{ DOWN | FALCON, Q3_K_L, CK_Q4_K },
	{ DOWN | FALCON, Q3_K_M | Q4_K_S, BASE },
	{ DOWN | FAVOURED, Q4_K_M | Q5_K_M, CK_Q6_K },
	{ DOWN | FIRST_EIGHTH, Q2_K_S, CK_Q4_K },
	{ DOWN | FIRST_EIGHTH, Q4_K_S, CK_Q5_K },
	{ DOWN | FIRST_EIGHTH | NO_IMATRIX, IQ4, CK_Q5_K },
	{ DOWN | FIRST_EIGHTH | IMATRIX, Q4_0, CK_Q4_1 },
	{ DOWN | FIRST_EIGHTH | IMATRIX, Q5_0, CK_Q5_1 },
	{ DOWN, Q2_K, CK_Q3_K },
	{ DOWN, Q3_K_M, CK_Q4_K },
	{ DOWN, Q3_K_L, CK_Q5_K },
};

static const struct {
	const char *part;
	enum fact role;
} roles[] = {
	{ "attn_qkv.weight", VALUE },
	{ "attn_kv_b.weight", VALUE },
	{ "attn_v.weight", VALUE },
	{ "attn_k.weight", KEY },
	{ "attn_output.weight", ATTENTION_OUTPUT },
	{ "ffn_down", DOWN },
};

/* Parts of the names of tensors that are small, sensitive, or used by operations that take only floats. */
static const char *const spared[] = {
	"_norm.weight",
	"ffn_gate_inp.weight",
	"altup",
	"laurel",
	"per_layer_model_proj",
	"ssm_conv1d",
	"shortconv.conv.weight",
	"time_mix_first.weight",
	"time_mix_w0.weight",
	"time_mix_w1.weight",
	"time_mix_w2.weight",
	"time_mix_v0.weight",
	"time_mix_v1.weight",
	"time_mix_v2.weight",
	"time_mix_a0.weight",
	"time_mix_a1.weight",
	"time_mix_a2.weight",
	"time_mix_g1.weight",
	"time_mix_g2.weight",
	"time_mix_decay_w1.weight",
	"time_mix_decay_w2.weight",
	"time_mix_lerp_fused.weight",
	"attn_rel_b.weight",
	".position_embd",
	"sam.pos_embd",
	"sam.neck.",
	"sam.net_",
	".rel_pos",
	".patch_embd",
	".patch_merger",
};

/* Models that llama.cpp knows as 70B by their depth. */
static const struct {
	const char *architecture;
	uint64_t layers;
	bool only_if_heads_differ; /* the first LLaMA's 65B is as deep */
} seventy_b[] = {
	{ "llama", 80, true }, { "llama-embed", 80, true }, { "qwen2", 80, false },
	{ "deci", 80, false }, { "olmo", 80, false },       { "jais2", 68, false },
};

const recipe *recipe_at(size_t index)
{
	return index < CK_COUNT(recipes) ? &recipes[index] : NULL;
}

const recipe *recipe_find(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(recipes); i++)
		if (strcasecmp(recipes[i].name, name) == 0)
			return &recipes[i];
	return NULL;
}

/* -1 for a tensor outside the layers. */
static long layer_of(const char *name)
{
	return ck_starts_with(name, "blk.") && name[4] >= '0' && name[4] <= '9' ? strtol(name + 4, NULL, 10) : -1;
}

bool recipe_may_quantize(const ck_tensor *tensor)
{
	const char *name = ck_tensor_name(tensor);
	for (size_t i = 0; i < CK_COUNT(spared); i++)
		if (strstr(name, spared[i]))
			return false;
	if (layer_of(name) >= 0 && !ck_ends_with(name, "weight"))
		return false;
	return ck_tensor_rows(tensor) > 1 && strcmp(name, "position_embd.weight") != 0 &&
	       strcmp(name, "token_types.weight") != 0;
}

bool recipe_covers(const ck_tensor *tensor)
{
	return ck_ends_with(ck_tensor_name(tensor), "weight") && recipe_may_quantize(tensor);
}

bool recipe_is_embedding(const char *name)
{
	return strcmp(name, "token_embd.weight") == 0 || strcmp(name, "per_layer_token_embd.weight") == 0;
}

ck_dtype recipe_fit(ck_dtype dtype, uint64_t row_length)
{
	static const ck_dtype smaller_blocks[][2] = {
		{ CK_Q2_K, CK_Q4_0 }, { CK_Q3_K, CK_Q4_0 }, { CK_Q4_K, CK_Q5_0 },
		{ CK_Q5_K, CK_Q5_1 }, { CK_Q6_K, CK_Q8_0 }, { CK_IQ4_XS, CK_IQ4_NL },
	};
	for (size_t i = 0; i < CK_COUNT(smaller_blocks); i++)
		if (dtype == smaller_blocks[i][0] && row_length % ck_dtype_block_elements(dtype))
			dtype = smaller_blocks[i][1];
	return row_length % ck_dtype_block_elements(dtype) ? CK_F16 : dtype;
}

typedef struct place {
	long layer;
	const char *name;
	size_t index;
} place;

static int compare_places(const void *left, const void *right)
{
	const place *a = left, *b = right;
	return a->layer == b->layer ? strcmp(a->name, b->name) : a->layer < b->layer ? -1 : 1;
}

int recipe_order(const ck_model *model, size_t *order, ck_error *err)
{
	size_t count = ck_model_count(model);
	place *places = calloc(count + 1, sizeof *places);
	if (!places)
		return ck_fail_memory(err);
	for (size_t i = 0; i < count; i++) {
		const char *name = ck_tensor_name(ck_model_tensor(model, i));
		places[i] = (place){ layer_of(name), name, i };
	}
	qsort(places, count, sizeof *places, compare_places);
	for (size_t i = 0; i < count; i++)
		order[i] = places[i].index;
	free(places);
	return 0;
}

/* What the choices depend on, beyond the tensor at hand. */
typedef struct survey {
	uint32_t facts;
	uint64_t layers, experts, values;
	bool tied;
} survey;

/* ARCHITECTURE.`key`: the first layer's, where each has its own. */
static uint64_t setting(const ck_meta *meta, ck_buffer *architecture, const char *key, uint64_t otherwise)
{
	size_t size = architecture->size;
	ck_put_format(architecture, ".%s", key);
	ck_value value = ck_meta_get(meta, ck_buffer_text(architecture)), first = { 0 };
	architecture->size = size;
	if (value.type == CK_VALUE_ARRAY && ck_value_next(value, &first))
		value = first;
	uint64_t number;
	return ck_value_uint(value, &number) ? ck_min(number, UINT32_MAX) : otherwise;
}

static int read_settings(const ck_meta *meta, survey *whole, ck_error *err)
{
	ck_buffer architecture = { 0 };
	const char *name;
	size_t size;
	if (ck_value_string(ck_meta_get(meta, "general.architecture"), &name, &size))
		ck_put(&architecture, name, size);
	whole->layers = setting(meta, &architecture, "block_count", whole->layers);
	whole->experts = setting(meta, &architecture, "expert_count", 0);
	uint64_t heads = setting(meta, &architecture, "attention.head_count", 0);
	uint64_t key_heads = setting(meta, &architecture, "attention.head_count_kv", heads);

	name = ck_buffer_text(&architecture);
	whole->facts |= (strcmp(name, "falcon") == 0 ? FALCON : 0) | (whole->experts == 8 ? EIGHT_EXPERTS : 0) |
	                (key_heads && heads / key_heads >= 4 ? GROUPED : 0);
	for (size_t i = 0; i < CK_COUNT(seventy_b); i++)
		if (strcmp(name, seventy_b[i].architecture) == 0 && whole->layers == seventy_b[i].layers &&
		    (heads != key_heads || !seventy_b[i].only_if_heads_differ))
			whole->facts |= SEVENTY_B;
	int status = ck_buffer_check(&architecture, err);
	ck_buffer_free(&architecture);
	return status;
}

static uint32_t role_of(const char *name, bool tied)
{
	if (tied ? recipe_is_embedding(name) : strcmp(name, "output.weight") == 0)
		return HEAD;
	for (size_t i = 0; i < CK_COUNT(roles); i++)
		if (strstr(name, roles[i].part))
			return roles[i].role;
	return 0;
}

static uint32_t position_facts(uint64_t at, uint64_t count)
{
	bool favoured = at < count / 8 || at >= 7 * count / 8 || (at - count / 8) % 3 == 2;
	return (at < 2 ? FIRST_TWO : 0) | (at < 4 ? FIRST_FOUR : 0) | (at < count / 16 ? FIRST_SIXTEENTH : 0) |
	       (at < count / 8 ? FIRST_EIGHTH : 0) | (favoured ? FAVOURED : 0);
}

static uint32_t shape_facts(const ck_tensor *tensor, ck_dtype base)
{
	size_t rank = ck_tensor_rank(tensor);
	return (rank > 2 && ck_tensor_shape(tensor)[rank - 3] > 1 ? STACKED : 0) |
	       (ck_tensor_row_length(tensor) % ck_dtype_block_elements(base) ? RAGGED : 0);
}

static ck_dtype look_up(const recipe *chosen, uint32_t facts)
{
	for (const struct exception *row = exceptions; row < exceptions + CK_COUNT(exceptions); row++)
		if ((row->recipes & chosen->bit) && (row->facts & facts) == row->facts)
			return row->dtype == BASE ? chosen->base : row->dtype;
	return chosen->base;
}

int recipe_choose(const recipe *chosen, ck_model *model, const size_t *order, bool has_imatrix, ck_dtype *types,
                  ck_error *err)
{
	survey whole = { .facts = has_imatrix ? IMATRIX : NO_IMATRIX, .tied = !ck_model_find(model, "output.weight") };
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *name = ck_tensor_name(ck_model_tensor(model, i));
		whole.values += role_of(name, whole.tied) == VALUE;
		whole.layers = ck_max(whole.layers, ck_min((uint64_t)layer_of(name) + 1, UINT32_MAX));
	}
	if (read_settings(ck_model_meta(model), &whole, err) < 0)
		return -1;

	uint64_t values_seen = 0, downs_seen = 0;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, order[i]);
		const char *name = ck_tensor_name(tensor);
		if (!recipe_covers(tensor))
			continue;
		uint32_t facts = whole.facts | role_of(name, whole.tied) | shape_facts(tensor, chosen->base);
		if (facts & VALUE)
			facts |= position_facts(values_seen++, whole.values);
		/* A layer of experts has several down projections, so counting them would not give its number. */
		if (facts & DOWN)
			facts |= position_facts(whole.experts > 1 ? (uint64_t)layer_of(name) : downs_seen++,
			                        whole.layers);
		types[order[i]] = look_up(chosen, facts);
	}
	return 0;
}
