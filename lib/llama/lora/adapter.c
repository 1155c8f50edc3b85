/* Tells from each tensor's name what it does, and to which of the base's. */
#include "adapter.h"

#include <math.h>

#include "base/bytes.h"
#include "base/text.h"

#define WRAPPER "base_model.model."
#define INNER ".base_layer"
#define ORIGINAL ".original_module."

typedef enum role { FACTOR_A, FACTOR_B, BIAS, MAGNITUDE, ALPHA, ROWS, UNUSED } role;

typedef struct ending {
	const char *text;
	role role;
	bool is_embedding, only_for_images;
} ending;

static const ending endings[] = {
	{ .text = ".lora_A.weight", .role = FACTOR_A },
	{ .text = ".lora_B.weight", .role = FACTOR_B },
	{ .text = ".lora_B.bias", .role = BIAS },
	{ .text = ".lora_embedding_A", .role = FACTOR_A, .is_embedding = true },
	{ .text = ".lora_embedding_B", .role = FACTOR_B, .is_embedding = true },
	{ .text = ".lora_magnitude_vector", .role = MAGNITUDE },
	{ .text = ".lora_magnitude_vector.weight", .role = MAGNITUDE },
	{ .text = ".token_adapter.trainable_tokens_delta", .role = ROWS },
	{ .text = ".lora_velora_embed", .role = UNUSED }, /* VeLoRA compresses activations for the backward pass */
	{ .text = ".lora_down.weight", .role = FACTOR_A, .only_for_images = true },
	{ .text = ".lora_up.weight", .role = FACTOR_B, .only_for_images = true },
	{ .text = ".alpha", .role = ALPHA, .only_for_images = true },
	/* diffusers, before it used PEFT */
	{ .text = ".lora.down.weight", .role = FACTOR_A, .only_for_images = true },
	{ .text = ".lora.up.weight", .role = FACTOR_B, .only_for_images = true },
	{ .text = ".lora_linear_layer.down.weight", .role = FACTOR_A, .only_for_images = true },
	{ .text = ".lora_linear_layer.up.weight", .role = FACTOR_B, .only_for_images = true },
};

/* LyCORIS's methods, which share kohya's layout. */
static const struct {
	const char *mark, *what;
} other_methods[] = {
	{ ".hada_", "LoHa" },
	{ ".lokr_", "LoKr" },
	{ ".lora_mid.", "a Tucker decomposition" },
	{ ".oft_", "OFT" },
	{ ".diff", "a full difference" },
	{ ".dora_scale", "LyCORIS's DoRA" },
};

/* What PEFT's wrappers add within the name of a tensor that is saved whole. */
static const char *const wrapper_parts[] = { ".token_adapter.", (INNER "."), ".modules_to_save.default.",
	                                     ".modules_to_save.", ORIGINAL };

static lora_change *find(const lora_adapter *lora, const char *name)
{
	size_t index;
	return ck_map_get(&lora->names, name, strlen(name), &index) ? &lora->changes[index] : NULL;
}

bool lora_same_shape(const ck_tensor *a, const ck_tensor *b)
{
	return ck_tensor_rank(a) == ck_tensor_rank(b) &&
	       memcmp(ck_tensor_shape(a), ck_tensor_shape(b), ck_tensor_rank(a) * sizeof(uint64_t)) == 0;
}

int lora_same_bytes(const ck_tensor *a, const ck_tensor *b, ck_error *err)
{
	static char first[1 << 16], second[sizeof first];
	if (ck_tensor_dtype(a) != ck_tensor_dtype(b) || !lora_same_shape(a, b))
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

static const lora_config *config_for(const lora_adapter *lora, lora_component component)
{
	return lora->is_for_images ? &lora->component_configs[component] : &lora->config;
}

static lora_change *change_named(lora_adapter *lora, lora_component component, const char *name, ck_error *err)
{
	const char *key = name && lora->is_for_images
	                          ? ck_print(&lora->arena, err, "%s.%s", lora_component_name(component), name)
	                          : name;
	int added = key ? ck_map_add(&lora->names, key, strlen(key), lora->count, err) : -1;
	if (added > 0)
		lora->changes[lora->count++] = (lora_change){ .name = name, .component = component };
	return added < 0 ? NULL : find(lora, key);
}

static int fill(const ck_tensor **slot, const ck_tensor *tensor, ck_error *err)
{
	if (*slot)
		return ck_fail(err, "stands for the same thing as '%s'", ck_tensor_name(*slot));
	*slot = tensor;
	return 0;
}

static void cut_out(char *at, size_t size)
{
	memmove(at, at + size, strlen(at + size) + 1);
}

static int add_to_module(lora_adapter *lora, lora_component component, char *module, const ending *end,
                         const ck_tensor *tensor, ck_error *err)
{
	const lora_config *config = config_for(lora, component);
	const char *parameter;
	size_t depth = 0;
	for (; ck_ends_with(module, INNER); depth++)
		module[strlen(module) - strlen(INNER)] = 0;
	if (lora_config_parameter(config, module, depth, &parameter, err) < 0)
		return -1;
	const char *field = parameter ? parameter : end->role == BIAS ? "bias" : "weight";
	lora_change *owner = change_named(lora, component, ck_print(&lora->arena, err, "%s.%s", module, field), err);
	if (!owner)
		return -1;
	if (end->role == ROWS) {
		owner->row_numbers = lora_config_tokens(config, module);
		return fill(&owner->rows, tensor, err);
	}
	if (end->role == FACTOR_A || end->role == FACTOR_B) {
		if ((owner->a || owner->b) && owner->is_embedding != end->is_embedding)
			return ck_fail(err, "its module has the factors of both a layer and an embedding");
		owner->is_embedding = end->is_embedding;
	}
	owner->is_parameter = parameter;
	owner->module = parameter ? owner->name : module;
	const ck_tensor **slots[] = { [FACTOR_A] = &owner->a,
		                      [FACTOR_B] = &owner->b,
		                      [BIAS] = &owner->bias,
		                      [MAGNITUDE] = &owner->magnitude,
		                      [ALPHA] = &owner->alpha };
	return fill(slots[end->role], tensor, err);
}

static int add_saved(lora_adapter *lora, char *name, const ck_tensor *tensor, ck_error *err)
{
	for (size_t i = 0; lora->is_for_images && i < CK_COUNT(other_methods); i++)
		if (strstr(name, other_methods[i].mark))
			return ck_fail(err, "cannot use %s", other_methods[i].what);
	if (lora->is_for_images || strstr(name, ".lora_"))
		return ck_fail(err, "cannot use this kind of LoRA tensor");
	bool is_original = strstr(name, ORIGINAL);
	for (size_t i = 0; i < CK_COUNT(wrapper_parts); i++)
		for (char *at; (at = strstr(name, wrapper_parts[i]));)
			cut_out(at, strlen(wrapper_parts[i]) - 1);
	lora_change *owner = change_named(lora, LORA_DENOISER, name, err);
	if (!owner)
		return -1;
	if (is_original)
		return fill(&owner->original, tensor, err);
	/* PEFT saves a resized module under two names. */
	int repeated = owner->saved ? lora_same_bytes(owner->saved, tensor, err) : 0;
	return repeated ? (repeated < 0 ? -1 : 0) : fill(&owner->saved, tensor, err);
}

/* A state dict that was saved without save_pretrained has the adapter's name, last or before "weight" or "bias". */
static void drop_adapter_name(char *name)
{
	static const char *const ends[] = { ".default", ".default.weight", ".default.bias" };
	if (!strstr(name, ".lora_") && !strstr(name, ".token_adapter."))
		return;
	for (size_t i = 0; i < CK_COUNT(ends); i++)
		if (ck_ends_with(name, ends[i]))
			cut_out(name + strlen(name) - strlen(ends[i]), strlen(ends[0]));
}

static int add_tensor(lora_adapter *lora, const ck_tensor *tensor, ck_error *err)
{
	const char *stored = ck_tensor_name(tensor);
	lora_component component = LORA_DENOISER;
	if (lora->is_for_images) {
		stored = lora_split_component(stored, &component);
		component = component == LORA_COMPONENTS ? LORA_DENOISER : component;
	}
	if (lora->only && lora_component_named(lora->only) != component)
		return 0;
	stored += ck_starts_with(stored, WRAPPER) ? strlen(WRAPPER) : 0;
	char *name = ck_copy(&lora->arena, stored, strlen(stored), err);
	if (!name)
		return -1;
	drop_adapter_name(name);
	for (const ending *end = endings; end < endings + CK_COUNT(endings); end++) {
		if (!ck_ends_with(name, end->text) || (end->only_for_images && !lora->is_for_images))
			continue;
		name[strlen(name) - strlen(end->text)] = 0;
		return end->role == UNUSED ? 0 : add_to_module(lora, component, name, end, tensor, err);
	}
	return add_saved(lora, name, tensor, err);
}

bool lora_orient_stacks(lora_adapter *lora, const lora_change *stack, uint64_t rows, uint64_t columns)
{
	lora->stacks_transposed = ck_tensor_row_length(stack->a) != columns;
	return rows != columns;
}

static const ck_tensor *one_of(ck_model *model, const ck_tensor *stack, uint64_t expert, bool transposed, ck_error *err)
{
	const ck_tensor *one = ck_op_slice(model, stack, 0, expert, 1, err);
	one = ck_op_reshape(model, one, 2, ck_tensor_shape(stack) + 1, err);
	return transposed ? ck_op_permute(model, one, (const size_t[]){ 1, 0 }, err) : one;
}

int lora_expert_factors(const lora_adapter *lora, ck_model *model, const lora_change *stack, uint64_t expert,
                        const ck_tensor **a, const ck_tensor **b, ck_error *err)
{
	const bool transposed = lora->stacks_transposed;
	*a = one_of(model, transposed ? stack->b : stack->a, expert, transposed, err);
	*b = *a ? one_of(model, transposed ? stack->a : stack->b, expert, transposed, err) : NULL;
	return *b ? 0 : -1;
}

/* PEFT stores a stack's A as [(experts rank) inputs], but its B as [outputs (rank experts)]. */
static int part_experts(ck_model *file, lora_change *update, uint64_t rank, ck_error *err)
{
	const uint64_t *a = ck_tensor_shape(update->a), *b = ck_tensor_shape(update->b), experts = a[0] / rank;
	if (ck_tensor_rank(update->a) != 2 || ck_tensor_rank(update->b) != 2 || b[1] != a[0] || !a[1] || !b[0])
		return ck_fail(err, "its factors do not fit each other");
	update->experts = experts;
	update->a = ck_op_reshape(file, update->a, 3, (const uint64_t[]){ experts, rank, a[1] }, err);
	update->b = ck_op_reshape(file, update->b, 3, (const uint64_t[]){ b[0], rank, experts }, err);
	update->b = ck_op_permute(file, update->b, (const size_t[]){ 2, 0, 1 }, err);
	return update->a && update->b ? 0 : -1;
}

static int check_parts(const lora_config *config, const lora_change *update, ck_error *err)
{
	if (!update->a != !update->b)
		return ck_fail(err, "has lora_%s", update->a ? "A but no lora_B" : "B but no lora_A");
	if (!update->a && (update->magnitude || update->alpha))
		return ck_fail(err, "has %s but no factors", update->alpha ? "an alpha" : "DoRA's magnitudes");
	if (update->a && (ck_tensor_rank(update->a) < 2 || ck_tensor_rank(update->b) < 2))
		return ck_fail(err, "its factors are not matrices");
	if (update->a && config->stated && config->has_magnitudes != (update->magnitude != NULL))
		return ck_fail(err, "adapter_config.json has use_dora %s, but it has %sDoRA magnitudes",
		               update->magnitude ? "false" : "true", update->magnitude ? "" : "no ");
	if (update->alpha && ck_tensor_elements(update->alpha) != 1)
		return ck_fail(err, "its alpha is not one number");
	return 0;
}

/* kohya's scripts save an alpha as a float, or as whatever integer the user gave. */
static int read_alpha(const ck_tensor *tensor, double *alpha, ck_error *err)
{
	char bytes[8];
	float value;
	ck_dtype dtype = ck_tensor_dtype(tensor);
	if (dtype != CK_I64 && dtype != CK_I32) {
		if (ck_tensor_read_rows_f32(tensor, 0, 1, &value, err) < 0)
			return -1;
		*alpha = value;
		return 0;
	}
	if (ck_tensor_read(tensor, 0, ck_tensor_bytes(tensor), bytes, err) < 0)
		return -1;
	*alpha = dtype == CK_I64 ? (double)(int64_t)ck_load64(bytes) : (double)(int32_t)ck_load32(bytes);
	return 0;
}

/* Without settings the rank is what the factors have, and alpha is the same. */
static int set_scale(const lora_adapter *lora, ck_model *file, lora_change *update, ck_error *err)
{
	const lora_config *config = config_for(lora, update->component);
	if (check_parts(config, update, err) < 0)
		return -1;
	double rows = update->a ? (double)ck_tensor_shape(update->a)[0] : 1;
	double rank = config->stated ? patterned_value(&config->rank, update->module) : rows;
	double alpha = config->stated ? patterned_value(&config->alpha, update->module) : rank;
	if (update->alpha && read_alpha(update->alpha, &alpha, err) < 0)
		return -1;
	if (update->bias && !config->stated)
		return ck_fail(err, "has a bias, but no settings to scale it by");
	update->scale = (float)(lora->strength * alpha / (config->rank_stabilized ? sqrt(rank) : rank));
	if (!update->a || rows == rank)
		return isfinite(update->scale) ? 0 : ck_fail(err, "its scale is not finite");
	if (update->is_parameter && rank >= 1 && rank < rows && rank == floor(rank) && fmod(rows, rank) == 0)
		return part_experts(file, update, (uint64_t)rank, err);
	return ck_fail(err, "has rank %g, but adapter_config.json says %g", rows, rank);
}

int lora_read_changes(lora_adapter *lora, ck_model *file, ck_error *err)
{
	size_t count = ck_model_count(file);
	if (!(lora->changes = ck_alloc(&lora->arena, count + 1, sizeof *lora->changes, err)))
		return -1;
	for (size_t i = 0; i < count; i++)
		if (add_tensor(lora, ck_model_tensor(file, i), err) < 0)
			return ck_context(err, "tensor '%s'", ck_tensor_name(ck_model_tensor(file, i)));
	if (!lora->count)
		return ck_fail(err, "has no tensors%s%s", lora->only ? " for " : "", lora->only ? lora->only : "");
	for (lora_change *update = lora->changes; update < lora->changes + lora->count; update++) {
		update->saved = update->saved ? update->saved : update->original;
		if (update->module && set_scale(lora, file, update, err) < 0)
			return ck_context(err, "module '%s'", update->module);
	}
	return 0;
}
