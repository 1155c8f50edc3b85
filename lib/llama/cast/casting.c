#include "casting.h"

#include <string.h>

#include "base/text.h"
#include "ck/experimental/quantize.h"
#include "cli/cli.h"
#include "keys.h"
#include "llama/diffusion/models.h"
#include "spared.h"

enum { QUANTIZATION_VERSION = 2 };

static int allocate(casting *job, ck_error *err)
{
	ck_arena *arena = &job->arena;
	size_t count = job->count;
	bool done = (job->order = ck_alloc(arena, count, sizeof *job->order, err)) &&
	            (job->is_spared = ck_alloc(arena, count, sizeof *job->is_spared, err)) &&
	            (job->entries = (const imatrix_entry **)ck_alloc(arena, count, sizeof *job->entries, err)) &&
	            (job->types = ck_alloc(arena, count, sizeof *job->types, err)) &&
	            (job->needs_entry = ck_alloc(arena, count, sizeof *job->needs_entry, err));
	return done ? 0 : -1;
}

int casting_begin(casting *job, ck_model *model, ck_error *err)
{
	if (unpack_weights(&job->packed, model, job->request->dtype, &job->request->rules, &job->arena, err) < 0)
		return -1;
	job->model = model;
	job->count = ck_model_count(model);
	const char *text;
	size_t size;
	if (ck_value_string(ck_meta_get(ck_model_meta(model), "general.architecture"), &text, &size) &&
	    !(job->architecture = ck_copy(&job->arena, text, size, err)))
		return -1;
	if (allocate(job, err) < 0)
		return -1;
	for (size_t i = 0; i < job->count; i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		const char *name = ck_tensor_name(tensor);
		job->is_spared[i] = job->architecture && tensor_is_spared(model, job->architecture, tensor);
		job->entries[i] = imatrix_find(job->importance, name);
		job->types[i] = KEEP;
	}
	return sort_as_llama(model, job->order, err);
}

bool casting_is_weight(const casting *job, size_t index)
{
	ck_dtype dtype = ck_tensor_dtype(ck_model_tensor(job->model, index));
	return !job->packed.is_kept[index] && (is_block(dtype) || ck_dtype_kind_of(dtype) == CK_KIND_FLOAT);
}

uint64_t casting_bytes(const casting *job, size_t index)
{
	const ck_tensor *tensor = ck_model_tensor(job->model, index);
	ck_dtype dtype = job->types[index];
	if (dtype == KEEP)
		return ck_tensor_bytes(tensor);
	return ck_tensor_elements(tensor) / ck_dtype_block_elements(dtype) * ck_dtype_block_bytes(dtype);
}

/* Uniform importances, for an embedding, a head or a multi-token prediction layer: only those get this far without the
 * importances that their type needs. */
static const float *equal_importance(casting *job, const ck_tensor *tensor, ck_error *err)
{
	uint64_t columns = ck_tensor_row_length(tensor);
	float *ones = ck_alloc(&job->arena, columns, sizeof *ones, err);
	for (uint64_t i = 0; ones && i < columns; i++)
		ones[i] = 1;
	return ones;
}

/* `values` is NULL if the tensor has no importances. */
static const ck_tensor *cast_tensor(casting *job, const ck_tensor *tensor, ck_dtype dtype, const float *values,
                                    ck_error *err)
{
	uint64_t sets = values ? importance_sets(tensor) : 1;
	if (!values && ck_dtype_needs_importance(dtype) && !(values = equal_importance(job, tensor, err)))
		return NULL;
	return (job->request->best ? ck_op_quantize_best : ck_op_quantize)(job->model, tensor, dtype, values, sets,
	                                                                   err);
}

/* The importance matrix's; or for the head under --best, a plan's estimate. */
static int find_importance(const casting *job, size_t index, const float **values, ck_error *err)
{
	const ck_buffer *planned = &job->request->rules.head_importance;
	const ck_tensor *tensor = ck_model_tensor(job->model, index);
	*values = importance_of(job, index);
	if (*values || !planned->size || !job->request->best || ck_tensor_rank(tensor) != 2)
		return 0;
	const char *head = ck_model_find(job->model, "output.weight") ? "output.weight" : "token_embd.weight";
	if (strcmp(ck_tensor_name(tensor), head) != 0)
		return 0;
	if (planned->size / sizeof(float) != ck_tensor_row_length(tensor))
		return ck_fail(
			err, "the plan has %zu importances for '%s', which has %zu columns (is it for another model?)",
			planned->size / sizeof(float), head, (size_t)ck_tensor_row_length(tensor));
	*values = (const float *)planned->data;
	return 0;
}

static const ck_tensor *without_leading_ones(ck_model *model, const ck_tensor *tensor, ck_error *err)
{
	if (!tensor || ck_tensor_needs_scale(tensor))
		return tensor;
	size_t rank = ck_tensor_rank(tensor), ones = 0;
	while (ones + 1 < rank && ck_tensor_shape(tensor)[ones] == 1)
		ones++;
	return ones ? ck_op_reshape(model, tensor, rank - ones, ck_tensor_shape(tensor) + ones, err) : tensor;
}

static int rebuild_list(casting *job, bool as_llama, ck_error *err)
{
	struct named {
		const char *name;
		const ck_tensor *tensor;
	} *results = ck_alloc(&job->arena, job->count, sizeof *results, err);
	if (!results)
		return -1;
	bool as_ggml = as_llama && job->architecture && architecture_is_known(job->architecture);
	for (size_t at = 0; at < job->count; at++) {
		size_t i = as_llama ? job->order[at] : at;
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		results[at].name = ck_tensor_name(tensor);
		if (is_block(job->types[i]) && is_block(ck_tensor_dtype(tensor)))
			tally_add(&job->requantized, tensor);
		const float *importance;
		if (find_importance(job, i, &importance, err) < 0)
			return -1;
		if (job->types[i] != KEEP)
			tensor = cast_tensor(job, tensor, job->types[i], importance, err);
		results[at].tensor =
			as_ggml && !job->packed.is_kept[i] ? without_leading_ones(job->model, tensor, err) : tensor;
		if (!results[at].tensor)
			return -1;
	}
	ck_model_keep(job->model, NULL);
	for (size_t at = 0; at < job->count; at++)
		if (ck_model_add(job->model, results[at].name, results[at].tensor, err) < 0)
			return -1;
	return 0;
}

static void tell(void (*say)(const char *, ...), const tally *list, const char *before, const char *after)
{
	if (list->count)
		say("%s %zu tensor%s%s, such as '%s'", before, list->count, ck_plural(list->count), after, list->first);
}

/* The model's size before and after, and what advice on a larger result depends on. */
typedef struct growth {
	uint64_t before, after;
	bool quantizes, from_bf16;
} growth;

static growth measure_growth(const casting *job)
{
	growth sizes = { .quantizes = is_block(job->request->dtype) || job->widened.count };
	for (size_t i = 0; i < job->count; i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		sizes.before += ck_tensor_bytes(tensor);
		sizes.after += casting_bytes(job, i);
		sizes.quantizes |= is_block(job->types[i]) && job->request->dtype == KEEP;
		sizes.from_bf16 |= ck_tensor_dtype(tensor) == CK_BF16;
	}
	return sizes;
}

static void warn_of_growth(const casting *job, growth sizes)
{
	if (!sizes.quantizes || sizes.after <= sizes.before)
		return;
	cli_size_string before = cli_size_text(sizes.before), after = cli_size_text(sizes.after);
	if (job->widened.count)
		cli_warn(
			"this makes the model larger, %s from %s, as tensors such as '%s' fit no block and become f32: "
			"use %s instead, or --rule GLOB=keep for those",
			after.text, before.text, job->widened.first, sizes.from_bf16 ? "bf16" : "f16");
	else
		cli_warn(
			"this makes the model larger, %s from %s, and no more precise: use a smaller type, or the input "
			"as it is",
			after.text, before.text);
}

static void report(const casting *job, growth sizes)
{
	ck_dtype dtype = job->request->dtype;
	if (job->architecture && !architecture_is_known(job->architecture) &&
	    !diffusion_model_find(job->architecture) && dtype != KEEP && dtype != CK_F32 && dtype != CK_F64)
		cli_warn("ck does not know the architecture '%s', so it spares only the tensors that most models need "
		         "whole; --rule GLOB=keep spares others",
		         job->architecture);
	tell(cli_note, &job->widened, "f32 for", " with under two dimensions or rows that are not whole blocks");
	tell(cli_note, &job->enlarged, "a larger type for", " whose rows are no multiple of 256");
	tell(cli_note, &job->halved, "f16 for", " whose rows are no multiple of 32");
	report_packed(&job->packed);
	tell(cli_warn, &job->unweighted, "the importance matrix has no entry for", "");
	tell(cli_warn, &job->zeroed, "weights may be lost where the importance matrix has a run of zeros, in", "");
	tell(cli_warn, &job->requantized, "requantizing loses quality; if you can, start from the float weights of",
	     "");
	warn_of_growth(job, sizes);
}

int casting_apply(casting *job, bool as_llama, ck_error *err)
{
	if (check_importance(job, err) < 0)
		return -1;
	growth sizes = measure_growth(job);
	if (rebuild_list(job, as_llama, err) < 0)
		return -1;
	report(job, sizes);
	return 0;
}

int casting_label(ck_meta *meta, uint64_t file_type, ck_error *err)
{
	if (append_u32(meta, "general.quantization_version", QUANTIZATION_VERSION, err) < 0)
		return -1;
	return append_u32(meta, "general.file_type", file_type, err);
}

void casting_free(casting *job)
{
	ck_arena_free(&job->arena);
}
