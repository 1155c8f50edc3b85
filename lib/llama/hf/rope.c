/* Rotary position settings, in the dialects of transformers 4 and 5. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/cli.h"
#include "job.h"

typedef struct rope {
	hf_job *job;
	const ck_json *parameters;
	const ck_json *overridden; /* rope_parameters, if `parameters` is a rope_scaling beside it */
	double base;
	uint64_t dimensions;
} rope;

static double number(const rope *r, const char *key, double otherwise)
{
	return hf_as_number(r->job, hf_member(r->parameters, key), key, otherwise);
}

static const ck_json *in_either(const rope *r, const char *key)
{
	return hf_member(r->parameters, key) ? hf_member(r->parameters, key) : hf_member(r->overridden, key);
}

/* Version 5 keeps these among the rope parameters, and version 4 at the top. */
static double number_or_setting(const rope *r, const char *key, const char *setting, double otherwise)
{
	return in_either(r, key) ? hf_as_number(r->job, in_either(r, key), key, 0)
	                         : hf_number(r->job, setting, otherwise);
}

static uint64_t original_context(const rope *r)
{
	static const char key[] = "original_max_position_embeddings";
	const ck_json *top = hf_setting(r->job, key);
	return hf_as_count(r->job, top ? top : hf_member(r->parameters, key), key, r->job->size[HF_CONTEXT]);
}

static double stretch(const rope *r)
{
	return number(r, "factor", (double)r->job->size[HF_CONTEXT] / (double)original_context(r));
}

/* One for each pair of dimensions; NULL once the job has failed. */
static float *new_factors(const rope *r)
{
	hf_job *job = r->job;
	float *values = job->failed ? NULL : ck_alloc(&job->arena, r->dimensions / 2, sizeof *values, job->err);
	job->failed = !values;
	return values;
}

static void add_factors(const rope *r, const char *name, const float *values)
{
	hf_job *job = r->job;
	uint64_t count = r->dimensions / 2;
	if (!job->failed)
		hf_add_output(job, -1, name, ck_op_copy(job->model, CK_F32, 1, &count, values, job->err), 0);
}

static void carry_linear(const rope *r)
{
	hf_put_text(r->job, "rope.scaling.type", "linear");
	hf_put_float(r->job, "rope.scaling.factor", number(r, "factor", 0));
}

static double yarn_gain(double factor, double weight)
{
	return factor <= 1 ? 1 : 0.1 * weight * log(factor) + 1;
}

static void carry_yarn(const rope *r)
{
	double factor = stretch(r), usual = yarn_gain(factor, 1), gain = usual;
	const ck_json *truncate = ck_json_get(r->parameters, "truncate");
	if (number(r, "beta_fast", 32) != 32 || number(r, "beta_slow", 1) != 1 || (truncate && !hf_is_true(truncate)))
		hf_refuse(r->job, "llama.cpp runs YaRN only with beta_fast 32, beta_slow 1 and truncate true");
	if (hf_is_true(hf_member(r->parameters, "mscale")) && hf_is_true(hf_member(r->parameters, "mscale_all_dim")))
		gain = yarn_gain(factor, number(r, "mscale", 0)) / yarn_gain(factor, number(r, "mscale_all_dim", 0));
	gain = number(r, "attention_factor", gain);
	hf_put_text(r->job, "rope.scaling.type", "yarn");
	hf_put_float(r->job, "rope.scaling.factor", factor);
	hf_put_uint(r->job, "rope.scaling.original_context_length", original_context(r));
	/* llama.cpp multiplies this by the usual gain, and does not read yarn_attn_factor. */
	if (gain != usual)
		hf_put_float(r->job, "rope.scaling.attn_factor", gain / usual);
}

/* In single precision, dividing as torch does, to give the bytes that llama.cpp's converter gives. */
static void carry_llama3(const rope *r)
{
	float factor = (float)number(r, "factor", 0), context = (float)original_context(r);
	float low = (float)number(r, "low_freq_factor", 0), high = (float)number(r, "high_freq_factor", 0);
	float *values = new_factors(r);
	for (uint64_t i = 0; values && i < r->dimensions / 2; i++) {
		float frequency = 1 / (float)pow(r->base, (double)((float)(2 * i) / (float)r->dimensions));
		float wavelength = 1 / frequency * (float)(2 * M_PI), turns = 1 / wavelength * context;
		if (turns <= low || turns >= high) {
			values[i] = turns <= low ? factor : 1;
			continue;
		}
		float smooth = (turns - low) / (high - low);
		values[i] = 1 / ((1 - smooth) / factor + smooth);
	}
	add_factors(r, "rope_freqs.weight", values);
}

static void copy_factors(const rope *r, const char *key, const char *name)
{
	const ck_json *list = hf_member(r->parameters, key);
	if (ck_json_type_of(list) != CK_JSON_ARRAY || ck_json_count(list) != r->dimensions / 2)
		hf_refuse(r->job, "%s must list %" PRIu64 " numbers", key, r->dimensions / 2);
	float *values = new_factors(r), *next = values;
	for (const ck_json *item = NULL; values && (item = ck_json_next(list, item));)
		*next++ = (float)hf_as_number(r->job, item, key, 0);
	add_factors(r, name, values);
}

static void carry_longrope(const rope *r)
{
	uint64_t context = original_context(r);
	double factor = stretch(r);
	double gain = factor <= 1 || context < 2 ? 1 : sqrt(1 + log(factor) / log((double)context));
	if (hf_member(r->parameters, "long_mscale") || hf_member(r->parameters, "short_mscale"))
		hf_refuse(r->job, "llama.cpp has no long_mscale or short_mscale");
	hf_put_text(r->job, "rope.scaling.type", "longrope");
	hf_put_uint(r->job, "rope.scaling.original_context_length", context);
	hf_put_float(r->job, "rope.scaling.attn_factor", number(r, "attention_factor", gain));
	copy_factors(r, "long_factor", "rope_factors_long.weight");
	copy_factors(r, "short_factor", "rope_factors_short.weight");
}

static void carry_nothing(const rope *r)
{
	(void)r;
}

#define STRETCH "factor original_max_position_embeddings "

static const struct scaling {
	const char *types;
	hf_rope_kind kind; /* 0 if every architecture has it */
	void (*carry)(const rope *r);
	const char *keys;
} scalings[] = {
	{ "default", 0, carry_nothing, "" },
	/* It begins beyond max_position_embeddings, which is the context length. */
	{ "dynamic", 0, carry_nothing, STRETCH },
	{ "linear", HF_ROPE_LINEAR, carry_linear, STRETCH },
	{ "yarn", HF_ROPE_YARN, carry_yarn,
	  STRETCH "attention_factor beta_fast beta_slow truncate mscale mscale_all_dim finetuned" },
	{ "llama3", HF_ROPE_LLAMA3, carry_llama3, STRETCH "low_freq_factor high_freq_factor" },
	/* The first Phi-3 models, which have no YaRN, called it by the other two names. */
	{ "longrope su yarn", HF_ROPE_LONG, carry_longrope, STRETCH "attention_factor long_factor short_factor" },
};

static const char *scaling_type(const rope *r)
{
	const ck_json *type = hf_member(r->parameters, "rope_type");
	if (!type && !(type = hf_member(r->parameters, "type")))
		return "default";
	return ck_json_string(type, NULL) ? ck_json_string(type, NULL) : "not a string";
}

/* Other runtimes heed some of these, so the model may have been trained with them. */
static void warn_of_other_keys(const rope *r, const struct scaling *scaling)
{
	static const char always[] = "rope_type type rope_theta partial_rotary_factor mrope_section mrope_interleaved";
	for (const ck_json *item = NULL; !r->job->failed && (item = ck_json_next(r->parameters, item));) {
		const char *key = ck_json_key(item, NULL);
		if (ck_json_type_of(item) != CK_JSON_NULL && !hf_is_among(key, always) &&
		    !hf_is_among(key, scaling->keys))
			cli_warn("%s: %s is not carried, as transformers ignores it with rope_type %s",
			         r->job->config_path, key, scaling_type(r));
	}
}

static void carry_scaling(const rope *r)
{
	const char *type = scaling_type(r);
	for (const struct scaling *scaling = scalings; scaling < scalings + CK_COUNT(scalings); scaling++) {
		if ((!scaling->kind || r->job->architecture->ropes & scaling->kind) &&
		    hf_is_among(type, scaling->types)) {
			scaling->carry(r);
			warn_of_other_keys(r, scaling);
			return;
		}
	}
	hf_refuse(r->job, "rope_type is %s, which llama.cpp does not apply to %s", type, r->job->architecture->name);
}

/* The parameters under `key` for one kind of layer. Unless they are nested by kind, they are for full attention. */
static const ck_json *parameters_for(hf_job *job, const char *key, const char *kind)
{
	const ck_json *found = hf_setting(job, key);
	if (hf_member(found, "full_attention") || hf_member(found, "sliding_attention")) {
		if (!ck_json_get(job->defaults, "rope_local_base_freq"))
			hf_refuse(job, "%s goes by the kind of layer, but llama.cpp gives %s one rope", key,
			          job->architecture->name);
		found = hf_member(found, kind);
	} else if (strcmp(kind, "full_attention") != 0) {
		return NULL;
	}
	if (!found || ck_json_type_of(found) == CK_JSON_OBJECT)
		return found;
	hf_refuse(job, "%s must be an object", key);
	return NULL;
}

/* Model cards tell users to add rope_scaling by hand, whatever the dialect. */
static rope rope_for(hf_job *job, const char *kind)
{
	const ck_json *old = parameters_for(job, "rope_scaling", kind),
		      *now = parameters_for(job, "rope_parameters", kind);
	return ck_json_count(old) ? (rope){ .job = job, .parameters = old, .overridden = now }
	                          : (rope){ .job = job, .parameters = now };
}

void hf_carry_rope(hf_job *job)
{
	rope r = rope_for(job, "full_attention");
	r.base = number_or_setting(&r, "rope_theta", "rope_theta", 0);
	double share = number_or_setting(&r, "partial_rotary_factor", "partial_rotary_factor", 1);
	if (share > 1 || (share < 1 && !ck_json_get(job->defaults, "partial_rotary_factor")))
		hf_refuse(job, "partial_rotary_factor is %g, which llama.cpp does not apply to %s", share,
		          job->architecture->name);
	r.dimensions = job->failed ? 2 : (uint64_t)((double)job->size[HF_HEAD] * share);
	if (r.dimensions % 2 || !r.dimensions)
		hf_refuse(job, "head_dim gives %" PRIu64 " rotary dimensions, which do not pair up", r.dimensions);
	hf_put_uint(job, "rope.dimension_count", r.dimensions);
	hf_put_float(job, "rope.freq_base", r.base);
	carry_scaling(&r);
}

void hf_carry_local_rope(hf_job *job)
{
	rope r = rope_for(job, "sliding_attention");
	if (strcmp(scaling_type(&r), "default") != 0)
		hf_refuse(job, "rope_type is %s for sliding_attention, which llama.cpp never scales", scaling_type(&r));
	hf_put_float(job, "rope.freq_base_swa", number_or_setting(&r, "rope_theta", "rope_local_base_freq", 0));
}

/* The sections deal the pairs out in turn to time, height and width, which for text are all the same position. */
void hf_carry_rope_sections(hf_job *job)
{
	rope r = rope_for(job, "full_attention");
	const ck_json *list = in_either(&r, "mrope_section");
	if (!list)
		list = ck_json_get(job->defaults, "mrope_section");
	const ck_json *item = NULL;
	int32_t sections[4] = { 0 };
	for (size_t i = 0; i < 3; i++)
		sections[i] = (int32_t)hf_as_count(job, item = ck_json_next(list, item), "mrope_section", 0);
	/* llama.cpp leaves a pair unrotated if its turn comes after its section has run out. */
	if (sections[0] < sections[1] || sections[1] < sections[2] || sections[0] - sections[2] > 1)
		hf_refuse(job, "mrope_section is uneven, which llama.cpp runs differently");
	if ((uint64_t)sections[0] + (uint64_t)sections[1] + (uint64_t)sections[2] > job->size[HF_HEAD])
		hf_refuse(job, "mrope_section adds up to more than head_dim");
	hf_put_ints(job, "rope.dimension_sections", sections, 4);
}
