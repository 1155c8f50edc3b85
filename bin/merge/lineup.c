/* Pairs the inputs' tensors by name, and describes each one's merge. No data moves here. */
#include <inttypes.h>

#include "base/bytes.h"
#include "base/crc.h"
#include "base/text.h"
#include "ck/experimental/packed.h"
#include "cli/cli.h"
#include "merge.h"

typedef struct lineup {
	merge_request *request;
	ck_model **models;
	const ck_tensor **tensors; /* of the name in hand, one from each model */
	size_t integers, doubles;
	const char *first_integer;
	bool retyped;
} lineup;

static const char *path_of(const lineup *all, size_t input)
{
	const char *path = all->request->paths[input];
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* Unlike cli_open_beside, applies --key to every input. */
static int load_inputs(lineup *all, ck_model *model, ck_error *err)
{
	size_t files = 0;
	for (size_t i = 0; i < all->request->inputs; i++) {
		ck_model *input = all->models[i] = i ? ck_model_new_child(model, err) : model;
		if (!input || ck_model_load(input, &all->request->paths[i], 1, err) < 0 ||
		    ck_model_unpack(input, NULL, NULL, err) < 0)
			return -1;
		for (; ck_model_file(model, files); files++)
			if (i)
				cli_depends_on(ck_model_file(model, files));
	}
	return 0;
}

static int require_names_of(const lineup *all, size_t having, size_t other, ck_error *err)
{
	const char *first = NULL;
	size_t missing = 0;
	for (size_t i = 0; i < ck_model_count(all->models[having]); i++) {
		const char *name = ck_tensor_name(ck_model_tensor(all->models[having], i));
		if (!ck_model_find(all->models[other], name) && !missing++)
			first = name;
	}
	if (!missing)
		return 0;
	return ck_fail(err, "%s: has no tensor '%s', which %s has (%zu missing in all)", path_of(all, other), first,
	               path_of(all, having), missing);
}

static bool is_real(const ck_tensor *tensor)
{
	const ck_dtype_kind kind = ck_dtype_kind_of(ck_tensor_dtype(tensor));
	return kind == CK_KIND_FLOAT || kind == CK_KIND_BLOCK;
}

/* Counters, indexes and masks are copied. Integers that are the codes of a weight cannot be. */
static int check_kind(const lineup *all, size_t input, ck_error *err)
{
	const ck_tensor *tensor = all->tensors[input], *first = all->tensors[0];
	const char *dtype = ck_dtype_name(ck_tensor_dtype(tensor));
	const ck_dtype_kind kind = ck_dtype_kind_of(ck_tensor_dtype(tensor));
	if (ck_tensor_scheme(tensor) || kind == CK_KIND_COMPLEX || kind == CK_KIND_OPAQUE)
		return ck_fail(err, "is %s%s, which cannot be merged; to copy it, use --keep", dtype,
		               ck_tensor_scheme(tensor) ? " with no scale" : "");
	if (is_real(tensor) != is_real(first))
		return ck_fail(err, "is %s, but %s in %s", dtype, ck_dtype_name(ck_tensor_dtype(first)),
		               path_of(all, 0));
	return 0;
}

static void put_shape(ck_buffer *text, const ck_tensor *tensor)
{
	ck_put_text(text, "[");
	for (size_t i = 0; i < ck_tensor_rank(tensor); i++)
		ck_put_format(text, "%s%" PRIu64, i ? ", " : "", ck_tensor_shape(tensor)[i]);
	ck_put_text(text, "]");
}

static int check_shape(const lineup *all, size_t input, ck_error *err)
{
	const ck_tensor *tensor = all->tensors[input], *first = all->tensors[0];
	bool same = ck_tensor_rank(tensor) == ck_tensor_rank(first);
	for (size_t i = 0; same && i < ck_tensor_rank(first); i++)
		same = ck_tensor_shape(tensor)[i] == ck_tensor_shape(first)[i];
	if (same)
		return 0;
	ck_buffer text = { 0 };
	put_shape(&text, tensor);
	ck_put_text(&text, ", but ");
	put_shape(&text, first);
	ck_fail(err, "is %s in %s", ck_buffer_text(&text), path_of(all, 0));
	ck_buffer_free(&text);
	return -1;
}

/* The result's dtype. Floats that differ are promoted, as in mergekit; quantized inputs are ignored, since a merge does
 * not fit their type. */
static ck_dtype result_dtype(const lineup *all)
{
	ck_dtype result = CK_NO_DTYPE;
	for (size_t i = 0; i < all->request->inputs; i++) {
		const ck_dtype dtype = ck_tensor_dtype(all->tensors[i]);
		if (ck_tensor_codes(all->tensors[i]) || ck_dtype_kind_of(dtype) != CK_KIND_FLOAT ||
		    ck_dtype_block_bytes(dtype) == 1)
			continue;
		if (result == CK_NO_DTYPE || result == dtype || dtype == CK_F64)
			result = dtype;
		else if (result != CK_F64)
			result = CK_F32;
	}
	return result == CK_NO_DTYPE ? CK_F32 : result;
}

static uint64_t seed_of(uint64_t seed, const char *name, uint64_t input)
{
	uint64_t digest = 0;
	ck_digest_add(&digest, &seed, sizeof seed);
	ck_digest_add(&digest, &input, sizeof input);
	ck_digest_add(&digest, name, strlen(name));
	return digest;
}

/* Looks the name up in every setting, so that their globs count as matched. */
static void apply_settings(merged_tensor *merged, merge_request *request, const char *name)
{
	const merge_method *method = &request->method;
	const merge_rule *weights = merge_setting_find(&request->weights, name);
	const merge_rule *density = merge_setting_find(&request->density, name);
	const merge_rule *lambda = merge_setting_find(&request->lambda, name);
	merged->method = method;
	merged->lambda = lambda ? (float)lambda->numbers[0] : 1;
	for (size_t i = method->of_deltas, model = 0; i < merged->count; i++, model++) {
		merge_input *input = &merged->inputs[i];
		input->weight = weights ? (float)weights->numbers[model] : method->on_sphere ? 0.5F : 1;
		input->density = density ? density->numbers[density->count > 1 ? model : 0] : 1;
		input->seed = seed_of(request->seed, name, model);
		input->rescale = 1;
	}
}

static const ck_tensor *combine(lineup *all, merged_tensor *merged, ck_error *err)
{
	ck_model *model = all->models[0];
	const ck_dtype dtype = all->request->dtype == CK_NO_DTYPE ? result_dtype(all) : all->request->dtype;
	all->doubles += dtype == CK_F64;
	merged->elements = ck_tensor_elements(all->tensors[0]);
	merged->survey.next_step = merge_first_step(merged);
	if (merged->survey.next_step == merge_find_thresholds && merged->elements > MAX_RANKED_ELEMENTS) {
		ck_fail(err, "%s: tensor '%s': has over 2^33 elements, the limit for ties", path_of(all, 0),
		        ck_tensor_name(all->tensors[0]));
		return NULL;
	}
	for (size_t i = 0; i < merged->count; i++)
		if (!(merged->inputs[i].tensor = all->tensors[i] = ck_op_cast(model, all->tensors[i], CK_F32, err)))
			return NULL;
	ck_prepare_fn *prepare = merged->survey.next_step ? survey_complete : NULL;
	return ck_op_cast(model, ck_op_combine(model, all->tensors, merged->count, merge_piece, prepare, merged, err),
	                  dtype, err);
}

static int merge_tensor(lineup *all, size_t index, ck_error *err)
{
	merge_request *request = all->request;
	ck_model *model = all->models[0];
	const ck_tensor *first = ck_model_tensor(model, index);
	const char *name = ck_tensor_name(first);
	merged_tensor *merged = ck_alloc(&request->arena, 1, sizeof *merged, err);
	if (!merged || !(merged->inputs = ck_alloc(&request->arena, request->inputs, sizeof *merged->inputs, err)))
		return -1;
	merged->count = request->inputs;
	apply_settings(merged, request, name);
	if (merge_setting_find(&request->keep, name))
		return 0;
	for (size_t i = 0; i < request->inputs; i++) {
		all->tensors[i] = i ? ck_model_find(all->models[i], name) : first;
		if (check_shape(all, i, err) < 0 || check_kind(all, i, err) < 0)
			return ck_context(err, "%s: tensor '%s'", path_of(all, i), name);
	}
	if (!is_real(first)) {
		all->first_integer = all->integers++ ? all->first_integer : name;
		return 0;
	}
	const ck_dtype stored = ck_tensor_dtype(first);
	if (ck_model_replace(model, index, combine(all, merged, err), err) < 0)
		return -1;
	all->retyped |= ck_tensor_dtype(ck_model_tensor(model, index)) != stored;
	return 0;
}

int merge_models(ck_model *model, merge_request *request, ck_error *err)
{
	lineup all = { .request = request,
		       .models = (ck_model **)ck_alloc(&request->arena, request->inputs, sizeof *all.models, err),
		       .tensors = (const ck_tensor **)ck_alloc(&request->arena, request->inputs, sizeof *all.tensors,
		                                               err) };
	if (!all.models || !all.tensors || load_inputs(&all, model, err) < 0)
		return -1;
	for (size_t i = 1; i < request->inputs; i++)
		if (require_names_of(&all, 0, i, err) < 0 || require_names_of(&all, i, 0, err) < 0)
			return -1;
	for (size_t i = 0; i < ck_model_count(model); i++)
		if (merge_tensor(&all, i, err) < 0)
			return -1;
	if (merge_request_check_globs(request, err) < 0)
		return -1;
	if (all.integers)
		cli_note("copied %zu integer or bool tensor%s from %s, such as '%s'", all.integers,
		         ck_plural(all.integers), path_of(&all, 0), all.first_integer);
	if (all.doubles)
		cli_note("merged %zu f64 tensor%s with the precision of f32", all.doubles, ck_plural(all.doubles));
	if (all.retyped)
		ck_meta_remove(ck_model_meta(model), "general.file_type");
	return 0;
}
