/* A dict's key is named as Python's str() would name it. One that only its own code could name, such as the tensors
 * that key an optimizer's state, is named by its place: "#2". */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "format/pytorch/walk.h"

/* The shortest text that reads back the same. */
static void put_float(ck_buffer *path, double number)
{
	size_t start = path->size;
	bool plain = number == 0 || (fabs(number) >= 1e-4 && fabs(number) < 1e16);
	for (int digits = plain; digits <= 21; digits++) {
		path->size = start;
		ck_put_format(path, plain ? "%.*f" : "%.*e", digits, number);
		if (path->failed || strtod(ck_buffer_text(path) + start, NULL) == number)
			return;
	}
}

static bool is_scalar(const ck_py *key)
{
	return key->kind != CK_PY_OPAQUE && !ck_py_has_items(key);
}

static void put_scalar(ck_buffer *path, const ck_py *key)
{
	if (key->kind == CK_PY_TEXT || key->kind == CK_PY_GLOBAL) {
		ck_put(path, key->text, key->count);
	} else if (key->kind == CK_PY_BYTES) {
		ck_put_text(path, "b'");
		ck_put_printable(path, key->text, key->count);
		ck_put_text(path, "'");
	} else if (key->kind == CK_PY_INT) {
		ck_put_format(path, "%" PRId64, key->integer);
	} else if (key->kind == CK_PY_FLOAT) {
		put_float(path, key->real);
	} else {
		ck_put_text(path, key->kind == CK_PY_NONE ? "None" : key->integer ? "True" : "False");
	}
}

static bool put_tuple(ck_buffer *path, const ck_py *key)
{
	enum { LONGEST = 16 };
	if (key->kind != CK_PY_TUPLE || key->count > LONGEST)
		return false;
	for (size_t i = 0; i < key->count; i++)
		if (!is_scalar(key->items[i]))
			return false;
	ck_put_text(path, "(");
	for (size_t i = 0; i < key->count; i++) {
		const char *quote = key->items[i]->kind == CK_PY_TEXT ? "'" : "";
		ck_put_format(path, "%s%s", i ? ", " : "", quote);
		put_scalar(path, key->items[i]);
		ck_put_text(path, quote);
	}
	ck_put_text(path, key->count == 1 ? ",)" : ")");
	return true;
}

static void put_utf32(ck_buffer *path, const ck_py *bytes)
{
	for (size_t at = 0; at + 4 <= bytes->count; at += 4) {
		char utf8[4];
		ck_put(path, utf8, ck_utf8_encode((uint32_t)ck_min(ck_load32(bytes->text + at), 0x10ffff), utf8));
	}
}

/* Keys taken from an array are pickled as scalar(dtype("i8"), bytes), with the byte order in the dtype's state. */
static bool put_numpy_scalar(ck_buffer *path, const ck_py *key)
{
	if (!ck_ends_with(torch_class_name(key), "core.multiarray.scalar"))
		return false;
	const ck_py *dtype = ck_py_at(key->items[CK_PY_ARGS], 0), *bytes = ck_py_at(key->items[CK_PY_ARGS], 1);
	if (!bytes || bytes->kind != CK_PY_BYTES || dtype->kind != CK_PY_OBJECT)
		return false;
	const ck_py *code = ck_py_at(dtype->items[CK_PY_ARGS], 0);
	if (!code || code->kind != CK_PY_TEXT || ck_py_is_text(ck_py_at(dtype->items[CK_PY_STATE], 1), ">"))
		return false;
	size_t size = bytes->count;
	uint64_t bits = size <= 8 ? ck_load(bytes->text, size) : 0;
	if (code->text[0] == 'U') {
		put_utf32(path, bytes);
	} else if (ck_py_is_text(code, "f8")) {
		double number;
		memcpy(&number, &bits, sizeof number);
		put_float(path, number);
	} else if ((code->text[0] == 'i' || code->text[0] == 'u') && size && size <= 8) {
		bool negative = code->text[0] == 'i' && bits >> (8 * size - 1);
		ck_put_format(path, "%s%" PRIu64, negative ? "-" : "",
		              negative ? -bits & UINT64_MAX >> (64 - 8 * size) : bits);
	} else {
		return false;
	}
	return true;
}

void torch_put_name(ck_buffer *path, const ck_py *key, size_t place)
{
	if (key && is_scalar(key))
		put_scalar(path, key);
	else if (!key || !(put_tuple(path, key) || put_numpy_scalar(path, key)))
		ck_put_format(path, key ? "#%zu" : "%zu", place);
}
