#include "casting.h"

#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "gguf.h"

enum { QUANTIZATION_VERSION = 2 };

static int prepare(casting *job, ck_error *err)
{
	const cast_request *request = job->request;
	job->has_architecture = ck_meta_get(ck_model_meta(job->model), "general.architecture").type == CK_VALUE_STRING;
	if (!job->has_architecture && !request->pure && request->recipe &&
	    ck_dtype_parse(request->type_name) == CK_NO_DTYPE)
		return ck_fail(err,
		               "%s is a recipe for llama.cpp models, but the input has no general.architecture: "
		               "convert it with ck-hf first, or give a plain type such as %s",
		               request->recipe->name, ck_dtype_name(request->dtype));
	size_t count = job->count = ck_model_count(job->model);
	if (!(job->order = ck_alloc(&job->arena, count, sizeof *job->order, err)) ||
	    !(job->types = ck_alloc(&job->arena, count, sizeof *job->types, err)) ||
	    !(job->is_scale = ck_alloc(&job->arena, count, sizeof *job->is_scale, err)) ||
	    !(job->dropped = ck_alloc(&job->arena, count, sizeof *job->dropped, err)))
		return -1;
	for (size_t i = 0; i < count; i++) {
		const char *name = ck_tensor_name(ck_model_tensor(job->model, i));
		if (ck_map_add(&job->names, name, strlen(name), i, err) < 0)
			return -1;
	}
	if (request->imatrix_path && imatrix_load(&job->importance, job->model, request->imatrix_path, err) < 0)
		return -1;
	return recipe_order(job->model, job->order, err);
}

static uint64_t experts_of(const ck_tensor *tensor)
{
	size_t rank = ck_tensor_rank(tensor);
	return rank > 2 ? ck_tensor_shape(tensor)[rank - 3] : 1;
}

static bool entry_fits(const imatrix_entry *entry, const ck_tensor *tensor)
{
	return ck_tensor_rank(tensor) <= 3 && entry->count == experts_of(tensor) * ck_tensor_row_length(tensor);
}

/* An importance matrix made for another model would do no good in silence. */
static int check_importance(casting *job, ck_error *err)
{
	const cast_request *request = job->request;
	size_t found = 0;
	for (size_t i = 0; i < job->count; i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		const char *name = ck_tensor_name(tensor);
		const imatrix_entry *entry = imatrix_find(&job->importance, name);
		found += entry != NULL;
		/* llama-imatrix leaves out the head by default, and an embedding has no input. */
		if (!is_block(job->types[i]) || recipe_is_embedding(name) ||
		    (!entry && strcmp(name, "output.weight") == 0))
			continue;
		if (entry && !entry_fits(entry, tensor))
			return ck_fail(err,
			               "entry '%s' has %" PRIu64 " values, but the tensor needs %" PRIu64
			               " (is it for another model?)",
			               name, entry->count, experts_of(tensor) * ck_tensor_row_length(tensor));
		if (!entry && request->recipe && request->recipe->needs_imatrix && job->types[i] == request->dtype)
			return ck_fail(err, "no entry for '%s', which %s cannot do without", name,
			               request->recipe->name);
		if (!entry)
			tally_add(&job->unweighted, tensor);
	}
	if (!found)
		return ck_fail(err, "none of its %zu entries is named for a tensor of the input",
		               job->importance.names.count);
	return 0;
}

static const ck_tensor *cast_tensor(const casting *job, const ck_tensor *tensor, ck_dtype dtype, ck_error *err)
{
	const imatrix_entry *entry = imatrix_find(&job->importance, ck_tensor_name(tensor));
	if (is_block(dtype) && entry && entry_fits(entry, tensor))
		return ck_op_quantize(job->model, tensor, dtype, entry->values, experts_of(tensor), err);
	return ck_op_cast(job->model, tensor, dtype, err);
}

/* A weight that GPTQ, AWQ, bitsandbytes or the like has quantized, which to ck is plain integers. */
static bool is_packed_weight(const ck_tensor *tensor)
{
	ck_dtype_kind kind = ck_dtype_kind_of(ck_tensor_dtype(tensor));
	const char *name = ck_tensor_name(tensor);
	return (kind == CK_KIND_SIGNED || kind == CK_KIND_UNSIGNED) && ck_tensor_rank(tensor) >= 2 &&
	       (ck_ends_with(name, ".weight") || ck_ends_with(name, ".qweight") ||
	        ck_ends_with(name, ".weight_packed") || ck_ends_with(name, "_proj_blocks"));
}

static int rebuild_list(casting *job, bool sorted, ck_error *err)
{
	const ck_tensor **tensors = (const ck_tensor **)ck_alloc(&job->arena, job->count, sizeof *tensors, err);
	if (!tensors)
		return -1;
	for (size_t i = 0; i < job->count; i++)
		tensors[i] = ck_model_tensor(job->model, i);
	ck_model_keep(job->model, NULL);
	for (size_t at = 0; at < job->count; at++) {
		size_t i = sorted ? job->order[at] : at;
		if (is_block(job->types[i]) && is_block(ck_tensor_dtype(tensors[i])))
			tally_add(&job->requantized, tensors[i]);
		if (job->types[i] == KEEP && job->request->dtype != KEEP && is_packed_weight(tensors[i]))
			tally_add(&job->packed, tensors[i]);
		const ck_tensor *tensor =
			job->types[i] == KEEP ? tensors[i] : cast_tensor(job, tensors[i], job->types[i], err);
		if (!job->dropped[i] && ck_model_add(job->model, ck_tensor_name(tensors[i]), tensor, err) < 0)
			return -1;
	}
	return 0;
}

static void tell(void (*say)(const char *, ...), const tally *list, const char *before, const char *after)
{
	if (list->count)
		say("%s %zu tensor%s%s, such as '%s'", before, list->count, ck_plural(list->count), after, list->first);
}

static void report(const casting *job)
{
	tell(cli_note, &job->widened, "f32 for", " with under two dimensions or rows that are not whole blocks");
	tell(cli_note, &job->enlarged, "a larger type for", " whose rows are no multiple of 256");
	tell(cli_note, &job->halved, "f16 for", " whose rows are no multiple of 32");
	tell(cli_note, &job->scaled, "applied and dropped the FP8 scales of", "");
	tell(cli_note, &job->activation_scales, "dropped", " of activation scales for FP8 run-times");
	tell(cli_warn, &job->packed, "left", " of integer weights (GPTQ, AWQ or the like) still quantized");
	tell(cli_warn, &job->unweighted, "the importance matrix has no entry for", "");
	tell(cli_warn, &job->requantized, "requantizing loses quality; if you can, start from the float weights of",
	     "");
}

static int describe(const casting *job, ck_error *err)
{
	const cast_request *request = job->request;
	ck_meta *meta = ck_model_meta(job->model);
	if (job->has_architecture && request->recipe &&
	    (append_number(meta, "general.quantization_version", QUANTIZATION_VERSION, err) < 0 ||
	     append_number(meta, "general.file_type", request->recipe->file_type, err) < 0))
		return -1;
	if (request->dtype != KEEP && !(job->has_architecture && request->recipe))
		ck_meta_remove(meta, "general.file_type");
	return request->imatrix_path ? imatrix_describe(&job->importance, request->imatrix_path, meta, err) : 0;
}

int cast_model(casting *job, ck_error *err)
{
	const cast_request *request = job->request;
	bool from_gguf = sniff_file(ck_model_file(job->model, 0)) == GGUF_FILE;
	if (prepare(job, err) < 0)
		return -1;
	find_scales(job);
	if (choose_types(job, err) < 0)
		return -1;
	if (request->imatrix_path && check_importance(job, err) < 0)
		return ck_context(err, "%s", request->imatrix_path);
	drop_spent_scales(job);
	/* Only a GGUF file is sorted unasked: it is what llama-quantize takes, and reordering a pipe would spool it. */
	bool sorted = request->sort || (from_gguf && job->has_architecture && request->recipe);
	if (rebuild_list(job, sorted, err) < 0 || describe(job, err) < 0)
		return -1;
	report(job);
	return 0;
}

void casting_free(casting *job)
{
	imatrix_free(&job->importance);
	ck_map_free(&job->names);
	ck_arena_free(&job->arena);
}
