/* Fuzzes what ck-hf reads besides weights and tokenizers. An input that starts with "model" is an architecture file,
 * which is run on a small Llama. Any other is each of a folder's files at once. */
#include <stdlib.h>
#include <unistd.h>

#include "llama/hf/job.h"

static char folder[] = "/tmp/ck-fuzz-hf-XXXXXX";
static const char *const names[] = { "config.json", "generation_config.json", "modules.json", "README.md" };

static const char *path_of(const char *name)
{
	static char path[sizeof folder + 32];
	(void)snprintf(path, sizeof path, "%s/%s", folder, name);
	return path;
}

static void remove_folder(void)
{
	for (size_t i = 0; i < CK_COUNT(names); i++)
		unlink(path_of(names[i]));
	rmdir(folder);
}

static void fill_folder(const uint8_t *data, size_t size)
{
	static bool made;
	if (!made && (!mkdtemp(folder) || atexit(remove_folder) != 0))
		abort();
	FILE *file = fopen(path_of(names[0]), "wb");
	if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
		abort();
	for (size_t i = 1; !made && i < CK_COUNT(names); i++)
		if (symlink(names[0], path_of(names[i])) < 0)
			abort();
	made = true;
}

static void convert(const char *model_folder, const char *arch_file, bool explain)
{
	ck_error err;
	hf_job job = { .request = { .folder = model_folder, .explain = explain } };
	if (arch_file)
		ck_put(&job.request.arch_files, (const void *)&arch_file, sizeof arch_file);
	ck_model *model = ck_model_new(&err);
	if (hf_convert(&job, model, &err) == 0 && explain)
		hf_print_explanation(&job, stdout);
	if (!arch_file) { /* so that an input need suit only one of the files */
		job.failed = false;
		job.architecture = "llama";
		hf_describe(&job);
		job.failed = false;
		hf_carry_sampling(&job);
	}
	ck_model_close(model);
	hf_job_free(&job);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fill_folder(data, size);
	if (size >= strlen("model") && memcmp(data, "model", strlen("model")) == 0)
		convert("tests/fixtures/hf/llama", path_of(names[0]), size % 2);
	else
		convert(folder, NULL, true);
	return 0;
}
