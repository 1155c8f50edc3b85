/* Looking into parsed JSON, and writing JSON. */
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json_node.h"
#include "os/system.h"

ck_json_type ck_json_type_of(const ck_json *node)
{
	return node ? node->type : CK_JSON_ABSENT;
}

static bool has_items(const ck_json *node)
{
	return node && (node->type == CK_JSON_ARRAY || node->type == CK_JSON_OBJECT);
}

size_t ck_json_count(const ck_json *node)
{
	return has_items(node) ? node->size : 0;
}

const ck_json *ck_json_next(const ck_json *parent, const ck_json *item)
{
	if (!has_items(parent))
		return NULL;
	const ck_json *next = item ? item + (has_items(item) ? item->span : 1) : parent + 1;
	return next == parent + parent->span ? NULL : next + (parent->type == CK_JSON_OBJECT);
}

const char *ck_json_key(const ck_json *member, size_t *size)
{
	return member ? ck_json_string(member - 1, size) : NULL;
}

const ck_json *ck_json_get(const ck_json *object, const char *key)
{
	if (ck_json_type_of(object) != CK_JSON_OBJECT)
		return NULL;
	const ck_json *found = NULL;
	size_t size = strlen(key);
	for (const ck_json *member = NULL; (member = ck_json_next(object, member));) {
		if (member[-1].size == size && memcmp(member[-1].text, key, size) == 0)
			found = member;
	}
	return found;
}

const char *ck_json_string(const ck_json *node, size_t *size)
{
	if (!node || node->type != CK_JSON_STRING)
		return NULL;
	if (size)
		*size = node->size;
	return node->text;
}

bool ck_json_bool(const ck_json *node, bool *value)
{
	if (!node || node->type != CK_JSON_BOOL)
		return false;
	*value = node->text[0] == 't';
	return true;
}

static bool read_integer(const ck_json *node, bool *negative, uint64_t *magnitude)
{
	if (!node || node->type != CK_JSON_NUMBER)
		return false;
	*negative = node->text[0] == '-';
	*magnitude = 0;
	for (size_t i = *negative; i < node->size; i++) {
		uint64_t digit = (uint64_t)(node->text[i] - '0');
		if (digit > 9 || !ck_mul(*magnitude, 10, magnitude) || !ck_add(*magnitude, digit, magnitude))
			return false;
	}
	return true;
}

bool ck_json_uint(const ck_json *node, uint64_t *value)
{
	bool negative;
	uint64_t magnitude;
	if (!read_integer(node, &negative, &magnitude) || (negative && magnitude))
		return false;
	*value = magnitude;
	return true;
}

bool ck_json_int(const ck_json *node, int64_t *value)
{
	bool negative;
	uint64_t magnitude;
	if (!read_integer(node, &negative, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
		return false;
	*value = (int64_t)(negative ? 0 - magnitude : magnitude);
	return true;
}

/* A program that links libck may have chosen a locale with a decimal comma. Returns the thread's own. */
static locale_t enter_c_locale(void)
{
	return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t own)
{
	locale_t c = uselocale(own);
	if (c != own)
		freelocale(c);
}

bool ck_json_float(const ck_json *node, double *value)
{
	if (!node || node->type != CK_JSON_NUMBER)
		return false;
	locale_t own = enter_c_locale();
	*value = strtod(node->text, NULL);
	leave_c_locale(own);
	return true;
}

static void put_escape(ck_buffer *out, uint32_t code)
{
	static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
	const char *at = code < 0x80 ? memchr(plain, (int)code, sizeof plain - 1) : NULL;
	if (at)
		ck_put(out, (char[]){ '\\', letters[at - plain] }, 2);
	else
		ck_put_format(out, "\\u%04x", code);
}

void ck_json_put_string(ck_buffer *out, const char *text, size_t size)
{
	ck_put(out, "\"", 1);
	size_t plain_from = 0;
	for (size_t at = 0; at < size;) {
		uint32_t code = (uint8_t)text[at];
		size_t length = code < 0x80 ? 1 : ck_utf8_decode(text + at, size - at, &code);
		if (length && code >= ' ' && code != '"' && code != '\\' && (code < 0x7f || code >= 0xa0)) {
			at += length;
			continue;
		}
		ck_put(out, text + plain_from, at - plain_from);
		put_escape(out, length ? code : 0xfffd);
		at += length ? length : 1;
		plain_from = at;
	}
	if (size > plain_from)
		ck_put(out, text + plain_from, size - plain_from);
	ck_put(out, "\"", 1);
}

void ck_json_put_float(ck_buffer *out, double value, bool single)
{
	if (single)
		value = (float)value;
	if (!isfinite(value)) {
		ck_put_text(out, "null");
		return;
	}
	if (fabs(value) < (single ? 1e7 : 1e15) && value == (double)(int64_t)value) {
		ck_put_format(out, "%s%" PRId64 ".0", signbit(value) ? "-" : "", (int64_t)fabs(value));
		return;
	}
	/* %g drops trailing zeros, so a normal number can start at the digits that its type always keeps. */
	int digits = single ? (isnormal((float)value) ? 6 : 1) : (isnormal(value) ? 15 : 1);
	char text[32];
	locale_t own = enter_c_locale();
	do
		snprintf(text, sizeof text, "%.*g", digits, value);
	while (digits++ < 17 && (single ? strtof(text, NULL) : strtod(text, NULL)) != value);
	leave_c_locale(own);
	ck_put_text(out, text);
	if (!strpbrk(text, ".e"))
		ck_put_text(out, ".0");
}

static void put_array(ck_buffer *out, ck_value array)
{
	const char *separator = "";
	ck_put_text(out, "[");
	for (ck_value item = { 0 }; ck_value_next(array, &item); separator = ", ") {
		ck_put_text(out, separator);
		ck_json_put_value(out, item);
	}
	ck_put_text(out, "]");
}

void ck_json_put_value(ck_buffer *out, ck_value value)
{
	const char *text;
	size_t size;
	uint64_t natural;
	int64_t integer;
	double real;
	if (value.type == CK_VALUE_ARRAY)
		put_array(out, value);
	else if (ck_value_string(value, &text, &size))
		ck_json_put_string(out, text, size);
	else if (!ck_value_float(value, &real))
		ck_put_text(out, "null");
	else if (value.type == CK_VALUE_BOOL)
		ck_put_text(out, real != 0 ? "true" : "false");
	else if (ck_value_uint(value, &natural))
		ck_put_format(out, "%" PRIu64, natural);
	else if (ck_value_int(value, &integer))
		ck_put_format(out, "%" PRId64, integer);
	else
		ck_json_put_float(out, real, value.type == CK_VALUE_F32);
}
