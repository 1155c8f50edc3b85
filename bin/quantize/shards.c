#include <string.h>

#include "quantize.h"

static bool same_file(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

int find_shards(const casting *job, ck_buffer *ends, ck_error *err)
{
	/* The first file may hold the metadata alone, and then stays so. */
	const char *first = ck_model_file(job->model, 0), *previous = NULL;
	bool first_is_empty = first && job->count;
	for (size_t i = 0; i < job->count; i++)
		first_is_empty &= !same_file(ck_tensor_origin(ck_model_tensor(job->model, i)), first);
	for (size_t i = 0; i < job->count; i++) {
		const char *origin = ck_tensor_origin(ck_model_tensor(job->model, i));
		if (i ? !same_file(origin, previous) : first_is_empty)
			ck_put(ends, &i, sizeof i);
		previous = origin;
	}
	ck_put(ends, &job->count, sizeof job->count);
	return ck_buffer_check(ends, err);
}
