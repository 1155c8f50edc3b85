/* Finds an adapter's files, and tells its layout. */
#include <sys/stat.h>

#include "adapter.h"
#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "os/path.h"

/* Sets `lora->path` and `lora->folder`, and returns what goes before the name of a file beside the tensors. */
static const char *find_tensors(lora_adapter *lora, const char *path, ck_error *err)
{
	static const char *const names[] = { "adapter_model.safetensors", "adapter_model.bin",
		                             "pytorch_lora_weights.safetensors", "pytorch_lora_weights.bin" };
	struct stat status;
	if (ck_path_stat(path, &status, err) < 0)
		return NULL;
	const char *slash = strrchr(path, '/');
	if (!S_ISDIR(status.st_mode)) {
		const char *start = ck_copy(&lora->arena, path, slash ? (size_t)(slash + 1 - path) : 0, err);
		lora->path = path;
		lora->folder = slash ? start : ".";
		return start;
	}
	const char *start = ck_print(&lora->arena, err, "%s%s", path, slash && !slash[1] ? "" : "/");
	lora->folder = path;
	for (size_t i = 0; i < CK_COUNT(names); i++) {
		if (!start || !(lora->path = ck_print(&lora->arena, err, "%s%s", start, names[i])))
			return NULL;
		if (ck_path_exists(lora->path))
			return start;
	}
	ck_error_set(err, CK_ERROR_FAILED, "%s: not an adapter: it has none of %s, %s and %s", path, names[0], names[1],
	             names[2]);
	return NULL;
}

/* "transformer." also starts the names of GPT-2 and others, whose scale only adapter_config.json knows. */
static bool is_for_images(const ck_model *file, const char *path, const char *config_path)
{
	if (!ck_model_count(file))
		return false;
	lora_component component;
	const char *name = ck_tensor_name(ck_model_tensor(file, 0));
	lora_split_component(name, &component);
	if (ck_starts_with(name, "lora_") || strstr(path, "pytorch_lora_weights."))
		return component != LORA_COMPONENTS || !ck_path_exists(config_path);
	return component != LORA_COMPONENTS && !ck_path_exists(config_path) && !strstr(path, "adapter_model.");
}

static int load_config(lora_adapter *lora, const char *path, ck_error *err)
{
	const ck_json *root = ck_json_load(&lora->arena, path, err);
	if (!root)
		return -1;
	cli_depends_on(path);
	return lora_config_read(&lora->config, &lora->arena, root, "", err) < 0 ? ck_context(err, "%s", path) : 0;
}

int lora_load(lora_adapter *lora, ck_model *model, const char *path, ck_error *err)
{
	const char *start = find_tensors(lora, path, err);
	const char *config_path = start ? ck_print(&lora->arena, err, "%sadapter_config.json", start) : NULL;
	ck_model *file = config_path ? cli_open_beside(model, lora->path, err) : NULL;
	if (!file)
		return -1;
	lora->is_for_images = is_for_images(file, lora->path + strlen(start), config_path);
	if (!lora->is_for_images && load_config(lora, config_path, err) < 0)
		return -1;
	if (lora->only && !lora->is_for_images)
		return ck_fail(err, "%s: is PEFT's adapter for one model, so it has no components", lora->path);
	if ((lora->is_for_images && lora_read_component_configs(lora, file, err) < 0) ||
	    lora_read_changes(lora, file, err) < 0)
		return ck_context(err, "%s", lora->path);
	return 0;
}

void lora_free(lora_adapter *lora)
{
	ck_map_free(&lora->names);
	ck_arena_free(&lora->arena);
}
