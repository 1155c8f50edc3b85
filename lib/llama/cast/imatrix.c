#include "imatrix.h"

#include <math.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "gguf.h"
#include "os/io.h"

#define SUMS ".in_sum2"
#define COUNTS ".counts"
#define MAX_DAT_BYTES ((size_t)1 << 32)

/* One row of sums, and one count, for each expert. */
static int read_entry(imatrix *matrix, const ck_tensor *sums, const ck_tensor *counts, ck_error *err)
{
	const char *name = ck_tensor_name(sums);
	uint64_t experts = ck_tensor_rows(sums), columns = ck_tensor_row_length(sums);
	if (!counts || !experts || ck_tensor_elements(counts) != experts || ck_tensor_dtype(sums) != CK_F32 ||
	    ck_tensor_dtype(counts) != CK_F32)
		return ck_fail(err, "needs f32 sums, and a tensor '" COUNTS "' with one f32 for each row of them");
	float *values = imatrix_add(matrix, name, strlen(name) - strlen(SUMS), experts * columns, err);
	float *samples = values ? ck_alloc(&matrix->arena, experts, sizeof *samples, err) : NULL;
	if (!samples || ck_tensor_read(sums, 0, ck_tensor_bytes(sums), values, err) < 0 ||
	    ck_tensor_read(counts, 0, ck_tensor_bytes(counts), samples, err) < 0)
		return -1;
	for (uint64_t expert = 0; expert < experts; expert++, values += columns) {
		if (!isfinite(samples[expert]) || samples[expert] < 0)
			return ck_fail(err, "has the count %g, which must be finite and not negative",
			               (double)samples[expert]);
		if (samples[expert] > 0 && imatrix_average(values, columns, samples[expert], err) < 0)
			return -1;
		/* An expert that calibration never reached: all columns matter alike. */
		for (uint64_t i = 0; samples[expert] == 0 && i < columns; i++)
			values[i] = 1;
	}
	return 0;
}

static int read_entries(imatrix *matrix, ck_model *file, ck_error *err)
{
	for (size_t i = 0; i < ck_model_count(file); i++) {
		const ck_tensor *tensor = ck_model_tensor(file, i);
		const char *name = ck_tensor_name(tensor);
		bool is_sums = ck_ends_with(name, SUMS);
		if (!is_sums && !ck_ends_with(name, COUNTS))
			continue;
		int stem = (int)(strlen(name) - strlen(is_sums ? SUMS : COUNTS));
		const char *other_name = ck_print(&matrix->arena, err, "%.*s%s", stem, name, is_sums ? COUNTS : SUMS);
		if (!other_name)
			return -1;
		const ck_tensor *other = ck_model_find(file, other_name);
		if (is_sums ? read_entry(matrix, tensor, other, err) < 0
		            : !other && ck_fail(err, "has counts but no sums"))
			return ck_context(err, "entry '%.*s'", stem, name);
	}
	return matrix->names.count ? 0 : ck_fail(err, "not an importance matrix: no tensor's name ends in " SUMS);
}

static int load_gguf(imatrix *matrix, ck_model *model, const char *path, ck_error *err)
{
	ck_model *file = cli_open_beside(model, path, err);
	if (!file)
		return -1;
	if (read_entries(matrix, file, err) < 0)
		return ck_context(err, "%s", path);
	const ck_meta *meta = ck_model_meta(file);
	if (!ck_value_uint(ck_meta_get(meta, "imatrix.chunk_count"), &matrix->chunks))
		matrix->chunks = 0;
	ck_value first = { 0 };
	const char *text;
	size_t size;
	if (!ck_value_next(ck_meta_get(meta, "imatrix.datasets"), &first) || !ck_value_string(first, &text, &size))
		return 0;
	matrix->dataset = ck_copy(&matrix->arena, text, size, err);
	return matrix->dataset ? 0 : -1;
}

static int load_dat(imatrix *matrix, const char *path, ck_error *err)
{
	ck_buffer contents = { 0 };
	int status = ck_read_file(path, MAX_DAT_BYTES, &contents, err);
	if (status == 0 && imatrix_parse_dat(matrix, contents.data, contents.size, err) < 0)
		status = ck_context(err, "%s", path);
	ck_buffer_free(&contents);
	cli_depends_on(path);
	return status;
}

int imatrix_load(imatrix *matrix, ck_model *model, const char *path, ck_error *err)
{
	return sniff_file(path) == OTHER_FILE ? load_dat(matrix, path, err) : load_gguf(matrix, model, path, err);
}

/* llama-quantize keeps 127 bytes. */
static int append_short_text(ck_meta *meta, const char *key, const char *text, ck_error *err)
{
	size_t size = strnlen(text, 127);
	while (size && ((uint8_t)text[size] & 0xc0) == 0x80)
		size--;
	ck_meta_remove(meta, key);
	return ck_meta_set_string(meta, key, text, size, err);
}

int imatrix_describe(const imatrix *matrix, const char *path, ck_meta *meta, ck_error *err)
{
	const char *slash = strrchr(path, '/');
	if (append_short_text(meta, "quantize.imatrix.file", slash ? slash + 1 : path, err) < 0 ||
	    (matrix->dataset && append_short_text(meta, "quantize.imatrix.dataset", matrix->dataset, err) < 0) ||
	    append_number(meta, "quantize.imatrix.entries_count", matrix->names.count, err) < 0)
		return -1;
	return matrix->chunks ? append_number(meta, "quantize.imatrix.chunks_count", matrix->chunks, err) : 0;
}
