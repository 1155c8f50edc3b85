/* The architectures. docs/hf.md tells how to add one. */
#include "job.h"

#define STRINGIZE(...) #__VA_ARGS__

/* clang-format off */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const hf_rule final_norm[] = {
	{ "norm", "output_norm", { HF_HIDDEN }, HF_NORM },
	{ 0 },
};

static const hf_rule llama_norms[] = {
	{ "input_layernorm",          "attn_norm", { HF_HIDDEN }, HF_NORM },
	{ "post_attention_layernorm", "ffn_norm",  { HF_HIDDEN }, HF_NORM },
	{ 0 },
};

static const hf_rule gemma_norms[] = {
	{ "input_layernorm",            "attn_norm",           { HF_HIDDEN }, HF_NORM },
	{ "post_attention_layernorm",   "post_attention_norm", { HF_HIDDEN }, HF_NORM },
	{ "pre_feedforward_layernorm",  "ffn_norm",            { HF_HIDDEN }, HF_NORM },
	{ "post_feedforward_layernorm", "post_ffw_norm",       { HF_HIDDEN }, HF_NORM },
	{ 0 },
};

static const hf_rule qwen35_norms[] = {
	{ "input_layernorm",          "attn_norm",           { HF_HIDDEN }, HF_NORM },
	{ "post_attention_layernorm", "post_attention_norm", { HF_HIDDEN }, HF_NORM },
	{ 0 },
};

static const hf_rule head_norms[] = {
	{ "self_attn.q_norm", "attn_q_norm", { HF_HEAD }, HF_NORM },
	{ "self_attn.k_norm", "attn_k_norm", { HF_HEAD }, HF_NORM },
	{ 0 },
};

static const hf_rule plain_attention[] = {
	{ "self_attn.q_proj", "attn_q",      { HF_Q, HF_HIDDEN } },
	{ "self_attn.k_proj", "attn_k",      { HF_KV, HF_HIDDEN } },
	{ "self_attn.v_proj", "attn_v",      { HF_KV, HF_HIDDEN } },
	{ "self_attn.o_proj", "attn_output", { HF_HIDDEN, HF_Q } },
	{ 0 },
};

static const hf_rule llama_attention[] = {
	{ "self_attn.q_proj", "attn_q",      { HF_Q, HF_HIDDEN },  HF_BIAS_IF_ATTN, hf_pair_rotary_rows },
	{ "self_attn.k_proj", "attn_k",      { HF_KV, HF_HIDDEN }, HF_BIAS_IF_ATTN, hf_pair_rotary_rows },
	{ "self_attn.v_proj", "attn_v",      { HF_KV, HF_HIDDEN }, HF_BIAS_IF_ATTN },
	{ "self_attn.o_proj", "attn_output", { HF_HIDDEN, HF_Q },  HF_BIAS_IF_ATTN },
	{ 0 },
};

static const hf_rule qwen2_attention[] = {
	{ "self_attn.q_proj", "attn_q",      { HF_Q, HF_HIDDEN },  HF_BIAS },
	{ "self_attn.k_proj", "attn_k",      { HF_KV, HF_HIDDEN }, HF_BIAS },
	{ "self_attn.v_proj", "attn_v",      { HF_KV, HF_HIDDEN }, HF_BIAS },
	{ "self_attn.o_proj", "attn_output", { HF_HIDDEN, HF_Q } },
	{ 0 },
};

/* q_proj also holds a gate for each head. */
static const hf_rule gated_attention[] = {
	{ "self_attn.q_proj", "attn_q",      { HF_Q_TWICE, HF_HIDDEN } },
	{ "self_attn.k_proj", "attn_k",      { HF_KV, HF_HIDDEN } },
	{ "self_attn.v_proj", "attn_v",      { HF_KV, HF_HIDDEN } },
	{ "self_attn.o_proj", "attn_output", { HF_HIDDEN, HF_Q } },
	{ "self_attn.q_norm", "attn_q_norm", { HF_HEAD }, HF_NORM },
	{ "self_attn.k_norm", "attn_k_norm", { HF_HEAD }, HF_NORM },
	{ 0 },
};

/* This norm, unlike the model's others, is stored as it is used. */
static const hf_rule linear_attention[] = {
	{ "linear_attn.in_proj_qkv", "attn_qkv",    { HF_LINEAR_QKV, HF_HIDDEN },     0,       hf_regroup_qkv },
	{ "linear_attn.in_proj_z",   "attn_gate",   { HF_LINEAR_V, HF_HIDDEN },       0,       hf_regroup_rows },
	{ "linear_attn.in_proj_a",   "ssm_alpha",   { HF_LINEAR_V_HEADS, HF_HIDDEN }, 0,       hf_regroup_rows },
	{ "linear_attn.in_proj_b",   "ssm_beta",    { HF_LINEAR_V_HEADS, HF_HIDDEN }, 0,       hf_regroup_rows },
	{ "linear_attn.A_log",       "ssm_a",       { HF_LINEAR_V_HEADS },            HF_BARE, hf_regroup_decay },
	{ "linear_attn.dt_bias",     "ssm_dt.bias", { HF_LINEAR_V_HEADS },            HF_BARE, hf_regroup_rows },
	{ "linear_attn.out_proj",    "ssm_out",     { HF_HIDDEN, HF_LINEAR_V },       0,       hf_regroup_columns },
	{ "linear_attn.conv1d",      "ssm_conv1d",  { HF_LINEAR_QKV, HF_ONE, HF_LINEAR_KERNEL }, HF_F32, hf_regroup_kernel },
	{ "linear_attn.norm",        "ssm_norm",    { HF_LINEAR_HEAD } },
	{ 0 },
};

static const hf_rule gated_mlp[] = {
	{ "mlp.gate_proj", "ffn_gate", { HF_INNER, HF_HIDDEN }, HF_BIAS_IF_MLP },
	{ "mlp.up_proj",   "ffn_up",   { HF_INNER, HF_HIDDEN }, HF_BIAS_IF_MLP },
	{ "mlp.down_proj", "ffn_down", { HF_HIDDEN, HF_INNER }, HF_BIAS_IF_MLP },
	{ 0 },
};

static const hf_rule experts[] = {
	{ "mlp.gate",  "ffn_gate_inp",  { HF_EXPERTS, HF_HIDDEN },      HF_F32 },
	{ "gate_proj", "ffn_gate_exps", { HF_EXPERT_INNER, HF_HIDDEN }, HF_EXPERT_GATE },
	{ "up_proj",   "ffn_up_exps",   { HF_EXPERT_INNER, HF_HIDDEN }, HF_EXPERT_UP },
	{ "down_proj", "ffn_down_exps", { HF_HIDDEN, HF_EXPERT_INNER }, HF_EXPERT_DOWN },
	{ 0 },
};

static const hf_rule shared_expert[] = {
	{ "mlp.shared_expert_gate",      "ffn_gate_inp_shexp", { HF_ONE, HF_HIDDEN }, HF_F32, hf_squeeze },
	{ "mlp.shared_expert.gate_proj", "ffn_gate_shexp",     { HF_SHARED_INNER, HF_HIDDEN } },
	{ "mlp.shared_expert.up_proj",   "ffn_up_shexp",       { HF_SHARED_INNER, HF_HIDDEN } },
	{ "mlp.shared_expert.down_proj", "ffn_down_shexp",     { HF_HIDDEN, HF_SHARED_INNER } },
	{ 0 },
};

static const hf_rule phi3_layer[] = {
	{ "self_attn.qkv_proj", "attn_qkv",    { HF_QKV, HF_HIDDEN } },
	{ "self_attn.o_proj",   "attn_output", { HF_HIDDEN, HF_Q } },
	{ "mlp.gate_up_proj",   "ffn_up",      { HF_INNER_TWICE, HF_HIDDEN } },
	{ "mlp.down_proj",      "ffn_down",    { HF_HIDDEN, HF_INNER } },
	{ 0 },
};

static const hf_rule gpt2_top[] = {
	{ "wpe",  "position_embd", { HF_CONTEXT, HF_HIDDEN }, HF_F32 },
	{ "ln_f", "output_norm",   { HF_HIDDEN },             HF_BIAS },
	{ 0 },
};

static const hf_rule gpt2_layer[] = {
	{ "ln_1",        "attn_norm",   { HF_HIDDEN },           HF_BIAS },
	{ "ln_2",        "ffn_norm",    { HF_HIDDEN },           HF_BIAS },
	{ "attn.c_attn", "attn_qkv",    { HF_HIDDEN, HF_QKV },   HF_BIAS, hf_transpose },
	{ "attn.c_proj", "attn_output", { HF_Q, HF_HIDDEN },     HF_BIAS, hf_transpose },
	{ "mlp.c_fc",    "ffn_up",      { HF_HIDDEN, HF_INNER }, HF_BIAS, hf_transpose },
	{ "mlp.c_proj",  "ffn_down",    { HF_INNER, HF_HIDDEN }, HF_BIAS, hf_transpose },
	{ 0 },
};

static const hf_rule bert_top[] = {
	{ "embeddings.position_embeddings",   "position_embd",   { HF_CONTEXT, HF_HIDDEN },     HF_F32 },
	{ "embeddings.token_type_embeddings", "token_types",     { HF_TOKEN_TYPES, HF_HIDDEN }, HF_F32 },
	{ "embeddings.LayerNorm",             "token_embd_norm", { HF_HIDDEN },                 HF_BIAS },
	{ 0 },
};

static const hf_rule bert_layer[] = {
	{ "attention.self.query",       "attn_q",            { HF_Q, HF_HIDDEN },     HF_BIAS },
	{ "attention.self.key",         "attn_k",            { HF_KV, HF_HIDDEN },    HF_BIAS },
	{ "attention.self.value",       "attn_v",            { HF_KV, HF_HIDDEN },    HF_BIAS },
	{ "attention.output.dense",     "attn_output",       { HF_HIDDEN, HF_Q },     HF_BIAS },
	{ "attention.output.LayerNorm", "attn_output_norm",  { HF_HIDDEN },           HF_BIAS },
	{ "intermediate.dense",         "ffn_up",            { HF_INNER, HF_HIDDEN }, HF_BIAS },
	{ "output.dense",               "ffn_down",          { HF_HIDDEN, HF_INNER }, HF_BIAS },
	{ "output.LayerNorm",           "layer_output_norm", { HF_HIDDEN },           HF_BIAS },
	{ 0 },
};

#define SILU { "hidden_act", "silu swish" }
#define TANH_GELUS "gelu_pytorch_tanh gelu_new gelu_fast"
#define NO_ATTENTION_BIAS { "attention_bias", "false null" }
#define CAUSAL { "use_bidirectional_attention", "false null" }, { "is_causal", "true null" }
#define OUTPUT_GATES { "attn_output_gate", "true" }, { "output_gate_type", "swish silu" }
#define USUAL_NAMES .embedding = "embed_tokens.weight", .layer_prefix = "layers", .top = final_norm
#define USUAL_ROPES (HF_ROPE_LINEAR | HF_ROPE_YARN)
#define LLAMA_ROPES (USUAL_ROPES | HF_ROPE_LLAMA3 | HF_ROPE_LONG)

static const hf_architecture architectures[] = {
	{
		.type = "llama", .name = "llama", .class = "Llama", .models = "Llama 2 and 3, SmolLM, TinyLlama",
		.defaults = STRINGIZE({
			"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
			"num_attention_heads": 32, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6,
			"rope_theta": 1e4, "attention_bias": false, "mlp_bias": false
		}),
		.fixed = { SILU, { "rope_interleaved", "false null" } },
		.steps = { hf_carry_rms_norm, hf_carry_rope },
		.ropes = LLAMA_ROPES,
		USUAL_NAMES, .layer = { llama_norms, llama_attention, gated_mlp },
	},
	{
		.type = "mistral", .name = "llama", .class = "Mistral", .models = "Mistral",
		.defaults = STRINGIZE({
			"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
			"num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072,
			"rms_norm_eps": 1e-6, "rope_theta": 1e4, "sliding_window": 4096
		}),
		.fixed = { SILU },
		.steps = { hf_carry_rms_norm, hf_carry_rope, hf_limit_to_window },
		.ropes = LLAMA_ROPES,
		USUAL_NAMES, .layer = { llama_norms, llama_attention, gated_mlp },
	},
	{
		.type = "mixtral", .name = "llama", .class = "Mixtral", .models = "Mixtral",
		.defaults = STRINGIZE({
			"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
			"num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072,
			"rms_norm_eps": 1e-5, "rope_theta": 1e6, "num_local_experts": 8, "num_experts_per_tok": 2
		}),
		.aliases = { { "num_local_experts", "num_experts" } },
		.fixed = { SILU },
		.steps = { hf_carry_rms_norm, hf_carry_rope, hf_carry_experts, hf_limit_to_window },
		.ropes = LLAMA_ROPES,
		USUAL_NAMES, .layer = { llama_norms, llama_attention, experts },
	},
	{
		.type = "qwen2", .name = "qwen2", .class = "Qwen2", .models = "Qwen2, Qwen2.5",
		.defaults = STRINGIZE({
			"hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
			"num_attention_heads": 32, "num_key_value_heads": 32, "max_position_embeddings": 32768,
			"rms_norm_eps": 1e-6, "rope_theta": 1e4, "use_sliding_window": false, "sliding_window": 4096,
			"max_window_layers": 28, "layer_types": null
		}),
		.fixed = { SILU },
		.steps = { hf_require_plain_heads, hf_carry_rms_norm, hf_carry_rope, hf_limit_to_window },
		.ropes = USUAL_ROPES,
		USUAL_NAMES, .layer = { llama_norms, qwen2_attention, gated_mlp },
	},
	{
		.type = "qwen3", .name = "qwen3", .class = "Qwen3", .models = "Qwen3",
		.defaults = STRINGIZE({
			"hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
			"num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128,
			"max_position_embeddings": 32768, "rms_norm_eps": 1e-6, "rope_theta": 1e4,
			"use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28, "layer_types": null
		}),
		.fixed = { SILU, NO_ATTENTION_BIAS },
		.steps = { hf_carry_rms_norm, hf_carry_rope, hf_limit_to_window },
		.ropes = USUAL_ROPES,
		USUAL_NAMES, .layer = { llama_norms, plain_attention, head_norms, gated_mlp },
	},
	{
		.type = "qwen3_moe", .name = "qwen3moe", .class = "Qwen3Moe", .models = "Qwen3 with experts",
		.defaults = STRINGIZE({
			"hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24,
			"num_attention_heads": 32, "num_key_value_heads": 4, "max_position_embeddings": 32768,
			"rms_norm_eps": 1e-6, "rope_theta": 1e4, "use_sliding_window": false, "sliding_window": 4096,
			"num_local_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768,
			"norm_topk_prob": false
		}),
		.aliases = { { "num_local_experts", "num_experts" } },
		.fixed = { SILU, NO_ATTENTION_BIAS, { "norm_topk_prob", "true" }, { "decoder_sparse_step", "1" },
			   { "mlp_only_layers", "[] null" } },
		.steps = { hf_carry_rms_norm, hf_carry_rope, hf_carry_experts, hf_limit_to_window },
		.ropes = USUAL_ROPES,
		USUAL_NAMES, .layer = { llama_norms, plain_attention, head_norms, experts },
	},
	{
		.type = "qwen3_5_text", .name = "qwen35", .class = "Qwen3_5", .models = "Qwen3.5",
		.defaults = STRINGIZE({
			"hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 32,
			"num_attention_heads": 16, "num_key_value_heads": 4, "head_dim": 256,
			"max_position_embeddings": 32768, "rms_norm_eps": 1e-6, "rope_theta": 1e4,
			"partial_rotary_factor": 0.25, "mrope_section": [11, 11, 10], "linear_conv_kernel_dim": 4,
			"linear_key_head_dim": 128, "linear_value_head_dim": 128, "linear_num_key_heads": 16,
			"linear_num_value_heads": 32
		}),
		.fixed = { SILU, NO_ATTENTION_BIAS, CAUSAL, OUTPUT_GATES },
		.steps = { hf_carry_rms_norm, hf_carry_rope, hf_carry_rope_sections, hf_carry_linear_attention },
		.ropes = USUAL_ROPES, .norms_less_one = true,
		USUAL_NAMES, .layer = { qwen35_norms, gated_mlp }, .full = gated_attention, .linear = linear_attention,
	},
	{
		.type = "qwen3_5_moe_text", .name = "qwen35moe", .class = "Qwen3_5Moe", .models = "Qwen3.5 with experts",
		.defaults = STRINGIZE({
			"hidden_size": 2048, "num_hidden_layers": 40, "num_attention_heads": 16,
			"num_key_value_heads": 2, "head_dim": 256, "max_position_embeddings": 32768,
			"rms_norm_eps": 1e-6, "rope_theta": 1e4, "partial_rotary_factor": 0.25,
			"mrope_section": [11, 11, 10], "linear_conv_kernel_dim": 4, "linear_key_head_dim": 128,
			"linear_value_head_dim": 128, "linear_num_key_heads": 16, "linear_num_value_heads": 32,
			"num_local_experts": 256, "num_experts_per_tok": 8, "moe_intermediate_size": 512,
			"shared_expert_intermediate_size": 512
		}),
		.aliases = { { "num_local_experts", "num_experts" } },
		.fixed = { SILU, NO_ATTENTION_BIAS, CAUSAL, OUTPUT_GATES },
		.steps = { hf_carry_rms_norm, hf_carry_rope, hf_carry_rope_sections, hf_carry_linear_attention,
			   hf_carry_experts },
		.ropes = USUAL_ROPES, .norms_less_one = true,
		USUAL_NAMES, .layer = { qwen35_norms, experts, shared_expert },
		.full = gated_attention, .linear = linear_attention,
	},
	{
		.type = "gemma2", .name = "gemma2", .class = "Gemma2", .models = "Gemma 2",
		.defaults = STRINGIZE({
			"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
			"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
			"max_position_embeddings": 8192, "rms_norm_eps": 1e-6, "rope_theta": 1e4,
			"tie_word_embeddings": true, "query_pre_attn_scalar": 256, "sliding_window": 4096,
			"attn_logit_softcapping": 50, "final_logit_softcapping": 30
		}),
		.fixed = { { "hidden_activation", TANH_GELUS }, NO_ATTENTION_BIAS, CAUSAL },
		.steps = { hf_carry_rms_norm, hf_carry_rope, hf_carry_gemma2 },
		.ropes = USUAL_ROPES, .norms_less_one = true, .always_tied = true,
		USUAL_NAMES, .layer = { gemma_norms, plain_attention, gated_mlp },
	},
	{
		.type = "gemma3_text", .name = "gemma3", .class = "Gemma3", .models = "Gemma 3",
		.defaults = STRINGIZE({
			"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
			"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
			"max_position_embeddings": 131072, "rms_norm_eps": 1e-6, "rope_theta": 1e6,
			"rope_local_base_freq": 1e4, "tie_word_embeddings": true, "query_pre_attn_scalar": 256,
			"sliding_window": 4096
		}),
		.fixed = { { "hidden_activation", TANH_GELUS }, NO_ATTENTION_BIAS, CAUSAL, { "attn_logit_softcapping", "null" } },
		.steps = { hf_carry_rms_norm, hf_carry_rope, hf_carry_local_rope, hf_carry_gemma3 },
		.ropes = HF_ROPE_LINEAR, .norms_less_one = true,
		USUAL_NAMES, .layer = { gemma_norms, plain_attention, head_norms, gated_mlp },
	},
	{
		.type = "phi3", .name = "phi3", .class = "Phi3", .models = "Phi-3, Phi-3.5, Phi-4",
		.defaults = STRINGIZE({
			"hidden_size": 3072, "intermediate_size": 8192, "num_hidden_layers": 32,
			"num_attention_heads": 32, "max_position_embeddings": 4096,
			"original_max_position_embeddings": 4096, "rms_norm_eps": 1e-5, "rope_theta": 1e4,
			"partial_rotary_factor": 1
		}),
		.fixed = { SILU },
		.steps = { hf_require_plain_heads, hf_carry_rms_norm, hf_carry_phi3, hf_carry_rope, hf_limit_to_window },
		.ropes = HF_ROPE_LONG,
		USUAL_NAMES, .layer = { llama_norms, phi3_layer },
	},
	{
		.type = "gpt2", .name = "gpt2", .class = "GPT2", .models = "GPT-2",
		.defaults = STRINGIZE({
			"hidden_size": 768, "intermediate_size": null, "num_hidden_layers": 12,
			"num_attention_heads": 12, "max_position_embeddings": 1024, "layer_norm_eps": 1e-5,
			"tie_word_embeddings": true
		}),
		.aliases = { { "hidden_size", "n_embd" }, { "intermediate_size", "n_inner" },
			     { "num_hidden_layers", "n_layer" }, { "num_attention_heads", "n_head" },
			     { "max_position_embeddings", "n_positions" }, { "layer_norm_eps", "layer_norm_epsilon" } },
		.fixed = { { "activation_function", TANH_GELUS " gelu" }, { "scale_attn_weights", "true" },
			   { "scale_attn_by_inverse_layer_idx", "false" } },
		.steps = { hf_require_plain_heads, hf_carry_layer_norm },
		.embedding = "wte.weight", .layer_prefix = "h", .top = gpt2_top, .layer = { gpt2_layer },
	},
	{
		.type = "bert", .name = "bert", .class = "Bert", .models = "BERT for embeddings: MiniLM, E5, BGE",
		.defaults = STRINGIZE({
			"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12,
			"num_attention_heads": 12, "max_position_embeddings": 512, "layer_norm_eps": 1e-12,
			"type_vocab_size": 2
		}),
		.fixed = { { "hidden_act", "gelu " TANH_GELUS }, { "position_embedding_type", "absolute null" },
			   { "is_decoder", "false" } },
		.steps = { hf_require_plain_heads, hf_carry_layer_norm, hf_carry_encoder },
		.headless = true,
		.embedding = "embeddings.word_embeddings.weight", .layer_prefix = "encoder.layer",
		.top = bert_top, .layer = { bert_layer },
	},
};
/* clang-format on */

const hf_architecture *hf_architecture_at(size_t index)
{
	return index < CK_COUNT(architectures) ? &architectures[index] : NULL;
}
