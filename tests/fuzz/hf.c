/* Fuzzes what ck-hf reads besides weights and tokenizers. The input is each of a folder's files at once. */
#include <stdio.h>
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

/* Goes on after a failure, so that an input need suit only one of the files. */
static void attempt(hf_job *job, hf_step *step)
{
	job->failed = false;
	step(job);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ck_error err;
	hf_job job = { .model = ck_model_new(&err), .err = &err, .folder = folder };
	fill_folder(data, size);
	hf_open_config(&job);
	if (!job.failed)
		hf_carry_sizes(&job);
	for (size_t i = 0; !job.failed && job.architecture->steps[i]; i++)
		job.architecture->steps[i](&job);
	if (!job.failed)
		hf_index_inputs(&job);
	if (!job.failed)
		hf_map_embedding(&job);
	job.architecture = hf_architecture_at(0);
	attempt(&job, hf_describe);
	attempt(&job, hf_carry_sampling);
	attempt(&job, hf_carry_pooling);
	ck_buffer_free(&job.outputs);
	ck_arena_free(&job.arena);
	ck_model_close(job.model);
	return 0;
}
