#include "values.h"

#include <string.h>

const ck_json *hf_member(const ck_json *object, const char *key)
{
	const ck_json *value = ck_json_get(object, key);
	return ck_json_type_of(value) == CK_JSON_NULL ? NULL : value;
}

bool hf_is_true(const ck_json *value)
{
	bool truth;
	double number;
	return ck_json_bool(value, &truth) ? truth : ck_json_float(value, &number) && number != 0;
}

bool hf_flag(const ck_json *object, const char *key, bool otherwise)
{
	const ck_json *value = ck_json_get(object, key);
	ck_json_type type = ck_json_type_of(value);
	return type == CK_JSON_BOOL || type == CK_JSON_NUMBER ? hf_is_true(value) : otherwise;
}

const char *hf_text(const ck_json *object, const char *key, const char *otherwise)
{
	const char *text = ck_json_string(ck_json_get(object, key), NULL);
	return text ? text : otherwise;
}

bool hf_is_among(const char *word, const char *words)
{
	for (size_t size = strlen(word); *words; words += *words == ' ') {
		size_t length = strcspn(words, " ");
		if (length == size && memcmp(word, words, size) == 0)
			return true;
		words += length;
	}
	return false;
}
