/* Writes a value as one of llama.cpp's keys. */
#include <float.h>
#include <math.h>

#include "engine.h"

ck_value_type hf_key_type(const char *name)
{
	static const ck_value_type types[] = { CK_VALUE_U32, CK_VALUE_I32,  CK_VALUE_U64,
		                               CK_VALUE_F32, CK_VALUE_BOOL, CK_VALUE_STRING };
	for (size_t i = 0; i < CK_COUNT(types); i++)
		if (strcmp(ck_value_type_name(types[i]), name) == 0)
			return types[i];
	return CK_VALUE_NONE;
}

/* As llama.cpp's converter: one number is a u32, and a list of them is of i32. */
static ck_value_type implied_type(hf_value value)
{
	hf_kind kind = value.kind == HF_LIST && value.count ? value.items[0].kind : value.kind;
	if (kind == HF_BOOL || kind == HF_TEXT)
		return kind == HF_BOOL ? CK_VALUE_BOOL : CK_VALUE_STRING;
	return value.kind == HF_LIST ? CK_VALUE_I32 : CK_VALUE_U32;
}

/* A number or a bool, as GGUF stores it. */
static void encode(hf_job *job, ck_value_type type, hf_value value, ck_buffer *out)
{
	if (type == CK_VALUE_BOOL) {
		ck_put_uint(out, hf_truth(value), 1);
		return;
	}
	double number = hf_as_number(job, value);
	if (type == CK_VALUE_F32) {
		if (fabs(number) > FLT_MAX)
			hf_reject(job, value, "a finite number");
		ck_put(out, &(float){ job->failed ? 0 : (float)number }, sizeof(float));
		return;
	}
	double limit = type == CK_VALUE_I32 ? INT32_MAX : type == CK_VALUE_U32 ? UINT32_MAX : 0x1p63;
	if (number != floor(number) || number > limit || number < (type == CK_VALUE_I32 ? INT32_MIN : 0))
		hf_reject(job, value, hf_print(job, "a whole number that fits %s", ck_value_type_name(type)));
	uint64_t bits = job->failed ? 0 : number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number;
	ck_put_uint(out, bits + (uint64_t)(int64_t)value.excess, type == CK_VALUE_U64 ? 8 : 4);
}

static void put_strings(hf_job *job, const char *key, hf_value value)
{
	ck_meta *meta = ck_model_meta(job->model);
	const char *text = value.kind == HF_LIST ? "" : hf_as_text(job, value);
	const char **texts = (const char **)hf_alloc(job, value.count, sizeof *texts);
	for (uint32_t i = 0; texts && i < value.count; i++)
		texts[i] = hf_as_text(job, value.items[i]);
	if (!job->failed && job->converts)
		hf_check(job, value.kind == HF_LIST ? ck_meta_set_strings(meta, key, texts, NULL, value.count, job->err)
		                                    : ck_meta_set_string(meta, key, text, strlen(text), job->err));
}

void hf_put_key(hf_job *job, const char *name, const char *type_name, hf_value value)
{
	const char *key = *name == '/' ? name + 1 : hf_print(job, "%s.%s", job->architecture, name);
	ck_value_type type = type_name ? hf_key_type(type_name) : implied_type(value);
	hf_spend(job, 16 + (uint64_t)value.count * 8 + (value.kind == HF_TEXT ? strlen(value.text) / 8 : 0));
	hf_explain(job, "key", key, job->request.explain ? hf_show(job, value) : "", job->line);
	if (type == CK_VALUE_STRING) {
		put_strings(job, key, value);
		return;
	}
	ck_buffer bytes = { 0 };
	bool is_list = value.kind == HF_LIST;
	for (uint32_t i = 0; i < (is_list ? value.count : 1) && !job->failed; i++)
		encode(job, type, is_list ? value.items[i] : value, &bytes);
	if (!job->failed)
		hf_check(job, ck_buffer_check(&bytes, job->err));
	ck_meta *meta = ck_model_meta(job->model);
	if (!job->failed && job->converts)
		hf_check(job,
		         is_list ? ck_meta_set_numbers(meta, key, type, ck_buffer_text(&bytes), value.count, job->err)
		                 : ck_meta_set(meta, key, (ck_value){ type, bytes.data, bytes.size }, job->err));
	ck_buffer_free(&bytes);
}
