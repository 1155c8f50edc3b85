/* Metadata values, kept in GGUF's encoding: a string is a u64 length and its bytes; an array is a u32 item type, a u64
 * count and its items. */
#include <inttypes.h>

#include "base/cursor.h"
#include "tensor/meta.h"

enum { STRING_HEAD = 8, ARRAY_HEAD = 12 };

static const struct {
	char name[7];
	uint8_t width;
} types[] = {
	[CK_VALUE_U8] = { "u8", 1 },       [CK_VALUE_I8] = { "i8", 1 },     [CK_VALUE_U16] = { "u16", 2 },
	[CK_VALUE_I16] = { "i16", 2 },     [CK_VALUE_U32] = { "u32", 4 },   [CK_VALUE_I32] = { "i32", 4 },
	[CK_VALUE_F32] = { "f32", 4 },     [CK_VALUE_BOOL] = { "bool", 1 }, [CK_VALUE_STRING] = { "string", 0 },
	[CK_VALUE_ARRAY] = { "array", 0 }, [CK_VALUE_U64] = { "u64", 8 },   [CK_VALUE_I64] = { "i64", 8 },
	[CK_VALUE_F64] = { "f64", 8 },
};

const char *ck_value_type_name(ck_value_type type)
{
	return (size_t)type < CK_COUNT(types) ? types[type].name : NULL;
}

size_t ck_value_width(ck_value_type type)
{
	return (size_t)type < CK_COUNT(types) ? types[type].width : 0;
}

bool ck_value_type_signed(ck_value_type type)
{
	return ck_value_width(type) && types[type].name[0] == 'i';
}

bool ck_value_type_unsigned(ck_value_type type)
{
	return type == CK_VALUE_BOOL || (ck_value_width(type) && types[type].name[0] == 'u');
}

bool ck_value_int(ck_value value, int64_t *out)
{
	bool is_signed = ck_value_type_signed(value.type);
	if (!is_signed && !ck_value_type_unsigned(value.type))
		return false;
	uint64_t bits = ck_load(value.data, value.size), sign = is_signed ? (uint64_t)1 << (8 * value.size - 1) : 0;
	if (!is_signed && bits > INT64_MAX)
		return false;
	*out = (int64_t)((bits ^ sign) - sign);
	return true;
}

bool ck_value_uint(ck_value value, uint64_t *out)
{
	int64_t number;
	if (value.type != CK_VALUE_U64 && (!ck_value_int(value, &number) || number < 0))
		return false;
	*out = ck_load(value.data, value.size);
	return true;
}

bool ck_value_float(ck_value value, double *out)
{
	float single;
	int64_t number;
	if (value.type == CK_VALUE_F64)
		memcpy(out, value.data, sizeof *out);
	else if (value.type == CK_VALUE_F32)
		*out = *(float *)memcpy(&single, value.data, sizeof single);
	else if (value.type == CK_VALUE_U64)
		*out = (double)ck_load64(value.data);
	else if (ck_value_int(value, &number))
		*out = (double)number;
	else
		return false;
	return true;
}

bool ck_value_string(ck_value value, const char **text, size_t *size)
{
	if (value.type != CK_VALUE_STRING)
		return false;
	*text = (const char *)value.data + STRING_HEAD;
	*size = value.size - STRING_HEAD;
	return true;
}

ck_value_type ck_value_item_type(ck_value array)
{
	return array.type == CK_VALUE_ARRAY ? (ck_value_type)ck_load32(array.data) : CK_VALUE_NONE;
}

uint64_t ck_value_count(ck_value array)
{
	return array.type == CK_VALUE_ARRAY ? ck_load64((const char *)array.data + 4) : 0;
}

static int skip_values(ck_cursor *in, uint64_t type, uint64_t count, int depth, ck_error *err)
{
	if (type >= CK_COUNT(types))
		return ck_fail(err, "has the unknown value type %" PRIu64, type);
	if (depth > CK_MAX_VALUE_DEPTH)
		return ck_fail(err, "nests arrays deeper than the limit of %d", CK_MAX_VALUE_DEPTH);
	if (types[type].width) {
		ck_take(in, count > in->left ? count : count * types[type].width);
		return 0;
	}
	for (; count && !in->overrun; count--) {
		uint64_t item_type = type == CK_VALUE_STRING ? CK_VALUE_U8 : ck_take_uint(in, 4);
		if (skip_values(in, item_type, ck_take_uint(in, 8), depth + (type == CK_VALUE_ARRAY), err) < 0)
			return -1;
	}
	return 0;
}

int ck_value_parse(uint64_t type, const void *data, size_t size, ck_value *out, ck_error *err)
{
	ck_cursor in = ck_cursor_over(data, size);
	if (skip_values(&in, type, 1, 0, err) < 0)
		return -1;
	if (in.overrun)
		return ck_fail(err, "its value runs past the end (truncated?)");
	*out = (ck_value){ (ck_value_type)type, data, size - in.left };
	return 0;
}

bool ck_value_next(ck_value array, ck_value *item)
{
	if (array.type != CK_VALUE_ARRAY)
		return false;
	const char *end = (const char *)array.data + array.size;
	const char *at = item->data ? (const char *)item->data + item->size : (const char *)array.data + ARRAY_HEAD;
	ck_error unused;
	return at < end && ck_value_parse(ck_load32(array.data), at, (size_t)(end - at), item, &unused) == 0;
}

bool ck_value_equal(ck_value a, ck_value b)
{
	return a.type == b.type && a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}
