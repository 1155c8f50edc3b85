/* The tables follow tensor_allows_quantization and llama_tensor_get_type_impl in llama.cpp's src/llama-quant.cpp.
 * tests/peers compares them with it on every architecture that it has. */
#include "spared.h"

#include <string.h>

#include "base/bytes.h"
#include "base/text.h"
#include "llama/diffusion/models.h"
#include "name_parts.h"

static const char known_architectures[] =
	" afmoe apertus arcee arctic arwkv7 baichuan bailingmoe bailingmoe2 bailingmoe3 beam bert bitnet bloom "
	"chameleon chatglm clef clip clover_moe codeshell cogvlm cohere2 cohere2moe command-r dbrx deci deepseek "
	"deepseek2 deepseek2-ocr deepseek32 deepseek4 deepseek41 dflash domynedge dots1 dots3note dream eagle3 "
	"ernie4_5 ernie4_5-moe eurobert exaone exaone-moe exaone4 falcon falcon-h1 flint gemma gemma-embedding "
	"gemma-embedding2 gemma2 gemma3 gemma3n gemma4 gemma4-assistant glm-dsa glm4 glm4moe glm5-next gpt-oss gpt2 "
	"gptj gptneox granite granite_swa granitehybrid granitemoe graniteswitch grok grovemoe hrm_text "
	"hunyuan-dense hunyuan-moe hunyuan_vl hy_v3 hy_v4 inkling2 inkling2_loop internlm2 jais jais2 jamba "
	"jina-bert-v2 jina-bert-v3 k2-horizon kimi-k3 kimi-k31 kimi-linear kokoro kolibri1 laguna lfm2 lfm2moe lfm3 "
	"limite llada llada-moe llama llama-embed llama4 maincoder maion-coder mamba mamba2 maple mellum metis16 "
	"mimo2 minicpm minicpm3 minimax-01 minimax-m2 minimax-m3 mistral-large4 mistral3 mistral4 modern-bert moshi "
	"mpt muse-glimmer muse-spark nanbeige nemotron nemotron_h nemotron_h_moe neo-bert nomic-bert nomic-bert-moe "
	"olmo olmo2 olmoe openelm orion paddleocr pangu-embedded phi2 phi3 phimoe plamo plamo2 plamo3 plm pockettts "
	"qwen qwen2 qwen2moe qwen2vl qwen3 qwen35 qwen35moe qwen3moe qwen3next qwen3tts qwen3vl qwen3vlmoe qwen4exp "
	"refact ricursive rnd1 rwkv6 rwkv6qwen2 rwkv7 seed_oss sensenova_u1 smallthinker smollm3 spark2_5 stablelm "
	"starcoder starcoder2 step35 t5 t5encoder talkie tiny-voca vllm-decision2 wavtokenizer-dec xing4_0 xverse "
	"zaya1 zonos3 ";

/* Both fields are words, each between two spaces. See name_parts.h. */
typedef struct name_list {
	const char *architectures; /* NULL for all */
	const char *parts;
} name_list;

static const name_list spared[] = {
	{ NULL, " _norm.weight ^position_embd.weight$ ^token_types.weight$ attn_rel_b.weight " },
	/* Routers and gates. */
	{ NULL, " ffn_gate_inp.weight ffn_gate_tid2eid.weight engram_gate.weight indexer.k_proj.weight"
	        " indexer.q_proj.weight " },
	/* Gemma 3n's small mixers. */
	{ NULL, " altup laurel per_layer_model_proj " },
	/* Convolution kernels. */
	{ NULL, " ssm_conv1d shortconv.conv.weight conv2d_spatial.weight conv_dw ^a.conv1d. " },
	{ " clip ", " .dw.weight$ " }, /* VibeVoice needs these in f32, though llama-quantize has no such rule */
	/* RWKV's small matrices. */
	{ NULL, " time_mix_first.weight time_mix_w0.weight time_mix_w1.weight time_mix_w2.weight time_mix_v0.weight"
	        " time_mix_v1.weight time_mix_v2.weight time_mix_a0.weight time_mix_a1.weight time_mix_a2.weight"
	        " time_mix_g1.weight time_mix_g2.weight time_mix_decay_w1.weight time_mix_decay_w2.weight"
	        " time_mix_lerp_fused.weight " },
	/* Projectors: positions, patches and audio codebooks. */
	{ NULL, " .position_embd sam.pos_embd sam.neck. sam.net_ .rel_pos .patch_embd .patch_merger a.rvq.codebook"
	        " mm.a.code_embd ^a.gen.wav.quant. " },

	{ " glm5-next kimi-k31 ", " indexer.attn_q_b indexer.attn_k indexer.proj " },
	{ " glm5-next metis16 xing4_0 ", " hc_ " },
	{ " glm5-next ", " indexer_compressor_gate indexer_compressor_ape ssm_f_a.weight ssm_f_b.weight ssm_g_a.weight"
	                 " ssm_g_b.weight ssm_beta.weight attn_kv_a_mqa.weight attn_k_b.weight attn_v_b.weight " },
	{ " inkling2 inkling2_loop ", " _conv.weight _clip.weight _res_query.weight attn_rel_bias.weight .loop_ " },
	{ " limite ", " attn_gate.weight attn_ve_gate.weight mudd_ " },
	{ " metis16 ", " ^depth_mem_ ^cont_ stream_embd attn_pass_lora ffn_exp_embd " },
	{ " vllm-decision2 ", " ^decision. " },
	{ " zaya1 ", " ffn_router_ cca_conv_grp " },
};

static const name_list eight_bits[] = {
	{ " glm5-next ", " attn_q_a attn_q_b nextn.eh_proj " },
	{ " muse-spark ", " ffn_latent attn_gate.weight " },
};

static bool has_word(const char *words, const char *word)
{
	size_t size = strlen(word);
	if (!size || strchr(word, ' '))
		return false;
	for (const char *at = words; (at = strstr(at + 1, word));)
		if (at[-1] == ' ' && at[size] == ' ')
			return true;
	return false;
}

static bool is_listed(const name_list *lists, size_t count, const char *architecture, const char *name)
{
	for (const name_list *list = lists; list < lists + count; list++)
		if ((!list->architectures || has_word(list->architectures, architecture)) &&
		    name_has_part(name, list->parts))
			return true;
	return false;
}

bool architecture_is_known(const char *architecture)
{
	return has_word(known_architectures, architecture);
}

bool tensor_is_spared(ck_model *model, const char *architecture, const ck_tensor *tensor)
{
	const char *name = ck_tensor_name(tensor);
	const diffusion_model *denoiser = diffusion_model_find(architecture);
	if (denoiser)
		return diffusion_spares(denoiser, tensor);
	if (ck_tensor_rows(tensor) <= 1)
		return true;
	/* llama.cpp transposes Gemma 3's, which blocks do not survive. Gemma 4 has the name too, but not the norm. */
	if (strcmp(architecture, "clip") == 0 && strcmp(name, "mm.input_projection.weight") == 0 &&
	    ck_model_find(model, "mm.soft_emb_norm.weight"))
		return true;
	/* A model that is not llama.cpp's may call its weights anything. */
	if (!ck_ends_with(name, "weight") && (ck_starts_with(name, "blk.") || architecture_is_known(architecture)))
		return true;
	return is_listed(spared, CK_COUNT(spared), architecture, name);
}

bool tensor_needs_eight_bits(const char *architecture, const char *name)
{
	return is_listed(eight_bits, CK_COUNT(eight_bits), architecture, name);
}
