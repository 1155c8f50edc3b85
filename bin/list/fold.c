/* Tensors that differ only in the numbers within their names share a row: blk.{0..31}.attn_q.weight. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/map.h"
#include "list.h"

enum { MAX_NUMBERS = 2, LEAST_FOLDED = 3, MAX_DIGITS = 9 };

/* A name, as the text around its first numbers: a layer's, and perhaps an expert's. */
typedef struct name_parts {
	size_t count;
	struct {
		size_t start, end;
		uint32_t value;
	} numbers[MAX_NUMBERS];
} name_parts;

typedef struct family {
	size_t first, size;
	ck_buffer values[MAX_NUMBERS]; /* of uint32_t: one for each tensor, and later the distinct ones in order */
	bool folds;
} family;

/* A number is a whole field between dots, without leading zeros. */
static name_parts take_apart(const char *name)
{
	name_parts parts = { 0 };
	for (size_t at = 0; name[at] && parts.count < MAX_NUMBERS; at += name[at] == '.') {
		size_t size = strcspn(name + at, ".");
		if (size && size <= MAX_DIGITS && strspn(name + at, "0123456789") == size &&
		    (size == 1 || name[at] != '0')) {
			parts.numbers[parts.count].start = at;
			parts.numbers[parts.count].end = at + size;
			parts.numbers[parts.count++].value = (uint32_t)strtoul(name + at, NULL, 10);
		}
		at += size;
	}
	return parts;
}

static void put_family_key(ck_buffer *key, const ck_tensor *tensor, const name_parts *parts)
{
	const char *name = ck_tensor_name(tensor);
	size_t done = 0;
	key->size = 0;
	ck_put_format(key, "%d %zu", ck_tensor_dtype(tensor), parts->count);
	cli_put_shape(key, tensor);
	for (size_t i = 0; i < parts->count; done = parts->numbers[i++].end) {
		ck_put(key, name + done, parts->numbers[i].start - done);
		ck_put(key, "", 1);
	}
	ck_put_text(key, name + done);
}

static int compare_values(const void *a, const void *b)
{
	uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
	return (x > y) - (x < y);
}

static size_t keep_distinct(ck_buffer *list)
{
	uint32_t *values = (uint32_t *)list->data;
	size_t count = list->size / sizeof *values, kept = 0;
	if (!count)
		return 1;
	qsort(values, count, sizeof *values, compare_values);
	for (size_t i = 0; i < count; i++)
		if (!kept || values[i] != values[kept - 1])
			values[kept++] = values[i];
	list->size = kept * sizeof *values;
	return kept;
}

/* "7", "{0..31}" or "{0..2,5,8..9}". */
static void put_values(ck_buffer *out, const ck_buffer *list)
{
	const uint32_t *values = (const uint32_t *)list->data;
	size_t count = list->size / sizeof *values;
	ck_put_text(out, count > 1 ? "{" : "");
	for (size_t i = 0, last = 0; i < count; i = ++last) {
		while (last + 1 < count && values[last + 1] == values[last] + 1)
			last++;
		ck_put_format(out, "%s%" PRIu32, i ? "," : "", values[i]);
		if (last > i)
			ck_put_format(out, "..%" PRIu32, values[last]);
	}
	ck_put_text(out, count > 1 ? "}" : "");
}

static const char *folded_name(ck_arena *arena, const char *name, const family *group, ck_error *err)
{
	name_parts parts = take_apart(name);
	ck_buffer text = { 0 };
	size_t done = 0;
	for (size_t i = 0; i < parts.count; done = parts.numbers[i++].end) {
		ck_put(&text, name + done, parts.numbers[i].start - done);
		put_values(&text, &group->values[i]);
	}
	ck_put_text(&text, name + done);
	const char *copy = ck_buffer_check(&text, err) < 0 ? NULL : ck_copy(arena, text.data, text.size, err);
	ck_buffer_free(&text);
	return copy;
}

/* Sets each tensor's place in `families`. */
static int sort_into_families(ck_arena *arena, const ck_model *model, family *families, size_t *places, ck_error *err)
{
	ck_map keys = { 0 };
	ck_buffer key = { 0 };
	int status = 0;
	for (size_t i = 0; status >= 0 && i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		name_parts parts = take_apart(ck_tensor_name(tensor));
		put_family_key(&key, tensor, &parts);
		if ((status = ck_buffer_check(&key, err)) < 0)
			break;
		if (!ck_map_get(&keys, key.data, key.size, &places[i])) {
			const char *copy = ck_copy(arena, key.data, key.size, err);
			places[i] = keys.count;
			families[places[i]].first = i;
			status = copy ? ck_map_add(&keys, copy, key.size, places[i], err) : -1;
		}
		family *group = &families[places[i]];
		group->size++;
		for (size_t n = 0; status >= 0 && n < parts.count; n++) {
			ck_put(&group->values[n], &parts.numbers[n].value, sizeof(uint32_t));
			status = ck_buffer_check(&group->values[n], err);
		}
	}
	ck_map_free(&keys);
	ck_buffer_free(&key);
	return status < 0 ? -1 : 0;
}

const char **list_fold(ck_arena *arena, const ck_model *model, ck_error *err)
{
	size_t count = ck_model_count(model);
	const char **names = (const char **)ck_alloc(arena, count + 1, sizeof *names, err);
	family *families = ck_alloc(arena, count + 1, sizeof *families, err);
	size_t *places = ck_alloc(arena, count + 1, sizeof *places, err);
	if (!names || !families || !places)
		return NULL;
	bool failed = sort_into_families(arena, model, families, places, err) < 0;
	for (size_t i = 0; !failed && i < count; i++) {
		family *group = &families[places[i]];
		const char *name = ck_tensor_name(ck_model_tensor(model, i));
		/* A row with two ranges implies every combination, so a family that lacks one is shown in full. */
		if (i == group->first)
			group->folds =
				group->size >= LEAST_FOLDED &&
				keep_distinct(&group->values[0]) * keep_distinct(&group->values[1]) == group->size;
		if (!group->folds)
			names[i] = name;
		else if (i == group->first)
			failed = !(names[i] = folded_name(arena, name, group, err));
	}
	for (family *group = families; group->size; group++)
		for (size_t n = 0; n < MAX_NUMBERS; n++)
			ck_buffer_free(&group->values[n]);
	return failed ? NULL : names;
}
