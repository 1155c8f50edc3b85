/* The tables follow tools/convert.py and tools/lcpp.patch in ComfyUI-GGUF, and src/model_loader.cpp in
 * stable-diffusion.cpp. They are not architecture files, which turn a config.json into renames: these models have no
 * config and keep their names, and ck-cast, which needs the rules too, runs no such file. */
#include "models.h"

#include <string.h>

#include "base/bytes.h"
#include "base/text.h"
#include "llama/cast/name_parts.h"

/* stable-diffusion.cpp spares these in every model. */
static const char always_spared[] = " img_in. txt_in. time_in. vector_in. guidance_in. final_layer. x_embedder."
				    " t_embedder. y_embedder. context_embedder. pos_embed time_embed. label_emb."
				    " embedding _norm.weight ";

#define UNET_ENDS " conv_in. conv_out. ^input_blocks.0.0.weight$ ^out.2.weight$ "

static const diffusion_model models[] = {
	{ "hyvid",
	  .marks = { " txt_in.individual_token_refiner.blocks.0.adaLN_modulation.1.weight",
	             " double_blocks.0.img_attn_proj.weight txt_in.individual_token_refiner.blocks.1.self_attn_qkv.weight" } },
	{ "flux", .marks = { " double_blocks.0.img_attn.proj.weight" } },
	{ "sd3", .marks = { " joint_blocks.0.x_block.attn.qkv.weight" }, .spared = " ^proj_out.weight$ " },
	{ "aura", .marks = { " double_layers.0.modX.1.weight", " double_layers.3.modX.1.weight" },
	  .spared = " init_x_linear. ^modF.1.weight$ ^cond_seq_linear.weight$ ^final_linear.weight$ " },
	{ "hidream",
	  .marks = { " caption_projection.0.linear.weight double_stream_blocks.0.block.ff_i.shared_experts.w3.weight" },
	  .spared = " p_embedder. .ff_i.gate.weight caption_projection. ", .exact = " .ff_i.gate.weight " },
	{ "cosmos", .marks = { " blocks.0.mlp.layer1.weight blocks.0.adaln_modulation_cross_attn.1.weight" },
	  .spared = " p_embedder. ", .exact = " pos_embedder ", .needless = " _extra_state accum_ " },
	{ "ltxv",
	  .marks = { " adaln_single.emb.timestep_embedder.linear_2.weight patchify_proj.weight",
	             " adaln_single.emb.timestep_embedder.linear_2.weight transformer_blocks.27.scale_shift_table"
	             " caption_projection.linear_2.weight" },
	  .spared = " adaln_single. caption_projection. patchify_proj. proj_out. " },
	{ "wan", .marks = { " blocks.0.self_attn.norm_q.weight text_embedding.2.weight head.modulation" },
	  .spared = " modulation. time_projection. img_emb. head. " },
	{ "sdxl",
	  .marks = { " label_emb.0.0.weight", " down_blocks.0.downsamplers.0.conv.weight add_embedding.linear_1.weight",
	             " input_blocks.3.0.op.weight input_blocks.6.0.op.weight output_blocks.2.2.conv.weight"
	             " output_blocks.5.2.conv.weight" },
	  .spared = UNET_ENDS, .folds_rows = true },
	{ "sd1",
	  .marks = { " input_blocks.0.0.weight out.2.weight", " down_blocks.0.downsamplers.0.conv.weight",
	             " input_blocks.9.0.op.weight output_blocks.2.1.conv.weight output_blocks.8.2.conv.weight" },
	  .spared = UNET_ENDS, .folds_rows = true },
	{ "lumina2", .marks = { " cap_embedder.1.weight context_refiner.0.attention.qkv.weight" },
	  .spared = " cap_embedder. context_refiner. noise_refiner. " },
	/* Lens has Qwen-Image's mark too. */
	{ "lens",
	  .marks = { " transformer_blocks.0.attn.norm_added_q.weight transformer_blocks.0.img_mlp.w1.weight" } },
	{ "qwen_image",
	  .marks = { " transformer_blocks.0.img_mod.1.weight",
	             " transformer_blocks.0.attn.norm_added_q.weight transformer_blocks.0.img_mlp.net.0.proj.weight" },
	  .spared = " time_text_embed. ^norm_out. ^proj_out. " },

	/* Like Lens, these have no name in ComfyUI-GGUF, and stable-diffusion.cpp reads none. */
	{ "boogu_image", .marks = { " double_stream_layers.0.img_instruct_attn.processor.img_to_q.weight" } },
	{ "ernie_image", .marks = { " layers.0.adaLN_sa_ln.weight" } },
	{ "ideogram4", .marks = { " embed_image_indicator.weight" } },
	{ "krea2", .marks = { " txtfusion.projector.weight", " text_fusion.projector.weight" } },
	{ "minimax_h3", .marks = { " video_patch_proj.weight audio_patch_proj.weight" } },
};

const diffusion_model *diffusion_model_at(size_t index)
{
	return index < CK_COUNT(models) ? &models[index] : NULL;
}

const diffusion_model *diffusion_model_find(const char *architecture)
{
	for (size_t i = 0; architecture && i < CK_COUNT(models); i++)
		if (strcmp(models[i].architecture, architecture) == 0)
			return &models[i];
	return NULL;
}

bool diffusion_spares(const diffusion_model *kind, const ck_tensor *tensor)
{
	const char *name = ck_tensor_name(tensor);
	return ck_tensor_rank(tensor) != 2 || ck_tensor_rows(tensor) <= 1 || !ck_ends_with(name, "weight") ||
	       name_has_part(name, always_spared) || name_has_part(name, kind->spared);
}

/* general.file_type */
enum { Q4_0 = 2, Q5_0 = 8, Q2_K = 10, Q3_K_M = 12, Q3_K_L = 13, Q4_K_S = 14, Q4_K_M = 15, Q5_K_M = 17 };

typedef enum role { VALUE, FUSED, DOWN, OTHER } role;

static const char *const roles[] = {
	[VALUE] = " attn_v.weight .to_v.weight .v.weight .attn.w1v.weight .attn.w2v.weight _attn.v_proj.weight ",
	[FUSED] = " attn_qkv.weight attn.qkv.weight attention.qkv.weight ",
	[DOWN] = (" ffn_down .ffn.2.weight .ff.net.2.weight .mlp.layer2.weight .adaln_modulation_mlp.2.weight"
	          " .feed_forward.w2.weight "),
};

/* The first row that fits decides. */
static const struct {
	role role;
	uint32_t file_type;
	ck_dtype dtype;
	uint32_t first; /* if not 0, only so many of the values' projections */
} exceptions[] = {
	{ VALUE, Q2_K, CK_Q3_K, 0 },   { VALUE, Q3_K_M, CK_Q5_K, 2 }, { VALUE, Q3_K_M, CK_Q4_K, 0 },
	{ VALUE, Q3_K_L, CK_Q5_K, 0 }, { VALUE, Q4_K_S, CK_Q5_K, 4 }, { VALUE, Q4_K_M, CK_Q6_K, 0 },
	{ VALUE, Q5_K_M, CK_Q6_K, 0 }, { FUSED, Q3_K_M, CK_Q4_K, 0 }, { FUSED, Q3_K_L, CK_Q4_K, 0 },
	{ FUSED, Q4_K_M, CK_Q5_K, 0 }, { FUSED, Q5_K_M, CK_Q6_K, 0 }, { DOWN, Q3_K_M, CK_Q4_K, 0 },
	{ DOWN, Q3_K_L, CK_Q5_K, 0 },  { DOWN, Q4_K_S, CK_Q5_K, 0 },  { DOWN, Q4_K_M, CK_Q6_K, 0 },
	{ DOWN, Q5_K_M, CK_Q6_K, 0 },  { DOWN, Q4_0, CK_Q4_1, 0 },    { DOWN, Q5_0, CK_Q5_1, 0 },
};

static role role_of(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(roles); i++)
		if (name_has_part(name, roles[i]))
			return (role)i;
	return strstr(name, "experts.") && strstr(name, ".w2.weight") ? DOWN : OTHER;
}

ck_dtype diffusion_type(uint32_t file_type, ck_dtype base, const char *name, uint64_t *values_met)
{
	role found = role_of(name);
	uint64_t place = found == VALUE ? (*values_met)++ : 0;
	for (size_t i = 0; i < CK_COUNT(exceptions); i++)
		if (exceptions[i].role == found && exceptions[i].file_type == file_type &&
		    (!exceptions[i].first || place < exceptions[i].first))
			return exceptions[i].dtype;
	return base;
}
