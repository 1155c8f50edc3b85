#ifndef CK_TENSOR_META_H
#define CK_TENSOR_META_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/map.h"
#include "ck/meta.h"

enum { CK_MAX_VALUE_DEPTH = 16 };

/* Start with { .arena = arena }. */
struct ck_meta {
	ck_arena *arena;
	ck_buffer entries;
	ck_map index; /* emptied by a removal, until the next key is set */
};

void ck_meta_free(ck_meta *meta);
/* As ck_meta_set, but borrows the key and the value, which must be well formed and outlive the table. */
int ck_meta_borrow(ck_meta *meta, const char *key, ck_value value, ck_error *err) CK_MUST_USE;
/* The bytes of a number or bool; 0 for any other type. */
size_t ck_value_width(ck_value_type type);
bool ck_value_type_signed(ck_value_type type);
/* Or bool. */
bool ck_value_type_unsigned(ck_value_type type);
/* Checks that a well-formed value of `type` starts at `data`, and sets `out` to exactly that value. */
int ck_value_parse(uint64_t type, const void *data, size_t size, ck_value *out, ck_error *err) CK_MUST_USE;
bool ck_value_equal(ck_value a, ck_value b);

#endif
