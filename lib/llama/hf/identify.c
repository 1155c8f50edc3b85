/* Tells which architecture config.json describes, and whether llama.cpp runs that as it is set up. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "cli/cli.h"
#include "job.h"

/* Multimodal models that run their language model unchanged, and its type where text_config names none. */
static const struct {
	const char *types, *text_type;
} wrappers[] = {
	{ "gemma3", "gemma3_text" },
	{ "qwen3_5", "qwen3_5_text" },
	{ "qwen3_5_moe", "qwen3_5_moe_text" },
	{ "mistral3", "mistral" },
	{ "llava llava_next llava_next_video idefics3 smolvlm voxtral", "llama" },
	{ "llava_onevision internvl qwen2_audio", "qwen2" },
};

const char *hf_class_name(const hf_job *job)
{
	return ck_json_string(ck_json_next(ck_json_get(job->config, "architectures"), NULL), NULL);
}

/* "Qwen2ForCausalLM" is of the class Qwen2, and "Qwen2MoeForCausalLM" is not. FSDP prefixes the classes it wraps. */
static bool is_of_class(const char *name, const hf_architecture *architecture)
{
	size_t size = strlen(architecture->class);
	name += ck_starts_with(name, "FSDP") ? strlen("FSDP") : 0;
	return strncasecmp(name, architecture->class, size) == 0 &&
	       (ck_starts_with(name + size, "For") || hf_is_among(name + size, "Model TextModel LMHeadModel"));
}

/* Lifts text_config out of a wrapper, and returns the type of the language model; NULL if only its class tells. */
static const char *unwrap(hf_job *job, const char *type)
{
	const ck_json *inner = hf_member(job->config, "text_config");
	for (size_t i = 0; type && i < CK_COUNT(wrappers); i++) {
		if (!hf_is_among(type, wrappers[i].types))
			continue;
		if (!inner && hf_class_name(job) && ck_ends_with(hf_class_name(job), "ForCausalLM"))
			return NULL;
		if (ck_json_type_of(inner) != CK_JSON_OBJECT)
			hf_refuse(job, "a %s needs the object text_config", type);
		job->wrapper = job->config;
		job->config = inner;
		return hf_text(inner, "model_type", wrappers[i].text_type);
	}
	return type;
}

/* Another class may compute anything from the same tensors. transformers runs it only if the folder has its code. */
static void check_class(hf_job *job, const char *class)
{
	const char *usual = job->architecture->class;
	if (!class || is_of_class(class, job->architecture))
		return;
	if (hf_member(job->config, "auto_map"))
		hf_refuse(job, "unsupported architecture '%s': it is the folder's own code (auto_map), not %s's", class,
		          usual);
	else
		cli_warn("%s: names the class %s, but is converted as %s, which its model_type means", job->config_path,
		         class, usual);
}

static void pick_architecture(hf_job *job)
{
	const char *type = unwrap(job, hf_text(job->config, "model_type", NULL)), *class = hf_class_name(job);
	const hf_architecture *known;
	if (!type && !class) {
		hf_refuse(job, "has neither model_type nor architectures");
		return;
	}
	for (size_t i = 0; (known = hf_architecture_at(i)); i++)
		if (type ? strcmp(type, known->type) == 0 : is_of_class(class, known))
			break;
	job->architecture = known;
	if (!known && type && class)
		hf_refuse(job, "unsupported architecture '%s' (%s); ck-hf --list names the supported", type, class);
	else if (!known)
		hf_refuse(job, "unsupported architecture '%s'; ck-hf --list names the supported", type ? type : class);
	else
		check_class(job, class);
}

static const char *as_word(const ck_json *value, char number_text[static 32])
{
	double number = 0;
	if (ck_json_type_of(value) == CK_JSON_STRING)
		return ck_json_string(value, NULL);
	if (ck_json_type_of(value) == CK_JSON_BOOL)
		return hf_is_true(value) ? "true" : "false";
	if (ck_json_float(value, &number)) {
		(void)snprintf(number_text, 32, "%g", number);
		return number_text;
	}
	return !value ? "null" : ck_json_count(value) ? "[...]" : "[]";
}

static void check_fixed(hf_job *job)
{
	if (ck_json_count(hf_member(job->config, "per_layer_config")))
		hf_refuse(job, "has per_layer_config, but llama.cpp gives every layer of %s the same settings",
		          job->architecture->name);
	for (const hf_fixed *fixed = job->architecture->fixed; fixed->key; fixed++) {
		char number_text[32];
		const char *word = as_word(hf_setting(job, fixed->key), number_text);
		bool stated = ck_json_get(job->config, fixed->key) || ck_json_get(job->defaults, fixed->key);
		const char *quote = ck_json_string(hf_setting(job, fixed->key), NULL) ? "'" : "";
		if (stated && !hf_is_among(word, fixed->values))
			hf_refuse(job, "%s is %s%s%s, but llama.cpp runs %s only with %.*s", fixed->key, quote, word,
			          quote, job->architecture->name, (int)strcspn(fixed->values, " "), fixed->values);
	}
}

static void load_defaults(hf_job *job)
{
	size_t size = strlen(job->architecture->defaults);
	char *text = ck_copy(&job->arena, job->architecture->defaults, size, job->err);
	job->defaults = text ? ck_json_parse(&job->arena, text, size, CK_JSON_STRICT, job->err) : NULL;
	job->failed = !job->defaults;
}

void hf_open_config(hf_job *job)
{
	if (!(job->config_path = hf_find_file(job, "config.json"))) {
		bool adapter = hf_find_file(job, "adapter_config.json");
		hf_fail(job, job->folder, "has no config.json%s",
		        adapter ? ": it is an adapter, which ck-lora merges into its base" : "");
		return;
	}
	if (!(job->config = hf_load_json(job, job->config_path)))
		return;
	pick_architecture(job);
	hf_check_quantization(job, job->wrapper);
	hf_check_quantization(job, job->config);
	if (!job->failed)
		load_defaults(job);
	if (!job->failed)
		check_fixed(job);
}
