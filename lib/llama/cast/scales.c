/* The tensors that go with an FP8 weight: untouched while it is, and dropped once it has been cast. */
#include <stdio.h>

#include "base/bytes.h"
#include "base/text.h"
#include "casting.h"

/* For a run-time's FP8 activations: the end of such a tensor's name, and that of its weight's. */
static const struct {
	const char *own, *weight;
} activation_scales[] = {
	{ "input_scale", "weight" },      { "input_scale_ub", "weight" }, { "output_scale", "weight" },
	{ "activation_scale", "weight" }, { "scale_input", "weight" },    { "qscale_act", "weight" },
	{ "comfy_quant", "weight" },      { "_input_scale", "" },         { "_activation_scale", "" },
};

/* These belong to no one weight: scales for an FP8 key-value cache, and ComfyUI's mark of a scaled checkpoint. */
static bool serves_whole_model(const ck_tensor *tensor)
{
	static const char *const cache_scales[] = { ".k_scale", ".v_scale", ".kv_scale" };
	for (size_t i = 0; i < CK_COUNT(cache_scales); i++)
		if (ck_ends_with(ck_tensor_name(tensor), cache_scales[i]) && ck_tensor_elements(tensor) == 1)
			return true;
	return ck_ends_with(ck_tensor_name(tensor), "scaled_fp8") && ck_tensor_elements(tensor) <= 2;
}

static bool find_index(const casting *job, const char *name, size_t *index)
{
	return ck_map_get(&job->names, name, strlen(name), index);
}

static bool find_own_scale(const casting *job, size_t weight, size_t *index)
{
	const ck_tensor *scale = ck_tensor_scale(ck_model_tensor(job->model, weight));
	return scale && find_index(job, ck_tensor_name(scale), index);
}

/* The scaled weight whose activations the tensor at `index` scales. */
static bool find_owner(const casting *job, size_t index, size_t *weight)
{
	const char *name = ck_tensor_name(ck_model_tensor(job->model, index));
	for (size_t i = 0; i < CK_COUNT(activation_scales); i++) {
		if (!ck_ends_with(name, activation_scales[i].own))
			continue;
		char owner[1024];
		int stem = (int)(strlen(name) - strlen(activation_scales[i].own));
		snprintf(owner, sizeof owner, "%.*s%s", stem, name, activation_scales[i].weight);
		if (find_index(job, owner, weight) && ck_tensor_needs_scale(ck_model_tensor(job->model, *weight)))
			return true;
	}
	return false;
}

void find_scales(casting *job)
{
	bool any = false;
	for (size_t i = 0, scale; i < job->count; i++) {
		any |= ck_tensor_needs_scale(ck_model_tensor(job->model, i));
		if (find_own_scale(job, i, &scale))
			job->is_scale[scale] = true;
	}
	for (size_t i = 0, weight; any && i < job->count; i++)
		job->is_scale[i] |= find_owner(job, i, &weight) || serves_whole_model(ck_model_tensor(job->model, i));
}

void drop_spent_scales(casting *job)
{
	size_t left = 0;
	for (size_t i = 0, scale; i < job->count; i++)
		if (job->types[i] != KEEP && find_own_scale(job, i, &scale)) {
			job->dropped[scale] = true;
			tally_add(&job->scaled, ck_model_tensor(job->model, i));
		}
	/* Tied weights share a scale, and one of them may still need it. */
	for (size_t i = 0, scale; i < job->count; i++)
		if (job->types[i] == KEEP && find_own_scale(job, i, &scale)) {
			job->dropped[scale] = false;
			left++;
		}
	for (size_t i = 0, weight; job->scaled.count && i < job->count; i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		if (find_owner(job, i, &weight) ? job->types[weight] != KEEP : !left && serves_whole_model(tensor)) {
			job->dropped[i] = true;
			tally_add(&job->activation_scales, tensor);
		}
	}
}
