/* Whether an importance matrix suits the model and the types chosen. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "casting.h"
#include "ck/experimental/quantize.h"

/* Below this, a search's sums underflow as if the importance were zero. */
#define NEGLIGIBLE 1e-30F

uint64_t importance_sets(const ck_tensor *tensor)
{
	size_t rank = ck_tensor_rank(tensor);
	return rank > 2 && ck_tensor_rows(tensor) ? ck_tensor_rows(tensor) / ck_tensor_shape(tensor)[rank - 2] : 1;
}

static uint64_t values_needed(const ck_tensor *tensor)
{
	return importance_sets(tensor) * ck_tensor_row_length(tensor);
}

const float *importance_of(const casting *job, size_t index)
{
	const imatrix_entry *entry = job->entries[index];
	return entry && entry->count == values_needed(ck_model_tensor(job->model, index)) ? entry->values : NULL;
}

/* How many neighbouring weights share a scale that is fitted by importance; 0 if the type ignores importance. */
static size_t weighted_group(ck_dtype dtype)
{
	switch (dtype) {
	case CK_Q2_K:
	case CK_Q3_K:
	case CK_Q6_K:
	case CK_IQ1_M:
	case CK_IQ2_XS:
	case CK_IQ2_S:
		return 16;
	case CK_Q4_0:
	case CK_Q4_1:
	case CK_Q5_0:
	case CK_Q5_1:
	case CK_Q4_K:
	case CK_Q5_K:
	case CK_IQ1_S:
	case CK_IQ2_XXS:
	case CK_IQ3_XXS:
	case CK_IQ3_S:
	case CK_IQ4_NL:
	case CK_IQ4_XS:
		return 32;
	default:
		return 0;
	}
}

/* Whether some group of columns has only zero importances. Any scale then suits it, and ggml's searches mostly pick
 * 0. */
static bool has_idle_group(const float *values, uint64_t count, size_t group)
{
	for (uint64_t first = 0; group && first + group <= count; first += group) {
		size_t idle = 0;
		while (idle < group && values[first + idle] < NEGLIGIBLE)
			idle++;
		if (idle == group)
			return true;
	}
	return false;
}

static uint64_t whole_setting(casting *job, const char *name)
{
	char key[256];
	uint64_t number = 0;
	(void)snprintf(key, sizeof key, "%s.%s", job->architecture ? job->architecture : "", name);
	return ck_value_uint(ck_meta_get(ck_model_meta(job->model), key), &number) ? number : 0;
}

static bool is_in_prediction_layer(casting *job, const char *name)
{
	uint64_t predicting = whole_setting(job, "nextn_predict_layers");
	return predicting && ck_starts_with(name, "blk.") &&
	       strtoull(name + strlen("blk."), NULL, 10) + predicting >= whole_setting(job, "block_count");
}

static int check_tensor(casting *job, size_t index, ck_error *err)
{
	const ck_tensor *tensor = ck_model_tensor(job->model, index);
	const char *name = ck_tensor_name(tensor), *path = job->importance->path;
	const imatrix_entry *entry = job->entries[index];
	ck_dtype dtype = job->types[index];
	if (importance_of(job, index)) {
		if (has_idle_group(entry->values, entry->count, weighted_group(dtype)))
			tally_add(&job->zeroed, tensor);
		return 0;
	}
	/* An embedding has no input, and llama-imatrix leaves out the head by default. */
	if (is_embedding_name(name) || (!entry && is_output_name(name)))
		return 0;
	if (entry)
		return ck_fail(err,
		               "%s: entry '%s' has %" PRIu64 " values, but the tensor needs %" PRIu64
		               " (is it for another model?)",
		               path, entry->name, entry->count, values_needed(tensor));
	/* llama-imatrix never runs the multi-token prediction layers, and they only draft tokens, so a matrix may lack
	 * them. */
	bool needed = (job->needs_entry[index] || ck_dtype_needs_importance(dtype)) &&
	              !(path && is_in_prediction_layer(job, name));
	const char *needer = job->needs_entry[index] ? job->request->recipe->name : ck_dtype_name(dtype);
	if (needed && path)
		return ck_fail(err, "%s: no entry for '%s', which %s cannot do without", path, name, needer);
	if (needed)
		return ck_fail_usage(err, "%s needs --imatrix, for '%s'", needer, name);
	if (path)
		tally_add(&job->unweighted, tensor);
	return 0;
}

int check_importance(casting *job, ck_error *err)
{
	for (size_t i = 0; i < job->count; i++)
		if (is_block(job->types[i]) && check_tensor(job, i, err) < 0)
			return -1;
	return 0;
}
