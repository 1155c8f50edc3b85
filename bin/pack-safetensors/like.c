#include "like.h"

#include <sys/stat.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"

static const ck_json *find_text_config(const ck_json *config)
{
	static const char *const keys[] = { "thinker_config", "text_config", "llm_config", "language_config" };
	for (size_t i = 0; i < CK_COUNT(keys); i++)
		if (ck_json_type_of(ck_json_get(config, keys[i])) == CK_JSON_OBJECT)
			config = ck_json_get(config, keys[i]);
	return config;
}

static int load_config(like_job *job, ck_error *err)
{
	struct stat status;
	if (stat(job->folder, &status) < 0)
		return ck_fail_errno(err, "--like %s", job->folder);
	if (!S_ISDIR(status.st_mode))
		return ck_fail(err, "--like %s: is not a folder", job->folder);
	job->config_path =
		ck_print(&job->arena, err, "%s%sconfig.json", job->folder, ck_ends_with(job->folder, "/") ? "" : "/");
	if (!job->config_path || !(job->config = ck_json_load(&job->arena, job->config_path, err)))
		return -1;
	if (ck_json_type_of(job->config) != CK_JSON_OBJECT)
		return ck_fail(err, "%s: is not a JSON object", job->config_path);
	cli_depends_on(job->config_path);
	job->text_config = find_text_config(job->config);
	return 0;
}

void like_set(like_job *job, const char *key, const char *value)
{
	json_edit(&job->edits, job->text_config, key, value);
	if (job->text_config != job->config && ck_json_get(job->config, key))
		json_edit(&job->edits, job->config, key, value);
}

/* As JSON; NULL if no unquantized weight has a dtype that a model can be loaded in. */
static const char *commonest_dtype(const like_job *job)
{
	static const struct {
		ck_dtype dtype;
		const char *name;
	} floats[] = { { CK_BF16, "\"bfloat16\"" },
		       { CK_F16, "\"float16\"" },
		       { CK_F32, "\"float32\"" },
		       { CK_F64, "\"float64\"" } };
	const char *commonest = NULL;
	uint64_t most = 0;
	for (size_t kind = 0; kind < CK_COUNT(floats); kind++) {
		uint64_t elements = 0;
		for (size_t i = 0; i < ck_model_count(job->model); i++) {
			const ck_tensor *tensor = ck_model_tensor(job->model, i);
			if (job->roles[i] == CK_PACKED_NOT && ck_tensor_dtype(tensor) == floats[kind].dtype)
				elements += ck_tensor_elements(tensor);
		}
		commonest = elements > most ? floats[kind].name : commonest;
		most = ck_max(most, elements);
	}
	return commonest;
}

/* Nested configs, such as text_config, have a dtype of their own, which transformers also obeys. */
static void set_dtype(like_job *job, const ck_json *config, const char *dtype)
{
	for (const ck_json *item = NULL; (item = ck_json_next(config, item));) {
		const char *key = ck_json_key(item, NULL);
		if ((strcmp(key, "dtype") == 0 || strcmp(key, "torch_dtype") == 0) &&
		    (config == job->config || ck_json_type_of(item) == CK_JSON_STRING))
			json_edit(&job->edits, config, key, dtype);
		else if (ck_json_type_of(item) == CK_JSON_OBJECT && !strstr(key, "quantization") &&
		         !strstr(key, "compression"))
			set_dtype(job, item, dtype);
	}
}

static void settle_dtype(like_job *job)
{
	const char *dtype = commonest_dtype(job);
	if (dtype)
		set_dtype(job, job->config, dtype);
	if (dtype && !ck_json_get(job->config, "dtype") && !ck_json_get(job->config, "torch_dtype"))
		json_edit(&job->edits, job->config, "dtype", dtype);
}

static int add_config(like_job *job, ck_error *err)
{
	ck_buffer text = { 0 };
	json_put_edited(&text, job->config, &job->edits);
	ck_put_text(&text, "\n");
	const char *data = ck_buffer_check(&text, err) < 0 ? NULL : ck_copy(&job->arena, text.data, text.size, err);
	ck_put(&job->files, &(ck_side_file){ "config.json", data, text.size }, sizeof(ck_side_file));
	ck_buffer_free(&text);
	return data ? 0 : -1;
}

static const ck_side_file *list_files(void *context, ck_error *err)
{
	like_job *job = context;
	like_settle_tie(job);
	if (add_config(job, err) < 0)
		return NULL;
	ck_put_zeros(&job->files, sizeof(ck_side_file));
	return ck_buffer_check(&job->files, err) < 0 ? NULL : (const ck_side_file *)job->files.data;
}

int like_prepare(like_job *job, ck_model *model, ck_error *err)
{
	job->model = model;
	if (load_config(job, err) < 0 || !(job->roles = ck_model_packed_roles(model, err)))
		return -1;
	if (ck_model_find(model, "token_embd.weight") &&
	    ck_meta_get(ck_model_meta(model), "general.architecture").type != CK_VALUE_NONE)
		return ck_fail(
			err, "the input has llama.cpp's names, which transformers does not load: put ck-to-hf %s first",
			job->folder);
	settle_dtype(job);
	if (like_settle_vocabulary(job, err) < 0 || like_settle_quantization(job, err) < 0 ||
	    like_gather_files(job, err) < 0)
		return -1;
	ck_model_set_side_files(model, list_files, job);
	return 0;
}

void like_free(like_job *job)
{
	ck_buffer_free(&job->edits);
	ck_buffer_free(&job->files);
	ck_arena_free(&job->arena);
}
