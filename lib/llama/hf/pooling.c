/* sentence-transformers' modules, which turn a vector for each token into one for the text. */
#include <string.h>

#include "base/text.h"
#include "llama/engine/engine.h"

/* The mode's old key, its name in the new one, and llama.cpp's number for it. */
static const struct {
	const char *flag, *name;
	unsigned number;
} modes[] = {
	{ "pooling_mode_mean_tokens", "mean", 1 },
	{ "pooling_mode_cls_token", "cls", 2 },
	{ "pooling_mode_lasttoken", "lasttoken", 3 },
};

static void carry_mode(hf_job *job, const char *path)
{
	const ck_json *config = hf_load_json(job, path), *mode = hf_member(config, "pooling_mode");
	const char *name = ck_json_string(ck_json_count(mode) == 1 ? ck_json_next(mode, NULL) : mode, NULL);
	size_t flags = 0;
	for (const ck_json *item = NULL;
	     ck_json_type_of(config) == CK_JSON_OBJECT && (item = ck_json_next(config, item));)
		flags += ck_starts_with(ck_json_key(item, NULL), "pooling_mode_") && hf_is_true(item);
	for (size_t i = 0; i < CK_COUNT(modes); i++) {
		if (name ? strcmp(name, modes[i].name) == 0
		         : flags == 1 && hf_is_true(hf_member(config, modes[i].flag))) {
			hf_put_key(job, "pooling_type", NULL, hf_number(modes[i].number));
			hf_bind(job, "pools", HF_VARIABLE, hf_bool(true));
			return;
		}
	}
	hf_fail(job, path, "llama.cpp has only one pooling mode at a time: mean, cls or lasttoken");
}

static void carry_module(hf_job *job, const char *list_path, const ck_json *module)
{
	const char *type = ck_json_string(hf_member(module, "type"), NULL);
	const char *folder = ck_json_string(hf_member(module, "path"), NULL);
	if (!type || !folder || strchr(folder, '/') || strcmp(folder, "..") == 0) {
		hf_fail(job, list_path, "each module needs a type, and a path that is a folder beside this file");
		return;
	}
	const char *kind = strrchr(type, '.') ? strrchr(type, '.') + 1 : type;
	/* llama.cpp's programs normalize unless asked not to. */
	if (hf_is_among(kind, "Transformer Normalize"))
		return;
	if (strcmp(kind, "Pooling") != 0) {
		hf_fail(job, list_path, "the module %s is not supported", type);
		return;
	}
	const char *name = ck_print(&job->arena, job->err, "%s/config.json", folder);
	job->failed = !name;
	const char *path = hf_find_file(job, name);
	if (path)
		carry_mode(job, path);
	else
		hf_fail(job, list_path, "names the pooling settings in %s, which is missing", name);
}

void hf_carry_pooling(hf_job *job)
{
	const char *path = hf_find_file(job, "modules.json");
	hf_bind(job, "pools", HF_VARIABLE, hf_bool(false));
	const ck_json *modules = hf_load_json(job, path);
	if (modules && ck_json_type_of(modules) != CK_JSON_ARRAY)
		hf_fail(job, path, "must be a list of modules");
	for (const ck_json *module = NULL; !job->failed && (module = ck_json_next(modules, module));)
		carry_module(job, path, module);
}
