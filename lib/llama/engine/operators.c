/* The operators, with Python's meanings. */
#include <math.h>
#include <stdlib.h>

#include "engine.h"

/* JSON's keys are strings, so transformers writes the number of a layer as "5" or "05". */
static const ck_json *numbered_member(hf_job *job, const ck_json *object, double number)
{
	for (const ck_json *item = NULL; hf_spend(job, 1) && (item = ck_json_next(object, item));) {
		const char *key = ck_json_key(item, NULL);
		if (*key && !key[strspn(key, "0123456789")] && strtod(key, NULL) == number)
			return item;
	}
	return NULL;
}

bool hf_index(hf_job *job, hf_value container, hf_value key, hf_value *item)
{
	*item = (hf_value){ .setting = key.kind == HF_TEXT ? key.text : container.setting };
	if (container.kind == HF_NULL)
		return true;
	if (container.kind == HF_OBJECT) {
		*item = key.kind == HF_NUMBER
		                ? hf_from_json(job, numbered_member(job, container.json, key.number), container.setting)
		                : hf_member_of(job, container.json, hf_as_text(job, key));
		return true;
	}
	if (key.kind == HF_TEXT)
		hf_reject(job, container, "an object");
	hf_value list = hf_as_list(job, container);
	double index = hf_as_number(job, key);
	index += index < 0 ? list.count : 0;
	if (!(index >= 0 && index < list.count && index == floor(index)))
		return false;
	*item = list.items[(size_t)index];
	return true;
}

static bool contains(hf_job *job, hf_value container, hf_value wanted)
{
	if (container.kind == HF_TEXT)
		return hf_spend(job, strlen(container.text) / 64) && strstr(container.text, hf_as_text(job, wanted));
	if (container.kind == HF_NULL)
		return false;
	hf_value list = hf_as_list(job, container);
	for (uint32_t i = 0; i < list.count && !job->failed; i++)
		if (hf_equal(job, list.items[i], wanted))
			return true;
	return false;
}

static hf_value concatenate(hf_job *job, hf_value left, hf_value right)
{
	if (left.kind == HF_TEXT) {
		const char *end = hf_as_text(job, right);
		hf_spend(job, (strlen(left.text) + strlen(end)) / 8);
		return hf_string(hf_print(job, "%s%s", left.text, end));
	}
	if (right.kind != HF_LIST)
		hf_reject(job, right, "a list");
	hf_value whole, *items = hf_new_list(job, (size_t)left.count + right.count, &whole);
	for (uint32_t i = 0; items && i < whole.count; i++)
		items[i] = i < left.count ? left.items[i] : right.items[i - left.count];
	return whole;
}

static hf_value repeat(hf_job *job, hf_value list, hf_value times)
{
	hf_value whole, *items = hf_new_list(job, list.count * hf_as_whole(job, times), &whole);
	for (uint32_t i = 0; items && list.count && i < whole.count; i++)
		items[i] = list.items[i % list.count];
	return whole;
}

static double divide(hf_job *job, const char *symbol, double a, hf_value divisor)
{
	double b = hf_as_number(job, divisor);
	if (b == 0) {
		hf_reject(job, divisor, "a positive number");
		return 1;
	}
	return *symbol == '%' ? a - floor(a / b) * b : symbol[1] ? floor(a / b) : a / b;
}

hf_value hf_operate(hf_job *job, const char *symbol, hf_value left, hf_value right)
{
	if (*symbol == '=' || *symbol == '!')
		return hf_bool(hf_equal(job, left, right) == (*symbol == '='));
	if (strcmp(symbol, "in") == 0)
		return hf_bool(contains(job, right, left));
	if (*symbol == '+' && (left.kind == HF_LIST || (left.kind == HF_TEXT && right.kind == HF_TEXT)))
		return concatenate(job, left, right);
	if (strcmp(symbol, "*") == 0 && left.kind == HF_LIST && !left.setting)
		return repeat(job, left, right);
	double a = hf_as_number(job, left), b = hf_as_number(job, right);
	switch (*symbol) {
	case '<':
		return hf_bool(symbol[1] ? a <= b : a < b);
	case '>':
		return hf_bool(symbol[1] ? a >= b : a > b);
	case '+':
		return hf_number(a + b);
	case '-':
		return hf_number(a - b);
	case '*':
		return hf_number(symbol[1] ? pow(a, b) : a * b);
	default:
		return hf_number(divide(job, symbol, a, right));
	}
}
