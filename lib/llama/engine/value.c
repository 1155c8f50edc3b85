/* The values of an architecture file, which are JSON's. */
#include <float.h>
#include <math.h>

#include "base/text.h"
#include "engine.h"

/* A model of 512 layers takes under a tenth of this. A step holds at most about 16 bytes. */
enum { MAX_STEPS = 1 << 23, STEPS_PER_ITEM = 2 };

hf_value hf_number(double number)
{
	return (hf_value){ .kind = HF_NUMBER, .number = number };
}

hf_value hf_bool(bool truth)
{
	return (hf_value){ .kind = HF_BOOL, .number = truth };
}

hf_value hf_string(const char *text)
{
	return (hf_value){ .kind = text ? HF_TEXT : HF_NULL, .text = text };
}

bool hf_spend(hf_job *job, uint64_t steps)
{
	job->scope->steps += ck_min(steps, MAX_STEPS + 1);
	if (job->scope->steps > MAX_STEPS)
		hf_fault(job, "takes more than the limit of %d steps", MAX_STEPS);
	return !job->failed;
}

hf_value *hf_new_list(hf_job *job, size_t count, hf_value *list)
{
	hf_value *items =
		hf_spend(job, ck_min(count, MAX_STEPS) * STEPS_PER_ITEM) ? hf_alloc(job, count, sizeof *items) : NULL;
	*list = (hf_value){ .kind = HF_LIST, .count = items ? (uint32_t)count : 0, .items = items };
	return items;
}

/* Each array is converted once, as a line such as layer_types[N] asks for it in every layer. */
static hf_value list_from_json(hf_job *job, const ck_json *json, const char *setting)
{
	size_t known;
	if (ck_map_get(&job->scope->lists, (const void *)&json, sizeof json, &known))
		return *(const hf_value *)known; /* NOLINT(performance-no-int-to-ptr) */
	hf_value *list = hf_alloc(job, 1, sizeof *list);
	hf_value *items = list ? hf_new_list(job, ck_json_count(json), list) : NULL;
	if (!items)
		return (hf_value){ 0 };
	for (const ck_json *item = NULL; (item = ck_json_next(json, item));)
		*items++ = hf_from_json(job, item, setting);
	list->json = json;
	hf_check(job, ck_map_add(&job->scope->lists, (const void *)&list->json, sizeof json, (size_t)list, job->err));
	return *list;
}

hf_value hf_from_json(hf_job *job, const ck_json *json, const char *setting)
{
	hf_value value = hf_string(ck_json_string(json, NULL));
	double number;
	if (ck_json_type_of(json) == CK_JSON_BOOL)
		value = hf_bool(hf_is_true(json));
	else if (ck_json_float(json, &number))
		value = hf_number(number);
	else if (ck_json_type_of(json) == CK_JSON_ARRAY)
		value = list_from_json(job, json, setting);
	else if (ck_json_type_of(json) == CK_JSON_OBJECT)
		value.kind = HF_OBJECT;
	value.json = json;
	value.setting = setting;
	return value;
}

hf_value hf_member_of(hf_job *job, const ck_json *object, const char *key)
{
	return hf_from_json(job, hf_spend(job, ck_json_count(object) / 64) ? ck_json_get(object, key) : NULL, key);
}

bool hf_truth(hf_value value)
{
	switch (value.kind) {
	case HF_BOOL:
	case HF_NUMBER:
		return value.number != 0;
	case HF_TEXT:
		return *value.text;
	case HF_LIST:
		return value.count;
	case HF_OBJECT:
		return ck_json_count(value.json);
	default:
		return false;
	}
}

static bool is_numeric(hf_value value)
{
	return value.kind == HF_NUMBER || value.kind == HF_BOOL;
}

/* For the functions that walk a value, as a loop can nest lists without end. */
static bool descend(hf_job *job, unsigned depth)
{
	enum { MAX_DEPTH = 128 };
	if (depth > MAX_DEPTH)
		hf_fault(job, "lists nest more than %d deep", MAX_DEPTH);
	return hf_spend(job, 1);
}

static bool equal(hf_job *job, hf_value a, hf_value b, unsigned depth)
{
	if (!descend(job, depth) || (a.kind != b.kind && !(is_numeric(a) && is_numeric(b))))
		return false;
	if (is_numeric(a))
		return a.number == b.number;
	if (a.kind == HF_TEXT)
		return hf_spend(job, strlen(a.text) / 64) && strcmp(a.text, b.text) == 0;
	if (a.kind != HF_LIST)
		return a.kind == HF_NULL || a.json == b.json;
	for (uint32_t i = 0; a.count == b.count && i < a.count; i++)
		if (!equal(job, a.items[i], b.items[i], depth + 1))
			return false;
	return a.count == b.count;
}

bool hf_equal(hf_job *job, hf_value a, hf_value b)
{
	return equal(job, a, b, 0);
}

static void show(hf_job *job, hf_value value, unsigned depth, ck_buffer *out)
{
	if (!descend(job, depth))
		return;
	if (value.kind == HF_NUMBER) {
		ck_put_format(out, "%.15g", value.number);
	} else if (value.kind == HF_TEXT && hf_spend(job, strlen(value.text) / 8)) {
		ck_json_put_string(out, value.text, strlen(value.text));
	} else if (value.kind == HF_LIST) {
		ck_put_text(out, "[");
		for (uint32_t i = 0; i < value.count && !job->failed; i++) {
			ck_put_text(out, i ? ", " : "");
			show(job, value.items[i], depth + 1, out);
		}
		ck_put_text(out, "]");
	} else if (value.kind == HF_BOOL) {
		ck_put_text(out, hf_truth(value) ? "true" : "false");
	} else {
		ck_put_text(out, value.kind == HF_NULL ? "null" : hf_truth(value) ? "{...}" : "{}");
	}
}

const char *hf_show(hf_job *job, hf_value value)
{
	if (value.kind == HF_TEXT)
		return value.text;
	ck_buffer text = { 0 };
	show(job, value, 0, &text);
	const char *shown = hf_print(job, "%s", ck_buffer_text(&text));
	ck_buffer_free(&text);
	return shown;
}

void hf_reject(hf_job *job, hf_value value, const char *wanted)
{
	const char *quote = value.kind == HF_TEXT ? "'" : "", *shown = hf_show(job, value);
	if (!value.setting)
		hf_fault(job, "expected %s, but found %s%.80s%s", wanted, quote, shown, quote);
	else if (value.kind == HF_NULL)
		hf_refuse(job, "%s has no value", value.setting);
	else
		hf_refuse(job, "%s must be %s, but is %s%.80s%s", value.setting, wanted, quote, shown, quote);
}

double hf_as_number(hf_job *job, hf_value value)
{
	if (!is_numeric(value) || isnan(value.number))
		hf_reject(job, value, "a number");
	return job->failed ? 1 : value.number;
}

double hf_as_positive(hf_job *job, hf_value value)
{
	if (value.kind != HF_NUMBER || !(value.number >= FLT_MIN && value.number <= FLT_MAX))
		hf_reject(job, value, "a positive number");
	return job->failed ? 1 : value.number;
}

uint64_t hf_as_whole(hf_job *job, hf_value value)
{
	double number = hf_as_number(job, value);
	if (number != floor(number) || number < 0 || number > INT32_MAX)
		hf_reject(job, value, "a whole number below 2^31");
	return job->failed ? 1 : (uint64_t)number;
}

const char *hf_as_text(hf_job *job, hf_value value)
{
	if (value.kind != HF_TEXT)
		hf_reject(job, value, "a string");
	return job->failed ? "" : value.text;
}

hf_value hf_as_list(hf_job *job, hf_value value)
{
	hf_value list = value;
	if (value.kind == HF_TEXT) {
		hf_value *items = hf_new_list(job, strlen(value.text), &list);
		for (uint32_t i = 0; items && i < list.count && hf_spend(job, 1); i++)
			items[i] = hf_string(hf_print(job, "%c", value.text[i]));
	} else if (value.kind == HF_OBJECT) {
		hf_value *items = hf_new_list(job, ck_json_count(value.json), &list);
		for (const ck_json *item = NULL; items && (item = ck_json_next(value.json, item));)
			*items++ = hf_string(ck_json_key(item, NULL));
	} else if (value.kind != HF_LIST) {
		hf_reject(job, value, "a list");
	}
	return job->failed ? (hf_value){ .kind = HF_LIST } : list;
}
