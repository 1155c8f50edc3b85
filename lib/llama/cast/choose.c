/* Which type each tensor gets, by ck-cast's TYPE and rules. */
#include "base/text.h"
#include "casting.h"
#include "llama/diffusion/models.h"
#include "name_index.h"

static bool follows_recipe(const casting *job)
{
	return job->architecture && job->request->recipe && !job->request->pure;
}

/* For a tensor that llama.cpp needs unquantized: as it is, unless llama.cpp cannot use that either. */
static ck_dtype spared_type(const ck_tensor *tensor, ck_dtype wanted)
{
	ck_dtype dtype = ck_tensor_dtype(tensor);
	if (wanted == KEEP || wanted == CK_F32 || wanted == CK_F64)
		return wanted;
	return dtype == CK_F16 || dtype == CK_BF16 || (is_block(dtype) && is_block(wanted)) ? KEEP : CK_F32;
}

static bool is_left_alone(const casting *job, size_t index)
{
	const char *name = ck_tensor_name(ck_model_tensor(job->model, index));
	if (follows_recipe(job))
		return job->is_spared[index] || !ck_ends_with(name, "weight");
	/* No recipe touches an adapter's factors, but llama.cpp runs them in any float type. */
	bool is_factor = ck_ends_with(name, ".lora_a") || ck_ends_with(name, ".lora_b");
	return job->is_spared[index] && (is_block(job->request->dtype) || !is_factor);
}

static int choose_defaults(casting *job, ck_error *err)
{
	const cast_request *request = job->request;
	bool by_recipe = follows_recipe(job);
	bool is_denoiser = diffusion_model_find(job->architecture);
	survey walk;
	if (by_recipe && survey_begin(&walk, job->model, job->architecture, imatrix_count(job->importance), err) < 0)
		return -1;
	for (size_t at = 0; at < job->count; at++) {
		size_t i = job->order[at];
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		if (is_left_alone(job, i))
			job->types[i] = spared_type(tensor, request->dtype);
		else if (by_recipe && is_denoiser)
			job->types[i] = diffusion_type(request->recipe->file_type, request->recipe->base,
			                               ck_tensor_name(tensor), &walk.values_met);
		else if (by_recipe)
			job->types[i] = recipe_type(request->recipe, survey_next(&walk, tensor, request->recipe->base));
		else
			job->types[i] = request->dtype;
		if (!casting_is_weight(job, i))
			job->types[i] = KEEP;
	}
	return 0;
}

/* The rule 'blk.0.*' should leave that layer's norms and integer tensors alone, yet '*_norm.weight' must apply to
 * norms. So a rule applies only to the first of these groups in which it matches anything. */
typedef enum group { WEIGHTS, SPARED, INTEGERS, OUT_OF_REACH } group;

static group group_of(const casting *job, size_t index)
{
	if (!casting_is_weight(job, index))
		return job->packed.is_kept[index] ? OUT_OF_REACH : INTEGERS;
	return job->is_spared[index] ? SPARED : WEIGHTS;
}

static int refuse_rule(const rule *wanted, const char *matches, ck_error *err)
{
	if (wanted->file)
		return ck_fail(err, "%s:%zu: '%s' matches %s", wanted->file, wanted->line, wanted->glob, matches);
	return ck_fail(err, "--rule '%s' matches %s", wanted->glob, matches);
}

static int apply_rule(casting *job, name_index *names, const rule *wanted, bool *ruled, ck_error *err)
{
	size_t found = name_index_search(names, wanted->glob), taken = 0;
	if (!found)
		return refuse_rule(wanted, "no tensor", err);
	group reach = OUT_OF_REACH;
	for (size_t at = 0; at < found; at++)
		if (group_of(job, names->found[at]) < reach)
			reach = group_of(job, names->found[at]);
	if (reach == OUT_OF_REACH)
		return refuse_rule(wanted,
		                   "only FP8 scales or other parts of a packed weight, which follow that weight", err);
	for (size_t at = 0; at < found; at++) {
		size_t i = names->found[at];
		if (ruled[i] || group_of(job, i) != reach)
			continue;
		job->types[i] = wanted->dtype;
		ruled[i] = true;
		taken++;
	}
	return taken ? 0 : refuse_rule(wanted, "only tensors that earlier rules have taken", err);
}

static int apply_rules(casting *job, bool *ruled, ck_error *err)
{
	const rule_list *rules = &job->request->rules;
	name_index names;
	if (rules_count(rules) && name_index_build(&names, job->model, &job->arena, err) < 0)
		return -1;
	for (size_t i = 0; i < rules_count(rules); i++)
		if (apply_rule(job, &names, rules_at(rules, i), ruled, err) < 0 && !job->packed.rule_used[i])
			return -1;
	return 0;
}

void choose_fitted(casting *job, size_t index, ck_dtype wanted)
{
	const ck_tensor *tensor = ck_model_tensor(job->model, index);
	ck_dtype fitted = is_block(wanted) ? recipe_fit(wanted, ck_tensor_row_length(tensor)) : wanted;
	if (fitted != wanted)
		tally_add(fitted == CK_F16 ? &job->halved : &job->enlarged, tensor);
	job->types[index] = fitted == ck_tensor_dtype(tensor) ? KEEP : fitted;
}

/* Without a recipe there is no fallback type for rows that are not whole blocks. */
static bool needs_widening(const casting *job, const ck_tensor *tensor, ck_dtype wanted)
{
	if (!is_block(wanted))
		return false;
	return ck_tensor_rank(tensor) < 2 ||
	       (!follows_recipe(job) && ck_tensor_row_length(tensor) % ck_dtype_block_elements(wanted));
}

int choose_types(casting *job, ck_error *err)
{
	bool *ruled = ck_alloc(&job->arena, job->count, sizeof *ruled, err);
	if (!ruled || choose_defaults(job, err) < 0 || apply_rules(job, ruled, err) < 0)
		return -1;
	job->widened = job->enlarged = job->halved = (tally){ 0 };
	for (size_t i = 0; i < job->count; i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		bool widened = needs_widening(job, tensor, job->types[i]);
		if (widened)
			tally_add(&job->widened, tensor);
		choose_fitted(job, i, widened ? CK_F32 : job->types[i]);
		job->needs_entry[i] =
			follows_recipe(job) && !ruled[i] &&
			recipe_needs_importance(job->request->recipe, ck_tensor_name(tensor), job->types[i]);
	}
	return 0;
}
