/* Reading config.json as transformers does. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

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

const ck_json *hf_member(const ck_json *object, const char *key)
{
	const ck_json *value = ck_json_get(object, key);
	return ck_json_type_of(value) == CK_JSON_NULL ? NULL : value;
}

bool hf_is_true(const ck_json *value)
{
	bool truth;
	double number;
	return ck_json_bool(value, &truth) ? truth : ck_json_float(value, &number) && number != 0;
}

/* The key as this config spells it. */
static const char *spelling(const hf_job *job, const char *key)
{
	for (size_t i = 0; job->architecture->aliases[i][0]; i++) {
		const char *const *alias = job->architecture->aliases[i];
		if (strcmp(alias[0], key) == 0 && !ck_json_get(job->config, key) && ck_json_get(job->config, alias[1]))
			return alias[1];
	}
	return key;
}

const ck_json *hf_setting(const hf_job *job, const char *key)
{
	key = spelling(job, key);
	return hf_member(ck_json_get(job->config, key) ? job->config : job->defaults, key);
}

const ck_json *hf_class_setting(const hf_job *job, const char *key)
{
	return ck_json_get(job->defaults, key) ? hf_setting(job, key) : NULL;
}

double hf_as_number(hf_job *job, const ck_json *value, const char *key, double otherwise)
{
	double number = otherwise;
	if (!value && otherwise == 0)
		hf_refuse(job, "%s has no value", key);
	else if (value && !(ck_json_float(value, &number) && number >= FLT_MIN && number <= FLT_MAX))
		hf_refuse(job, "%s must be a positive number", key);
	return job->failed ? 1 : number;
}

uint64_t hf_as_count(hf_job *job, const ck_json *value, const char *key, uint64_t otherwise)
{
	double number = hf_as_number(job, value, key, (double)otherwise);
	if (number != floor(number) || number > INT32_MAX)
		hf_refuse(job, "%s must be a whole number below 2^31, but is %g", key, number);
	return job->failed ? 1 : (uint64_t)number;
}

double hf_number(hf_job *job, const char *key, double otherwise)
{
	return hf_as_number(job, hf_setting(job, key), spelling(job, key), otherwise);
}

uint64_t hf_count(hf_job *job, const char *key, uint64_t otherwise)
{
	return hf_as_count(job, hf_setting(job, key), spelling(job, key), otherwise);
}

static const char *text_member(const ck_json *object, const char *key)
{
	return ck_json_string(ck_json_get(object, key), NULL);
}

const char *hf_class_name(const hf_job *job)
{
	return ck_json_string(ck_json_next(ck_json_get(job->config, "architectures"), NULL), NULL);
}

/* "Qwen2ForCausalLM" is of the class Qwen2, and "Qwen2MoeForCausalLM" is not. */
static bool is_of_class(const char *name, const hf_architecture *architecture)
{
	size_t size = strlen(architecture->class);
	return strncasecmp(name, architecture->class, size) == 0 &&
	       hf_is_among(name + size, "Model TextModel ForCausalLM LMHeadModel ForMaskedLM ForPreTraining");
}

/* Lifts text_config out of a wrapper, and returns the type of the language model. */
static const char *unwrap(hf_job *job, const char *type)
{
	const ck_json *inner = hf_member(job->config, "text_config");
	for (size_t i = 0; type && inner && i < CK_COUNT(wrappers); i++) {
		if (!hf_is_among(type, wrappers[i].types))
			continue;
		if (ck_json_type_of(inner) != CK_JSON_OBJECT)
			hf_refuse(job, "text_config must be an object");
		job->wrapper = job->config;
		job->config = inner;
		return text_member(inner, "model_type") ? text_member(inner, "model_type") : wrappers[i].text_type;
	}
	return type;
}

static void pick_architecture(hf_job *job)
{
	const char *type = unwrap(job, text_member(job->config, "model_type")), *class = hf_class_name(job);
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
	else if (class && hf_member(job->config, "auto_map") && !is_of_class(class, known))
		hf_refuse(job, "unsupported architecture '%s': it is the folder's own code (auto_map), not %s's", class,
		          known->class);
}

static void refuse_quantized(hf_job *job, const ck_json *config)
{
	const ck_json *scheme = hf_member(config, "quantization_config");
	const char *method = text_member(scheme, "quant_method"), *format = text_member(scheme, "format");
	if (!scheme || (method && hf_is_among(method, "fp8 fbgemm_fp8")))
		return;
	if (method && format && strcmp(method, "compressed-tensors") == 0 &&
	    hf_is_among(format, "float-quantized dense") && !ck_json_count(hf_member(scheme, "transform_config")))
		return;
	if (!method)
		method = ck_json_get(scheme, "load_in_8bit") ? "bitsandbytes" : "an unnamed method";
	method = strcmp(method, "gptq") == 0 ? "GPTQ" : strcmp(method, "awq") == 0 ? "AWQ" : method;
	hf_refuse(job,
	          "the checkpoint is quantized with %s, which is not supported; convert the unquantized or FP8 one",
	          method);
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
	for (const hf_fixed *fixed = job->architecture->fixed; fixed->key; fixed++) {
		char number_text[32];
		const char *word = as_word(hf_setting(job, fixed->key), number_text);
		bool stated = ck_json_get(job->config, fixed->key) || ck_json_get(job->defaults, fixed->key);
		if (stated && !hf_is_among(word, fixed->values))
			hf_refuse(job, "%s is %s, but llama.cpp runs %s only with %.*s", fixed->key, word,
			          job->architecture->name, (int)strcspn(fixed->values, " "), fixed->values);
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
	refuse_quantized(job, job->wrapper);
	refuse_quantized(job, job->config);
	if (!job->failed)
		load_defaults(job);
	if (!job->failed)
		check_fixed(job);
}
