/* The converted tensors, and their order. */
#include <stdlib.h>
#include <string.h>

#include "job.h"

typedef struct output {
	size_t arrival;
	int layer;
	const char *name;
	const ck_tensor *tensor;
} output;

void hf_add_output(hf_job *job, int layer, const char *name, const ck_tensor *tensor, size_t arrival)
{
	job->failed |= !tensor || !name;
	if (job->failed)
		return;
	ck_put(&job->outputs, &(output){ arrival, layer, name, tensor }, sizeof(output));
	hf_check(job, ck_buffer_check(&job->outputs, job->err));
}

static int by_layer_and_name(const void *first, const void *second)
{
	const output *a = first, *b = second;
	return a->layer != b->layer ? a->layer - b->layer : strcmp(a->name, b->name);
}

static int by_arrival_first(const void *first, const void *second)
{
	const output *a = first, *b = second;
	return a->arrival == b->arrival ? by_layer_and_name(a, b) : a->arrival < b->arrival ? -1 : 1;
}

void hf_install_outputs(hf_job *job, bool by_arrival)
{
	if (job->failed)
		return;
	output *outputs = (void *)job->outputs.data;
	size_t count = job->outputs.size / sizeof *outputs;
	qsort(outputs, count, sizeof *outputs, by_arrival ? by_arrival_first : by_layer_and_name);
	ck_model_keep(job->model, NULL);
	for (size_t i = 0; i < count && !job->failed; i++)
		hf_check(job, ck_model_add(job->model, outputs[i].name, outputs[i].tensor, job->err));
}
