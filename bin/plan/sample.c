/* Picking rows, and reading them: in place from a file, or as they pass on a pipe. */
#include <stdlib.h>

#include "base/bytes.h"
#include "os/io.h"
#include "plan.h"

/* Evenly spaced rows would keep meeting the same place in each attention head. */
static uint64_t scatter(uint64_t number)
{
	number = (number + 1) * 0x9e3779b97f4a7c15;
	return ((number ^ number >> 31) * 0x9e3779b97f4a7c15) >> 32;
}

/* How many tokens calibration sent through each expert of a stack, or NULL if that is not known. */
static const double *expert_uses(const casting *job, size_t index, double *total)
{
	const imatrix_entry *entry = job->entries[index];
	*total = 0;
	if (!importance_of(job, index) || entry->runs < 2 ||
	    entry->runs != importance_sets(ck_model_tensor(job->model, index)))
		return NULL;
	for (uint64_t expert = 0; expert < entry->runs; expert++)
		*total += entry->samples[expert];
	return *total > 0 ? entry->samples : NULL;
}

int pick_rows(plan *work, size_t index, size_t wanted, ck_error *err)
{
	const ck_tensor *tensor = ck_model_tensor(work->job.model, index);
	sample *picked = &work->samples[index];
	uint64_t rows = ck_tensor_rows(tensor), experts = importance_sets(tensor), expert = 0;
	double total, passed = 0;
	const double *uses = expert_uses(&work->job, index, &total);
	picked->count = uses ? wanted : ck_min(wanted, rows);
	if (!(picked->rows = ck_alloc(&work->job.arena, picked->count, sizeof *picked->rows, err)))
		return -1;
	/* Each expert's share of the sample is its share of the tokens, so that a plain mean weighs it by its use. */
	for (size_t i = 0; i < picked->count; i++) {
		double token = ((double)i + 0.5) / (double)picked->count * total;
		while (uses && expert + 1 < experts && passed + uses[expert] <= token)
			passed += uses[expert++];
		picked->rows[i] = uses ? expert * (rows / experts) + scatter(i) % (rows / experts)
		                       : (i * rows + scatter(i) % rows) / picked->count;
	}
	return 0;
}

static uint64_t row_bytes(const ck_tensor *tensor)
{
	return ck_tensor_bytes(tensor) / ck_tensor_rows(tensor);
}

static int keep_picked(void *context, size_t index, uint64_t offset, const void *data, size_t size, ck_error *err)
{
	const plan *work = context;
	const sample *picked = &work->samples[index];
	uint64_t width = picked->count ? row_bytes(ck_model_tensor(work->job.model, index)) : 0;
	for (size_t i = 0; i < picked->count; i++) {
		uint64_t row = picked->rows[i] * width;
		uint64_t start = ck_max(row, offset), end = ck_min(row + width, offset + size);
		if (start < end && ck_write_spool(work->spool, picked->spooled_at + i * width + (start - row),
		                                  (const char *)data + (start - offset), end - start, err) < 0)
			return -1;
	}
	return 0;
}

int spool_samples(plan *work, ck_error *err)
{
	uint64_t end = 0;
	for (size_t i = 0; i < work->job.count; i++) {
		work->samples[i].spooled_at = end;
		if (work->samples[i].count)
			end += work->samples[i].count * row_bytes(ck_model_tensor(work->job.model, i));
	}
	if ((work->spool = ck_open_spool(err)) < 0)
		return -1;
	return ck_model_visit(work->job.model, keep_picked, work, err);
}

static int read_spooled(const plan *work, const sample *picked, const ck_tensor *tensor, float *values, ck_error *err)
{
	const uint64_t shape[] = { picked->count, ck_tensor_row_length(tensor) };
	size_t size = picked->count * row_bytes(tensor);
	ck_model *scratch = ck_model_new(err);
	void *stored = malloc(size);
	const ck_tensor *rows = NULL;
	int status = !scratch || !stored ? ck_fail_memory(err)
	                                 : ck_read_spool(work->spool, picked->spooled_at, stored, size, err);
	if (status == 0)
		rows = ck_op_borrow(scratch, ck_tensor_dtype(tensor), 2, shape, stored, err);
	status = rows ? ck_tensor_read_rows_f32(rows, 0, picked->count, values, err) : -1;
	ck_model_close(scratch);
	free(stored);
	return status;
}

int read_sample(const plan *work, size_t index, float *values, ck_error *err)
{
	const ck_tensor *tensor = ck_model_tensor(work->job.model, index);
	const sample *picked = &work->samples[index];
	if (work->from_pipe)
		return read_spooled(work, picked, tensor, values, err);
	for (size_t i = 0; i < picked->count; i++)
		if (ck_tensor_read_rows_f32(tensor, picked->rows[i], 1, values + i * ck_tensor_row_length(tensor),
		                            err) < 0)
			return -1;
	return 0;
}
