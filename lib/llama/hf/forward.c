/* Reads an architecture file forward: from transformers' tensors to llama.cpp's. */
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "inputs.h"
#include "llama/engine/rule.h"

/* ggml's limits. */
enum { MAX_NAME_BYTES = 63, MAX_RANK = 4 };

static const char *shape_text(hf_job *job, size_t rank, const uint64_t *shape)
{
	const char *text = "";
	for (size_t i = 0; i < rank; i++)
		text = hf_print(job, "%s%s%" PRIu64, text, i ? ", " : "", shape[i]);
	return text;
}

/* NULL if the tensor, one of a stack if the side is that, has the shape that the rule gives. */
static const char *shape_fault(hf_job *job, const ck_tensor *tensor, const hf_side *side)
{
	size_t rank = side->rank - (side->name_end != NULL);
	const uint64_t *shape = side->shape + (side->name_end != NULL);
	if (ck_tensor_rank(tensor) == rank &&
	    (!rank || memcmp(ck_tensor_shape(tensor), shape, rank * sizeof *shape) == 0))
		return NULL;
	return hf_print(job, "has shape [%s], but config.json implies [%s]",
	                shape_text(job, ck_tensor_rank(tensor), ck_tensor_shape(tensor)), shape_text(job, rank, shape));
}

static bool sets_dtype(const hf_rule *rule)
{
	for (size_t i = 0; i < rule->transform_count; i++)
		if (rule->transforms[i].transform->sets_dtype)
			return true;
	return false;
}

static const ck_tensor *runnable(hf_job *job, const hf_rule *rule, const ck_tensor *tensor)
{
	ck_dtype dtype = ck_tensor_dtype(tensor);
	ck_dtype_kind kind = ck_dtype_kind_of(dtype);
	if (kind != CK_KIND_FLOAT && kind != CK_KIND_BLOCK && !sets_dtype(rule))
		hf_fail(job, hf_origin_of(job, tensor), "tensor '%s' is %s: integer quantization is not supported",
		        ck_tensor_name(tensor), ck_dtype_name(dtype));
	return dtype == CK_F8_E4M3 || dtype == CK_F8_E5M2 || dtype == CK_F64 ? hf_to_f32(job, tensor) : tensor;
}

static const ck_tensor *take_one(hf_job *job, const hf_rule *rule, const hf_side *side, const char *name,
                                 size_t *arrival)
{
	hf_input *input = hf_find_source(job, name, side->quoted);
	if (!input) {
		hf_fail_missing(job, name);
		return NULL;
	}
	hf_use_input(job, input, "");
	*arrival = ck_max(*arrival, hf_input_place(job, input));
	const ck_tensor *tensor = runnable(job, rule, input->tensor);
	const char *fault = shape_fault(job, input->tensor, side);
	if (fault)
		hf_fail(job, hf_origin_of(job, input->tensor), "tensor '%s' %s", ck_tensor_name(input->tensor), fault);
	return job->failed ? NULL : rule->source_count > 1 ? tensor : hf_keep_blocks(job, rule->sources, tensor);
}

/* A stack is joined along its first axis and reshaped once, which costs least for each of its many tensors. */
const ck_tensor *hf_take_source(hf_job *job, const hf_rule *rule, const hf_side *side, size_t *arrival)
{
	if (!side->name_end)
		return take_one(job, rule, side, side->name, arrival);
	ck_buffer name = { 0 }, list = { 0 };
	for (uint64_t i = 0; i < side->shape[0] && hf_spend(job, 1); i++) {
		const ck_tensor *tensor = take_one(job, rule, side, hf_side_name(side, i, &name), arrival);
		if (tensor && side->rank == 1)
			tensor = hf_checked(job, ck_op_reshape(job->model, tensor, 1, &(uint64_t){ 1 }, job->err));
		ck_put(&list, (const void *)&tensor, sizeof(const ck_tensor *));
	}
	if (!job->failed)
		hf_check(job, ck_buffer_check(&list, job->err));
	const ck_tensor *joined = hf_concat(job, (const ck_tensor **)(void *)list.data, side->shape[0], 0);
	ck_buffer_free(&name);
	ck_buffer_free(&list);
	return hf_checked(job, ck_op_reshape(job->model, joined, side->rank, side->shape, job->err));
}

bool hf_has_source(hf_job *job, const hf_rule *rule)
{
	ck_buffer name = { 0 };
	bool found = hf_find_source(job, hf_side_name(rule->sources, 0, &name), rule->sources->quoted);
	ck_buffer_free(&name);
	return found;
}

/* Vectors, norms and whatever is not a ".weight": llama.cpp aborts on these in any dtype but f32. */
bool hf_must_be_f32(const hf_side *target)
{
	return target->rank < 2 || ck_ends_with(target->name, "_norm.weight") || !ck_ends_with(target->name, ".weight");
}

static void emit(hf_job *job, const hf_rule *rule, const hf_side *target, const ck_tensor *tensor, size_t arrival)
{
	if (hf_must_be_f32(target) && !sets_dtype(rule))
		tensor = hf_to_f32(job, tensor);
	for (const hf_transform_use *use = rule->transforms; use < rule->transforms + rule->transform_count; use++)
		if (use->transform->forward && !job->failed)
			tensor = use->transform->forward(job, tensor, &use->argument);
	if (!job->failed && (strlen(target->name) > MAX_NAME_BYTES || ck_tensor_rank(tensor) > MAX_RANK))
		hf_fault(job, "llama.cpp cannot load '%s': a tensor has at most %d dimensions, and its name %d bytes",
		         target->name, MAX_RANK, MAX_NAME_BYTES);
	hf_add_output(job, target->name, tensor, arrival);
}

static bool convert_rule(hf_job *job, const hf_rule *rule)
{
	const ck_tensor *in[HF_MAX_SIDES], *out[HF_MAX_SIDES];
	size_t arrival = 0;
	if (rule->optional && !hf_has_source(job, rule))
		return false;
	hf_keep_nvfp4(job, rule);
	for (size_t i = 0; i < rule->source_count; i++)
		in[i] = hf_take_source(job, rule, &rule->sources[i], &arrival);
	if (rule->is_copy)
		return true;
	hf_rearrange(job, rule->sources, rule->source_count, in, rule->targets, rule->target_count, out);
	for (size_t i = 0; i < rule->target_count; i++)
		if (rule->targets[i].name)
			emit(job, rule, &rule->targets[i], out[i], arrival);
	return true;
}

static void explain_source(hf_job *job, const hf_side *side, const char *name, const char *result)
{
	hf_input *input = hf_find_source(job, name, side->quoted);
	const char *fault = input ? shape_fault(job, input->tensor, side) : NULL;
	if (input)
		hf_use_input(job, input, fault ? hf_print(job, "WRONG: %s", fault) : result);
	else
		hf_explain(job, "tensor", name, job->weightless ? result : "MISSING", job->line);
}

static bool explain_rule(hf_job *job, const hf_rule *rule)
{
	if (rule->optional && !hf_has_source(job, rule))
		return false;
	const char *result = rule->is_copy ? "dropped, as a copy of " : "";
	for (size_t i = 0; i < rule->target_count; i++)
		result = hf_print(job, "%s%s%s", result, i ? ", " : "",
		                  rule->targets[i].name ? rule->targets[i].name : "_");
	ck_buffer name = { 0 };
	for (const hf_side *side = rule->sources; side < rule->sources + rule->source_count; side++)
		for (uint64_t i = 0; i < (side->name_end ? side->shape[0] : 1) && hf_spend(job, 8); i++)
			explain_source(job, side, hf_side_name(side, i, &name), result);
	ck_buffer_free(&name);
	return true;
}

/* Whether the weights come down a pipe. Outputs must then follow their order, or most of the model would be spooled. */
static bool weights_come_in_order(const hf_request *request)
{
	struct stat status;
	if (!request->weight_count)
		return false;
	const char *path = request->weights[0];
	int found = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(path, &status);
	return found == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

int hf_convert(hf_job *job, ck_model *model, ck_error *err)
{
	const hf_request *request = &job->request;
	job->converts = !request->explain;
	job->apply = job->converts ? convert_rule : explain_rule;
	hf_start(job, model, err);
	hf_identify(job);
	job->weightless = request->explain && !request->weight_count && !hf_folder_has_weights(job->folder);
	if (!job->failed && !job->weightless)
		hf_load_weights(job, request->weights, request->weight_count);
	if (!job->failed)
		hf_describe(job);
	if (!request->projector)
		hf_carry_sampling(job);
	hf_run(job);
	hf_account_for_inputs(job);
	if (!job->converts)
		return job->failed ? -1 : 0;
	hf_install_outputs(job, weights_come_in_order(request));
	if (!job->failed)
		hf_describe_tensors(job);
	return job->failed ? -1 : 0;
}
