#include "config.h"

#include <math.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"

static const struct {
	const char *key, *what;
} refused[] = {
	{ "use_qalora", "QA-LoRA" },
	{ "use_bdlora", "block-diagonal LoRA" },
	{ "alora_invocation_tokens", "activated LoRA, which applies to only some tokens" },
	{ "arrow_config", "Arrow routing" },
	{ "kasa_config", "KaSA" },
	{ "monteclora_config", "MonteCLoRA" },
	{ "layer_replication", "replicated layers" },
};

/* Of the keys that look like a variant's, those that are read here, or that only bear on training. */
static const char *const known_variants[] = { "use_dora",       "use_rslora",     "velora_config", "eva_config",
	                                      "corda_config",   "astra_config",   "loftq_config",  "lora_ga_config",
	                                      "runtime_config", "megatron_config" };

/* The initializations that leave the base weights as they were. */
static const char *const harmless_starts[] = { "gaussian", "eva", "orthogonal", "mica", "nora" };

/* In the order in which transformers' modules declare them, which is that of PEFT's wrapping. */
static const char *const expert_parameters[] = { "gate_up_proj", "gate_up_proj_bias", "gate_proj",
	                                         "up_proj",      "down_proj",         "down_proj_bias" };

typedef struct settings {
	const ck_json *root;
	const char *prefix;
} settings;

static const ck_json *get(settings from, const char *key)
{
	const ck_json *found = NULL;
	for (const ck_json *member = NULL; (member = ck_json_next(from.root, member));) {
		const char *name = ck_json_key(member, NULL);
		if (ck_starts_with(name, from.prefix) && strcmp(name + strlen(from.prefix), key) == 0)
			found = member;
	}
	return found;
}

/* As Python's bool() has it. */
static bool is_set(const ck_json *node)
{
	bool flag;
	if (ck_json_bool(node, &flag))
		return flag;
	ck_json_type type = ck_json_type_of(node);
	return type == CK_JSON_ARRAY || type == CK_JSON_OBJECT ? ck_json_count(node) > 0 : type > CK_JSON_NULL;
}

/* `count` if it is not there. */
static size_t place_in(const char *const *list, size_t count, const char *text)
{
	size_t place = 0;
	while (place < count && strcasecmp(list[place], text) != 0)
		place++;
	return place;
}
#define IS_IN(list, text) (place_in(list, CK_COUNT(list), text) < CK_COUNT(list))

/* PEFT turns each variant on with a key named use_NAME or NAME_config. */
static int check_newer_variants(settings from, ck_error *err)
{
	for (const ck_json *member = NULL; (member = ck_json_next(from.root, member));) {
		const char *key = ck_json_key(member, NULL);
		if (!ck_starts_with(key, from.prefix) || !is_set(member))
			continue;
		key += strlen(from.prefix);
		if ((ck_starts_with(key, "use_") || ck_ends_with(key, "_config")) && !IS_IN(known_variants, key))
			return ck_fail(
				err,
				"sets %s, a variant of LoRA that ck does not know; if it only bears on training, "
				"remove it",
				key);
	}
	return 0;
}

static int check_method(settings from, ck_error *err)
{
	const char *method = ck_json_string(get(from, "peft_type"), NULL);
	if (!method && !*from.prefix)
		return ck_fail(err, "has no peft_type, so it is not a PEFT adapter's configuration");
	if (method && strcasecmp(method, "LORA") != 0)
		return ck_fail(err, "cannot use a %s adapter, only LORA", method);
	for (size_t i = 0; i < CK_COUNT(refused); i++)
		if (is_set(get(from, refused[i].key)))
			return ck_fail(err, "cannot use %s (%s)", refused[i].what, refused[i].key);

	const char *start = ck_json_string(get(from, "init_lora_weights"), NULL);
	if (start && !IS_IN(harmless_starts, start))
		return ck_fail(err,
		               "cannot use an adapter with init_lora_weights '%s', which may have changed the base "
		               "weights; save it with path_initial_model_for_weight_conversion",
		               start);
	return check_newer_variants(from, err);
}

static int read_number(patterned *number, ck_arena *arena, settings from, const char *key, const char *exceptions,
                       ck_error *err)
{
	if (!ck_json_float(get(from, key), &number->usual) || !isfinite(number->usual))
		return ck_fail(err, "%s is missing, or not a number", key);
	return patterned_read(number, arena, get(from, exceptions), err) < 0 ? ck_context(err, "%s", exceptions) : 0;
}

static int read_flag(bool *flag, settings from, const char *key, ck_error *err)
{
	const ck_json *node = get(from, key);
	if (ck_json_type_of(node) > CK_JSON_NULL && !ck_json_bool(node, flag))
		return ck_fail(err, "%s is neither true nor false", key);
	return 0;
}

int lora_config_read(lora_config *config, ck_arena *arena, const ck_json *root, const char *prefix, ck_error *err)
{
	const settings from = { ck_json_type_of(root) == CK_JSON_OBJECT ? root : NULL, prefix };
	if (check_method(from, err) < 0 || read_number(&config->rank, arena, from, "r", "rank_pattern", err) < 0 ||
	    read_number(&config->alpha, arena, from, "lora_alpha", "alpha_pattern", err) < 0 ||
	    read_flag(&config->rank_stabilized, from, "use_rslora", err) < 0 ||
	    read_flag(&config->has_magnitudes, from, "use_dora", err) < 0 ||
	    read_flag(&config->fan_in_fan_out, from, "fan_in_fan_out", err) < 0 ||
	    read_flag(&config->keeps_tying, from, "ensure_weight_tying", err) < 0)
		return -1;
	const char *task = ck_json_string(get(from, "task_type"), NULL);
	config->stated = true;
	config->causal = task && strcmp(task, "CAUSAL_LM") == 0;
	config->modules_to_save = get(from, "modules_to_save");
	config->target_parameters = get(from, "target_parameters");
	config->trainable_tokens = get(from, "trainable_token_indices");
	return 0;
}

bool lora_config_saves(const lora_config *config, const char *tensor)
{
	for (const ck_json *item = NULL; (item = ck_json_next(config->modules_to_save, item));) {
		const char *module = ck_json_string(item, NULL);
		for (const char *at = tensor; module && *module && (at = strstr(at, module)); at++)
			if (at[strlen(module)] == '.')
				return true;
	}
	return false;
}

const ck_json *lora_config_tokens(const lora_config *config, const char *module)
{
	if (ck_json_type_of(config->trainable_tokens) != CK_JSON_OBJECT)
		return config->trainable_tokens;
	for (const ck_json *member = NULL; (member = ck_json_next(config->trainable_tokens, member));)
		if (ck_ends_with(module, ck_json_key(member, NULL)))
			return member;
	return NULL;
}

/* The parameter that an entry of target_parameters names in `module`, or NULL. An entry without a dot could be in any
 * module: only experts hold their matrices so, and a wrong guess finds no such tensor in the base. */
static const char *parameter_in(const char *module, const char *entry)
{
	const char *dot = strrchr(entry, '.');
	if (!dot)
		return ck_ends_with(module, "experts") || strcmp(entry, "weight") == 0 ? entry : NULL;
	size_t size = (size_t)(dot - entry), length = strlen(module);
	bool fits = size == length || (size < length && module[length - size - 1] == '.');
	return fits && memcmp(module + length - size, entry, size) == 0 ? dot + 1 : NULL;
}

int lora_config_parameter(const lora_config *config, const char *module, size_t depth, const char **parameter,
                          ck_error *err)
{
	enum { KNOWN = CK_COUNT(expert_parameters) };
	const char *found[KNOWN + 1] = { 0 };
	size_t count = 0;
	for (const ck_json *item = NULL; (item = ck_json_next(config->target_parameters, item));) {
		const char *entry = ck_json_string(item, NULL), *name = entry ? parameter_in(module, entry) : NULL;
		size_t place = name ? place_in(expert_parameters, KNOWN, name) : 0;
		if (name && (!found[place] || strcmp(found[place], name) != 0)) {
			found[place] = name;
			count++;
		}
	}
	if (found[KNOWN] && count > 1)
		return ck_fail(err, "cannot tell whether it is for '%s' or another of its module's target_parameters",
		               found[KNOWN]);
	*parameter = NULL;
	for (size_t place = KNOWN + 1, outer = 0; place--;)
		if (found[place] && outer++ == depth)
			*parameter = found[place];
	return depth && !*parameter ? ck_fail(err, "target_parameters names nothing that it could be for") : 0;
}
