#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "quantize.h"

enum { MAX_KEY_BYTES = 127 };

/* llama-quantize stores every integer as a u32, and drops its sign. */
static int set_int(ck_meta *meta, const char *key, const char *text, ck_error *err)
{
	uint64_t number;
	if (cli_parse_uint(text + (*text == '-' || *text == '+'), &number, err) < 0 || number > UINT32_MAX)
		return ck_fail(err, "'%s' is not a whole number of 32 bits", text);
	if (!meta && *text == '-' && number)
		cli_warn("%s is stored without its sign, as llama-quantize does; ck-meta can set a negative number",
		         key);
	return meta ? ck_meta_set_uint(meta, key, CK_VALUE_U32, number, err) : 0;
}

static int set_value(ck_meta *meta, const char *key, const char *typed, ck_error *err)
{
	const char *text = typed + strcspn(typed, ":") + (strchr(typed, ':') != NULL);
	if (ck_starts_with(typed, "int:"))
		return set_int(meta, key, text, err);
	if (ck_starts_with(typed, "str:"))
		return meta ? ck_meta_set_string(meta, key, text, strlen(text), err) : 0;
	if (ck_starts_with(typed, "float:")) {
		double number;
		if (cli_parse_float(text, &number, err) < 0)
			return -1;
		return meta ? ck_meta_set_float(meta, key, CK_VALUE_F32, number, err) : 0;
	}
	if (strcmp(typed, "bool:true") == 0 || strcmp(typed, "bool:false") == 0)
		return meta ? ck_meta_set_uint(meta, key, CK_VALUE_BOOL, *text == 't', err) : 0;
	return ck_fail(err, "'%s' is not int:N, float:X, str:TEXT, bool:true or bool:false", typed);
}

int apply_override(ck_meta *meta, const char *text, ck_error *err)
{
	char key[MAX_KEY_BYTES + 1];
	size_t size = strcspn(text, "=");
	if (!size || !text[size] || size > MAX_KEY_BYTES)
		return ck_fail(err, "'%s' is not KEY=TYPE:VALUE, with a key of at most %d bytes", text, MAX_KEY_BYTES);
	snprintf(key, sizeof key, "%.*s", (int)size, text);
	if (meta)
		ck_meta_remove(meta, key); /* so that it goes last */
	return set_value(meta, key, text + size + 1, err);
}
