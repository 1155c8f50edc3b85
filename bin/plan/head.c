/* What goes into the head: the final norm's output. A channel of that has the mean square size * gain^2 + bias^2, where
 * the sizes average 1. They are taken from the input of the last feed-forward layer, which sees nearly the same. */
#include <math.h>

#include "base/bytes.h"
#include "plan.h"

#define ABSENT SIZE_MAX

typedef struct surroundings {
	weight *head; /* NULL if there is none, or it has importances */
	const weight *last_up;
	size_t gain, bias, up_gain; /* the indexes of the vectors, or ABSENT */
} surroundings;

ck_value model_setting(const plan *work, const char *name)
{
	char key[256];
	snprintf(key, sizeof key, "%s.%s", work->job.architecture, name);
	return ck_meta_get(ck_model_meta(work->job.model), key);
}

double logit_scale(const plan *work)
{
	double scale;
	if (!ck_value_float(model_setting(work, "logit_scale"), &scale) || !isfinite(scale) || scale <= 0)
		return 1;
	return scale < 1 ? scale : 1 / scale; /* some architectures multiply by it, and others divide */
}

/* `tensor` may be NULL. */
static size_t find_vector(const plan *work, const ck_tensor *tensor, uint64_t length)
{
	for (size_t i = 0; i < work->job.count; i++)
		if (ck_model_tensor(work->job.model, i) == tensor && casting_is_weight(&work->job, i) &&
		    ck_tensor_rows(tensor) == 1 && ck_tensor_row_length(tensor) == length)
			return i;
	return ABSENT;
}

static surroundings look_around(const plan *work)
{
	static const char *const final_norms[] = { "output_norm.weight", "dec.output_norm.weight",
		                                   "token_embd_norm.weight" };
	surroundings found = { .gain = ABSENT, .bias = ABSENT, .up_gain = ABSENT };
	for (weight *item = work->weights; item < work->weights + work->count; item++) {
		if (item->role == HEAD && !item->importance && ck_tensor_rank(item->tensor) == 2)
			found.head = item;
		if (item->role == UP && item->importance)
			found.last_up = item;
	}
	if (!found.head)
		return found;
	uint64_t columns = ck_tensor_row_length(found.head->tensor);
	for (size_t i = 0; i < CK_COUNT(final_norms) && found.gain == ABSENT; i++)
		found.gain = find_vector(work, ck_model_find(work->job.model, final_norms[i]), columns);
	found.bias = find_vector(work, ck_model_find(work->job.model, "output_norm.bias"), columns);
	if (found.last_up && ck_tensor_row_length(found.last_up->tensor) == columns)
		found.up_gain = find_vector(work, layer_mate(work, found.last_up, "ffn_norm.weight"), columns);
	return found;
}

int pick_norms(plan *work, ck_error *err)
{
	surroundings found = look_around(work);
	const size_t vectors[] = { found.gain, found.bias, found.up_gain };
	for (size_t i = 0; i < CK_COUNT(vectors); i++)
		if (vectors[i] != ABSENT && pick_rows(work, vectors[i], 1, err) < 0)
			return -1;
	return 0;
}

/* `otherwise` stands for what is absent or not finite. */
static float *read_vector(plan *work, size_t index, uint64_t length, float otherwise, ck_error *err)
{
	float *values = ck_alloc(&work->job.arena, length, sizeof *values, err);
	if (!values || (index != ABSENT && read_sample(work, index, values, err) < 0))
		return NULL;
	for (uint64_t i = 0; i < length; i++)
		if (index == ABSENT || !isfinite(values[i]))
			values[i] = otherwise;
	return values;
}

/* In any unit. Without importances the final gain stands in, as the channels with a large one tend to be large. */
static double channel_size(const surroundings *found, float gain, float up_gain, uint64_t column)
{
	if (found->up_gain == ABSENT)
		return (double)gain * gain;
	return up_gain != 0 ? found->last_up->importance[column] / ((double)up_gain * up_gain) : 0;
}

int estimate_head_inputs(plan *work, ck_error *err)
{
	surroundings found = look_around(work);
	if (!found.head)
		return 0;
	uint64_t columns = ck_tensor_row_length(found.head->tensor);
	float *gain = read_vector(work, found.gain, columns, 1, err);
	float *bias = gain ? read_vector(work, found.bias, columns, 0, err) : NULL;
	float *up_gain = bias ? read_vector(work, found.up_gain, columns, 1, err) : NULL;
	float *inputs = up_gain ? ck_alloc(&work->job.arena, columns, sizeof *inputs, err) : NULL;
	if (!inputs)
		return -1;
	double mean = 0;
	for (uint64_t i = 0; i < columns; i++)
		mean += channel_size(&found, gain[i], up_gain[i], i) / (double)columns;
	double total = 0;
	for (uint64_t i = 0; i < columns; i++) {
		double size = mean > 0 ? channel_size(&found, gain[i], up_gain[i], i) / mean : 1;
		inputs[i] = (float)fmin(size * gain[i] * gain[i] + (double)bias[i] * bias[i], 1e19);
		total += inputs[i];
	}
	/* No column may count for nothing: this is only an estimate, and a tied head is also the embedding. */
	for (uint64_t i = 0; i < columns; i++)
		inputs[i] += (float)fmax(total / (double)columns / 1000, 1e-20);
	work->head_importance = found.head->importance = inputs;
	work->head_columns = columns;
	return 0;
}
