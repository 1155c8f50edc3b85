/* How the model's makers sample from it, which llama.cpp takes as its defaults. */
#include "job.h"

static const struct {
	const char *field, *key;
	ck_value_type type;
} samplers[] = {
	{ "top_k", "general.sampling.top_k", CK_VALUE_I32 },
	{ "top_p", "general.sampling.top_p", CK_VALUE_F32 },
	{ "min_p", "general.sampling.min_p", CK_VALUE_F32 },
	{ "temperature", "general.sampling.temp", CK_VALUE_F32 },
	{ "repetition_penalty", "general.sampling.penalty_repeat", CK_VALUE_F32 },
};

void hf_carry_sampling(hf_job *job)
{
	const ck_json *config = hf_load_json(job, hf_find_file(job, "generation_config.json"));
	ck_meta *meta = ck_model_meta(job->model);
	for (size_t i = 0; i < CK_COUNT(samplers) && !job->failed; i++) {
		double value;
		if (!ck_json_float(hf_member(config, samplers[i].field), &value) || !(value >= 0 && value <= INT32_MAX))
			continue;
		hf_check(job, samplers[i].type == CK_VALUE_I32
		                      ? ck_meta_set_int(meta, samplers[i].key, CK_VALUE_I32, (int64_t)value, job->err)
		                      : ck_meta_set_float(meta, samplers[i].key, CK_VALUE_F32, value, job->err));
	}
}
