/* An adapter's settings, as PEFT writes them. */
#ifndef CK_LORA_CONFIG_H
#define CK_LORA_CONFIG_H

#include "codec/json.h"

/* A number, and its exceptions by module name. */
typedef struct patterned {
	double usual;
	struct pattern_index *exceptions; /* NULL if there are none */
} patterned;

typedef struct lora_config {
	bool stated; /* an image model's adapter may have no settings */
	patterned rank, alpha;
	bool rank_stabilized, fan_in_fan_out, keeps_tying, causal, has_magnitudes;
	const ck_json *modules_to_save, *target_parameters, *trainable_tokens;
} lora_config;

/* Refuses, by name, every setting under which the factors do not simply add to the weights. diffusers puts a
 * component's name and a dot before each key: that is `prefix`. */
int lora_config_read(lora_config *config, ck_arena *arena, const ck_json *root, const char *prefix, ck_error *err)
	CK_MUST_USE;
/* Whether the tensor belongs to a module that was trained whole. */
bool lora_config_saves(const lora_config *config, const char *tensor);
/* The list of the module's rows that trainable_token_indices names; NULL if there is none. */
const ck_json *lora_config_tokens(const lora_config *config, const char *module);
/* PEFT wraps a module once for each of its target_parameters, and saves the factors under the module's name, with
 * ".base_layer" `depth` times. Sets `*parameter` to the one meant, or to NULL for an ordinary layer. */
int lora_config_parameter(const lora_config *config, const char *module, size_t depth, const char **parameter,
                          ck_error *err) CK_MUST_USE;

/* pattern.c. `object` maps Python regular expressions to numbers; it may be absent. */
int patterned_read(patterned *number, ck_arena *arena, const ck_json *object, ck_error *err) CK_MUST_USE;
/* NaN if memory runs out. */
double patterned_value(const patterned *number, const char *module);

#endif
