#include "fp8.h"

#include "base/bytes.h"
#include "base/text.h"
#include "name_index.h"

int fp8_take_scales(fp8_request *request, const char *name, ck_error *err)
{
	static const char *const names[] = { "tensor", "row", "tile" };
	for (size_t i = 0; i < CK_COUNT(names); i++) {
		if (strcmp(name, names[i]) == 0) {
			*request = (fp8_request){ .wanted = true, .kind = (ck_fp8_scales)i };
			return 0;
		}
	}
	return ck_fail_usage(err, "'%s' is not tensor, row or tile", name);
}

static bool is_real_matrix(const ck_tensor *tensor)
{
	const ck_dtype dtype = ck_tensor_dtype(tensor);
	return (is_block(dtype) || ck_dtype_kind_of(dtype) == CK_KIND_FLOAT) && ck_tensor_rank(tensor) >= 2 &&
	       ck_tensor_elements(tensor);
}

/* Run-times have FP8 kernels for linear layers and experts; embeddings, the head and routers stay as they are. */
static bool is_linear_weight(const ck_tensor *tensor)
{
	static const char *const spared[] = { "embed", "embd", "lm_head", "wte.",         "wpe.",
		                              "norm",  "bias", "router",  ".gate.weight", "expert_gate." };
	const char *name = ck_tensor_name(tensor);
	for (size_t i = 0; i < CK_COUNT(spared); i++)
		if (strstr(name, spared[i]))
			return false;
	if (strcmp(name, "output.weight") == 0 || strcmp(name, "shared.weight") == 0 ||
	    strcmp(name, "model.shared.weight") == 0)
		return false;
	return ck_tensor_rank(tensor) == 2 ? ck_ends_with(name, ".weight")
	                                   : ck_tensor_rank(tensor) == 3 && strstr(name, "experts");
}

/* For each tensor, the first rule that matches it, or NULL. */
static const rule **match_rules(ck_model *model, const rule_list *rules, ck_arena *arena, ck_error *err)
{
	const rule **first = (const rule **)ck_alloc(arena, ck_model_count(model), sizeof *first, err);
	name_index index;
	if (!first || (rules_count(rules) && name_index_build(&index, model, arena, err) < 0))
		return NULL;
	for (size_t i = rules_count(rules); i--;)
		for (size_t at = name_index_search(&index, rules_at(rules, i)->glob); at--;)
			first[index.found[at]] = rules_at(rules, i);
	return first;
}

static int add_scaled(ck_model *model, const ck_tensor *weight, ck_fp8_scales kind, ck_arena *arena, ck_error *err)
{
	const ck_tensor *scale = NULL;
	const char *name = ck_tensor_name(weight);
	const char *scale_name = ck_print(arena, err, "%s_scale%s", name, kind == CK_FP8_PER_TILE ? "_inv" : "");
	if (!scale_name || ck_model_add(model, name, ck_op_scale_fp8(model, weight, kind, &scale, err), err) < 0)
		return -1;
	return ck_model_add(model, scale_name, scale, err);
}

int fp8_scale_weights(fp8_request *request, ck_model *model, const rule_list *rules, ck_arena *arena, ck_error *err)
{
	if (unpack_weights(&request->packed, model, CK_BF16, rules, arena, err) < 0)
		return -1;
	const size_t count = ck_model_count(model);
	const ck_tensor **tensors = (const ck_tensor **)ck_alloc(arena, count, sizeof *tensors, err);
	const rule **ruled = tensors ? match_rules(model, rules, arena, err) : NULL;
	if (!ruled)
		return -1;
	for (size_t i = 0; i < count; i++)
		tensors[i] = ck_model_tensor(model, i);
	ck_model_keep(model, NULL);
	size_t scaled = 0;
	for (size_t i = 0; i < count; i++) {
		const ck_tensor *tensor = tensors[i];
		const bool scales = is_real_matrix(tensor) && !request->packed.is_kept[i] &&
		                    (ruled[i] ? ruled[i]->dtype == CK_F8_E4M3 : is_linear_weight(tensor));
		scaled += scales;
		if (!scales && !ruled[i] && ck_tensor_codes(tensor)) /* it has no type of its own to keep */
			tensor = ck_op_cast(model, tensor, CK_BF16, err);
		if ((scales ? add_scaled(model, tensor, request->kind, arena, err)
		            : ck_model_add(model, ck_tensor_name(tensors[i]), tensor, err)) < 0)
			return -1;
	}
	return scaled ? 0
	              : ck_fail(err,
	                        "--scales finds no linear layer's weight; name the matrices with --rule GLOB=f8_e4m3");
}
