/* The converted tensors, and their order. */
#include <stdlib.h>

#include "base/text.h"
#include "job.h"

typedef struct output {
	size_t arrival, made;
	long layer; /* -1 outside the layers */
	const char *name;
	const ck_tensor *tensor;
} output;

void hf_add_output(hf_job *job, const char *name, const ck_tensor *tensor, size_t arrival)
{
	if (!hf_checked(job, tensor))
		return;
	long layer = ck_starts_with(name, "blk.") ? strtol(name + strlen("blk."), NULL, 10) : -1;
	ck_put(&job->outputs, &(output){ arrival, job->outputs.size, layer, name, tensor }, sizeof(output));
	hf_check(job, ck_buffer_check(&job->outputs, job->err));
}

static int by_layer_and_name(const void *first, const void *second)
{
	const output *a = first, *b = second;
	return a->layer == b->layer ? strcmp(a->name, b->name) : a->layer < b->layer ? -1 : 1;
}

/* The parts of one tensor stay in the order in which they lie in it. */
static int by_arrival_first(const void *first, const void *second)
{
	const output *a = first, *b = second;
	return a->arrival < b->arrival || (a->arrival == b->arrival && a->made < b->made) ? -1 : 1;
}

void hf_install_outputs(hf_job *job, bool by_arrival)
{
	output *outputs = (void *)job->outputs.data;
	size_t count = job->outputs.size / sizeof *outputs;
	if (!count)
		hf_refuse(job, "no tensor is left to write");
	if (job->failed)
		return;
	qsort(outputs, count, sizeof *outputs, by_arrival ? by_arrival_first : by_layer_and_name);
	ck_model_keep(job->model, NULL);
	for (size_t i = 0; i < count && !job->failed; i++)
		hf_check(job, ck_model_add(job->model, outputs[i].name, outputs[i].tensor, job->err));
}
