/* Loads the weights. */
#include <string.h>

#include "cli/cli.h"
#include "folder.h"
#include "job.h"

#define SINGLE "model.safetensors"

/* A save over an older one, split otherwise, leaves both. */
static void warn_of_shards(hf_job *job)
{
	const ck_json *files = hf_member(hf_load_json(job, hf_find_file(job, SINGLE ".index.json")), "weight_map");
	for (const ck_json *item = NULL; (item = ck_json_next(files, item));) {
		const char *file = ck_json_string(item, NULL);
		if (file && strcmp(file, SINGLE) != 0 && hf_has_file(job->folder, file)) {
			cli_warn(
				"%s: read " SINGLE
				", as transformers does, and not the shards; to read those, give their index after the folder",
				job->folder);
			return;
		}
	}
}

/* transformers prefers a single file to an index, unlike ck's other programs. */
static const char *own_weights(hf_job *job)
{
	const char *single = hf_find_file(job, SINGLE);
	if (single)
		warn_of_shards(job);
	return single ? single : job->folder;
}

/* What the checkpoint's files say of themselves, such as "format", is not true of the result. */
static void clear(ck_meta *meta)
{
	for (size_t count = ck_meta_count(meta); count; count--)
		ck_meta_remove(meta, ck_meta_key(meta, count - 1));
}

void hf_load_weights(hf_job *job, const char *const *paths, size_t count)
{
	const char *own = count ? NULL : own_weights(job);
	if (!job->failed)
		hf_check(job, ck_model_load(job->model, own ? &own : paths, own ? 1 : count, job->err));
	job->untied = ck_meta_get(ck_model_meta(job->model), "ck.untied_head").type != CK_VALUE_NONE;
	clear(ck_model_meta(job->model));
}
