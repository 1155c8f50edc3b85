/* The bridge from an architecture file to lib/llama/tokenizer. */
#include "folder.h"
#include "llama/engine/engine.h"
#include "llama/tokenizer/tokenizer.h"

void hf_open_target(hf_job *job)
{
	const char *folder = job->request.target;
	if (folder && !job->failed) {
		const char *path = hf_use_file(&job->arena, folder, "config.json", job->err);
		job->failed = !path;
		job->target = hf_load_json(job, path);
	} else if (job->converts) {
		hf_refuse(job, "is a draft model, so it needs --target-model-dir, the model that it drafts for");
	}
	hf_bind(job, "target", HF_VARIABLE, hf_from_json(job, job->target, "the target's config.json"));
}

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
	if (job->target) {
		const ck_json *inner = hf_member(job->target, "text_config");
		request.folder = job->request.target;
		request.config = inner ? inner : job->target;
		request.wrapper = inner ? job->target : NULL;
	} else if (job->request.target) {
		hf_refuse(job, "--target-model-dir is for a draft model that has no tokenizer, and this is none");
	}
	if (job->converts && hf_spend(job, 1000000))
		hf_check(job, hf_add_tokenizer(ck_model_meta(job->model), &request, job->err));
}
