#include "job.h"

#include <string.h>

#include "folder.h"

void hf_check(hf_job *job, int status)
{
	job->failed |= status < 0;
}

void hf_fail(hf_job *job, const char *file, const char *format, ...)
{
	if (job->failed)
		return;
	ck_buffer text = { 0 };
	va_list args;
	va_start(args, format);
	ck_put_vformat(&text, format, args);
	va_end(args);
	hf_check(job, ck_fail(job->err, "%s: %s", file, ck_buffer_text(&text)));
	ck_buffer_free(&text);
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

/* NULL once the job has failed. */
static const char *full_key(hf_job *job, const char *key)
{
	const char *full = job->failed ? NULL : ck_print(&job->arena, job->err, "%s.%s", job->architecture->name, key);
	job->failed = !full;
	return full;
}

void hf_put_uint(hf_job *job, const char *key, uint64_t value)
{
	if ((key = full_key(job, key)))
		hf_check(job, ck_meta_set_uint(ck_model_meta(job->model), key, CK_VALUE_U32, value, job->err));
}

void hf_put_float(hf_job *job, const char *key, double value)
{
	if ((key = full_key(job, key)))
		hf_check(job, ck_meta_set_float(ck_model_meta(job->model), key, CK_VALUE_F32, value, job->err));
}

void hf_put_bool(hf_job *job, const char *key, bool value)
{
	if ((key = full_key(job, key)))
		hf_check(job, ck_meta_set_uint(ck_model_meta(job->model), key, CK_VALUE_BOOL, value, job->err));
}

void hf_put_text(hf_job *job, const char *key, const char *text)
{
	if ((key = full_key(job, key)))
		hf_check(job, ck_meta_set_string(ck_model_meta(job->model), key, text, strlen(text), job->err));
}

void hf_put_ints(hf_job *job, const char *key, const int32_t *values, size_t count)
{
	if ((key = full_key(job, key)))
		hf_check(job,
		         ck_meta_set_numbers(ck_model_meta(job->model), key, CK_VALUE_I32, values, count, job->err));
}
