/* The values in transformers' JSON files, as Python sees them. */
#ifndef CK_HF_VALUES_H
#define CK_HF_VALUES_H

#include "codec/json.h"

/* A member of an object; NULL if it is null. */
const ck_json *hf_member(const ck_json *object, const char *key);
bool hf_is_true(const ck_json *value);
/* A member's value, or `otherwise` if it is absent or of another type. */
bool hf_flag(const ck_json *object, const char *key, bool otherwise);
const char *hf_text(const ck_json *object, const char *key, const char *otherwise);
/* Whether `word` is one of `words`, which are a space apart. */
bool hf_is_among(const char *word, const char *words);

#endif
