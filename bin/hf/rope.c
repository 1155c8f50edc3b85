/* Rotary position settings, in the dialects of transformers 4 and 5. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "job.h"

typedef struct rope {
	hf_job *job;
	const ck_json *parameters;
	double base;
	uint64_t dimensions;
} rope;

static double number(const rope *r, const char *key, double otherwise)
{
	return hf_as_number(r->job, hf_member(r->parameters, key), key, otherwise);
}

/* Version 5 keeps these among the rope parameters, and version 4 at the top. */
static double number_or_setting(const rope *r, const char *key, const char *setting, double otherwise)
{
	return hf_member(r->parameters, key) ? number(r, key, 0) : hf_number(r->job, setting, otherwise);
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

static const struct {
	const char *types;
	hf_rope_kind kind;
	void (*carry)(const rope *r);
} scalings[] = {
	{ "linear", HF_ROPE_LINEAR, carry_linear },
	{ "yarn", HF_ROPE_YARN, carry_yarn },
	{ "llama3", HF_ROPE_LLAMA3, carry_llama3 },
	/* The first Phi-3 models, which have no YaRN, called it by the other two names. */
	{ "longrope su yarn", HF_ROPE_LONG, carry_longrope },
};

static const char *scaling_type(const rope *r)
{
	const ck_json *type = hf_member(r->parameters, "rope_type");
	if (!type && !(type = hf_member(r->parameters, "type")))
		return "default";
	return ck_json_string(type, NULL) ? ck_json_string(type, NULL) : "not a string";
}

static void carry_scaling(const rope *r)
{
	const char *type = scaling_type(r);
	/* Dynamic scaling begins beyond max_position_embeddings, which is the context length. */
	if (hf_is_among(type, "default dynamic"))
		return;
	for (size_t i = 0; i < CK_COUNT(scalings); i++) {
		if (r->job->architecture->ropes & scalings[i].kind && hf_is_among(type, scalings[i].types)) {
			scalings[i].carry(r);
			return;
		}
	}
	hf_refuse(r->job, "rope_type is %s, which llama.cpp does not apply to %s", type, r->job->architecture->name);
}

static rope global_rope(hf_job *job)
{
	const ck_json *old = hf_setting(job, "rope_scaling"), *parameters = hf_setting(job, "rope_parameters");
	if ((old && ck_json_type_of(old) != CK_JSON_OBJECT) ||
	    (parameters && ck_json_type_of(parameters) != CK_JSON_OBJECT))
		hf_refuse(job, "rope_scaling and rope_parameters must be objects");
	if (hf_member(parameters, "full_attention") || hf_member(parameters, "sliding_attention"))
		parameters = hf_member(parameters, "full_attention");
	rope r = { .job = job, .parameters = parameters };
	r.base = number_or_setting(&r, "rope_theta", "rope_theta", 0);
	/* Model cards tell users to add rope_scaling by hand, whatever the dialect. */
	if (ck_json_count(old)) {
		r.parameters = old;
		r.base = number(&r, "rope_theta", r.base);
	}
	return r;
}

void hf_carry_rope(hf_job *job)
{
	rope r = global_rope(job);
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
	rope r = { .job = job, .parameters = hf_member(hf_setting(job, "rope_parameters"), "sliding_attention") };
	if (strcmp(scaling_type(&r), "default") != 0)
		hf_refuse(job, "rope_type is %s for sliding_attention, which llama.cpp never scales", scaling_type(&r));
	hf_put_float(job, "rope.freq_base_swa", number_or_setting(&r, "rope_theta", "rope_local_base_freq", 0));
}

/* The sections deal the pairs out in turn to time, height and width, which for text are all the same position. */
void hf_carry_rope_sections(hf_job *job)
{
	const ck_json *list = hf_member(global_rope(job).parameters, "mrope_section");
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
