/* config.json's settings to llama.cpp's keys. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "job.h"

/* llama.cpp's limits, and one far above any real head. */
enum { MAX_LAYERS = 512, MAX_EXPERTS = 512, MAX_HEAD = 65536 };

static uint64_t at_most(hf_job *job, const char *key, uint64_t otherwise, uint64_t limit)
{
	uint64_t count = hf_count(job, key, otherwise);
	if (count > limit)
		hf_refuse(job, "%s is %" PRIu64 ", above the limit of %" PRIu64, key, count, limit);
	return job->failed ? 1 : count;
}

static void require_multiple(hf_job *job, const char *key, uint64_t count, const char *part_key, uint64_t part)
{
	if (count % part)
		hf_refuse(job, "%s (%" PRIu64 ") is not a multiple of %s (%" PRIu64 ")", key, count, part_key, part);
}

void hf_carry_sizes(hf_job *job)
{
	uint64_t *size = job->size, heads = hf_count(job, "num_attention_heads", 0);
	uint64_t kv_heads = hf_count(job, "num_key_value_heads", heads);
	require_multiple(job, "num_attention_heads", heads, "num_key_value_heads", kv_heads);
	size[HF_ONE] = 1;
	size[HF_LAYERS] = at_most(job, "num_hidden_layers", 0, MAX_LAYERS);
	size[HF_CONTEXT] = hf_count(job, "max_position_embeddings", 0);
	size[HF_HIDDEN] = hf_count(job, "hidden_size", 0);
	size[HF_HEAD] = at_most(job, "head_dim", size[HF_HIDDEN] / heads, MAX_HEAD);
	size[HF_Q] = heads * size[HF_HEAD];
	size[HF_Q_TWICE] = 2 * size[HF_Q];
	size[HF_KV] = kv_heads * size[HF_HEAD];
	size[HF_QKV] = size[HF_Q] + 2 * size[HF_KV];

	hf_put_uint(job, "block_count", size[HF_LAYERS]);
	hf_put_uint(job, "context_length", size[HF_CONTEXT]);
	hf_put_uint(job, "embedding_length", size[HF_HIDDEN]);
	if (ck_json_get(job->defaults, "intermediate_size")) {
		size[HF_INNER] = hf_count(job, "intermediate_size", 4 * size[HF_HIDDEN]);
		size[HF_INNER_TWICE] = 2 * size[HF_INNER];
		hf_put_uint(job, "feed_forward_length", size[HF_INNER]);
	}
	hf_put_uint(job, "attention.head_count", heads);
	hf_put_uint(job, "attention.head_count_kv", kv_heads);
	hf_put_uint(job, "attention.key_length", size[HF_HEAD]);
	hf_put_uint(job, "attention.value_length", size[HF_HEAD]);
	if (hf_setting(job, "is_causal") && !hf_is_true(hf_setting(job, "is_causal")))
		hf_put_bool(job, "attention.causal", false);
}

void hf_require_plain_heads(hf_job *job)
{
	if (job->size[HF_Q] != job->size[HF_HIDDEN])
		hf_refuse(job, "llama.cpp runs %s only with head_dim times num_attention_heads equal to hidden_size",
		          job->architecture->name);
}

void hf_carry_rms_norm(hf_job *job)
{
	hf_put_float(job, "attention.layer_norm_rms_epsilon", hf_number(job, "rms_norm_eps", 0));
}

void hf_carry_layer_norm(hf_job *job)
{
	hf_put_float(job, "attention.layer_norm_epsilon", hf_number(job, "layer_norm_eps", 0));
}

void hf_carry_encoder(hf_job *job)
{
	job->size[HF_TOKEN_TYPES] = hf_count(job, "type_vocab_size", 0);
	hf_put_bool(job, "attention.causal", false);
}

void hf_carry_experts(hf_job *job)
{
	uint64_t *size = job->size;
	size[HF_EXPERTS] = at_most(job, "num_local_experts", 0, MAX_EXPERTS);
	size[HF_EXPERT_INNER] = size[HF_INNER];
	hf_put_uint(job, "expert_count", size[HF_EXPERTS]);
	hf_put_uint(job, "expert_used_count", at_most(job, "num_experts_per_tok", 0, size[HF_EXPERTS]));
	if (ck_json_get(job->defaults, "moe_intermediate_size")) {
		size[HF_EXPERT_INNER] = hf_count(job, "moe_intermediate_size", 0);
		hf_put_uint(job, "expert_feed_forward_length", size[HF_EXPERT_INNER]);
	}
	if (ck_json_get(job->defaults, "shared_expert_intermediate_size")) {
		size[HF_SHARED_INNER] = hf_count(job, "shared_expert_intermediate_size", 0);
		hf_put_uint(job, "expert_shared_feed_forward_length", size[HF_SHARED_INNER]);
	}
}

static bool is_layer_of(const ck_json *item, const char *kind)
{
	const char *text = ck_json_string(item, NULL);
	return text && strcmp(text, kind) == 0;
}

/* llama.cpp knows one pattern: every so many layers, the last has full attention, and the rest are of another kind. */
static uint64_t layer_period(hf_job *job, const char *other_kind, uint64_t otherwise)
{
	const ck_json *types = hf_setting(job, "layer_types");
	uint64_t period = 1, layer = 0;
	if (!types)
		return otherwise;
	if (ck_json_type_of(types) != CK_JSON_ARRAY || ck_json_count(types) != job->size[HF_LAYERS])
		hf_refuse(job, "layer_types must list %" PRIu64 " layers", job->size[HF_LAYERS]);
	for (const ck_json *item = NULL; (item = ck_json_next(types, item)) && is_layer_of(item, other_kind);)
		period++;
	for (const ck_json *item = NULL; (item = ck_json_next(types, item));)
		if (!is_layer_of(item, ++layer % period ? other_kind : "full_attention"))
			hf_refuse(job,
			          "layer_types is irregular at layer %" PRIu64
			          ": llama.cpp needs full_attention at even intervals, and %s between",
			          layer - 1, other_kind);
	return period;
}

void hf_carry_linear_attention(hf_job *job)
{
	uint64_t *size = job->size;
	size[HF_LINEAR_K_HEADS] = hf_count(job, "linear_num_key_heads", 0);
	size[HF_LINEAR_V_HEADS] = hf_count(job, "linear_num_value_heads", 0);
	size[HF_LINEAR_HEAD] = at_most(job, "linear_key_head_dim", 0, MAX_HEAD);
	size[HF_LINEAR_KERNEL] = hf_count(job, "linear_conv_kernel_dim", 0);
	size[HF_LINEAR_V] = size[HF_LINEAR_V_HEADS] * size[HF_LINEAR_HEAD];
	size[HF_LINEAR_QKV] = 2 * size[HF_LINEAR_K_HEADS] * size[HF_LINEAR_HEAD] + size[HF_LINEAR_V];
	require_multiple(job, "linear_num_value_heads", size[HF_LINEAR_V_HEADS], "linear_num_key_heads",
	                 size[HF_LINEAR_K_HEADS]);
	if (hf_count(job, "linear_value_head_dim", 0) != size[HF_LINEAR_HEAD])
		hf_refuse(job, "llama.cpp needs linear_value_head_dim equal to linear_key_head_dim");
	job->period = layer_period(job, "linear_attention", hf_count(job, "full_attention_interval", 4));

	hf_put_uint(job, "ssm.conv_kernel", size[HF_LINEAR_KERNEL]);
	hf_put_uint(job, "ssm.state_size", size[HF_LINEAR_HEAD]);
	hf_put_uint(job, "ssm.group_count", size[HF_LINEAR_K_HEADS]);
	hf_put_uint(job, "ssm.time_step_rank", size[HF_LINEAR_V_HEADS]);
	hf_put_uint(job, "ssm.inner_size", size[HF_LINEAR_V]);
	hf_put_uint(job, "full_attention_interval", job->period);
}

/* llama.cpp has no key for the attention's scale: it knows the 27B model, which differs, by its number of layers. */
static void carry_gemma(hf_job *job, uint64_t layers_of_27b, uint64_t usual_period)
{
	const uint64_t *size = job->size, heads = size[HF_Q] / size[HF_HEAD];
	uint64_t assumed = size[HF_LAYERS] == layers_of_27b ? size[HF_HIDDEN] / heads : size[HF_HEAD];
	double scalar = hf_number(job, "query_pre_attn_scalar", 0);
	if (scalar != (double)assumed)
		hf_refuse(job, "query_pre_attn_scalar is %g, but llama.cpp assumes %" PRIu64, scalar, assumed);
	uint64_t period = layer_period(job, "sliding_attention", usual_period);
	if (period > 1)
		hf_put_uint(job, "attention.sliding_window", hf_count(job, "sliding_window", 0));
	hf_put_uint(job, "attention.sliding_window_pattern", period);
}

void hf_carry_gemma2(hf_job *job)
{
	carry_gemma(job, 46, 2);
	hf_put_float(job, "attn_logit_softcapping", hf_number(job, "attn_logit_softcapping", 0));
	hf_put_float(job, "final_logit_softcapping", hf_number(job, "final_logit_softcapping", 0));
}

void hf_carry_gemma3(hf_job *job)
{
	carry_gemma(job, 62, hf_count(job, "sliding_window_pattern", 6));
	if (hf_setting(job, "final_logit_softcapping"))
		hf_put_float(job, "final_logit_softcapping", hf_number(job, "final_logit_softcapping", 0));
}

/* Older builds of llama.cpp require both keys. A window of 0 is none, and none is ever applied. */
void hf_carry_phi3(hf_job *job)
{
	hf_put_uint(job, "attention.sliding_window", 0);
	hf_put_uint(job, "rope.scaling.original_context_length", hf_count(job, "original_max_position_embeddings", 0));
}

static bool has_sliding_layer(hf_job *job)
{
	const ck_json *types = hf_class_setting(job, "layer_types");
	uint64_t first = 0;
	if (ck_json_get(job->defaults, "use_sliding_window") && !hf_is_true(hf_setting(job, "use_sliding_window")))
		return false;
	for (const ck_json *item = NULL; (item = ck_json_next(types, item));)
		if (!is_layer_of(item, "full_attention"))
			return true;
	if (types)
		return false;
	return !ck_json_uint(hf_class_setting(job, "max_window_layers"), &first) || first < job->size[HF_LAYERS];
}

/* llama.cpp ignores the window of these architectures, which changes nothing until the text outgrows it. */
void hf_limit_to_window(hf_job *job)
{
	if (!hf_is_true(hf_setting(job, "sliding_window")) || !has_sliding_layer(job))
		return;
	uint64_t window = hf_count(job, "sliding_window", 0);
	if (job->failed || window >= job->size[HF_CONTEXT])
		return;
	hf_put_uint(job, "context_length", window);
	cli_warn("%s: llama.cpp ignores this model's sliding_window, so the context length is cut from %" PRIu64
	         " to %" PRIu64 " tokens, within which that changes nothing",
	         job->config_path, job->size[HF_CONTEXT], window);
}
