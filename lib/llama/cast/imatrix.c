/* Importance matrices as files. */
#include "imatrix.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "keys.h"
#include "os/io.h"
#include "os/path.h"

#define SUMS ".in_sum2"
#define COUNTS ".counts"
#define DATASETS "imatrix.datasets"
#define CHUNK_COUNT "imatrix.chunk_count"
#define CHUNK_SIZE "imatrix.chunk_size"
#define NEXTN_LAYERS "imatrix.n_layer_nextn"
#define MAX_DAT_BYTES ((size_t)1 << 32)

/* One row of sums, and one count, for each expert. */
static int read_entry(imatrix *matrix, const char *name, const ck_tensor *sums, const ck_tensor *counts, ck_error *err)
{
	uint64_t experts = ck_tensor_rows(sums), count = ck_tensor_elements(sums);
	if (!counts || !experts || ck_tensor_elements(counts) != experts || ck_tensor_dtype(sums) != CK_F32 ||
	    ck_tensor_dtype(counts) != CK_F32)
		return ck_fail(err, "needs f32 sums, and a tensor '" COUNTS "' with one f32 for each row of them");
	float *values = calloc(count + experts, sizeof *values);
	if (!values)
		return ck_fail_memory(err);
	bool failed = ck_tensor_read(sums, 0, ck_tensor_bytes(sums), values, err) < 0 ||
	              ck_tensor_read(counts, 0, ck_tensor_bytes(counts), values + count, err) < 0 ||
	              imatrix_add(matrix, name, values, count, values + count, experts, 1, err) < 0;
	free(values);
	return failed ? -1 : 0;
}

static int read_entries(imatrix *matrix, ck_model *file, ck_error *err)
{
	size_t found = 0;
	for (size_t i = 0; i < ck_model_count(file); i++) {
		const ck_tensor *tensor = ck_model_tensor(file, i);
		const char *name = ck_tensor_name(tensor);
		bool is_sums = ck_ends_with(name, SUMS);
		if (!is_sums && !ck_ends_with(name, COUNTS))
			continue;
		const char *stem = ck_copy(&matrix->arena, name, strlen(name) - strlen(is_sums ? SUMS : COUNTS), err);
		const char *other_name =
			stem ? ck_print(&matrix->arena, err, "%s%s", stem, is_sums ? COUNTS : SUMS) : NULL;
		if (!other_name)
			return -1;
		const ck_tensor *other = ck_model_find(file, other_name);
		if (is_sums ? read_entry(matrix, stem, tensor, other, err) < 0
		            : !other && ck_fail(err, "has counts but no sums"))
			return ck_context(err, "entry '%s'", stem);
		found++;
	}
	return found ? 0 : ck_fail(err, "not an importance matrix: no tensor's name ends in " SUMS);
}

static uint64_t number_or_zero(const ck_meta *meta, const char *key)
{
	uint64_t number;
	return ck_value_uint(ck_meta_get(meta, key), &number) ? number : 0;
}

static int read_gguf(imatrix *matrix, ck_model *model, const char *path, ck_error *err)
{
	ck_model *file = cli_open_beside(model, path, err);
	if (!file)
		return -1;
	const ck_meta *meta = ck_model_meta(file);
	imatrix_begin_file(matrix, number_or_zero(meta, CHUNK_SIZE));
	if (read_entries(matrix, file, err) < 0)
		return ck_context(err, "%s", path);
	imatrix_end_file(matrix, number_or_zero(meta, CHUNK_COUNT));
	if (!matrix->nextn_layers)
		matrix->nextn_layers = number_or_zero(meta, NEXTN_LAYERS);
	const char *text;
	size_t size;
	for (ck_value item = { 0 }; ck_value_next(ck_meta_get(meta, DATASETS), &item);)
		if (ck_value_string(item, &text, &size) && imatrix_add_dataset(matrix, text, size, err) < 0)
			return -1;
	return 0;
}

static int read_dat(imatrix *matrix, const char *path, ck_error *err)
{
	ck_buffer contents = { 0 };
	int status = ck_read_file(path, MAX_DAT_BYTES, &contents, err);
	if (status == 0 && imatrix_parse_dat(matrix, contents.data, contents.size, err) < 0)
		status = ck_context(err, "%s", path);
	ck_buffer_free(&contents);
	cli_depends_on(path);
	return status;
}

/* The older format has no mark, so it is any regular file that lacks GGUF's. A pipe is left unopened. */
static bool is_dat_file(const char *path)
{
	char magic[4];
	ck_remote_info info;
	ck_error ignored; /* reading it as a GGUF meets the same failure */
	if (ck_is_url(path))
		return ck_url_find(path, CK_REMOTE_FILE, &info, &ignored) == 0 &&
		       ck_remote_read(info.handle, 0, sizeof magic, magic, &ignored) == 0 &&
		       memcmp(magic, "GGUF", sizeof magic) != 0;
	struct stat status;
	FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
	if (!file)
		return false;
	bool is_gguf = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "GGUF", sizeof magic) == 0;
	fclose(file);
	return !is_gguf;
}

int imatrix_read(imatrix *matrix, ck_model *model, const char *path, ck_error *err)
{
	if (!matrix->path)
		matrix->path = path;
	return is_dat_file(path) ? read_dat(matrix, path, err) : read_gguf(matrix, model, path, err);
}

static const char *const *datasets_of(const imatrix *matrix)
{
	return (const char *const *)matrix->datasets.data;
}

/* Without its folders, and cut to the 127 bytes that llama-quantize keeps. */
static int append_file_name(ck_meta *meta, const char *key, const char *path, ck_error *err)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	size_t size = strnlen(name, 127);
	while (size && ((uint8_t)name[size] & 0xc0) == 0x80)
		size--;
	ck_meta_remove(meta, key);
	return ck_meta_set_string(meta, key, name, size, err);
}

int imatrix_describe(const imatrix *matrix, ck_meta *meta, ck_error *err)
{
	if (!imatrix_count(matrix))
		return 0;
	if (append_file_name(meta, "quantize.imatrix.file", matrix->path, err) < 0 ||
	    (matrix->datasets.size &&
	     append_file_name(meta, "quantize.imatrix.dataset", datasets_of(matrix)[0], err) < 0) ||
	    append_u32(meta, "quantize.imatrix.entries_count", imatrix_count(matrix), err) < 0)
		return -1;
	return matrix->chunks ? append_u32(meta, "quantize.imatrix.chunks_count", matrix->chunks, err) : 0;
}

/* A matrix of one row is written as a vector, as ggml does. */
static int export_floats(imatrix *matrix, ck_model *model, const imatrix_entry *entry, const char *suffix,
                         const float *values, uint64_t columns, ck_error *err)
{
	const uint64_t shape[] = { entry->runs, columns };
	size_t rank = entry->runs > 1 ? 2 : 1;
	const char *name = ck_print(&matrix->arena, err, "%s%s", entry->name, suffix);
	return name ? ck_model_add(model, name, ck_op_borrow(model, CK_F32, rank, shape + 2 - rank, values, err), err)
	            : -1;
}

static int export_entry(imatrix *matrix, ck_model *model, const imatrix_entry *entry, ck_error *err)
{
	float *samples = ck_alloc(&matrix->arena, entry->runs, sizeof *samples, err);
	if (!samples || export_floats(matrix, model, entry, SUMS, entry->values, entry->count / entry->runs, err) < 0)
		return -1;
	for (uint64_t run = 0; run < entry->runs; run++)
		samples[run] = (float)entry->samples[run];
	return export_floats(matrix, model, entry, COUNTS, samples, 1, err);
}

static int compare_entries(const void *left, const void *right)
{
	return strcmp(((const imatrix_entry *)left)->name, ((const imatrix_entry *)right)->name);
}

int imatrix_export(imatrix *matrix, ck_model *model, ck_error *err)
{
	ck_meta *meta = ck_model_meta(model);
	size_t count = matrix->names.count, datasets = matrix->datasets.size / sizeof(char *);
	imatrix_entry *sorted = ck_alloc(&matrix->arena, count, sizeof *sorted, err);
	if (!sorted || ck_meta_set_string(meta, "general.type", "imatrix", strlen("imatrix"), err) < 0 ||
	    ck_meta_set_strings(meta, DATASETS, datasets_of(matrix), NULL, datasets, err) < 0 ||
	    append_u32(meta, CHUNK_COUNT, matrix->chunks, err) < 0 ||
	    append_u32(meta, CHUNK_SIZE, imatrix_chunk_size(matrix), err) < 0 ||
	    (matrix->nextn_layers && append_u32(meta, NEXTN_LAYERS, matrix->nextn_layers, err) < 0))
		return -1;
	for (size_t i = 0; i < count; i++)
		sorted[i] = imatrix_entries(matrix)[i];
	qsort(sorted, count, sizeof *sorted, compare_entries);
	for (size_t i = 0; i < count; i++)
		if (export_entry(matrix, model, &sorted[i], err) < 0)
			return -1;
	return 0;
}
