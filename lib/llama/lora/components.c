/* An image model's adapter has no adapter_config.json, and starts each name with the component that it is for. */
#include "adapter.h"
#include "base/bytes.h"
#include "base/text.h"

#define SETTINGS_KEY "lora_adapter_metadata"

/* kohya's end in an underscore. */
static const struct {
	const char *text;
	lora_component component;
} prefixes[] = {
	{ "unet.", LORA_DENOISER },
	{ "transformer.", LORA_DENOISER },
	{ "diffusion_model.", LORA_DENOISER },
	{ "lora_unet_", LORA_DENOISER },
	{ "lora_transformer_", LORA_DENOISER },
	{ "text_encoder.", LORA_TEXT_ENCODER },
	{ "lora_te_", LORA_TEXT_ENCODER },
	{ "lora_te1_", LORA_TEXT_ENCODER },
	{ "text_encoder_2.", LORA_TEXT_ENCODER_2 },
	{ "lora_te2_", LORA_TEXT_ENCODER_2 },
	{ "text_encoder_3.", LORA_TEXT_ENCODER_3 },
	{ "lora_te3_", LORA_TEXT_ENCODER_3 },
};

const char *lora_component_name(size_t component)
{
	static const char *const names[] = { "unet", "text_encoder", "text_encoder_2", "text_encoder_3" };
	return component < CK_COUNT(names) ? names[component] : NULL;
}

lora_component lora_component_named(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(prefixes); i++)
		if (ck_starts_with(prefixes[i].text, name) && strcmp(prefixes[i].text + strlen(name), ".") == 0)
			return prefixes[i].component;
	return LORA_COMPONENTS;
}

const char *lora_split_component(const char *name, lora_component *component)
{
	for (size_t i = 0; i < CK_COUNT(prefixes); i++)
		if (ck_starts_with(name, prefixes[i].text)) {
			*component = prefixes[i].component;
			return name + strlen(prefixes[i].text);
		}
	*component = LORA_COMPONENTS;
	return name;
}

/* The keys are those of adapter_config.json, each after its component's prefix. */
int lora_read_component_configs(lora_adapter *lora, ck_model *file, ck_error *err)
{
	const char *text;
	size_t size;
	if (!ck_value_string(ck_meta_get(ck_model_meta(file), SETTINGS_KEY), &text, &size))
		return 0;
	char *copy = ck_copy(&lora->arena, text, size, err);
	const ck_json *root = copy ? ck_json_parse(&lora->arena, copy, size, CK_JSON_PYTHON, err) : NULL;
	if (!root)
		return ck_context(err, SETTINGS_KEY);
	if (ck_json_type_of(root) != CK_JSON_OBJECT)
		return ck_fail(err, SETTINGS_KEY " is not an object");
	for (const ck_json *member = NULL; (member = ck_json_next(root, member));) {
		lora_component component;
		const char *key = ck_json_key(member, NULL), *rest = lora_split_component(key, &component);
		lora_config *config =
			&lora->component_configs[component == LORA_COMPONENTS ? LORA_DENOISER : component];
		if (config->stated)
			continue;
		const char *prefix = ck_copy(&lora->arena, key, (size_t)(rest - key), err);
		if (!prefix || lora_config_read(config, &lora->arena, root, prefix, err) < 0)
			return ck_context(err, SETTINGS_KEY);
	}
	return 0;
}
