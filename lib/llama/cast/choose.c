/* Which type each tensor gets. */
#include "casting.h"
#include "cli/cli.h"

/* Whether TYPE applies to it. */
static bool is_weight(const casting *job, size_t index)
{
	ck_dtype dtype = ck_tensor_dtype(ck_model_tensor(job->model, index));
	return !job->is_scale[index] && (is_block(dtype) || ck_dtype_kind_of(dtype) == CK_KIND_FLOAT);
}

static bool follows_recipe(const casting *job)
{
	return job->has_architecture && job->request->recipe && !job->request->pure;
}

/* For a tensor that llama.cpp needs unquantized: as it is, unless llama.cpp cannot use that either. */
static ck_dtype spared_type(const ck_tensor *tensor, ck_dtype base)
{
	ck_dtype dtype = ck_tensor_dtype(tensor);
	if (base != CK_F32 && (dtype == CK_F16 || dtype == CK_BF16 || (is_block(dtype) && is_block(base))))
		return KEEP;
	return CK_F32;
}

static int choose_defaults(casting *job, ck_error *err)
{
	const cast_request *request = job->request;
	bool by_recipe = follows_recipe(job);
	for (size_t i = 0; i < job->count; i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		bool spared = job->has_architecture && is_block(request->dtype) && !recipe_may_quantize(tensor);
		job->types[i] = by_recipe || spared ? spared_type(tensor, request->dtype) : request->dtype;
	}
	if (by_recipe &&
	    recipe_choose(request->recipe, job->model, job->order, request->imatrix_path, job->types, err) < 0)
		return -1;
	for (size_t i = 0; i < job->count; i++)
		if (!is_weight(job, i))
			job->types[i] = KEEP;
	return 0;
}

/* 'blk.0.*' should not take a layer's norms or indexes along, yet '*_norm.weight' must reach them. So a rule applies to
 * just the first of these groups in which it matches anything. */
typedef enum group { WEIGHTS, SPARED, INTEGERS, OUT_OF_REACH } group;

static group group_of(const casting *job, size_t index)
{
	const ck_tensor *tensor = ck_model_tensor(job->model, index);
	if (!is_weight(job, index))
		return job->is_scale[index] ? OUT_OF_REACH : INTEGERS;
	return job->has_architecture && !recipe_may_quantize(tensor) ? SPARED : WEIGHTS;
}

static int apply_rule(casting *job, const rule *wanted, bool *ruled, ck_error *err)
{
	size_t matched = 0, taken = 0;
	for (group reach = WEIGHTS; reach <= OUT_OF_REACH && !matched; reach++) {
		for (size_t i = 0; i < job->count; i++) {
			const char *name = ck_tensor_name(ck_model_tensor(job->model, i));
			if (!cli_matches(wanted->glob, name) || group_of(job, i) != reach)
				continue;
			if (reach == OUT_OF_REACH)
				return ck_fail(err, "--rule '%s' matches only FP8 scales, which follow their weights",
				               wanted->glob);
			matched++;
			taken += !ruled[i];
			job->types[i] = ruled[i] ? job->types[i] : wanted->dtype;
			ruled[i] = true;
		}
	}
	if (!matched)
		return ck_fail(err, "--rule '%s' matches no tensor", wanted->glob);
	return taken ? 0 : ck_fail(err, "--rule '%s' matches only tensors that earlier rules have taken", wanted->glob);
}

static void fit_blocks(casting *job)
{
	for (size_t i = 0; i < job->count; i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		ck_dtype wanted = job->types[i];
		if (!is_block(wanted))
			continue;
		ck_dtype fitted = recipe_fit(wanted, ck_tensor_row_length(tensor));
		if (ck_tensor_rank(tensor) < 2 || (fitted != wanted && !follows_recipe(job))) {
			job->types[i] = CK_F32;
			tally_add(&job->widened, tensor);
		} else if (fitted != wanted) {
			job->types[i] = fitted;
			tally_add(fitted == CK_F16 ? &job->halved : &job->enlarged, tensor);
		}
	}
}

int choose_types(casting *job, ck_error *err)
{
	const ck_buffer *rules = &job->request->rules;
	bool *ruled = ck_alloc(&job->arena, job->count, sizeof *ruled, err);
	if (!ruled || choose_defaults(job, err) < 0)
		return -1;
	for (size_t i = 0; i < rules->size / sizeof(rule); i++)
		if (apply_rule(job, (const rule *)rules->data + i, ruled, err) < 0)
			return -1;
	fit_blocks(job);
	for (size_t i = 0; i < job->count; i++)
		if (job->types[i] == ck_tensor_dtype(ck_model_tensor(job->model, i)))
			job->types[i] = KEEP;
	return 0;
}
