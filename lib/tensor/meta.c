#include "tensor/meta.h"

#include <inttypes.h>
#include <math.h>

#include "base/bytes.h"

typedef struct entry {
	const char *key;
	ck_value value;
} entry;

static entry *entry_at(const ck_meta *meta, size_t index)
{
	return (entry *)meta->entries.data + index;
}

size_t ck_meta_count(const ck_meta *meta)
{
	return meta->entries.size / sizeof(entry);
}

const char *ck_meta_key(const ck_meta *meta, size_t index)
{
	return index < ck_meta_count(meta) ? entry_at(meta, index)->key : NULL;
}

ck_value ck_meta_value(const ck_meta *meta, size_t index)
{
	return index < ck_meta_count(meta) ? entry_at(meta, index)->value : (ck_value){ .type = CK_VALUE_NONE };
}

/* The count, if the key is absent. */
static size_t place_of(const ck_meta *meta, const char *key)
{
	size_t place = meta->index.count;
	if (!ck_map_get(&meta->index, key, strlen(key), &place))
		while (place < ck_meta_count(meta) && strcmp(entry_at(meta, place)->key, key) != 0)
			place++;
	return place;
}

ck_value ck_meta_get(const ck_meta *meta, const char *key)
{
	return ck_meta_value(meta, place_of(meta, key));
}

int ck_meta_borrow(ck_meta *meta, const char *key, ck_value value, ck_error *err)
{
	size_t place = place_of(meta, key);
	if (place == ck_meta_count(meta) && !ck_put_zeros(&meta->entries, sizeof(entry)))
		return ck_fail_memory(err);
	*entry_at(meta, place) = (entry){ key, value };
	for (size_t i = meta->index.count; i < ck_meta_count(meta); i++)
		if (ck_map_add(&meta->index, entry_at(meta, i)->key, strlen(entry_at(meta, i)->key), i, err) < 0)
			return -1;
	return 0;
}

bool ck_meta_remove(ck_meta *meta, const char *key)
{
	size_t place = place_of(meta, key), count = ck_meta_count(meta);
	if (place == count)
		return false;
	memmove(entry_at(meta, place), entry_at(meta, place + 1), (count - place - 1) * sizeof(entry));
	meta->entries.size -= sizeof(entry);
	ck_map_free(&meta->index);
	return true;
}

void ck_meta_free(ck_meta *meta)
{
	ck_buffer_free(&meta->entries);
	ck_map_free(&meta->index);
}

/* Sets the key, and returns its value's bytes for the caller to fill. */
static char *make_value(ck_meta *meta, const char *key, ck_value_type type, size_t size, ck_error *err)
{
	const char *copy = ck_copy(meta->arena, key, strlen(key), err);
	char *data = copy ? ck_alloc(meta->arena, 1, size, err) : NULL;
	return data && ck_meta_borrow(meta, copy, (ck_value){ type, data, size }, err) == 0 ? data : NULL;
}

int ck_meta_set(ck_meta *meta, const char *key, ck_value value, ck_error *err)
{
	if (ck_value_parse((uint64_t)value.type, value.data, value.size, &value, err) < 0)
		return ck_context(err, "key '%s'", key);
	char *data = make_value(meta, key, value.type, value.size, err);
	if (!data)
		return -1;
	memcpy(data, value.data, value.size);
	return 0;
}

static const char *describe(ck_value_type type)
{
	return ck_value_type_name(type) ? ck_value_type_name(type) : "an unknown type";
}

static int set_number(ck_meta *meta, const char *key, ck_value_type type, const void *number, ck_error *err)
{
	return ck_meta_set(meta, key, (ck_value){ type, number, ck_value_width(type) }, err);
}

int ck_meta_set_uint(ck_meta *meta, const char *key, ck_value_type type, uint64_t number, ck_error *err)
{
	bool is_signed = ck_value_type_signed(type);
	size_t bits = type == CK_VALUE_BOOL ? 1 : 8 * ck_value_width(type) - is_signed;
	if ((!is_signed && !ck_value_type_unsigned(type)) || (bits < 64 && number >> bits))
		return ck_fail(err, "key '%s': %" PRIu64 " does not fit in %s", key, number, describe(type));
	return set_number(meta, key, type, &number, err);
}

int ck_meta_set_int(ck_meta *meta, const char *key, ck_value_type type, int64_t number, ck_error *err)
{
	if (number >= 0)
		return ck_meta_set_uint(meta, key, type, (uint64_t)number, err);
	if (!ck_value_type_signed(type) || ~(uint64_t)number >> (8 * ck_value_width(type) - 1))
		return ck_fail(err, "key '%s': %" PRId64 " does not fit in %s", key, number, describe(type));
	return set_number(meta, key, type, &number, err);
}

int ck_meta_set_float(ck_meta *meta, const char *key, ck_value_type type, double number, ck_error *err)
{
	if (type == CK_VALUE_F64)
		return set_number(meta, key, type, &number, err);
	float single = (float)number;
	if (type != CK_VALUE_F32 || (isinf(single) && !isinf(number)))
		return ck_fail(err, "key '%s': %g does not fit in %s", key, number, describe(type));
	return set_number(meta, key, type, &single, err);
}

static char *put_counted(char *at, uint64_t count, const void *data, size_t size)
{
	ck_store(at, count, 8);
	if (size)
		memcpy(at + 8, data, size);
	return at + 8 + size;
}

int ck_meta_set_string(ck_meta *meta, const char *key, const char *text, size_t size, ck_error *err)
{
	char *data = make_value(meta, key, CK_VALUE_STRING, 8 + size, err);
	if (!data)
		return -1;
	put_counted(data, size, text, size);
	return 0;
}

int ck_meta_set_numbers(ck_meta *meta, const char *key, ck_value_type type, const void *items, size_t count,
                        ck_error *err)
{
	size_t size = count * ck_value_width(type);
	if (!ck_value_width(type))
		return ck_fail(err, "key '%s': %s is not a number type", key, describe(type));
	char *data = make_value(meta, key, CK_VALUE_ARRAY, 12 + size, err);
	if (!data)
		return -1;
	ck_store(data, (uint64_t)type, 4);
	put_counted(data + 4, count, items, size);
	return 0;
}

int ck_meta_set_strings(ck_meta *meta, const char *key, const char *const *texts, const size_t *sizes, size_t count,
                        ck_error *err)
{
	size_t total = 12;
	for (size_t i = 0; i < count; i++)
		total += 8 + (sizes ? sizes[i] : strlen(texts[i]));
	char *at = make_value(meta, key, CK_VALUE_ARRAY, total, err);
	if (!at)
		return -1;
	ck_store(at, CK_VALUE_STRING, 4);
	at = put_counted(at + 4, count, NULL, 0);
	for (size_t i = 0; i < count; i++) {
		size_t size = sizes ? sizes[i] : strlen(texts[i]);
		at = put_counted(at, size, texts[i], size);
	}
	return 0;
}
