/* general.*: what the model is called, its licence and its size. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "front_matter.h"
#include "job.h"
#include "os/io.h"
#include "os/path.h"

enum { MAX_CARD_BYTES = 64 << 20 };

static const struct {
	const char *field, *key;
	bool list;
} fields[] = {
	{ "model_name", "general.name", false },
	{ "license", "general.license", false },
	{ "license_name", "general.license.name", false },
	{ "license_link", "general.license.link", false },
	{ "tags", "general.tags", true },
	{ "language", "general.languages", true },
};

static void put_text(hf_job *job, const char *key, const char *text, size_t size)
{
	if (!job->failed && size && ck_utf8_valid(text, size))
		hf_check(job, ck_meta_set_string(ck_model_meta(job->model), key, text, size, job->err));
}

static void put_word(hf_job *job, const char *key, const char *word)
{
	put_text(job, key, word, strlen(word));
}

static void put_number(hf_job *job, const char *key, uint64_t number)
{
	if (!job->failed)
		hf_check(job, ck_meta_set_uint(ck_model_meta(job->model), key, CK_VALUE_U32, number, job->err));
}

/* The folder's or the repository's name; in the hub's cache, a model is at models--OWNER--NAME/snapshots/COMMIT. */
static void put_folder_name(hf_job *job)
{
	if (ck_is_url(job->folder)) {
		ck_remote_info info = { 0 };
		hf_check(job, ck_remote_stat(job->folder, &info, job->err));
		put_word(job, "general.name", info.name);
		return;
	}
	char *path = realpath(job->folder, NULL);
	if (!path) {
		hf_check(job, ck_fail_errno(job->err, "%s", job->folder));
		return;
	}
	char *last = strrchr(path, '/');
	const char *name = last + 1, *dashes;
	*last = '\0';
	if (ck_ends_with(path, "/snapshots")) {
		*strrchr(path, '/') = '\0';
		const char *repository = strrchr(path, '/');
		if (repository && ck_starts_with(repository, "/models--"))
			for (name = repository; (dashes = strstr(name, "--"));)
				name = dashes + 2;
	}
	put_word(job, "general.name", name);
	free(path);
}

static void put_field(hf_job *job, const char *path, const char *card, size_t index)
{
	const char *const *items = NULL;
	size_t count = 0;
	ck_buffer joined = { 0 };
	int status = hf_front_matter(&job->arena, card, fields[index].field, &items, &count, job->err);
	hf_check(job, status);
	if (status > 0)
		cli_note("%s: %s is in a form of YAML that ck does not read, so %s may lack it; ck-meta can set that",
		         path, fields[index].field, fields[index].key);
	if (job->failed || !count)
		return;
	if (fields[index].list) {
		hf_check(job, ck_meta_set_strings(ck_model_meta(job->model), fields[index].key, items, NULL, count,
		                                  job->err));
		return;
	}
	for (size_t i = 0; i < count; i++)
		ck_put_format(&joined, "%s%s", i ? "," : "", items[i]);
	hf_check(job, ck_buffer_check(&joined, job->err));
	put_text(job, fields[index].key, joined.data, joined.size);
	ck_buffer_free(&joined);
}

static void put_card(hf_job *job)
{
	const char *path = hf_find_file(job, "README.md");
	ck_buffer card = { 0 };
	if (path)
		hf_check(job, ck_read_text_file(path, MAX_CARD_BYTES, &card, job->err));
	if (ck_starts_with(ck_buffer_text(&card), CK_LFS_POINTER_START))
		cli_warn("%s: " CK_LFS_POINTER_MESSAGE, path);
	for (size_t i = 0; path && !job->failed && i < CK_COUNT(fields); i++)
		put_field(job, path, ck_buffer_text(&card), i);
	ck_buffer_free(&card);
}

void hf_describe(hf_job *job)
{
	put_word(job, "general.architecture", job->architecture);
	put_word(job, "general.type", job->request.projector ? "mmproj" : "model");
	if (!job->failed)
		put_folder_name(job);
	put_card(job);
}

void hf_describe_tensors(hf_job *job)
{
	uint64_t total = 0, f16 = 0, bf16 = 0;
	for (size_t i = 0; i < ck_model_count(job->model); i++) {
		const ck_tensor *tensor = ck_model_tensor(job->model, i);
		total += ck_tensor_elements(tensor);
		f16 += ck_tensor_dtype(tensor) == CK_F16 ? ck_tensor_elements(tensor) : 0;
		bf16 += ck_tensor_dtype(tensor) == CK_BF16 ? ck_tensor_elements(tensor) : 0;
	}
	double count = (double)total / 1000;
	const char *unit = "KMBT";
	for (; count >= 999.5 && unit[1]; unit++)
		count /= 1000;
	char label[32];
	(void)snprintf(label, sizeof label, "%.*f%c", count < 9.95, count, *unit);
	put_word(job, "general.size_label", label);
	/* llama.cpp's numbers for mostly f16, mostly bf16 and f32. */
	put_number(job, "general.file_type", f16 > total / 2 ? 1 : bf16 > total / 2 ? 32 : 0);
	put_number(job, "general.quantization_version", 2);
}
