/* Fuzzes the JSON parser, and checks that each string and number reads back as it is written. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "codec/json.h"

static void check_leaf(const ck_json *node)
{
	ck_buffer out = { 0 };
	size_t size = 0, size_again = 0;
	double number = NAN, number_again = NAN;
	const char *text = ck_json_string(node, &size);
	if (text)
		ck_json_put_string(&out, text, size);
	else if (ck_json_float(node, &number) && isfinite(number))
		ck_json_put_float(&out, number, false);
	else
		return;
	ck_arena arena = { 0 };
	const ck_json *again = ck_json_parse(&arena, out.data, out.size, CK_JSON_STRICT, &(ck_error){ 0 });
	const char *text_again = ck_json_string(again, &size_again);
	if (text ? !text_again || size != size_again || memcmp(text, text_again, size + 1) != 0
	         : !ck_json_float(again, &number_again) || number != number_again)
		abort();
	ck_arena_free(&arena);
	ck_buffer_free(&out);
}

static void walk(const ck_json *node)
{
	size_t count = 0;
	for (const ck_json *item = NULL; (item = ck_json_next(node, item)); count++) {
		if (ck_json_type_of(node) == CK_JSON_OBJECT && !ck_json_key(item, NULL))
			abort();
		walk(item);
	}
	if (count != ck_json_count(node))
		abort();
	ck_json_int(node, &(int64_t){ 0 });
	check_leaf(node);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = malloc(size + 1); /* exactly what the parser may touch */
	if (!text)
		abort();
	memcpy(text, data, size);
	ck_arena arena = { 0 };
	walk(ck_json_parse(&arena, text, size, size & 1 ? CK_JSON_PYTHON : CK_JSON_STRICT, &(ck_error){ 0 }));
	ck_arena_free(&arena);
	free(text);
	return 0;
}
