/* Strict JSON, parsed in place; and writing it. */
#ifndef CK_CODEC_JSON_H
#define CK_CODEC_JSON_H

#include "base/arena.h"
#include "base/buffer.h"
#include "ck/meta.h"

typedef enum ck_json_type {
	CK_JSON_ABSENT, /* what a failed look-up gives */
	CK_JSON_NULL,
	CK_JSON_BOOL,
	CK_JSON_NUMBER,
	CK_JSON_STRING,
	CK_JSON_ARRAY,
	CK_JSON_OBJECT,
} ck_json_type;

/* A node. Every function takes NULL as an absent one, so look-ups chain. */
typedef struct ck_json ck_json;

typedef enum ck_json_dialect {
	CK_JSON_STRICT,
	CK_JSON_PYTHON, /* also NaN, Infinity and -Infinity, which Python's json writes */
} ck_json_dialect;

/* What a clone made without Git LFS has in place of each large file, JSON ones too. */
#define CK_LFS_POINTER_START "version https://git-lfs"
#define CK_LFS_POINTER_MESSAGE "is a Git LFS pointer, not the file itself; run 'git lfs pull'"

/* Returns the root. Strings are checked to be UTF-8 and unescaped within `text`, which must outlive the nodes and have
 * one writable byte after its `size`. A message gives the line and column. Takes linear time.
 * The limits are 512 MiB, 20 million keys and values, and 128 levels. */
const ck_json *ck_json_parse(ck_arena *arena, char *text, size_t size, ck_json_dialect dialect, ck_error *err);
/* Reads and parses a text file as Python or an editor saved it. Its messages name the file. */
const ck_json *ck_json_load(ck_arena *arena, const char *path, ck_error *err);

ck_json_type ck_json_type_of(const ck_json *node);
/* The items of an array or the members of an object. */
size_t ck_json_count(const ck_json *node);
/* Steps through them, from NULL: for (const ck_json *item = NULL; (item = ck_json_next(list, item));) ... */
const ck_json *ck_json_next(const ck_json *parent, const ck_json *item);
/* The key of a member that ck_json_next gave. Terminated, but may hold NULs; `size` may be NULL. */
const char *ck_json_key(const ck_json *member, size_t *size);
/* The last member with that key, by linear search. */
const ck_json *ck_json_get(const ck_json *object, const char *key);

/* NULL or false unless the node is of that kind. Integers are exact, and have no fraction or exponent. */
const char *ck_json_string(const ck_json *node, size_t *size);
bool ck_json_bool(const ck_json *node, bool *value);
bool ck_json_uint(const ck_json *node, uint64_t *value);
bool ck_json_int(const ck_json *node, int64_t *value);
bool ck_json_float(const ck_json *node, double *value);

/* Quoted and escaped, control characters included; a byte that is not UTF-8 becomes U+FFFD. */
void ck_json_put_string(ck_buffer *out, const char *text, size_t size);
/* The shortest digits that read back as the same double, or float if `single`; null if not finite. */
void ck_json_put_float(ck_buffer *out, double value, bool single);
void ck_json_put_value(ck_buffer *out, ck_value value);

#endif
