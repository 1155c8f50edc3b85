#include "job.h"

#include <sys/stat.h>

#include "base/text.h"
#include "cli/cli.h"
#include "folder.h"
#include "llama/engine/engine.h"
#include "os/path.h"

int hf_add_arch_file(hf_request *request, const char *path, ck_error *err)
{
	cli_depends_on(path);
	ck_put(&request->arch_files, (const void *)&path, sizeof path);
	return ck_buffer_check(&request->arch_files, err);
}

void hf_open_library(hf_job *job)
{
	const ck_buffer *paths = &job->request.arch_files;
	size_t count = paths->size / sizeof(char *);
	if (!job->failed)
		hf_check(job, arch_open_library(&job->library, &job->arena, (const char *const *)(void *)paths->data,
		                                count, job->err));
	for (size_t i = 0; i < count && !job->failed; i++)
		hf_check(job, hf_check_file(&job->library, &job->library.files[i], job->err));
}

/* Fetched one after another, they would cost a round trip each. */
static void prefetch_small_files(hf_job *job)
{
	static const char *const names[] = {
		"config.json",       "model.safetensors.index.json", "generation_config.json",
		"README.md",         "tokenizer_config.json",        "special_tokens_map.json",
		"added_tokens.json", "chat_template.jinja",          "tokenizer.json"
	};
	const char *slash = ck_ends_with(job->folder, "/") ? "" : "/";
	for (size_t i = 0; i < CK_COUNT(names); i++)
		ck_path_prefetch(hf_print(job, "%s%s%s", job->folder, slash, names[i]), UINT64_MAX);
}

void hf_start(hf_job *job, ck_model *model, ck_error *err)
{
	struct stat status = { 0 };
	job->model = job->checkpoint = model;
	job->err = err;
	job->folder = job->config_path = job->request.folder;
	if (strcmp(job->folder, "-") != 0)
		hf_check(job, ck_path_stat(job->folder, &status, err));
	if (!S_ISDIR(status.st_mode))
		hf_fail(job, job->folder, "not a folder; give the one that holds config.json, then any other weights");
	if (ck_is_url(job->folder) && job->converts && !job->request.projector)
		prefetch_small_files(job);
	hf_open_library(job);
}

void hf_job_free(hf_job *job)
{
	ck_buffer_free(&job->request.arch_files);
	ck_buffer_free(&job->outputs);
	ck_buffer_free(&job->explanation);
	ck_buffer_free(&job->uses);
	ck_map_free(&job->made);
	ck_arena_free(&job->arena);
}

void hf_check(hf_job *job, int status)
{
	job->failed |= status < 0;
}

const ck_tensor *hf_checked(hf_job *job, const ck_tensor *result)
{
	job->failed |= !result;
	return job->failed ? NULL : result;
}

static CK_PRINTF(4, 0) void fail(hf_job *job, const char *file, bool cites_line, const char *format, va_list args)
{
	if (job->failed)
		return;
	ck_buffer text = { 0 };
	ck_put_vformat(&text, format, args);
	if (job->line && (cites_line || !job->line->file->built_in))
		ck_put_format(&text, " (%s:%u)", job->line->file->name, job->line->number);
	hf_check(job, ck_fail(job->err, "%s: %s", file, ck_buffer_text(&text)));
	ck_buffer_free(&text);
}

void hf_fail(hf_job *job, const char *file, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	fail(job, file, false, format, args);
	va_end(args);
}

void hf_fault(hf_job *job, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	fail(job, job->config_path, true, format, args);
	va_end(args);
}

void *hf_alloc(hf_job *job, size_t count, size_t size)
{
	void *memory = job->failed ? NULL : ck_alloc(&job->arena, ck_max(count, 1), size, job->err);
	job->failed = !memory;
	return memory;
}

const char *hf_print(hf_job *job, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	const char *text = job->failed ? NULL : ck_vprint(&job->arena, job->err, format, args);
	va_end(args);
	job->failed = !text;
	return text ? text : "";
}

const char *hf_find_file(hf_job *job, const char *name)
{
	if (job->failed || !hf_has_file(job->folder, name))
		return NULL;
	const char *path = hf_use_file(&job->arena, job->folder, name, job->err);
	job->failed = !path;
	return path;
}

const ck_json *hf_load_json(hf_job *job, const char *path)
{
	const ck_json *root = path ? ck_json_load(&job->arena, path, job->err) : NULL;
	job->failed |= path && !root;
	return root;
}
