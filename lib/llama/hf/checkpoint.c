/* Loads the weights. */
#include "base/own_keys.h"
#include "base/text.h"
#include "cli/cli.h"
#include "folder.h"
#include "job.h"
#include "os/path.h"

#define SINGLE "model.safetensors"

/* Warns of shards beside a single file: saving over a model that was split differently leaves both. */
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

/* The files that ck-lora sends along stay, for the tokenizer to take. */
void hf_clear_metadata(ck_meta *meta)
{
	for (size_t i = ck_meta_count(meta); i--;)
		if (!ck_starts_with(ck_meta_key(meta, i), CK_FILE_KEY_PREFIX))
			ck_meta_remove(meta, ck_meta_key(meta, i));
}

void hf_load_weights(hf_job *job, const char *const *paths, size_t count)
{
	const char *own = count ? NULL : own_weights(job);
	if (!job->failed)
		hf_check(job, ck_model_load(job->checkpoint, own ? &own : paths, own ? 1 : count, job->err));
	hf_unpack(job);
	job->untied = ck_meta_get(ck_model_meta(job->checkpoint), CK_UNTIED_KEY).type != CK_VALUE_NONE;
	hf_clear_metadata(ck_model_meta(job->checkpoint));
}

bool hf_folder_has_weights(const char *folder)
{
	ck_buffer names = { 0 };
	/* If a server fails, loading the weights says so. */
	bool found = ck_path_list(folder, &names, &(ck_error){ 0 }) < 0 && ck_is_url(folder);
	for (const char *name = NULL; !found && (name = ck_next_name(&names, name));)
		found = cli_matches("*.safetensors", name) || cli_matches("*model*.bin", name) ||
		        cli_matches("consolidated*.pth", name);
	ck_buffer_free(&names);
	return found;
}

void hf_open_beside(hf_job *job)
{
	hf_identify(job);
	job->weightless |= !hf_folder_has_weights(job->folder);
	if (job->failed || job->weightless)
		return;
	job->failed = !(job->checkpoint = ck_model_new_child(job->model, job->err));
	if (job->failed)
		return;
	ck_model_set_key(job->checkpoint, NULL);
	hf_load_weights(job, NULL, 0);
}
