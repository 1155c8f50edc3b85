#include "config.h"

#include <math.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"

static const struct {
	const char *key, *what;
} unmergeable[] = {
	{ "use_dora", "DoRA" },
	{ "use_qalora", "QA-LoRA" },
	{ "use_bdlora", "block-diagonal LoRA" },
	{ "alora_invocation_tokens", "activated LoRA, which applies to only some tokens" },
	{ "arrow_config", "Arrow routing" },
	{ "kasa_config", "KaSA" },
	{ "monteclora_config", "MonteCLoRA" },
	{ "layer_replication", "replicated layers" },
	{ "target_parameters", "LoRA on bare parameters" },
	{ "trainable_token_indices", "trainable tokens" },
};

/* The initializations that leave the base weights as they were. */
static const char *const harmless_starts[] = { "gaussian", "eva", "orthogonal" };

/* As Python's bool() has it. */
static bool is_set(const ck_json *node)
{
	bool flag;
	if (ck_json_bool(node, &flag))
		return flag;
	ck_json_type type = ck_json_type_of(node);
	return type == CK_JSON_ARRAY || type == CK_JSON_OBJECT ? ck_json_count(node) > 0 : type > CK_JSON_NULL;
}

static int check_method(const ck_json *root, ck_error *err)
{
	const char *method = ck_json_string(ck_json_get(root, "peft_type"), &(size_t){ 0 });
	if (!method)
		return ck_fail(err, "has no peft_type, so it is not a PEFT adapter's configuration");
	if (strcasecmp(method, "LORA") != 0)
		return ck_fail(err, "cannot merge a %s adapter, only LORA", method);
	for (size_t i = 0; i < CK_COUNT(unmergeable); i++)
		if (is_set(ck_json_get(root, unmergeable[i].key)))
			return ck_fail(err, "cannot merge %s (%s)", unmergeable[i].what, unmergeable[i].key);

	const char *start = ck_json_string(ck_json_get(root, "init_lora_weights"), &(size_t){ 0 });
	for (size_t i = 0; start && i < CK_COUNT(harmless_starts); i++)
		if (strcasecmp(start, harmless_starts[i]) == 0)
			return 0;
	if (start)
		return ck_fail(
			err,
			"cannot merge an adapter with init_lora_weights '%s', which may have changed the base weights; "
			"save it with path_initial_model_for_weight_conversion",
			start);
	return 0;
}

static int read_number(patterned *number, ck_arena *arena, const ck_json *root, const char *key, const char *exceptions,
                       ck_error *err)
{
	if (!ck_json_float(ck_json_get(root, key), &number->usual) || !isfinite(number->usual))
		return ck_fail(err, "%s is missing, or not a number", key);
	return patterned_read(number, arena, ck_json_get(root, exceptions), err) < 0 ? ck_context(err, "%s", exceptions)
	                                                                             : 0;
}

static int read_flag(bool *flag, const ck_json *root, const char *key, ck_error *err)
{
	const ck_json *node = ck_json_get(root, key);
	if (ck_json_type_of(node) > CK_JSON_NULL && !ck_json_bool(node, flag))
		return ck_fail(err, "%s is neither true nor false", key);
	return 0;
}

int config_load(lora_config *config, ck_arena *arena, const char *path, ck_error *err)
{
	const ck_json *root = ck_json_load(arena, path, err);
	if (!root)
		return -1;
	cli_depends_on(path);
	if (check_method(root, err) < 0 || read_number(&config->rank, arena, root, "r", "rank_pattern", err) < 0 ||
	    read_number(&config->alpha, arena, root, "lora_alpha", "alpha_pattern", err) < 0 ||
	    read_flag(&config->rank_stabilized, root, "use_rslora", err) < 0 ||
	    read_flag(&config->fan_in_fan_out, root, "fan_in_fan_out", err) < 0 ||
	    read_flag(&config->keeps_tying, root, "ensure_weight_tying", err) < 0)
		return ck_context(err, "%s", path);
	const char *task = ck_json_string(ck_json_get(root, "task_type"), &(size_t){ 0 });
	config->causal = task && strcmp(task, "CAUSAL_LM") == 0;
	config->modules_to_save = ck_json_get(root, "modules_to_save");
	return 0;
}

bool config_saves(const lora_config *config, const char *tensor)
{
	for (const ck_json *item = NULL; (item = ck_json_next(config->modules_to_save, item));) {
		size_t size;
		const char *module = ck_json_string(item, &size);
		for (const char *at = tensor; module && *module && (at = strstr(at, module)); at++)
			if (at[strlen(module)] == '.')
				return true;
	}
	return false;
}
