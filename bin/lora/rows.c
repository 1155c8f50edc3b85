/* The changes that are not sums, and go row by row. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "ck/experimental/rows.h"
#include "merge.h"

static float *read_finite(lora_adapter *lora, const ck_tensor *tensor, ck_error *err)
{
	float *values = ck_alloc(&lora->arena, ck_tensor_elements(tensor), sizeof *values, err);
	if (!values || ck_tensor_read_rows_f32(tensor, 0, ck_tensor_rows(tensor), values, err) < 0)
		return NULL;
	for (uint64_t i = 0; i < ck_tensor_elements(tensor); i++)
		if (!isfinite(values[i])) {
			ck_error_set(err, CK_ERROR_FAILED, "tensor '%s' holds a NaN or an infinity",
			             ck_tensor_name(tensor));
			return NULL;
		}
	return values;
}

typedef struct magnitudes {
	uint64_t length;
	const float *values;
} magnitudes;

/* Runs of a fixed length, which the compiler vectorizes. The sums are the same on every CPU. */
enum { LANES = 8 };

static double norm_of(const float *row, size_t length)
{
	double lanes[LANES] = { 0 }, sum = 0;
	size_t i = 0;
	for (; i + LANES <= length; i += LANES)
		for (size_t lane = 0; lane < LANES; lane++)
			lanes[lane] += (double)row[i + lane] * row[i + lane];
	for (; i < length; i++)
		sum += (double)row[i] * row[i];
	for (size_t lane = 0; lane < LANES; lane++)
		sum += lanes[lane];
	return sqrt(sum);
}

/* A row of zeros has no direction, and stays so. */
static void scale_rows(void *context, uint64_t first, size_t count, float *values)
{
	const magnitudes *wanted = context;
	const size_t length = wanted->length;
	for (size_t start = 0; length && start < count; start += length) {
		double norm = norm_of(values + start, length);
		float factor = norm == 0 ? 0 : (float)(wanted->values[(first + start) / length] / norm);
		float *row = values + start;
		size_t i = 0;
		for (; i + LANES <= length; i += LANES)
			for (size_t lane = 0; lane < LANES; lane++)
				row[i + lane] *= factor;
		for (; i < length; i++)
			row[i] *= factor;
	}
}

const ck_tensor *set_magnitudes(lora_adapter *lora, ck_model *model, const lora_change *update, const ck_tensor *weight,
                                bool transposed, ck_error *err)
{
	static const size_t swap[] = { 1, 0 };
	const uint64_t outputs = ck_tensor_shape(update->b)[0];
	if (!outputs || ck_tensor_elements(update->magnitude) != outputs) {
		ck_error_set(err, CK_ERROR_FAILED, "has %" PRIu64 " DoRA magnitudes for %" PRIu64 " outputs",
		             ck_tensor_elements(update->magnitude), outputs);
		return NULL;
	}
	magnitudes *wanted = ck_alloc(&lora->arena, 1, sizeof *wanted, err);
	if (!wanted || !(wanted->values = read_finite(lora, update->magnitude, err)))
		return NULL;
	wanted->length = ck_tensor_elements(weight) / outputs;
	const ck_tensor *rows = transposed
	                                ? ck_op_permute(model, weight, swap, err)
	                                : ck_op_reshape(model, weight, 2, (uint64_t[]){ outputs, wanted->length }, err);
	rows = ck_op_map_rows(model, rows, scale_rows, wanted, err);
	return transposed ? ck_op_permute(model, rows, swap, err)
	                  : ck_op_reshape(model, rows, ck_tensor_rank(weight), ck_tensor_shape(weight), err);
}

typedef struct new_row {
	uint64_t number;
	const float *values;
} new_row;

typedef struct new_rows {
	size_t length, count;
	new_row sorted[];
} new_rows;

static int by_number(const void *first, const void *second)
{
	const new_row *a = first, *b = second;
	return (a->number > b->number) - (a->number < b->number);
}

static void put_rows(void *context, uint64_t first, size_t count, float *values)
{
	const new_rows *rows = context;
	for (size_t start = 0; start < count; start += rows->length) {
		const new_row wanted = { .number = (first + start) / rows->length };
		const new_row *found = bsearch(&wanted, rows->sorted, rows->count, sizeof wanted, by_number);
		if (found)
			memcpy(values + start, found->values, rows->length * sizeof *values);
	}
}

static int list_rows(new_rows *rows, const ck_json *numbers, const float *values, uint64_t limit, ck_error *err)
{
	for (const ck_json *item = NULL; (item = ck_json_next(numbers, item)); values += rows->length) {
		new_row *row = &rows->sorted[rows->count++];
		if (!ck_json_uint(item, &row->number) || row->number >= limit)
			return ck_fail(err,
			               "trainable_token_indices names a token outside its %" PRIu64
			               " rows (were tokens added, and the embedding not saved?)",
			               limit);
		row->values = values;
	}
	qsort(rows->sorted, rows->count, sizeof *rows->sorted, by_number);
	for (size_t i = 1; i < rows->count; i++)
		if (rows->sorted[i].number == rows->sorted[i - 1].number)
			return ck_fail(err, "trainable_token_indices names %" PRIu64 " twice", rows->sorted[i].number);
	return 0;
}

const ck_tensor *replace_rows(lora_adapter *lora, ck_model *model, const lora_change *update, const ck_tensor *weight,
                              ck_error *err)
{
	const size_t count = ck_json_count(update->row_numbers), length = ck_tensor_row_length(weight);
	if (ck_tensor_rank(weight) != 2 || ck_tensor_rows(update->rows) != count ||
	    ck_tensor_row_length(update->rows) != length) {
		ck_error_set(
			err, CK_ERROR_FAILED,
			"its retrained rows are not the %zu of %zu values that trainable_token_indices and the base "
			"call for",
			count, length);
		return NULL;
	}
	const float *values = read_finite(lora, update->rows, err);
	new_rows *rows = values ? ck_alloc(&lora->arena, 1, sizeof *rows + count * sizeof(new_row), err) : NULL;
	if (!rows)
		return NULL;
	rows->length = length;
	if (list_rows(rows, update->row_numbers, values, ck_tensor_rows(weight), err) < 0)
		return NULL;
	return ck_op_map_rows(model, weight, put_rows, rows, err);
}
