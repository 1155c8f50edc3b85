/* Quantizing each weight's sample in each of its trials, on the model's threads. */
#include <math.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "ck/experimental/quantize.h"
#include "plan.h"

enum { ROWS = 32, EXPERT_ROWS = 64, HEAD_ROWS = 512, FEWEST_VALUES = 32 << 10, MOST_VALUES = 2 << 20 };

typedef struct task {
	const plan *work;
	weight *item;
	/* The rest lasts while the task runs. Each array has one number for each of the sample's. */
	size_t rows, columns;
	float *values, *decoded, *importance, *inputs;
	/* These have one for each row: the figure being summed, and the noise of inputs rounded in blocks of 256 or 32.
	 */
	double *of_row, *wide_noise, *narrow_noise;
} task;

static size_t rows_wanted(const weight *item)
{
	uint64_t columns = ck_tensor_row_length(item->tensor);
	uint64_t rows = item->role == HEAD ? HEAD_ROWS : importance_sets(item->tensor) > 1 ? EXPERT_ROWS : ROWS;
	if (item->query_rows)
		rows *= SECTIONS;
	return ck_max(ck_min(ck_max(rows, FEWEST_VALUES / columns), MOST_VALUES / columns), 1);
}

/* Gives each sampled row its expert's run of `runs`, or ones if that is NULL. */
static void copy_runs(const task *job, const float *runs, float *out)
{
	const ck_tensor *tensor = job->item->tensor;
	const uint64_t *picked = job->work->samples[job->item->index].rows;
	uint64_t rows_per_run = ck_tensor_rows(tensor) / importance_sets(tensor);
	for (size_t row = 0; row < job->rows; row++) {
		const float *run = runs ? runs + picked[row] / rows_per_run * job->columns : NULL;
		for (size_t i = 0; i < job->columns; i++)
			*out++ = run ? run[i] : 1;
	}
}

/* In a few layers, one input of ffn_down is enormous for the first token alone. Its mean square then overstates what
 * it does to all the others, so each row's inputs are limited to a multiple of their mean. */
static void limit_spikes(const task *job)
{
	enum { MOST_OVER_MEAN = 64, PASSES = 4 };
	for (float *row = job->inputs; row < job->inputs + job->rows * job->columns; row += job->columns) {
		for (int pass = 0; pass < PASSES; pass++) {
			double sum = 0;
			for (size_t i = 0; i < job->columns; i++)
				sum += row[i];
			float limit = (float)(MOST_OVER_MEAN * sum / (double)job->columns);
			for (size_t i = 0; i < job->columns; i++)
				row[i] = row[i] < limit ? row[i] : limit;
		}
	}
}

static size_t section_of(const weight *item, uint64_t row)
{
	if (row < item->query_rows)
		return QUERY_ROWS;
	return row - item->query_rows < (ck_tensor_rows(item->tensor) - item->query_rows) / 2 ? KEY_ROWS : VALUE_ROWS;
}

/* The mean of the rows' figures, over the whole sample and over each section. */
static double mean_of_rows(const task *job, double of_section[SECTIONS])
{
	const uint64_t *picked = job->work->samples[job->item->index].rows;
	double total = 0, sum[SECTIONS] = { 0 }, count[SECTIONS] = { 0 };
	for (size_t row = 0; row < job->rows; row++) {
		size_t section = section_of(job->item, picked[row]);
		total += job->of_row[row];
		sum[section] += job->of_row[row];
		count[section]++;
	}
	for (size_t section = 0; section < SECTIONS; section++)
		of_section[section] = count[section] > 0 ? sum[section] / count[section] : 0;
	return total / (double)job->rows;
}

/* Adds to each row's figure the squares of `values` - `decoded`, each weighed by its input. */
static void add_weighted_error(const task *job)
{
	for (size_t row = 0, i = 0; row < job->rows; row++) {
		double sum = 0;
		for (size_t end = i + job->columns; i < end; i++) {
			double difference = (double)job->values[i] - job->decoded[i];
			sum += job->inputs[i] * difference * difference;
		}
		job->of_row[row] += sum;
	}
}

/* On a CPU, llama.cpp rounds the inputs of a quantized weight to 8 bits, with one scale for each `block` of them. So
 * a channel that is far larger than the rest adds noise to all its neighbours. */
static void add_input_rounding(const task *job, size_t block, double *of_row)
{
	const double peak_over_mean = 6, steps = 127;
	for (size_t first = 0; job->columns % block == 0 && first < job->rows * job->columns; first += block) {
		double largest = 0, total = 0, squares = 0;
		for (size_t i = first; i < first + block; i++) {
			largest = job->inputs[i] > largest ? job->inputs[i] : largest;
			total += job->inputs[i];
			squares += (double)job->values[i] * job->values[i];
		}
		of_row[first / job->columns] +=
			(largest + peak_over_mean * total / (double)block) / (12 * steps * steps) * squares;
	}
}

static int round_trip(const task *job, ck_dtype dtype, bool best, ck_error *err)
{
	ck_model *scratch = ck_model_new(err);
	if (!scratch)
		return -1;
	/* The stock recipes know nothing of the head's estimate. */
	bool is_weighted = job->item->importance && (best || job->item->importance != job->work->head_importance);
	copy_runs(job, is_weighted ? job->item->importance : NULL, job->importance);
	const float *importance = is_weighted || ck_dtype_needs_importance(dtype) ? job->importance : NULL;
	const ck_tensor *rows =
		ck_op_borrow(scratch, CK_F32, 2, (uint64_t[]){ job->rows, job->columns }, job->values, err);
	rows = (best ? ck_op_quantize_best : ck_op_quantize)(scratch, rows, dtype, importance,
	                                                     importance ? job->rows : 1, err);
	int status = rows ? ck_tensor_read_rows_f32(rows, 0, job->rows, job->decoded, err) : -1;
	ck_model_close(scratch);
	return status;
}

static int run_trials(task *job, ck_error *err)
{
	weight *item = job->item;
	const char *name = ck_tensor_name(item->tensor);
	if (read_sample(job->work, item->index, job->values, err) < 0)
		return -1;
	copy_runs(job, item->importance, job->inputs);
	if (item->role == DOWN)
		limit_spikes(job);
	add_weighted_error(job); /* `decoded` is still zero */
	item->signal = mean_of_rows(job, item->section_signal);
	if (!isfinite(item->signal) && !item->is_ruled)
		return ck_fail(err, "tensor '%s' holds a NaN or an infinity, which cannot be quantized", name);
	if (!isfinite(item->signal)) {
		item->signal = 0;
		memset(item->section_signal, 0, sizeof item->section_signal);
		return 0;
	}
	if (item->role != EMBEDDING) {
		add_input_rounding(job, 256, job->wide_noise);
		add_input_rounding(job, 32, job->narrow_noise);
	}
	for (size_t i = 0; i < item->trial_count; i++) {
		trial *tried = &item->trials[i];
		const double *noise =
			ck_dtype_block_elements(tried->dtype) == 256 ? job->wide_noise : job->narrow_noise;
		for (size_t row = 0; row < job->rows; row++)
			job->of_row[row] = is_block(tried->dtype) ? noise[row] : 0;
		if (tried->dtype != ck_tensor_dtype(item->tensor)) {
			if (round_trip(job, tried->dtype, i < item->candidates, err) < 0)
				return ck_context(err, "a sample of tensor '%s'", name);
			add_weighted_error(job);
		}
		tried->error = mean_of_rows(job, tried->section_error);
		if (!isfinite(tried->error))
			return ck_fail(err, "tensor '%s' has values too large for %s", name,
			               ck_dtype_name(tried->dtype));
	}
	return 0;
}

static int run_task(void *context, uint64_t offset, size_t size, void *out, ck_error *err)
{
	(void)offset;
	memset(out, 0, size);
	task *job = context;
	job->rows = job->work->samples[job->item->index].count;
	job->columns = ck_tensor_row_length(job->item->tensor);
	size_t count = job->rows * job->columns;
	if (!(job->of_row = calloc(1, 3 * job->rows * sizeof(double) + 4 * count * sizeof(float))))
		return ck_fail_memory(err);
	job->wide_noise = job->of_row + job->rows;
	job->narrow_noise = job->wide_noise + job->rows;
	job->values = (float *)(job->narrow_noise + job->rows);
	job->decoded = job->values + count;
	job->importance = job->decoded + count;
	job->inputs = job->importance + count;
	int status = run_trials(job, err);
	free(job->of_row);
	return status;
}

static int ignore(void *context, size_t index, uint64_t offset, const void *data, size_t size, ck_error *err)
{
	(void)context, (void)index, (void)offset, (void)data, (void)size, (void)err;
	return 0;
}

/* Each task is a tensor of one byte that is computed on demand. So libck's runner shares them among its threads, under
 * -j and make's job slots, and reports the first failure in order. */
static int run_tasks(plan *work, ck_error *err)
{
	ck_model *list = ck_model_new_child(work->job.model, err);
	task *tasks = list ? ck_alloc(&work->job.arena, work->count, sizeof *tasks, err) : NULL;
	if (!tasks)
		return -1;
	ck_model_on_progress(list, NULL, NULL);
	for (size_t i = 0; i < work->count; i++) {
		tasks[i] = (task){ .work = work, .item = &work->weights[i] };
		const ck_tensor *byte = ck_op_generate(list, CK_U8, 0, NULL, run_task, &tasks[i], err);
		if (ck_model_add(list, ck_tensor_name(work->weights[i].tensor), byte, err) < 0)
			return -1;
	}
	return ck_model_visit(list, ignore, NULL, err);
}

int measure_weights(plan *work, ck_error *err)
{
	for (const weight *item = work->weights; item < work->weights + work->count; item++)
		if (pick_rows(work, item->index, rows_wanted(item), err) < 0)
			return -1;
	if (pick_norms(work, err) < 0 || (work->from_pipe && spool_samples(work, err) < 0) ||
	    estimate_head_inputs(work, err) < 0)
		return -1;
	return run_tasks(work, err);
}
