#include "base/bytes.h"
#include "codec/pickle.h"

bool ck_py_is_text(const ck_py *value, const char *text)
{
	return value && value->kind == CK_PY_TEXT && value->count == strlen(text) && strcmp(value->text, text) == 0;
}

bool ck_py_size(const ck_py *value, uint64_t *out)
{
	if (!value || value->kind != CK_PY_INT || value->integer < 0)
		return false;
	*out = (uint64_t)value->integer;
	return true;
}

ck_py *ck_py_at(const ck_py *sequence, size_t index)
{
	return sequence && ck_py_is_sequence(sequence) && index < sequence->count ? sequence->items[index] : NULL;
}

ck_py *ck_py_dict(ck_py *value)
{
	if (value && value->kind == CK_PY_OBJECT)
		value = value->items[CK_PY_CONTENTS];
	return value && value->kind == CK_PY_DICT ? value : NULL;
}

ck_py *ck_py_get(ck_py *dict, const char *key)
{
	dict = ck_py_dict(dict);
	for (size_t i = 0; dict && i < dict->count; i += 2)
		if (ck_py_is_text(dict->items[i], key))
			return dict->items[i + 1];
	return NULL;
}
