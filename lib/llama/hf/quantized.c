/* Checkpoints that are already quantized. */
#include "base/text.h"
#include "ck/experimental.h"
#include "inputs.h"
#include "llama/engine/rule.h"

/* Checks config.json's quant_method. Tensors can look plain, or come down a pipe, and still need an engine that knows
 * the method. */
static void check_method(hf_job *job, const ck_json *config)
{
	const ck_json *settings = hf_member(config, "quantization_config");
	const char *method = hf_text(settings, "quant_method", NULL);
	if (method && !ck_packed_method_is_known(method))
		hf_refuse(job, "the checkpoint is quantized with %s, which ck cannot decode", method);
	if (ck_json_count(hf_member(settings, "transform_config")))
		hf_refuse(job, "quantization_config has a transform_config, whose rotations llama.cpp would not apply");
}

void hf_unpack(hf_job *job)
{
	check_method(job, job->config);
	check_method(job, job->wrapper);
	if (!job->failed)
		hf_check(job, ck_model_unpack(job->checkpoint, NULL, NULL, job->err));
}

const ck_tensor *hf_keep_blocks(hf_job *job, hf_side *source, const ck_tensor *tensor)
{
	const ck_tensor *factor;
	if (!job->converts || ck_tensor_repacks_to(tensor) != CK_MXFP4)
		return tensor;
	/* gpt-oss's blocks run along what is the middle axis of its plain experts. */
	if (strcmp(ck_tensor_scheme(ck_tensor_codes(tensor)), "gpt-oss-mxfp4") == 0) {
		if (source->name_end || source->rank != 3)
			return tensor;
		const hf_side plain = *source;
		for (size_t i = 1; i < 3; i++) {
			source->dimensions[i] = plain.dimensions[3 - i];
			source->shape[i] = plain.shape[3 - i];
		}
	}
	return hf_checked(job, ck_op_repack(job->model, tensor, &factor, job->err));
}

/* llama.cpp loads X.scale for any architecture, but a graph that bypasses build_lora_mm would ignore it. So these
 * are only the ones that test_packed.py runs. */
static bool takes_scale(const hf_job *job, const hf_side *target)
{
	const char *kind = ck_starts_with(target->name, "blk.") ? strchr(target->name + strlen("blk."), '.') : NULL;
	return kind && hf_is_among(job->architecture, "llama qwen2 qwen3 qwen3moe") &&
	       hf_is_among(kind + 1, target->rank == 2
	                                     ? "attn_q.weight attn_k.weight attn_v.weight attn_output.weight "
	                                       "ffn_gate.weight ffn_up.weight ffn_down.weight"
	                                     : "ffn_gate_exps.weight ffn_up_exps.weight ffn_down_exps.weight");
}

/* The tensors of the rule's source, if all are NVFP4; else NULL. */
static hf_input **find_nvfp4(hf_job *job, const hf_side *source, uint64_t count)
{
	ck_buffer name = { 0 };
	uint64_t found = 0;
	for (const hf_input *input; found < count; found++) {
		input = hf_find_source(job, hf_side_name(source, found, &name), source->quoted);
		if (!input || !ck_tensor_codes(input->tensor) || ck_tensor_repacks_to(input->tensor) != CK_NVFP4)
			break;
	}
	hf_input **inputs = count && found == count ? (hf_input **)hf_alloc(job, count, sizeof *inputs) : NULL;
	for (uint64_t i = 0; inputs && i < count; i++)
		inputs[i] = hf_find_source(job, hf_side_name(source, i, &name), source->quoted);
	ck_buffer_free(&name);
	return inputs;
}

void hf_keep_nvfp4(hf_job *job, const hf_rule *rule)
{
	const hf_side *source = rule->sources, *target = rule->targets;
	if (rule->source_count != 1 || rule->target_count != 1 || rule->transform_count || rule->is_copy ||
	    !target->name || !takes_scale(job, target) || (target->rank == 3) != (source->name_end != NULL))
		return;
	const uint64_t count = source->name_end ? source->shape[0] : 1;
	hf_input **inputs = find_nvfp4(job, source, count);
	const ck_tensor **factors = inputs ? (const ck_tensor **)hf_alloc(job, count, sizeof *factors) : NULL;
	size_t arrival = 0;
	for (uint64_t i = 0; factors && i < count; i++) {
		const ck_tensor *blocks =
			hf_checked(job, ck_op_repack(job->model, inputs[i]->tensor, &factors[i], job->err));
		if (!blocks)
			return;
		inputs[i]->tensor = blocks;
		arrival = ck_max(arrival, hf_input_place(job, inputs[i]));
	}
	if (factors) {
		const int stem = (int)(strlen(target->name) - strlen("weight"));
		hf_add_output(job, hf_print(job, "%.*sscale", stem, target->name), hf_concat(job, factors, count, 0),
		              arrival);
	}
}
