#include "facts.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "base/text.h"
#include "spared.h"

/* The first part that a name holds decides. */
static const struct {
	const char *part;
	enum fact role;
} roles[] = {
	{ "attn_qkv.weight", VALUE },
	{ "attn_qkv_gate.weight", VALUE },
	{ "attn_kv_b.weight", VALUE },
	{ "attn_v.weight", VALUE },
	{ "attn_k.weight", KEY },
	{ "attn_q.weight", QUERY },
	{ "attn_output.weight", ATTENTION_OUTPUT },
	{ "ffn_up", UP },
	{ "ffn_gate", GATE },
	{ "ffn_down", DOWN },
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

bool is_embedding_name(const char *name)
{
	return strcmp(name, "token_embd.weight") == 0 || strcmp(name, "per_layer_token_embd.weight") == 0;
}

bool is_output_name(const char *name)
{
	return strcmp(name, "output.weight") == 0;
}

long layer_of(const char *name)
{
	return ck_starts_with(name, "blk.") && name[4] >= '0' && name[4] <= '9' ? strtol(name + 4, NULL, 10) : -1;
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

int sort_as_llama(const ck_model *model, size_t *order, ck_error *err)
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

uint32_t role_of(const char *name, bool tied)
{
	if (is_embedding_name(name))
		return tied ? HEAD : EMBEDDING;
	if (is_output_name(name))
		return HEAD;
	for (size_t i = 0; i < CK_COUNT(roles); i++)
		if (strstr(name, roles[i].part))
			return roles[i].role;
	return 0;
}

typedef struct settings {
	const ck_meta *meta;
	const char *architecture;
	ck_buffer key;
} settings;

/* ARCHITECTURE.`name`: the first layer's, where each has its own. */
static uint64_t setting(settings *all, const char *name, uint64_t otherwise)
{
	all->key.size = 0;
	ck_put_format(&all->key, "%s.%s", all->architecture, name);
	ck_value value = ck_meta_get(all->meta, ck_buffer_text(&all->key)), first = { 0 };
	if (value.type == CK_VALUE_ARRAY && ck_value_next(value, &first))
		value = first;
	uint64_t number;
	return ck_value_uint(value, &number) ? ck_min(number, INT32_MAX) : otherwise;
}

static bool is_named(const settings *all, const char *architecture)
{
	return strcmp(all->architecture, architecture) == 0;
}

/* llama.cpp's count of layers, which has one for each pass through a looped layer, and one for a router. */
static uint64_t layers_run(settings *all, uint64_t stored, uint64_t trunk)
{
	if (is_named(all, "graniteswitch"))
		return trunk + 1;
	if (is_named(all, "nanbeige") && setting(all, "num_loops", 1) > 1)
		return ck_min(trunk * setting(all, "num_loops", 1), INT32_MAX);
	if (!is_named(all, "inkling2_loop"))
		return stored;
	uint64_t start = setting(all, "loop.start", 0), end = ck_max(setting(all, "loop.end", 0), start);
	return ck_min(trunk + (ck_max(setting(all, "loop.count", 1), 1) - 1) * (end - start), INT32_MAX);
}

static void read_settings(survey *walk, settings *all)
{
	uint64_t stored = setting(all, "block_count", walk->layers);
	uint64_t trunk = stored - ck_min(setting(all, "nextn_predict_layers", 0), stored);
	uint64_t heads = setting(all, "attention.head_count", 0);
	uint64_t key_heads = setting(all, "attention.head_count_kv", heads);
	walk->layers = layers_run(all, stored, trunk);
	walk->experts = setting(all, "expert_count", 0);
	walk->facts |= (is_named(all, "falcon") ? FALCON : 0) | (key_heads && heads / key_heads >= 4 ? GROUPED : 0) |
	               (walk->experts >= 4 ? MANY_EXPERTS : 0) | (walk->experts == 8 ? EIGHT_EXPERTS : 0);
	for (size_t i = 0; i < CK_COUNT(seventy_b); i++)
		if (is_named(all, seventy_b[i].architecture) && trunk == seventy_b[i].layers &&
		    (heads != key_heads || !seventy_b[i].only_if_heads_differ))
			walk->facts |= SEVENTY_B;
}

int survey_begin(survey *walk, ck_model *model, const char *architecture, bool has_imatrix, ck_error *err)
{
	*walk = (survey){ .architecture = architecture,
		          .facts = has_imatrix ? IMATRIX : NO_IMATRIX,
		          .tied = !ck_model_find(model, "output.weight") };
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *name = ck_tensor_name(ck_model_tensor(model, i));
		walk->values += role_of(name, walk->tied) == VALUE;
		walk->layers = ck_max(walk->layers, ck_min((uint64_t)layer_of(name) + 1, INT32_MAX));
	}
	/* llama-quantize reads none of a projector's settings, and so takes it to have no layers. */
	if (strcmp(architecture, "clip") == 0) {
		walk->layers = 0;
		return 0;
	}
	settings all = { .meta = ck_model_meta(model), .architecture = architecture };
	read_settings(walk, &all);
	int status = ck_buffer_check(&all.key, err);
	ck_buffer_free(&all.key);
	return status;
}

static uint32_t place_facts(uint64_t at, uint64_t count)
{
	bool middle = at >= count / 8 && at < 7 * count / 8;
	return (at < 2 ? FIRST_TWO : 0) | (at < 4 ? FIRST_FOUR : 0) | (at < count / 16 ? FIRST_SIXTEENTH : 0) |
	       (at < count / 8 ? FIRST_EIGHTH : 0) | (middle ? MIDDLE : 0) |
	       (!middle || (at - count / 8) % 3 == 2 ? FAVOURED : 0);
}

uint32_t survey_next(survey *walk, const ck_tensor *tensor, ck_dtype base)
{
	const char *name = ck_tensor_name(tensor);
	uint32_t role = role_of(name, walk->tied);
	uint32_t facts = walk->facts | role | (strstr(name, "_exps.") || strstr(name, "_chexps.") ? EXPERTS : 0) |
	                 (tensor_needs_eight_bits(walk->architecture, name) ? EIGHT_BITS : 0) |
	                 (ck_tensor_row_length(tensor) % ck_dtype_block_elements(base) ? RAGGED : 0);
	if (role == VALUE)
		return facts | place_facts(walk->values_met++, walk->values);
	if (!(role & (UP | GATE | DOWN)))
		return facts;
	uint64_t met = role == UP ? walk->ups_met++ : role == GATE ? walk->gates_met++ : walk->downs_met++;
	/* With experts, a layer can have several tensors of one role, so the layer's number comes from the name and not
	 * from counting, as in llama-quantize's layer_info. */
	return facts | (met < walk->layers / 8 ? MET_EARLY : 0) |
	       place_facts(walk->experts > 1 ? (uint64_t)layer_of(name) : met, walk->layers);
}
