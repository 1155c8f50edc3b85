/* The quantization settings beside a checkpoint. */
#include <strings.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/text.h"
#include "ck/experimental/packed.h"
#include "os/path.h"
#include "source/packed/link.h"

const char *ck_setting_text(const ck_json *settings, const char *key, const char *otherwise)
{
	const char *text = ck_json_string(ck_json_get(settings, key), NULL);
	return text ? text : otherwise;
}

uint64_t ck_setting_number(const ck_json *settings, const char *key, uint64_t otherwise)
{
	uint64_t number;
	return ck_json_uint(ck_json_get(settings, key), &number) ? number : otherwise;
}

bool ck_word_is_among(const char *word, const char *words)
{
	const size_t size = strlen(word);
	for (const char *at = words; *at; at += strcspn(at, " "), at += *at == ' ')
		if (strcspn(at, " ") == size && strncasecmp(at, word, size) == 0)
			return true;
	return false;
}

bool ck_setting_is_set(const ck_json *settings, const char *key, bool otherwise)
{
	bool value;
	return ck_json_bool(ck_json_get(settings, key), &value) ? value : otherwise;
}

bool ck_method_is(const ck_linker *link, const char *method)
{
	return strcasecmp(link->beside.method, method) == 0;
}

bool ck_packed_method_is_known(const char *method)
{
	return ck_word_is_among(method,
	                        "fp8 fbgemm_fp8 mxfp8 mxfp4 gptq awq auto-round mlx bitsandbytes modelopt torchao "
	                        "compressed-tensors");
}

static bool is_regular_file(const char *path)
{
	struct stat status;
	return ck_is_url(path) ? ck_path_exists(path) : stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* `root` is NULL if there is no such file. An unreadable one stops no listing or copy, but nothing is then guessed. */
static int load_neighbour(ck_linker *link, const char *file, const ck_json **root, ck_error *err)
{
	const char *path = ck_print(&link->temporary, err, "%s%s", link->beside.folder, file);
	*root = NULL;
	if (!path || !is_regular_file(path))
		return path ? 0 : -1;
	ck_error cause;
	if (!(*root = ck_json_load(&link->temporary, path, &cause))) {
		ck_note(link->scope, "%s; so how the weights are packed or scaled is not known", cause.message);
		link->beside.scaled = link->beside.unreadable = true;
	}
	return ck_scope_list_file(link->scope, path, err);
}

/* Where the settings may be, and the method that is meant where they name none. */
static const struct place {
	char file[28], key[20], method[20];
} places[] = {
	{ "config.json", "quantization", "mlx" },
	{ "config.json", "quantization_config", "" },
	{ "config.json", "compression_config", "compressed-tensors" },
	{ "quantize_config.json", "", "gptq" },
	{ "quantization_config.json", "", "" },
	{ "quant_config.json", "", "awq" },
	{ "hf_quant_config.json", "quantization", "modelopt" },
};

static const char *method_of(const ck_json *settings, const struct place *place)
{
	const char *implied = ck_json_get(settings, "load_in_8bit") ? "bitsandbytes"
	                      : ck_json_get(settings, "quant_algo") ? "modelopt"
	                      : *place->method                      ? place->method
	                      : ck_json_get(settings, "mode")       ? "mlx"
	                                                            : "";
	const char *method = ck_setting_text(settings, "quant_method", implied);
	return *method ? method : "an unnamed method";
}

static int find_settings(ck_linker *link, ck_error *err)
{
	ck_settings_beside *beside = &link->beside;
	const ck_json *root = NULL;
	for (const struct place *place = places; place < places + CK_COUNT(places) && !beside->unreadable; place++) {
		if ((place == places || strcmp(place->file, place[-1].file) != 0) &&
		    load_neighbour(link, place->file, &root, err) < 0)
			return -1;
		const ck_json *settings = *place->key ? ck_json_get(root, place->key) : root;
		if (ck_json_type_of(settings) != CK_JSON_OBJECT)
			settings = ck_json_get(ck_json_get(root, "text_config"), place->key);
		if (ck_json_type_of(settings) != CK_JSON_OBJECT || !ck_json_count(settings))
			continue;
		beside->settings = settings;
		beside->method = method_of(settings, place);
		beside->scaled = true;
		break;
	}
	for (const ck_json *item = NULL; (item = ck_json_next(beside->settings, item));) {
		size_t size;
		const char *key = ck_json_key(item, &size);
		if (ck_map_add(&beside->keys, key, size, (uintptr_t)item, err) < 0)
			return -1;
	}
	return 0;
}

static void read_tile(ck_settings_beside *beside)
{
	const ck_json *size = ck_json_get(beside->settings, "weight_block_size");
	const ck_json *groups = ck_json_get(beside->settings, "config_groups");
	for (const ck_json *group = NULL; ck_json_count(size) != 2 && (group = ck_json_next(groups, group));)
		size = ck_json_get(ck_json_get(group, "weights"), "block_structure");
	const ck_json *rows = ck_json_next(size, NULL);
	if (ck_json_count(size) != 2 || !ck_json_uint(rows, &beside->tile[0]) ||
	    !ck_json_uint(ck_json_next(size, rows), &beside->tile[1]))
		beside->tile[0] = beside->tile[1] = 0;
}

/* One shard, given alone, may hold FP8 weights and none of their scales. */
static int look_for_scales_in_index(ck_linker *link, ck_error *err)
{
	const ck_json *index;
	if (load_neighbour(link, "model.safetensors.index.json", &index, err) < 0)
		return -1;
	const ck_json *map = ck_json_get(index, "weight_map");
	for (const ck_json *entry = NULL; !link->beside.scaled && (entry = ck_json_next(map, entry));)
		link->beside.scaled = ck_is_named_as_fp8_scale(ck_json_key(entry, NULL));
	return 0;
}

int ck_look_beside(ck_linker *link, ck_error *err)
{
	ck_settings_beside *beside = &link->beside;
	const char *path = link->file->name, *format = link->file->format->name, *slash = strrchr(path, '/');
	const size_t length = slash ? (size_t)(slash + 1 - path) : 0;
	/* A file of these formats that lies beside a config.json was converted from the checkpoint that it describes.
	 */
	const bool described =
		strcmp(format, "stream") != 0 && strcmp(format, "gguf") != 0 && strcmp(format, "onnx") != 0;
	if (described && beside->folder && strlen(beside->folder) == length &&
	    memcmp(beside->folder, path, length) == 0)
		return 0;
	ck_map_free(&beside->keys);
	*beside = (ck_settings_beside){ .method = "" };
	if (!described || !is_regular_file(path))
		return 0;
	if (!(beside->folder = ck_copy(&link->temporary, path, length, err)) || find_settings(link, err) < 0)
		return -1;
	read_tile(beside);
	return beside->scaled || link->scaled ? 0 : look_for_scales_in_index(link, err);
}

const char *ck_foreign_variant(ck_linker *link, const ck_tensor *codes)
{
	if (ck_method_is(link, "compressed-tensors") &&
	    ck_json_count(ck_json_get(link->beside.settings, "transform_config")))
		return "transform_config";
	if (ck_method_is(link, "modelopt") && ck_ends_with(codes->name, "weight") &&
	    ck_find_relative(link, codes, "weight", "pre_quant_scale"))
		return "pre_quant_scale";
	return NULL;
}
