/* llama.cpp applies an adapter in build_lora_mm. Where a model's graph calls ggml_mul_mat itself, the factors are
 * loaded and then never used. tests/peers/test_adapter.py finds such weights. */
#include "base/text.h"
#include "cli/cli.h"
#include "convert.h"

#define LATENT "attn_q_a attn_q_b attn_kv_a_mqa attn_kv_b indexer.* "

/* Globs, a space after each. A weight's is without its layer and ".weight". */
static const struct {
	const char *architectures, *weights;
} ignored[] = {
	{ "* ", "cls cls.* dense_[23] attn_[kv]_b ssm_conv1d* shortconv.conv " },
	{ "deepseek2* mistral4 mistral-large4 plm ", LATENT "attn_q output " },
	{ "deepseek32 glm-dsa dots3note xing4* ", LATENT "output " },
	{ "minicpm3 ", LATENT },
	{ "hy?v4 ", LATENT "attn_gate output " },
	{ "deepseek4* ", "attn_output_a output " },
	{ "bailingmoe3 glm5?next kimi-linear kimi-k3* ",
	  LATENT "attn_[qkv] attn_qkv attn_gate attn_output ssm_[fg]* ssm_beta output " },
	{ "kimi-k3* ", "ffn_gate ffn_up ffn_down ffn_gate_inp ffn_*_shexp ffn_routed_* " },
	{ "nemotron_h* ", "ffn_latent_* " },
	{ "gemma3n gemma4* gemma-embedding2 ", "altup_* per_layer_model_proj " },
	{ "rwkv* arwkv* ", "time_mix_[agvw][12] time_mix_decay_w[12] " },
};

static bool any_matches(const char *globs, const char *name, const char *suffix)
{
	char glob[64];
	for (const char *end; (end = strchr(globs, ' ')); globs = end + 1) {
		snprintf(glob, sizeof glob, "%.*s%s", (int)(end - globs), globs, suffix);
		if (cli_matches(glob, name))
			return true;
	}
	return false;
}

bool is_ignored(const char *architecture, const char *weight)
{
	if (ck_starts_with(weight, "blk."))
		weight += strlen("blk.") + strspn(weight + strlen("blk."), "0123456789.");
	for (size_t i = 0; i < CK_COUNT(ignored); i++)
		if (any_matches(ignored[i].architectures, architecture, "") &&
		    any_matches(ignored[i].weights, weight, ".weight"))
			return true;
	return false;
}
