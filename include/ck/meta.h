/* Typed metadata: an ordered table of keys, with GGUF's value types. */
#ifndef CK_META_H
#define CK_META_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ck/error.h"

typedef struct ck_meta ck_meta;

/* The numbers are GGUF's. */
typedef enum ck_value_type {
	CK_VALUE_NONE = -1,
	CK_VALUE_U8 = 0,
	CK_VALUE_I8 = 1,
	CK_VALUE_U16 = 2,
	CK_VALUE_I16 = 3,
	CK_VALUE_U32 = 4,
	CK_VALUE_I32 = 5,
	CK_VALUE_F32 = 6,
	CK_VALUE_BOOL = 7,
	CK_VALUE_STRING = 8,
	CK_VALUE_ARRAY = 9,
	CK_VALUE_U64 = 10,
	CK_VALUE_I64 = 11,
	CK_VALUE_F64 = 12,
} ck_value_type;

/* A view of a value in GGUF's encoding, valid until its model is closed. The layout is frozen. */
typedef struct ck_value {
	ck_value_type type;
	const void *data;
	size_t size;
} ck_value;

/* "u8" ... "f64", "bool", "string", "array"; NULL for a number that is no type. */
CK_API const char *ck_value_type_name(ck_value_type type);

/* Each is false unless the value is of that kind and in range. An integer or a bool also reads as a float. */
CK_API bool ck_value_uint(ck_value value, uint64_t *out);
CK_API bool ck_value_int(ck_value value, int64_t *out);
CK_API bool ck_value_float(ck_value value, double *out);
/* The text is not terminated, and may hold any byte. */
CK_API bool ck_value_string(ck_value value, const char **text, size_t *size);

/* CK_VALUE_NONE and 0 for what is not an array. */
CK_API ck_value_type ck_value_item_type(ck_value array);
CK_API uint64_t ck_value_count(ck_value array);
/* Steps to the next item: for (ck_value item = { 0 }; ck_value_next(array, &item);) ... */
CK_API bool ck_value_next(ck_value array, ck_value *item);

CK_API size_t ck_meta_count(const ck_meta *meta);
CK_API const char *ck_meta_key(const ck_meta *meta, size_t index);
CK_API ck_value ck_meta_value(const ck_meta *meta, size_t index);
/* The type is CK_VALUE_NONE if the key is absent. */
CK_API ck_value ck_meta_get(const ck_meta *meta, const char *key);

/* Setters copy what they are given. A new key goes last, and an old one keeps its place.
 * A number that `type` cannot hold is an error. ck_meta_set_uint also sets a bool. */
CK_API int ck_meta_set(ck_meta *meta, const char *key, ck_value value, ck_error *err) CK_MUST_USE;
CK_API int ck_meta_set_uint(ck_meta *meta, const char *key, ck_value_type type, uint64_t number, ck_error *err)
	CK_MUST_USE;
CK_API int ck_meta_set_int(ck_meta *meta, const char *key, ck_value_type type, int64_t number, ck_error *err)
	CK_MUST_USE;
CK_API int ck_meta_set_float(ck_meta *meta, const char *key, ck_value_type type, double number, ck_error *err)
	CK_MUST_USE;
CK_API int ck_meta_set_string(ck_meta *meta, const char *key, const char *text, size_t size, ck_error *err) CK_MUST_USE;
/* `items` is a C array of `type`, which is a number type or bool (one byte each). */
CK_API int ck_meta_set_numbers(ck_meta *meta, const char *key, ck_value_type type, const void *items, size_t count,
                               ck_error *err) CK_MUST_USE;
/* `sizes` may be NULL for terminated strings. */
CK_API int ck_meta_set_strings(ck_meta *meta, const char *key, const char *const *texts, const size_t *sizes,
                               size_t count, ck_error *err) CK_MUST_USE;
/* False if the key was absent. Later keys move up by one. */
CK_API bool ck_meta_remove(ck_meta *meta, const char *key);

#endif
