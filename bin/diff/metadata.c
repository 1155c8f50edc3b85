#include "base/bytes.h"
#include "codec/json.h"
#include "diff.h"

enum { CONTEXT_BYTES = 20 };

static bool equal(ck_value a, ck_value b)
{
	return a.type == b.type && a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* A safetensors file says "format: pt" of itself, as transformers demands. That is no change to the model. */
static bool is_container_mark(const char *key, ck_value a, ck_value b)
{
	const char *text;
	size_t size;
	return strcmp(key, "format") == 0 && (a.type == CK_VALUE_NONE || b.type == CK_VALUE_NONE) &&
	       ck_value_string(a.type == CK_VALUE_NONE ? b : a, &text, &size) && size == 2 &&
	       memcmp(text, "pt", 2) == 0;
}

/* Where to start showing two strings or arrays, so that shortening them does not hide their difference. */
static uint64_t start_of_interest(ck_value a, ck_value b)
{
	const char *a_text, *b_text;
	size_t a_size, b_size, common = 0;
	if (ck_value_string(a, &a_text, &a_size) && ck_value_string(b, &b_text, &b_size)) {
		while (common < ck_min(a_size, b_size) && a_text[common] == b_text[common])
			common++;
		return common > 2 * CONTEXT_BYTES ? common - CONTEXT_BYTES : 0;
	}
	for (ck_value x = { 0 }, y = { 0 }; ck_value_next(a, &x) && ck_value_next(b, &y) && equal(x, y);)
		common++;
	return common;
}

static void put_side(ck_buffer *out, ck_value value, uint64_t first)
{
	ck_put_text(out, value.type == CK_VALUE_NONE ? "\t-" : "\t");
	if (value.type == CK_VALUE_NONE)
		return;
	cli_put_type(out, value);
	ck_put_text(out, " ");
	cli_put_value(out, value, first, true);
}

static void put_json_side(ck_buffer *out, const char *side, ck_value value)
{
	ck_put_format(out, ", \"%s\": %s", side, value.type == CK_VALUE_NONE ? "null" : "{\"type\": \"");
	if (value.type == CK_VALUE_NONE)
		return;
	cli_put_type(out, value);
	ck_put_text(out, "\", \"value\": ");
	ck_json_put_value(out, value);
	ck_put_text(out, "}");
}

/* Returns how many changes it put. */
static size_t put_key(ck_buffer *out, const diff_job *job, const char *key)
{
	const ck_value a = ck_meta_get(ck_model_meta(job->a), key), b = ck_meta_get(ck_model_meta(job->b), key);
	if (equal(a, b) || is_container_mark(key, a, b))
		return 0;
	const char *change = diff_change_name(a.type == CK_VALUE_NONE   ? DIFF_EXTRA
	                                      : b.type == CK_VALUE_NONE ? DIFF_MISSING
	                                                                : DIFF_CHANGED);
	if (job->style == DIFF_JSON) {
		ck_put_text(out, out->size ? ",\n  {\"key\": " : "\n  {\"key\": ");
		cli_put_json_name(out, key);
		ck_put_format(out, ", \"change\": \"%s\"", change);
		put_json_side(out, "a", a);
		put_json_side(out, "b", b);
		ck_put_text(out, "}");
		return 1;
	}
	const uint64_t first = start_of_interest(a, b);
	ck_put_format(out, "key-%s\t", change);
	cli_put_name(out, key);
	put_side(out, a, first);
	put_side(out, b, first);
	ck_put_text(out, "\n");
	return 1;
}

void diff_metadata(ck_buffer *out, const diff_job *job, diff_totals *totals)
{
	const ck_meta *a = ck_model_meta(job->a), *b = ck_model_meta(job->b);
	for (size_t i = 0; i < ck_meta_count(a); i++)
		totals->keys += put_key(out, job, ck_meta_key(a, i));
	for (size_t i = 0; i < ck_meta_count(b); i++)
		if (ck_meta_get(a, ck_meta_key(b, i)).type == CK_VALUE_NONE)
			totals->keys += put_key(out, job, ck_meta_key(b, i));
}
