#include <inttypes.h>
#include <math.h>

#include "base/cursor.h"
#include "imatrix.h"

/* Far above any real one. Much further, the sums of a search overflow, and the weights come out as zeros. */
#define MAX_IMPORTANCE 1e20F
#define MAX_SAMPLES 1e15F

enum { DEFAULT_CHUNK_SIZE = 512 };

uint64_t imatrix_chunk_size(const imatrix *matrix)
{
	return matrix->chunk_size ? matrix->chunk_size : DEFAULT_CHUNK_SIZE;
}

void imatrix_begin_file(imatrix *matrix, uint64_t chunk_size)
{
	matrix->files++;
	if (!matrix->chunk_size)
		matrix->chunk_size = ck_min(chunk_size, INT32_MAX);
}

void imatrix_end_file(imatrix *matrix, uint64_t chunks)
{
	if (matrix->files > 1) {
		double most = 0;
		for (size_t i = 0; i < matrix->names.count; i++)
			for (uint64_t run = 0; run < imatrix_entries(matrix)[i].runs; run++)
				most = fmax(most, imatrix_entries(matrix)[i].samples[run]);
		chunks = (uint64_t)fmin(round(most / (double)imatrix_chunk_size(matrix)), INT32_MAX);
	}
	matrix->chunks = ck_min(chunks, INT32_MAX);
}

static imatrix_entry *find_or_add(imatrix *matrix, const char *name, uint64_t count, ck_error *err)
{
	size_t index, size = strlen(name);
	if (ck_map_get(&matrix->names, name, size, &index))
		return imatrix_entries(matrix) + index;
	imatrix_entry entry = { .count = count, .runs = 1 };
	if (!(entry.name = ck_copy(&matrix->arena, name, size, err)) ||
	    !(entry.values = ck_alloc(&matrix->arena, count, sizeof *entry.values, err)) ||
	    !(entry.samples = ck_alloc(&matrix->arena, 1, sizeof *entry.samples, err)))
		return NULL;
	index = matrix->names.count;
	ck_put(&matrix->entries, &entry, sizeof entry);
	if (ck_buffer_check(&matrix->entries, err) < 0 || ck_map_add(&matrix->names, entry.name, size, index, err) < 0)
		return NULL;
	return imatrix_entries(matrix) + index;
}

/* One number of samples serves all experts, until a file gives each its own. */
static int add_samples(imatrix *matrix, imatrix_entry *entry, const float *samples, uint64_t runs, float scale,
                       ck_error *err)
{
	if (entry->runs == 1 && runs > 1) {
		double shared = entry->samples[0];
		if (!(entry->samples = ck_alloc(&matrix->arena, runs, sizeof *entry->samples, err)))
			return -1;
		for (entry->runs = 0; entry->runs < runs; entry->runs++)
			entry->samples[entry->runs] = shared;
	}
	if (runs > 1 && runs != entry->runs)
		return ck_fail(err, "is for %" PRIu64 " experts, but for %" PRIu64 " in an earlier file", runs,
		               entry->runs);
	for (uint64_t run = 0; run < entry->runs; run++) {
		float added = samples[runs > 1 ? run : 0];
		if (!(added >= 0 && added <= MAX_SAMPLES))
			return ck_fail(err, "has the count %g, which must be from 0 to 1e15", (double)added);
		entry->samples[run] += round((double)added) * (double)scale;
	}
	return 0;
}

int imatrix_add(imatrix *matrix, const char *name, const void *sums, uint64_t count, const float *samples,
                uint64_t runs, float scale, ck_error *err)
{
	imatrix_entry *entry = find_or_add(matrix, name, count, err);
	if (!entry)
		return -1;
	if (entry->last_file == matrix->files)
		return ck_fail(err, "it occurs twice");
	entry->last_file = matrix->files;
	if (entry->count != count)
		return ck_fail(err,
		               "has %" PRIu64 " values, but %" PRIu64 " in an earlier file (is it for another model?)",
		               count, entry->count);
	if (add_samples(matrix, entry, samples, runs, scale, err) < 0)
		return -1;
	for (uint64_t run = 0, columns = count / runs; run < runs; run++) {
		float divisor = roundf(samples[run]);
		for (uint64_t column = 0, i = run * columns; divisor > 0 && column < columns; column++, i++) {
			float sum;
			memcpy(&sum, (const char *)sums + i * sizeof sum, sizeof sum);
			entry->values[i] += sum * scale;
			if (!(sum >= 0 && sum / divisor <= MAX_IMPORTANCE && isfinite(entry->values[i])))
				return ck_fail(err,
				               "column %" PRIu64 " has the importance %g, which must be from 0 to 1e20",
				               column, (double)(sum / divisor));
		}
	}
	return 0;
}

int imatrix_add_dataset(imatrix *matrix, const void *name, size_t size, ck_error *err)
{
	const char *copy = ck_copy(&matrix->arena, name, size, err);
	if (!copy)
		return -1;
	ck_put(&matrix->datasets, (const void *)&copy, sizeof copy);
	return ck_buffer_check(&matrix->datasets, err);
}

void imatrix_average(imatrix *matrix)
{
	for (size_t i = 0; i < matrix->names.count; i++) {
		const imatrix_entry *entry = imatrix_entries(matrix) + i;
		for (uint64_t run = 0, columns = entry->count / entry->runs; run < entry->runs; run++) {
			float *values = entry->values + run * columns, samples = (float)entry->samples[run];
			/* For an expert that calibration never reached, all columns matter alike. */
			for (uint64_t column = 0; column < columns; column++)
				values[column] = samples > 0 ? values[column] / samples : 1;
		}
	}
}

void imatrix_filter(imatrix *matrix, bool (*wanted)(const char *name))
{
	matrix->left_out = 0;
	for (size_t i = 0; i < matrix->names.count; i++) {
		imatrix_entry *entry = imatrix_entries(matrix) + i;
		entry->left_out = !wanted(entry->name);
		matrix->left_out += entry->left_out;
	}
}

const imatrix_entry *imatrix_find(const imatrix *matrix, const char *name)
{
	size_t index;
	if (!ck_map_get(&matrix->names, name, strlen(name), &index) || imatrix_entries(matrix)[index].left_out)
		return NULL;
	return imatrix_entries(matrix) + index;
}

void imatrix_free(imatrix *matrix)
{
	ck_arena_free(&matrix->arena);
	ck_map_free(&matrix->names);
	ck_buffer_free(&matrix->entries);
	ck_buffer_free(&matrix->datasets);
}

/* A name, the number of chunks, and the sums of each chunk's means; the name and the sums have a 32-bit length. */
static int parse_dat_entry(imatrix *matrix, ck_cursor *cursor, uint64_t number, ck_error *err)
{
	size_t name_size = ck_take_uint(cursor, 4);
	const uint8_t *name = ck_take(cursor, name_size);
	int32_t chunks = (int32_t)ck_take_uint(cursor, 4);
	uint64_t count = ck_take_uint(cursor, 4);
	const uint8_t *sums = ck_take(cursor, count * sizeof(float));
	if (!name || !sums || !name_size || !count)
		return ck_fail(err, "not an importance matrix (GGUF or .dat), or truncated in entry %" PRIu64, number);
	const char *text = ck_copy(&matrix->arena, name, name_size, err);
	float samples = chunks > 0 ? (float)chunks : 1;
	if (!text || imatrix_add(matrix, text, sums, count, &samples, 1, (float)imatrix_chunk_size(matrix), err) < 0)
		return ck_context(err, "entry '%.*s'", (int)ck_min(name_size, 200), (const char *)name);
	return 0;
}

int imatrix_parse_dat(imatrix *matrix, const void *data, size_t size, ck_error *err)
{
	ck_cursor cursor = ck_cursor_over(data, size);
	uint64_t entries = ck_take_uint(&cursor, 4);
	if (!entries)
		return ck_fail(err, "not an importance matrix (GGUF or .dat), or an empty one");
	imatrix_begin_file(matrix, 0);
	for (uint64_t i = 0; i < entries; i++)
		if (parse_dat_entry(matrix, &cursor, i + 1, err) < 0)
			return -1;
	/* The oldest files end here. */
	if (!cursor.left) {
		imatrix_end_file(matrix, 0);
		return 0;
	}
	int32_t chunks = (int32_t)ck_take_uint(&cursor, 4);
	size_t dataset_size = ck_take_uint(&cursor, 4);
	const uint8_t *dataset = ck_take(&cursor, dataset_size);
	if (!dataset)
		return ck_fail(err, "truncated after its last entry");
	imatrix_end_file(matrix, chunks > 0 ? (uint64_t)chunks : 0);
	return dataset_size ? imatrix_add_dataset(matrix, dataset, dataset_size, err) : 0;
}
