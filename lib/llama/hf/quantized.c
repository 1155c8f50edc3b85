/* Checkpoints that are already quantized. */
#include "ck/experimental.h"
#include "llama/engine/rule.h"

void hf_unpack(hf_job *job)
{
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
