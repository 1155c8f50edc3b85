/* adapter_config.json, as PEFT writes it. */
#ifndef CK_LORA_CONFIG_H
#define CK_LORA_CONFIG_H

#include "codec/json.h"

/* A number, and its exceptions by module name. */
typedef struct patterned {
	double usual;
	struct pattern *patterns;
	size_t count;
} patterned;

typedef struct lora_config {
	patterned rank, alpha;
	bool rank_stabilized, fan_in_fan_out, keeps_tying, causal;
	const ck_json *modules_to_save;
} lora_config;

/* Refuses, by name, every setting under which adding the product of the factors would give the wrong model. */
int config_load(lora_config *config, ck_arena *arena, const char *path, ck_error *err) CK_MUST_USE;
/* Whether the tensor belongs to a module that was trained whole. */
bool config_saves(const lora_config *config, const char *tensor);

/* pattern.c. `object` maps Python regular expressions to numbers; it may be absent. */
int patterned_read(patterned *number, ck_arena *arena, const ck_json *object, ck_error *err) CK_MUST_USE;
double patterned_value(const patterned *number, const char *module);

#endif
