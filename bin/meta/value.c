#include "value.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "codec/json.h"

static int parse_type(assignment *out, const char *name, ck_error *err)
{
	out->array = ck_ends_with(name, "[]");
	size_t length = strlen(name) - (out->array ? 2 : 0);
	for (out->type = 0; ck_value_type_name(out->type); out->type++) {
		const char *known = ck_value_type_name(out->type);
		if (out->type != CK_VALUE_ARRAY && strlen(known) == length && strncasecmp(known, name, length) == 0)
			return 0;
	}
	return ck_fail(err, "'%s' is not a type such as u32, f32, bool, string or i32[]; a key with a colon needs one",
	               name);
}

int assignment_parse(assignment *out, ck_arena *arena, const char *arg, ck_error *err)
{
	const char *equals = strchr(arg, '=');
	if (!equals)
		return ck_fail(err, "'%s' has no =", arg);
	char *key = ck_copy(arena, arg, (size_t)(equals - arg), err);
	if (!key)
		return -1;
	*out = (assignment){ .key = key, .type = CK_VALUE_NONE, .text = equals + 1 };
	char *colon = strrchr(key, ':');
	if (colon)
		*colon = '\0';
	if (!*key)
		return ck_fail(err, "'%s' has no key", arg);
	return colon ? parse_type(out, colon + 1, err) : 0;
}

static bool put_integer(ck_buffer *out, ck_value_type type, const ck_json *node)
{
	static const uint8_t widths[] = {
		[CK_VALUE_U8] = 1,  [CK_VALUE_I8] = 1,  [CK_VALUE_U16] = 2, [CK_VALUE_I16] = 2,
		[CK_VALUE_U32] = 4, [CK_VALUE_I32] = 4, [CK_VALUE_U64] = 8, [CK_VALUE_I64] = 8
	};
	uint64_t largest = UINT64_MAX >> (64 - 8 * widths[type] + (*ck_value_type_name(type) == 'i')), number = 0;
	int64_t negative;
	bool fits = ck_json_uint(node, &number) && number <= largest;
	if (!fits && *ck_value_type_name(type) == 'i' && ck_json_int(node, &negative) && negative < 0) {
		number = (uint64_t)negative;
		fits = ~number <= largest;
	}
	ck_put_uint(out, number, widths[type]);
	return fits;
}

static bool put_float(ck_buffer *out, ck_value_type type, double number)
{
	float single = (float)number;
	if (type == CK_VALUE_F64)
		ck_put(out, &number, sizeof number);
	else
		ck_put(out, &single, sizeof single);
	return type == CK_VALUE_F64 || ((isfinite(single) || !isfinite(number)) && (single != 0 || number == 0));
}

static void put_string(ck_buffer *out, const char *text, size_t size)
{
	ck_put_uint(out, size, 8);
	ck_put(out, text, size);
}

/* Appends GGUF's encoding. False if the node is not a value of that type. */
static bool put_item(ck_buffer *out, ck_value_type type, const ck_json *node)
{
	size_t size;
	double number;
	bool truth;
	const char *text = ck_json_string(node, &size);
	switch (type) {
	case CK_VALUE_STRING:
		if (text)
			put_string(out, text, size);
		return text != NULL;
	case CK_VALUE_BOOL:
		if (!ck_json_bool(node, &truth))
			return false;
		ck_put_uint(out, truth, 1);
		return true;
	case CK_VALUE_F32:
	case CK_VALUE_F64:
		return ck_json_float(node, &number) && put_float(out, type, number);
	default:
		return put_integer(out, type, node);
	}
}

static int put_array(ck_buffer *out, ck_value_type type, const ck_json *list, ck_error *err)
{
	if (ck_json_type_of(list) != CK_JSON_ARRAY)
		return ck_fail(err, "an array of %s is written in JSON, as [a, b]", ck_value_type_name(type));
	ck_put_uint(out, (uint64_t)type, 4);
	ck_put_uint(out, ck_json_count(list), 8);
	size_t index = 0;
	for (const ck_json *item = NULL; (item = ck_json_next(list, item)); index++)
		if (!put_item(out, type, item))
			return ck_fail(err, "item %zu is not a value that %s can hold", index,
			               ck_value_type_name(type));
	return 0;
}

/* Numbers and bools are JSON too, but people also write .5 and True. */
static const char *as_json(assignment what, ck_arena *arena, const char *text, ck_error *err)
{
	double number;
	if (what.type == CK_VALUE_BOOL && (!strcasecmp(text, "true") || !strcmp(text, "1")))
		return "true";
	if (what.type == CK_VALUE_BOOL && (!strcasecmp(text, "false") || !strcmp(text, "0")))
		return "false";
	if (*ck_value_type_name(what.type) == 'f' && cli_parse_float(text, &number, &(ck_error){ 0 }) == 0)
		return ck_print(arena, err, "%.17e", number);
	return text;
}

static int encode(assignment what, ck_arena *arena, const char *text, size_t size, ck_buffer *out, ck_error *err)
{
	if (!ck_utf8_valid(text, size) || strlen(text) != size)
		return ck_fail(err, "the value is not UTF-8 text");
	if (what.type == CK_VALUE_ARRAY)
		return ck_fail(err, "holds nested arrays, which cannot be set: give a :TYPE");
	if (what.type == CK_VALUE_STRING && !what.array) {
		put_string(out, text, size);
		return 0;
	}
	while (size && isspace((uint8_t)text[size - 1]))
		size--;
	const char *source = text = ck_copy(arena, text, size, err);
	if (source && !what.array)
		source = as_json(what, arena, source + strspn(source, " \t\n"), err);
	char *json = source ? ck_copy(arena, source, strlen(source), err) : NULL;
	if (!json)
		return -1;
	const ck_json *root = ck_json_parse(arena, json, strlen(json), CK_JSON_PYTHON, err);
	if (what.array)
		return root ? put_array(out, what.type, root, err) : ck_context(err, "an array is written in JSON");
	if (put_item(out, what.type, root))
		return 0;
	return ck_fail(err, "'%.40s' is not a value that %s can hold; KEY:TYPE=VALUE changes the type", text,
	               ck_value_type_name(what.type));
}

/* llama.cpp refuses a string where it wants a number, but only once the file has been made. */
static void note_if_numeric(const ck_meta *meta, const char *key, const char *text)
{
	double number;
	if (ck_meta_get(meta, "general.architecture").type != CK_VALUE_NONE &&
	    (cli_parse_float(text, &number, &(ck_error){ 0 }) == 0 || !strcasecmp(text, "true") ||
	     !strcasecmp(text, "false")))
		cli_note("the new key '%s' is a string; for another type, write %s:TYPE=%s", key, key, text);
}

int assignment_apply(assignment what, ck_meta *meta, const char *text, size_t size, ck_error *err)
{
	if (what.type == CK_VALUE_NONE) {
		ck_value old = ck_meta_get(meta, what.key);
		what.array = old.type == CK_VALUE_ARRAY;
		what.type = what.array ? ck_value_item_type(old) : old.type;
	}
	if (what.type == CK_VALUE_NONE) {
		what.type = CK_VALUE_STRING;
		note_if_numeric(meta, what.key, text);
	}
	ck_arena arena = { 0 };
	ck_buffer bytes = { 0 };
	int status =
		encode(what, &arena, text, size, &bytes, err) < 0 || ck_buffer_check(&bytes, err) < 0
			? ck_context(err, "key '%s'", what.key)
			: ck_meta_set(meta, what.key,
	                              (ck_value){ what.array ? CK_VALUE_ARRAY : what.type, bytes.data, bytes.size },
	                              err);
	ck_buffer_free(&bytes);
	ck_arena_free(&arena);
	return status;
}
