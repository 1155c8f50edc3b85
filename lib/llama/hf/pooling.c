/* sentence-transformers' modules, which turn a vector for each token into one for the text. */
#include <string.h>

#include "base/text.h"
#include "embedders.h"
#include "inputs.h"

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

typedef struct module {
	const char *type, *kind, *folder;
	const char *list_path;
} module;

/* NULL, and a failure, if it is missing. */
static const char *find_settings(hf_job *job, const module *part)
{
	const char *name = hf_print(job, "%s/config.json", part->folder), *path = hf_find_file(job, name);
	if (!path)
		hf_fail(job, part->list_path, "names the settings of its %s module in %s, which is missing", part->kind,
		        name);
	return path;
}

static void visit_modules(hf_job *job, void (*visit)(hf_job *, const module *, void *), void *context)
{
	module part = { .list_path = hf_find_file(job, "modules.json") };
	const ck_json *modules = hf_load_json(job, part.list_path);
	if (modules && ck_json_type_of(modules) != CK_JSON_ARRAY)
		hf_fail(job, part.list_path, "must be a list of modules");
	for (const ck_json *item = NULL; hf_spend(job, 10000) && (item = ck_json_next(modules, item));) {
		part.type = hf_text(item, "type", NULL);
		part.folder = hf_text(item, "path", NULL);
		if (!part.type || !part.folder || strchr(part.folder, '/') || strcmp(part.folder, "..") == 0) {
			hf_fail(job, part.list_path,
			        "each module needs a type, and a path that is a folder beside this file");
			return;
		}
		part.kind = strrchr(part.type, '.') ? strrchr(part.type, '.') + 1 : part.type;
		visit(job, &part, context);
	}
}

static void carry_module(hf_job *job, const module *part, void *context)
{
	(void)context;
	/* llama.cpp's programs normalize unless asked not to. */
	if (hf_is_among(part->kind, "Transformer Normalize"))
		return;
	if (strcmp(part->kind, "Pooling") == 0) {
		const char *path = find_settings(job, part);
		if (path)
			carry_mode(job, path);
		return;
	}
	/* An architecture file takes charge of these by setting the variable. */
	const char *variable = strcmp(part->kind, "Dense") == 0        ? "dense_modules"
	                       : strcmp(part->kind, "LogitScore") == 0 ? "score_module"
	                                                               : NULL;
	if (!variable || !hf_binding_of(job, variable, HF_VARIABLE))
		hf_fail(job, part->list_path, "the module %s is not supported for %s", part->type, job->architecture);
}

void hf_carry_pooling(hf_job *job)
{
	hf_bind(job, "pools", HF_VARIABLE, hf_bool(false));
	visit_modules(job, carry_module, NULL);
}

/* The tensors are named for the module's place among the Dense ones: dense_module.0.linear.weight. */
static void load_dense(hf_job *job, const module *part, size_t place)
{
	const char *path = hf_print(job, "%s/%s", job->folder, part->folder);
	ck_model *weights = job->failed ? NULL : ck_model_new_child(job->model, job->err);
	job->failed = !weights;
	if (!weights)
		return;
	ck_model_set_key(weights, NULL);
	hf_check(job, ck_model_load(weights, &path, 1, job->err));
	for (size_t i = 0, count = ck_model_count(weights); i < count && !job->failed; i++) {
		const ck_tensor *tensor = ck_model_tensor(weights, i);
		const char *name = hf_print(job, "dense_module.%zu.%s", place, ck_tensor_name(tensor));
		if (!job->failed)
			hf_check(job, ck_model_add(weights, name, tensor, job->err));
		if (!job->failed)
			hf_add_input(job, ck_model_tensor(weights, count + i));
	}
}

typedef struct dense_list {
	hf_value settings[8];
	size_t count;
	bool normalized;
} dense_list;

static void collect_dense(hf_job *job, const module *part, void *context)
{
	dense_list *found = context;
	found->normalized |= strcmp(part->kind, "Normalize") == 0;
	if (strcmp(part->kind, "Dense") != 0)
		return;
	const char *path = find_settings(job, part);
	const ck_json *settings = hf_load_json(job, path);
	/* The class's default is tanh. */
	if (path && (!ck_ends_with(hf_text(settings, "activation_function", "Tanh"), ".Identity") ||
	             hf_flag(settings, "use_residual", false)))
		hf_fail(job, path, "llama.cpp runs a Dense module only without an activation_function or a residual");
	if (found->normalized)
		hf_fail(job, part->list_path, "llama.cpp cannot normalize before a Dense module");
	if (found->count == CK_COUNT(found->settings))
		hf_fail(job, part->list_path, "has more than %zu Dense modules", found->count);
	if (job->failed)
		return;
	if (!job->weightless)
		load_dense(job, part, found->count);
	found->settings[found->count++] = hf_from_json(job, settings, path);
}

void hf_load_dense_modules(hf_job *job)
{
	dense_list found = { 0 };
	visit_modules(job, collect_dense, &found);
	hf_value list = { 0 }, *items = hf_new_list(job, found.count, &list);
	if (items)
		memcpy(items, found.settings, found.count * sizeof *items);
	hf_bind(job, "dense_modules", HF_VARIABLE, list);
}
