/* Which tensors a plan decides, and the types that each is tried in. */
#include "base/bytes.h"
#include "base/text.h"
#include "ck/experimental/quantize.h"
#include "llama/cast/spared.h"
#include "plan.h"

static const ck_dtype wide_blocks[] = { CK_IQ1_S, CK_IQ1_M, CK_IQ2_XXS, CK_IQ2_XS, CK_IQ2_S, CK_Q2_K, CK_IQ3_XXS,
	                                CK_IQ3_S, CK_Q3_K,  CK_IQ4_XS,  CK_Q4_K,   CK_Q5_K,  CK_Q6_K };
/* These seldom beat the wide blocks, so they are tried only where those do not fit, and for the head. */
static const ck_dtype narrow_blocks[] = { CK_MXFP4, CK_IQ4_NL, CK_Q4_0, CK_Q4_1, CK_Q5_0, CK_Q5_1 };

static const char *const stock_recipes[] = { "iq1_s",   "iq1_m",  "iq2_xxs", "iq2_xs", "iq2_m",  "q2_k",
	                                     "iq3_xxs", "iq3_m",  "q3_k_s",  "q3_k_m", "q3_k_l", "iq4_xs",
	                                     "q4_k_s",  "q4_k_m", "q5_k_s",  "q5_k_m", "q6_k",   "q8_0" };

void type_set_add(type_set *set, ck_dtype dtype)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->types[i] == dtype)
			return;
	if (set->count < MAX_TYPES)
		set->types[set->count++] = dtype;
}

const recipe *stock_recipe_at(const plan *work, size_t index)
{
	for (size_t i = 0; i < CK_COUNT(stock_recipes); i++) {
		const recipe *stock = recipe_find(stock_recipes[i]);
		bool needs_importance = ck_starts_with(stock->name, "iq") && stock->base != CK_IQ4_XS;
		if ((imatrix_count(&work->importance) || !needs_importance) && index-- == 0)
			return stock;
	}
	return NULL;
}

int follow_recipe(plan *work, const recipe *stock, ck_error *err)
{
	work->request.recipe = stock;
	work->request.dtype = stock->base;
	return choose_types(&work->job, err);
}

ck_dtype recipe_result(const plan *work, size_t index)
{
	ck_dtype dtype = work->job.types[index];
	return dtype == KEEP ? ck_tensor_dtype(ck_model_tensor(work->job.model, index)) : dtype;
}

static bool is_narrower(ck_dtype a, ck_dtype b)
{
	return ck_dtype_block_bytes(a) * ck_dtype_block_elements(b) <
	       ck_dtype_block_bytes(b) * ck_dtype_block_elements(a);
}

static bool suits(const plan *work, const weight *item, ck_dtype dtype)
{
	const char *name = ck_tensor_name(item->tensor);
	/* ck-cast lets an embedding or a head do without an entry. */
	bool has_importance = item->importance ||
	                      (imatrix_count(&work->importance) && (is_embedding_name(name) || is_output_name(name)));
	return ck_tensor_row_length(item->tensor) % ck_dtype_block_elements(dtype) == 0 &&
	       (has_importance || !ck_dtype_needs_importance(dtype)) &&
	       !(is_narrower(dtype, CK_Q8_0) && tensor_needs_eight_bits(work->job.architecture, name));
}

static void add_suitable(const plan *work, const weight *item, const ck_dtype *types, size_t count, type_set *set)
{
	for (size_t i = 0; i < count; i++)
		if (suits(work, item, types[i]))
			type_set_add(set, types[i]);
}

static void add_usual(const plan *work, const weight *item, type_set *set)
{
	ck_dtype stored = ck_tensor_dtype(item->tensor);
	add_suitable(work, item, wide_blocks, CK_COUNT(wide_blocks), set);
	if (!set->count || item->role == HEAD)
		add_suitable(work, item, narrow_blocks, CK_COUNT(narrow_blocks), set);
	add_suitable(work, item, &(ck_dtype){ CK_Q8_0 }, 1, set);
	type_set_add(set, is_block(stored) || stored == CK_BF16 ? stored : CK_F16);
}

static void add_allowed(plan *work, const weight *item, type_set *set)
{
	add_suitable(work, item, work->allowed.types, work->allowed.count, set);
	if (set->count)
		return;
	tally_add(&work->stood_in, item->tensor);
	uint64_t columns = ck_tensor_row_length(item->tensor);
	for (size_t i = 0; i < work->allowed.count; i++) {
		ck_dtype dtype = work->allowed.types[i];
		dtype = recipe_fit(ck_dtype_needs_importance(dtype) && columns % 256 == 0 ? CK_Q2_K : dtype, columns);
		type_set_add(set, suits(work, item, dtype) ? dtype : recipe_fit(CK_Q8_0, columns));
	}
}

static void add_trial(const plan *work, weight *item, ck_dtype dtype)
{
	item->trials[item->trial_count++] = (trial){ .dtype = dtype, .bytes = size_as(work, item->tensor, dtype) };
}

static int list_candidates(plan *work, weight *item, ck_error *err)
{
	type_set set = { 0 };
	if (item->is_ruled)
		type_set_add(&set, recipe_result(work, item->index));
	else if (work->allowed.count)
		add_allowed(work, item, &set);
	else
		add_usual(work, item, &set);
	size_t room = set.count + (work->for_curve ? CK_COUNT(stock_recipes) : 0);
	if (!(item->trials = ck_alloc(&work->job.arena, room, sizeof *item->trials, err)))
		return -1;
	for (size_t i = 0; i < set.count; i++)
		add_trial(work, item, set.types[i]);
	item->candidates = set.count;
	return 0;
}

static int add_stock_trials(plan *work, ck_error *err)
{
	for (size_t r = 0; stock_recipe_at(work, r); r++) {
		if (follow_recipe(work, stock_recipe_at(work, r), err) < 0)
			return -1;
		for (weight *item = work->weights; item < work->weights + work->count; item++) {
			ck_dtype dtype = recipe_result(work, item->index);
			size_t at = item->candidates;
			while (at < item->trial_count && item->trials[at].dtype != dtype)
				at++;
			if (at == item->trial_count)
				add_trial(work, item, dtype);
		}
	}
	return 0;
}

/* An encoder's embedding feeds no logits, though the model has no other head. */
static bool has_tied_head(const plan *work)
{
	uint64_t causal;
	return !ck_model_find(work->job.model, "output.weight") &&
	       !(ck_value_uint(model_setting(work, "attention.causal"), &causal) && !causal);
}

const ck_tensor *layer_mate(const plan *work, const weight *item, const char *name)
{
	char whole[64];
	snprintf(whole, sizeof whole, "blk.%ld.%s", layer_of(ck_tensor_name(item->tensor)), name);
	return ck_model_find(work->job.model, whole);
}

/* The attention's output has an input for each query. Linear attention has an attn_qkv too, but no attn_output. */
static uint64_t count_query_rows(const plan *work, const weight *item)
{
	const ck_tensor *output = layer_mate(work, item, "attn_output.weight");
	if (!output || item->tensor != layer_mate(work, item, "attn_qkv.weight") || ck_tensor_rank(item->tensor) != 2)
		return 0;
	return ck_tensor_row_length(output) + 2 <= ck_tensor_rows(item->tensor) ? ck_tensor_row_length(output) : 0;
}

static int add_weight(plan *work, size_t index, bool tied, ck_error *err)
{
	weight *item = &work->weights[work->count++];
	const char *name = ck_tensor_name(ck_model_tensor(work->job.model, index));
	*item = (weight){ .index = index,
		          .tensor = ck_model_tensor(work->job.model, index),
		          .role = role_of(name, tied && strcmp(name, "token_embd.weight") == 0),
		          .importance = importance_of(&work->job, index) };
	item->query_rows = count_query_rows(work, item);
	for (size_t i = 0; i < rules_count(&work->request.rules) && !item->is_ruled; i++)
		item->is_ruled = cli_matches(rules_at(&work->request.rules, i)->glob, name);
	return list_candidates(work, item, err);
}

static bool is_weight(const casting *job, size_t index)
{
	const ck_tensor *tensor = ck_model_tensor(job->model, index);
	return casting_is_weight(job, index) && !job->is_spared[index] &&
	       ck_ends_with(ck_tensor_name(tensor), "weight");
}

/* All recipes of block types treat the tensors that are no weights alike, so any one shows what the rules change. */
static int follow_rules(plan *work, ck_error *err)
{
	const recipe *any = recipe_find("q8_0");
	rule_list rules = work->request.rules;
	work->request.rules = (rule_list){ 0 };
	int status = follow_recipe(work, any, err);
	work->request.rules = rules;
	for (size_t i = 0; i < work->job.count; i++)
		work->ruled[i] = recipe_result(work, i);
	if (status < 0 || follow_recipe(work, any, err) < 0)
		return -1;
	for (size_t i = 0; i < work->job.count; i++) {
		bool changed = !is_weight(&work->job, i) && recipe_result(work, i) != work->ruled[i];
		work->ruled[i] = changed ? recipe_result(work, i) : CK_OPAQUE;
	}
	return check_importance(&work->job, err);
}

int list_weights(plan *work, ck_error *err)
{
	casting *job = &work->job;
	if (!(work->weights = ck_alloc(&job->arena, job->count, sizeof *work->weights, err)) ||
	    !(work->ruled = ck_alloc(&job->arena, job->count, sizeof *work->ruled, err)) ||
	    !(work->samples = ck_alloc(&job->arena, job->count, sizeof *work->samples, err)) ||
	    size_header(work, err) < 0 || follow_rules(work, err) < 0)
		return -1;
	bool tied = has_tied_head(work);
	for (size_t at = 0; at < job->count; at++) {
		size_t i = job->order[at];
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		work->elements += ck_tensor_elements(tensor);
		if (!is_weight(job, i))
			work->other_size += size_as(work, tensor, recipe_result(work, i));
		else if (add_weight(work, i, tied, err) < 0)
			return -1;
	}
	if (!work->count)
		return ck_fail(err, "the input has no weights that can be quantized");
	return work->for_curve ? add_stock_trials(work, err) : 0;
}
