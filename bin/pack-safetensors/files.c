/* The files beside config.json: from the folder, or those of an adapter that ck-lora has put in the metadata. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/own_keys.h"
#include "base/text.h"
#include "cli/cli.h"
#include "like.h"
#include "llama/tokenizer/tokenizer.h"
#include "os/io.h"

#define TEMPLATES "additional_chat_templates"
enum { MAX_FILE_BYTES = 512 << 20 };

/* Files of one kind belong together: if an adapter has any of a kind, none of the folder's of that kind is used. */
typedef enum file_kind { VOCABULARY, ADDED_TOKENS, TEMPLATE, ALONE, QUANTIZATION, CODE, KINDS } file_kind;

static const struct {
	file_kind kind;
	const char *name; /* an earlier file is removed only if this is no glob */
} known_files[] = {
	{ VOCABULARY, "tokenizer.json" },
	{ VOCABULARY, "tokenizer.model" },
	{ VOCABULARY, "tekken.json" },
	{ VOCABULARY, "vocab.json" },
	{ VOCABULARY, "vocab.txt" },
	{ VOCABULARY, "merges.txt" },
	{ VOCABULARY, "tokenizer.model.v*" },
	{ VOCABULARY, "*.model" },
	{ VOCABULARY, "*.tiktoken" },
	{ VOCABULARY, "*.spm" },
	{ VOCABULARY, "*vocab*.json" },
	{ VOCABULARY, "*vocab*.txt" },
	{ TEMPLATE, "chat_template.jinja" },
	{ TEMPLATE, "chat_template.json" },
	{ TEMPLATE, TEMPLATES "/*.jinja" },
	{ ALONE, "tokenizer_config.json" },
	{ ADDED_TOKENS, "special_tokens_map.json" },
	{ ADDED_TOKENS, "added_tokens.json" },
	{ ALONE, "generation_config.json" },
	{ ALONE, "preprocessor_config.json" },
	{ ALONE, "video_preprocessor_config.json" },
	{ ALONE, "processor_config.json" },
	{ ALONE, "normalizer.json" },
	{ ALONE, "bpe.codes" },
	{ QUANTIZATION, "quantize_config.json" },
	{ QUANTIZATION, "quantization_config.json" },
	{ QUANTIZATION, "quant_config.json" },
	{ QUANTIZATION, "hf_quant_config.json" },
	{ CODE, "*.py" },
};

/* KINDS for any other file. No pattern matches a path that leaves the folder. */
static file_kind kind_of(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(known_files); i++)
		if (fnmatch(known_files[i].name, name, FNM_PATHNAME | FNM_PERIOD) == 0)
			return known_files[i].kind;
	return KINDS;
}

static const ck_side_file *find_listed(const like_job *job, const char *name)
{
	for (size_t i = 0; i < job->files.size / sizeof(ck_side_file); i++)
		if (strcmp(((const ck_side_file *)job->files.data)[i].name, name) == 0)
			return (const ck_side_file *)job->files.data + i;
	return NULL;
}

static bool mentions(const ck_side_file *file, const char *text)
{
	return file && memmem(file->data, file->size, text, strlen(text));
}

static int take_carried(like_job *job, bool *wanted, ck_error *err)
{
	ck_meta *meta = ck_model_meta(job->model);
	for (size_t i = ck_meta_count(meta); i-- > 0;) {
		const char *key = ck_meta_key(meta, i), *data;
		if (!ck_starts_with(key, CK_FILE_KEY_PREFIX))
			continue;
		ck_side_file file = { .name = ck_print(&job->arena, err, "%s", key + strlen(CK_FILE_KEY_PREFIX)) };
		if (!file.name)
			return -1;
		const file_kind kind = kind_of(file.name);
		if (kind > ALONE || !ck_value_string(ck_meta_value(meta, i), &data, &file.size))
			return ck_fail(err, "the input's key '%s' is not a tokenizer's file; remove it with ck-meta",
			               key);
		file.data = data;
		wanted[kind] = kind == ALONE;
		ck_put(&job->files, &file, sizeof file);
		ck_meta_remove(meta, key);
	}
	if (mentions(find_listed(job, "tokenizer_config.json"), "\"chat_template\""))
		wanted[TEMPLATE] = false;
	if (!wanted[VOCABULARY] && find_listed(job, "tokenizer_config.json"))
		wanted[ADDED_TOKENS] = false;
	if (job->files.size)
		cli_note("the adapter's tokenizer files are used before those in %s", job->folder);
	return 0;
}

static int copy_file(like_job *job, const char *name, ck_error *err)
{
	struct stat status;
	const char *path = ck_print(&job->arena, err, "%s/%s", job->folder, name);
	if (!path)
		return -1;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return 0;
	ck_buffer contents = { 0 };
	const char *data = ck_read_file(path, MAX_FILE_BYTES, &contents, err) < 0 ? NULL : ck_buffer_text(&contents);
	if (ck_arena_defer(&job->arena, free, contents.data, err) < 0 || !data || ck_buffer_check(&contents, err) < 0)
		return -1;
	if (ck_starts_with(data, CK_LFS_POINTER_START))
		return ck_fail(err, "%s: " CK_LFS_POINTER_MESSAGE, path);
	cli_depends_on(path);
	ck_put(&job->files, &(ck_side_file){ name, data, contents.size }, sizeof(ck_side_file));
	return 0;
}

/* `below` is "", or a subfolder with its slash. */
static int copy_files(like_job *job, const char *below, const bool *wanted, ck_error *err)
{
	const char *path = ck_print(&job->arena, err, "%s/%s", job->folder, below);
	if (!path)
		return -1;
	DIR *listing = opendir(path);
	if (!listing)
		return *below && errno == ENOENT ? 0 : ck_fail_errno(err, "%s", path);
	int status = 0;
	for (const struct dirent *found; status == 0 && (found = readdir(listing));) {
		const char *name = ck_print(&job->arena, err, "%s%s", below, found->d_name);
		if (!name)
			status = -1;
		else if (wanted[kind_of(name)] && !find_listed(job, name))
			status = copy_file(job, name, err);
	}
	closedir(listing);
	return status;
}

static bool has_own_code(const like_job *job)
{
	bool found = ck_json_get(job->config, "auto_map") != NULL;
	for (size_t i = 0; !found && i < job->files.size / sizeof(ck_side_file); i++) {
		const ck_side_file *file = (const ck_side_file *)job->files.data + i;
		found = kind_of(file->name) == ALONE && mentions(file, "\"auto_map\"");
	}
	return found;
}

int like_gather_files(like_job *job, ck_error *err)
{
	bool wanted[KINDS + 1] = { [VOCABULARY] = true,
		                   [ADDED_TOKENS] = true,
		                   [TEMPLATE] = true,
		                   [ALONE] = true,
		                   [QUANTIZATION] = job->keeps_quantization };
	if (take_carried(job, wanted, err) < 0 || copy_files(job, "", wanted, err) < 0 ||
	    copy_files(job, TEMPLATES "/", wanted, err) < 0 ||
	    (has_own_code(job) && copy_files(job, "", (bool[KINDS + 1]){ [CODE] = true }, err) < 0))
		return -1;
	for (size_t i = 0; i < CK_COUNT(known_files); i++)
		if (!strchr(known_files[i].name, '*') && !find_listed(job, known_files[i].name))
			ck_put(&job->files, &(ck_side_file){ .name = known_files[i].name }, sizeof(ck_side_file));
	return ck_buffer_check(&job->files, err);
}
