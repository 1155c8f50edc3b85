/* Finds the tensors that an image model's adapter is for. kohya's names have underscores for dots, which cannot be
 * undone, so both sides are compared in that *flat* form. A UNet has two sets of names, Stability's and diffusers', and
 * an adapter may have either, whatever the base has: the flat form is Stability's. */
#include <ctype.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "ck/experimental/packed.h"
#include "merge.h"

/* Where a checkpoint of a whole pipeline keeps each component. A file of one component has no prefix. */
static const struct {
	const char *prefix;
	lora_component component;
} homes[] = {
	{ "model.diffusion_model.", LORA_DENOISER },
	{ "diffusion_model.", LORA_DENOISER },
	{ "cond_stage_model.transformer.", LORA_TEXT_ENCODER },
	{ "conditioner.embedders.0.transformer.", LORA_TEXT_ENCODER },
	{ "cond_stage_model.model.", LORA_TEXT_ENCODER },
	{ "conditioner.embedders.1.model.", LORA_TEXT_ENCODER_2 },
	{ "text_encoders.clip_l.transformer.", LORA_TEXT_ENCODER },
	{ "text_encoders.clip_g.transformer.", LORA_TEXT_ENCODER_2 },
	{ "text_encoders.t5xxl.transformer.", LORA_TEXT_ENCODER_3 },
};

/* diffusers' names for a UNet's parts, with # for a number, and Stability's: `start`, then a number, then `end`. That
 * number is 3 * (the first #) + (the second) + offset, as SD 1, 2 and XL all have two layers in a block. */
static const struct block {
	const char *pattern, *start;
	unsigned long offset;
	const char *end;
} blocks[] = {
	{ "down_blocks_#_resnets_#_", "input_blocks_", 1, "_0_" },
	{ "down_blocks_#_attentions_#_", "input_blocks_", 1, "_1_" },
	{ "down_blocks_#_downsamplers_0_conv_", "input_blocks_", 3, "_0_op_" },
	{ "mid_block_resnets_0_", "middle_block_", 0, "_" },
	{ "mid_block_attentions_0_", "middle_block_", 1, "_" },
	{ "mid_block_resnets_1_", "middle_block_", 2, "_" },
	{ "up_blocks_#_resnets_#_", "output_blocks_", 0, "_0_" },
	{ "up_blocks_#_attentions_#_", "output_blocks_", 0, "_1_" },
	/* An upsampler is the second or third of its layer. It is the only one there named conv, so that is left out.
	 */
	{ "up_blocks_#_upsamplers_0_conv_", "output_blocks_", 2, "_conv_" },
	{ "output_blocks_#_1_conv_", NULL, 0, "_conv_" },
	{ "output_blocks_#_2_conv_", NULL, 0, "_conv_" },
};

static const struct respelling {
	const char *diffusers, *stability;
} in_resnets[] = {
	{ "conv1_", "in_layers_2_" },
	{ "conv2_", "out_layers_3_" },
	{ "time_emb_proj_", "emb_layers_1_" },
	{ "conv_shortcut_", "skip_connection_" },
}, at_top[] = {
	{ "conv_in_", "input_blocks_0_0_" },
	{ "conv_out_", "out_2_" },
	{ "time_embedding_linear_1_", "time_embed_0_" },
	{ "time_embedding_linear_2_", "time_embed_2_" },
	{ "add_embedding_linear_1_", "label_emb_0_0_" },
	{ "add_embedding_linear_2_", "label_emb_0_2_" },
	{ "text_model_", "" }, /* which transformers 5 drops from CLIP */
};

/* What follows `pattern` in `name`, or NULL. */
static const char *after_pattern(const char *name, const char *pattern, unsigned long *number)
{
	for (unsigned long weight = 3; *pattern; pattern++) {
		if (*pattern != '#' ? *name++ != *pattern : !isdigit((unsigned char)*name))
			return NULL;
		if (*pattern == '#') {
			char *end;
			*number += weight * strtoul(name, &end, 10);
			name = end;
			weight = 1;
		}
	}
	return name;
}

static const char *respell(ck_arena *arena, const char *start, const char *rest, const struct respelling *list,
                           size_t count, ck_error *err)
{
	for (size_t i = 0; i < count; i++)
		if (ck_starts_with(rest, list[i].diffusers))
			return ck_print(arena, err, "%s%s%s", start, list[i].stability,
			                rest + strlen(list[i].diffusers));
	return ck_print(arena, err, "%s%s", start, rest);
}

static const char *flat_name(ck_arena *arena, const char *name, ck_error *err)
{
	char *flat = ck_copy(arena, name, strlen(name), err);
	if (!flat)
		return NULL;
	for (char *dot = flat; (dot = strchr(dot, '.'));)
		*dot = '_';
	for (const struct block *block = blocks; block < blocks + CK_COUNT(blocks); block++) {
		unsigned long number = block->offset;
		const char *rest = after_pattern(flat, block->pattern, &number);
		if (!rest)
			continue;
		const char *start = ck_print(arena, err, "%s%lu%s", block->start ? block->start : "output_blocks_",
		                             block->start ? number : number / 3, block->end);
		return start ? respell(arena, start, rest, in_resnets, CK_COUNT(in_resnets), err) : NULL;
	}
	return respell(arena, "", flat, at_top, CK_COUNT(at_top), err);
}

/* SD 2 and SDXL keep a text encoder under OpenCLIP's names, and adapters use transformers'. */
static const struct {
	const char *open_clip, *transformers;
	unsigned third;
} in_clip_layers[] = {
	{ "attn_in_proj_weight", "self_attn_q_proj_weight", 1 },
	{ "attn_in_proj_weight", "self_attn_k_proj_weight", 2 },
	{ "attn_in_proj_weight", "self_attn_v_proj_weight", 3 },
	{ "attn_out_proj_weight", "self_attn_out_proj_weight", 0 },
	{ "mlp_c_fc_weight", "mlp_fc1_weight", 0 },
	{ "mlp_c_proj_weight", "mlp_fc2_weight", 0 },
};

/* A map's value is 4 * (the tensor's index) + (which third of it, or 0). */
static int add_name(ck_map *map, const char *flat, size_t index, unsigned third, ck_error *err)
{
	int added = flat ? ck_map_add(map, flat, strlen(flat), 4 * index + third, err) : -1;
	return added ? added : ck_fail(err, "the base has two tensors that an adapter would call '%s'", flat);
}

static int add_clip_names(ck_map *map, ck_arena *arena, const char *flat, size_t index, ck_error *err)
{
	unsigned long thrice = 0;
	const char *rest = after_pattern(flat, "transformer_resblocks_#_", &thrice);
	for (size_t i = 0; rest && i < CK_COUNT(in_clip_layers); i++)
		if (strcmp(rest, in_clip_layers[i].open_clip) == 0 &&
		    add_name(map,
		             ck_print(arena, err, "encoder_layers_%lu_%s", thrice / 3, in_clip_layers[i].transformers),
		             index, in_clip_layers[i].third, err) < 0)
			return -1;
	return 0;
}

/* There is a map for each component, and a last one for the names without a prefix. */
static int index_base(ck_map *maps, lora_adapter *lora, ck_model *model, ck_error *err)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *name = ck_tensor_plain_name(model, ck_model_tensor(model, i), err);
		ck_map *map = &maps[LORA_COMPONENTS];
		for (size_t j = 0; name && j < CK_COUNT(homes) && map == &maps[LORA_COMPONENTS]; j++)
			if (ck_starts_with(name, homes[j].prefix)) {
				name += strlen(homes[j].prefix);
				map = &maps[homes[j].component];
			}
		const char *flat = name ? flat_name(&lora->arena, name, err) : NULL;
		if (add_name(map, flat, i, 0, err) < 0 || add_clip_names(map, &lora->arena, flat, i, err) < 0)
			return -1;
	}
	return 0;
}

static int match_all(ck_map *maps, lora_adapter *lora, ck_model *model, ck_error *err)
{
	if (index_base(maps, lora, model, err) < 0)
		return -1;
	bool several = false;
	for (size_t i = 0; i < lora->count; i++)
		several |= lora->changes[i].component != lora->changes[0].component;
	for (lora_change *update = lora->changes; update < lora->changes + lora->count; update++) {
		const char *flat = flat_name(&lora->arena, update->name, err);
		const ck_map *map = &maps[maps[update->component].count ? update->component : LORA_COMPONENTS];
		size_t found;
		if (!flat)
			return -1;
		if (!ck_map_get(map, flat, strlen(flat), &found))
			return ck_fail(err, "%s: the base has no tensor for '%s' of the %s (%s)", lora->path,
			               update->name, lora_component_name(update->component),
			               several ? "--component merges one part of a pipeline at a time"
			                       : "is the adapter for another model, or for its other layout?");
		update->target = found / 4;
		update->third = (unsigned)(found % 4);
	}
	return 0;
}

int match_image_names(lora_adapter *lora, ck_model *model, ck_error *err)
{
	ck_map maps[LORA_COMPONENTS + 1] = { 0 };
	int status = match_all(maps, lora, model, err);
	for (size_t i = 0; i < CK_COUNT(maps); i++)
		ck_map_free(&maps[i]);
	return status;
}
