#include "tensor/namings.h"

#include "base/bytes.h"
#include "base/text.h"

#define BNB_4BIT(type)                                                                                                 \
	{                                                                                                              \
		".absmax", [CK_ROLE_LEVELS] = ".quant_map", ".nested_absmax", ".nested_quant_map",                     \
			   (".quant_state.bitsandbytes__" type)                                                        \
	}

/* Of those that fit a tensor, the one that finds the most members wins, or else the first. */
/* clang-format off */
static const ck_naming namings[] = {
	{ CK_FAMILY_FP8, "", NULL, "transformers", true, { "_scale_inv" } },
	{ CK_FAMILY_FP8, "weight", NULL, NULL, true, { "weight_scale" } },
	{ CK_FAMILY_FP8, "", NULL, NULL, false, { "_scale" } }, /* stacked experts */
	{ CK_FAMILY_FP8, "", NULL, "ModelOpt", false, { "_weight_scale" } },
	{ CK_FAMILY_FP8, "weight", NULL, "ComfyUI", false, { "scale_weight" } },
	{ CK_FAMILY_FP8, "weight", NULL, "Mistral", true, { "qscale_weight" } },
	{ CK_FAMILY_FP8, "weight", NULL, "DeepSeek", false, { "scale" } },
	{ CK_FAMILY_FP8, "_weight_qdata", "weight", "torchao", true, { "_weight_scale" } },
	{ CK_FAMILY_FP8, "weight._data", "weight", "quanto", false, { "weight._scale" } },

	{ CK_FAMILY_QWEIGHT, "qweight", "weight", "GPTQ or AWQ", false, { "scales", "qzeros", NULL, "g_idx" } },
	{ CK_FAMILY_WEIGHT_PACKED, "weight_packed", "weight", "compressed-tensors", true,
	  { "weight_scale", "weight_zero_point", NULL, "weight_g_idx", "weight_global_scale", [CK_ROLE_OTHER] = "weight_shape" } },
	{ CK_FAMILY_BNB_4BIT, "", NULL, "bitsandbytes", true, BNB_4BIT("nf4") },
	{ CK_FAMILY_BNB_4BIT, "", NULL, "bitsandbytes", true, BNB_4BIT("fp4") },
	{ CK_FAMILY_BNB_INT8, "weight", NULL, "bitsandbytes", false, { "SCB", [CK_ROLE_OTHER] = "weight_format" } },
	{ CK_FAMILY_WEIGHT_SCALE, "weight", NULL, NULL, true,
	  { "weight_scale", "weight_zero_point", NULL, "weight_g_idx", "weight_scale_2", [CK_ROLE_OTHER] = "weight_shape" } },
	{ CK_FAMILY_WEIGHT_SCALE, "weight", NULL, NULL, false, { "scale" } },
	{ CK_FAMILY_WEIGHT_SCALE, "weight", NULL, NULL, false, { "weight_scale_inv" } },
	{ CK_FAMILY_MLX, "weight", NULL, "MLX", false, { "scales", [CK_ROLE_BIAS] = "biases" } },
	{ CK_FAMILY_GPT_OSS, "_proj_blocks", "_proj", "MXFP4", true, { "_proj_scales" } },
	{ CK_FAMILY_GPT_OSS, "_weight.blocks", "_weight", "MXFP4", true, { "_weight.scales" } },

	{ CK_FAMILY_FOREIGN, "_weight_qdata", "weight", "torchao", false, { "_weight_scale", "_weight_zero_point" } },
	{ CK_FAMILY_FOREIGN, "weight._data", "weight", "quanto", false, { "weight._scale" } },
	{ CK_FAMILY_FOREIGN, "weight._data._data", "weight", "quanto", false, { "weight._scale", "weight._shift" } },
	{ CK_FAMILY_FOREIGN, "W_q", "weight", "HQQ", false, { "scale", "zero" } },
	{ CK_FAMILY_FOREIGN, "_quantized", NULL, "ONNX Runtime", false, { "_scale", "_zero_point" } },
	{ CK_FAMILY_FOREIGN, "_Q4", NULL, "ONNX Runtime", false, { "_scales", "_zero_points" } },
	{ CK_FAMILY_FOREIGN, "", NULL, NULL, false, { "_scale", "_zero_point" } },
	{ CK_FAMILY_FOREIGN, "", NULL, NULL, false, { "_scales", "_zeros", "_biases" } },
};
/* clang-format on */

const ck_naming *ck_naming_at(size_t index)
{
	return index < CK_COUNT(namings) ? &namings[index] : NULL;
}

bool ck_naming_fits(const ck_naming *naming, const ck_tensor *codes)
{
	const bool fp8 = ck_is_fp8(codes->dtype);
	bool fits = naming->family == CK_FAMILY_FP8 ? fp8 : ck_is_integer(codes->dtype) && codes->rank >= 2;
	if (naming->family == CK_FAMILY_BNB_4BIT) /* its bytes may be labelled with any dtype, and lie in one column */
		fits = codes->rank == 2 && (codes->shape[0] == 1 || codes->shape[1] == 1);
	else if (naming->family != CK_FAMILY_FP8 && naming->plain) /* the name is proof enough */
		fits = !fp8 && codes->rank >= 2;
	return fits && ck_ends_with(codes->name, naming->codes);
}

const ck_naming *ck_naming_that_renames(const ck_tensor *codes)
{
	for (const ck_naming *naming = namings; naming < namings + CK_COUNT(namings); naming++)
		if (naming->plain && ck_naming_fits(naming, codes))
			return naming;
	return NULL;
}

const char *ck_swap_ending(ck_buffer *room, const char *name, const char *from, const char *to)
{
	room->size = 0;
	ck_put(room, name, strlen(name) - strlen(from));
	ck_put_text(room, to);
	return ck_buffer_text(room);
}

bool ck_is_named_as_fp8_scale(const char *name)
{
	for (const ck_naming *naming = namings; naming->family == CK_FAMILY_FP8; naming++)
		if (naming->telling && ck_ends_with(name, naming->members[CK_ROLE_SCALE]))
			return true;
	return false;
}

bool ck_is_named_as_member(const char *name)
{
	for (const ck_naming *naming = namings; naming < namings + CK_COUNT(namings); naming++)
		for (ck_role role = 0; naming->telling && role < CK_ROLES; role++)
			if (naming->members[role] && ck_ends_with(name, naming->members[role]))
				return true;
	return ck_ends_with(name, ".SCB") || ck_ends_with(name, "_proj.scales") || ck_ends_with(name, "_proj.biases");
}

const ck_activation_scale *ck_activation_scale_at(size_t index)
{
	static const ck_activation_scale all[] = {
		{ "input_scale", "weight" },      { "input_scale_ub", "weight" }, { "input_global_scale", "weight" },
		{ "input_zero_point", "weight" }, { "output_scale", "weight" },   { "output_zero_point", "weight" },
		{ "activation_scale", "weight" }, { "scale_input", "weight" },    { "qscale_act", "weight" },
		{ "comfy_quant", "weight" },      { "_input_scale", "" },         { "_activation_scale", "" },
	};
	return index < CK_COUNT(all) ? &all[index] : NULL;
}

bool ck_serves_whole_model(const ck_tensor *tensor)
{
	static const char cache_scales[][12] = { ".k_scale", ".v_scale", ".kv_scale", ".q_scale", ".prob_scale" };
	for (size_t i = 0; tensor->elements == 1 && i < CK_COUNT(cache_scales); i++)
		if (ck_ends_with(tensor->name, cache_scales[i]))
			return true;
	return tensor->elements <= 2 && ck_ends_with(tensor->name, "scaled_fp8");
}
