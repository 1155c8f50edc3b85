#include "adapter.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"

#define WRAPPER "base_model.model."
#define ORIGINAL ".original_module."

typedef enum part { FACTOR_A, FACTOR_B, BIAS } part;

/* ".default" is in the names of a state dict that was saved without save_pretrained. */
static const struct ending {
	const char *text;
	part part;
	bool is_embedding;
} endings[] = {
	{ ".lora_A.weight", FACTOR_A, false },   { ".lora_A.default.weight", FACTOR_A, false },
	{ ".lora_B.weight", FACTOR_B, false },   { ".lora_B.default.weight", FACTOR_B, false },
	{ ".lora_B.bias", BIAS, false },         { ".lora_B.default.bias", BIAS, false },
	{ ".lora_embedding_A", FACTOR_A, true }, { ".lora_embedding_A.default", FACTOR_A, true },
	{ ".lora_embedding_B", FACTOR_B, true }, { ".lora_embedding_B.default", FACTOR_B, true },
};

/* What PEFT's wrappers add within the name of a tensor that is saved whole. */
static const char *const wrapper_parts[] = { ".base_layer.", ".modules_to_save.default.", ".modules_to_save.",
	                                     ORIGINAL };

change *adapter_find(const adapter *lora, const char *name)
{
	size_t index;
	return ck_map_get(&lora->names, name, strlen(name), &index) ? &lora->changes[index] : NULL;
}

bool same_shape(const ck_tensor *a, const ck_tensor *b)
{
	return ck_tensor_rank(a) == ck_tensor_rank(b) &&
	       memcmp(ck_tensor_shape(a), ck_tensor_shape(b), ck_tensor_rank(a) * sizeof(uint64_t)) == 0;
}

int same_bytes(const ck_tensor *a, const ck_tensor *b, ck_error *err)
{
	static char first[1 << 16], second[sizeof first];
	if (ck_tensor_dtype(a) != ck_tensor_dtype(b) || !same_shape(a, b))
		return 0;
	for (uint64_t at = 0; at < ck_tensor_bytes(a); at += sizeof first) {
		size_t size = ck_min(sizeof first, ck_tensor_bytes(a) - at);
		if (ck_tensor_read(a, at, size, first, err) < 0 || ck_tensor_read(b, at, size, second, err) < 0)
			return -1;
		if (memcmp(first, second, size) != 0)
			return 0;
	}
	return 1;
}

static change *change_named(adapter *lora, const char *name, ck_error *err)
{
	int added = name ? ck_map_add(&lora->names, name, strlen(name), lora->count, err) : -1;
	if (added > 0)
		lora->changes[lora->count++].name = name;
	return added < 0 ? NULL : adapter_find(lora, name);
}

static int fill(const ck_tensor **slot, const ck_tensor *tensor, ck_error *err)
{
	if (*slot)
		return ck_fail(err, "stands for the same thing as '%s'", ck_tensor_name(*slot));
	*slot = tensor;
	return 0;
}

static int add_factor(adapter *lora, const char *name, const struct ending *ending, const ck_tensor *tensor,
                      ck_error *err)
{
	const char *module = ck_copy(&lora->arena, name, strlen(name) - strlen(ending->text), err);
	const char *field = ending->part == BIAS ? "bias" : "weight";
	change *owner = module ? change_named(lora, ck_print(&lora->arena, err, "%s.%s", module, field), err) : NULL;
	if (!owner)
		return -1;
	if (owner->module && owner->is_embedding != ending->is_embedding)
		return ck_fail(err, "its module has the factors of both a layer and an embedding");
	owner->module = module;
	owner->is_embedding = ending->is_embedding;
	return fill(ending->part == FACTOR_A   ? &owner->a
	            : ending->part == FACTOR_B ? &owner->b
	                                       : &owner->bias,
	            tensor, err);
}

static int add_saved(adapter *lora, const char *name, const ck_tensor *tensor, ck_error *err)
{
	if (strstr(name, "lora_magnitude_vector"))
		return ck_fail(err, "cannot merge DoRA");
	if (strstr(name, ".lora_"))
		return ck_fail(err, "cannot merge this kind of LoRA tensor");
	char *plain = ck_copy(&lora->arena, name, strlen(name), err);
	for (size_t i = 0; plain && i < CK_COUNT(wrapper_parts); i++) {
		char *at = strstr(plain, wrapper_parts[i]);
		if (at) {
			const char *rest = at + strlen(wrapper_parts[i]);
			memmove(at + 1, rest, strlen(rest) + 1);
		}
	}
	change *owner = change_named(lora, plain, err);
	if (!owner)
		return -1;
	if (strstr(name, ORIGINAL))
		return fill(&owner->original, tensor, err);
	/* PEFT saves a resized module under two names. */
	int repeated = owner->saved ? same_bytes(owner->saved, tensor, err) : 0;
	return repeated ? (repeated < 0 ? -1 : 0) : fill(&owner->saved, tensor, err);
}

static int add_tensor(adapter *lora, const ck_tensor *tensor, ck_error *err)
{
	const char *name = ck_tensor_name(tensor);
	if (ck_starts_with(name, WRAPPER))
		name += strlen(WRAPPER);
	for (size_t i = 0; i < CK_COUNT(endings); i++)
		if (ck_ends_with(name, endings[i].text))
			return add_factor(lora, name, &endings[i], tensor, err);
	return add_saved(lora, name, tensor, err);
}

static int set_scale(const adapter *lora, change *update, double strength, ck_error *err)
{
	if (!update->a != !update->b)
		return ck_fail(err, "has lora_%s", update->a ? "A but no lora_B" : "B but no lora_A");
	double rank = patterned_value(&lora->config.rank, update->module);
	if (update->a && (ck_tensor_rank(update->a) < 2 || ck_tensor_rank(update->b) < 2))
		return ck_fail(err, "its factors are not matrices");
	if (update->a && (double)ck_tensor_shape(update->a)[0] != rank)
		return ck_fail(err, "has rank %" PRIu64 ", but adapter_config.json says %g",
		               ck_tensor_shape(update->a)[0], rank);
	double alpha = patterned_value(&lora->config.alpha, update->module);
	update->scale = (float)(strength * alpha / (lora->config.rank_stabilized ? sqrt(rank) : rank));
	return 0;
}

static int read_changes(adapter *lora, const ck_model *file, double strength, ck_error *err)
{
	size_t count = ck_model_count(file);
	if (!count)
		return ck_fail(err, "has no tensors");
	if (!(lora->changes = ck_alloc(&lora->arena, count + 1, sizeof *lora->changes, err)))
		return -1;
	for (size_t i = 0; i < count; i++)
		if (add_tensor(lora, ck_model_tensor(file, i), err) < 0)
			return ck_context(err, "tensor '%s'", ck_tensor_name(ck_model_tensor(file, i)));
	for (change *update = lora->changes; update < lora->changes + lora->count; update++) {
		update->saved = update->saved ? update->saved : update->original;
		if (update->module && set_scale(lora, update, strength, err) < 0)
			return ck_context(err, "module '%s'", update->module);
	}
	return 0;
}

/* Sets `lora->path` and `lora->folder`, and returns the path of the configuration. */
static const char *find_files(adapter *lora, const char *path, ck_error *err)
{
	static const char *const names[] = { "adapter_model.safetensors", "adapter_model.bin" };
	struct stat status;
	if (stat(path, &status) < 0) {
		ck_error_set_errno(err, "%s", path);
		return NULL;
	}
	const char *slash = strrchr(path, '/');
	if (!S_ISDIR(status.st_mode)) {
		lora->path = path;
		if (!(lora->folder = slash ? ck_copy(&lora->arena, path, (size_t)(slash + 1 - path), err) : "."))
			return NULL;
		return ck_print(&lora->arena, err, "%.*sadapter_config.json", slash ? (int)(slash + 1 - path) : 0,
		                path);
	}
	lora->folder = path;
	const char *separator = slash && !slash[1] ? "" : "/";
	for (size_t i = 0; i < CK_COUNT(names); i++) {
		if (!(lora->path = ck_print(&lora->arena, err, "%s%s%s", path, separator, names[i])))
			return NULL;
		if (access(lora->path, F_OK) == 0)
			return ck_print(&lora->arena, err, "%s%sadapter_config.json", path, separator);
	}
	ck_error_set(err, CK_ERROR_FAILED, "%s: not a PEFT adapter: it has neither %s nor %s", path, names[0],
	             names[1]);
	return NULL;
}

int adapter_load(adapter *lora, ck_model *model, const char *path, double strength, ck_error *err)
{
	const char *config_path = find_files(lora, path, err);
	if (!config_path || config_load(&lora->config, &lora->arena, config_path, err) < 0)
		return -1;
	const ck_model *file = cli_open_beside(model, lora->path, err);
	if (!file)
		return -1;
	return read_changes(lora, file, strength, err) < 0 ? ck_context(err, "%s", lora->path) : 0;
}

void adapter_free(adapter *lora)
{
	ck_map_free(&lora->names);
	ck_arena_free(&lora->arena);
}
