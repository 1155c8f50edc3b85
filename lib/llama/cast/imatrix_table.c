#include <inttypes.h>
#include <math.h>

#include "base/cursor.h"
#include "imatrix.h"

/* Far above any real one. Much further, the sums of a search overflow, and the weights come out as zeros. */
#define MAX_IMPORTANCE 1e20F

float *imatrix_add(imatrix *matrix, const char *name, size_t name_size, uint64_t count, ck_error *err)
{
	const char *key = ck_copy(&matrix->arena, name, name_size, err);
	int added = key ? ck_map_add(&matrix->names, key, name_size, matrix->names.count, err) : -1;
	if (added == 0)
		ck_error_set(err, CK_ERROR_FAILED, "it occurs twice");
	if (added <= 0)
		return NULL;
	imatrix_entry entry = { ck_alloc(&matrix->arena, count, sizeof(float), err), count };
	ck_put(&matrix->entries, &entry, sizeof entry);
	return ck_buffer_check(&matrix->entries, err) < 0 ? NULL : entry.values;
}

int imatrix_average(float *sums, uint64_t count, float samples, ck_error *err)
{
	for (uint64_t i = 0; i < count; i++) {
		sums[i] /= samples;
		if (isnan(sums[i]) || sums[i] < 0 || sums[i] > MAX_IMPORTANCE)
			return ck_fail(err, "column %" PRIu64 " has the importance %g, which must be from 0 to 1e20", i,
			               (double)sums[i]);
	}
	return 0;
}

const imatrix_entry *imatrix_find(const imatrix *matrix, const char *name)
{
	size_t index;
	if (!ck_map_get(&matrix->names, name, strlen(name), &index))
		return NULL;
	return (const imatrix_entry *)matrix->entries.data + index;
}

void imatrix_free(imatrix *matrix)
{
	ck_arena_free(&matrix->arena);
	ck_map_free(&matrix->names);
	ck_buffer_free(&matrix->entries);
}

/* A name, the number of calls, and the sums, each with a 32-bit length. */
static int parse_dat_entry(imatrix *matrix, ck_cursor *cursor, ck_error *err)
{
	size_t name_size = ck_take_uint(cursor, 4);
	const char *name = (const char *)ck_take(cursor, name_size);
	int32_t calls = (int32_t)ck_take_uint(cursor, 4);
	uint64_t count = ck_take_uint(cursor, 4);
	const uint8_t *sums = ck_take(cursor, count * sizeof(float));
	if (!name || !sums || !name_size || !count)
		return ck_fail(err, "not an importance matrix (GGUF or .dat), or truncated in entry %zu",
		               matrix->names.count + 1);
	float *values = imatrix_add(matrix, name, name_size, count, err);
	if (values)
		memcpy(values, sums, count * sizeof(float));
	if (!values || imatrix_average(values, count, calls > 0 ? (float)calls : 1, err) < 0)
		return ck_context(err, "entry '%.*s'", (int)ck_min(name_size, 200), name);
	return 0;
}

int imatrix_parse_dat(imatrix *matrix, const void *data, size_t size, ck_error *err)
{
	ck_cursor cursor = ck_cursor_over(data, size);
	uint64_t entries = ck_take_uint(&cursor, 4);
	if (!entries)
		return ck_fail(err, "not an importance matrix (GGUF or .dat), or an empty one");
	for (uint64_t i = 0; i < entries; i++)
		if (parse_dat_entry(matrix, &cursor, err) < 0)
			return -1;
	/* The oldest files end here. */
	if (!cursor.left)
		return 0;
	int32_t chunks = (int32_t)ck_take_uint(&cursor, 4);
	size_t dataset_size = ck_take_uint(&cursor, 4);
	const uint8_t *dataset = ck_take(&cursor, dataset_size);
	if (!dataset)
		return ck_fail(err, "truncated after its last entry");
	matrix->chunks = chunks > 0 ? (uint64_t)chunks : 0;
	matrix->dataset = ck_copy(&matrix->arena, dataset, dataset_size, err);
	return matrix->dataset ? 0 : -1;
}
