/* The bridge from an architecture file to lib/llama/tokenizer. */
#include "llama/engine/engine.h"
#include "llama/tokenizer/tokenizer.h"

void hf_write_vocabulary(hf_job *job, uint64_t rows)
{
	hf_tokenizer_request request = {
		.folder = job->folder,
		.config = job->config,
		.wrapper = job->wrapper,
		.architecture = job->architecture,
		.rows = rows,
		.pre = job->request.pre,
	};
	if (job->converts && hf_spend(job, 1000000))
		hf_check(job, hf_add_tokenizer(ck_model_meta(job->model), &request, job->err));
}
