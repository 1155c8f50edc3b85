/* How much a weight's error harms the model. docs/quality.md says what the constants were fitted on. */
#include <stdlib.h>

#include "plan.h"

enum { NEARBY_LAYERS = 3, EARLY_LAYERS = 4 };

/* The KL divergence for each unit of a logit's squared error. */
#define HEAD_HARM 0.5

/* The KL divergence for each unit of a weight's squared error over its signal. */
static double harm(const weight *item, bool is_gated)
{
	switch (item->role) {
	case QUERY:
	case KEY:
		return 0.06;
	case VALUE:
		return strstr(ck_tensor_name(item->tensor), "attn_v.") ? 0.07 : 0.4; /* or else it is fused */
	case ATTENTION_OUTPUT:
		return 0.036;
	case EMBEDDING:
		return 0.6;
	case UP:
		return is_gated ? 0.115 : 0.23;
	default:
		return 0.115;
	}
}

/* The first layers build the few huge channels that all later ones rely on, in rows that a sample mostly misses. */
static double early_harm(const weight *item)
{
	long layer = layer_of(ck_tensor_name(item->tensor));
	if (layer < 0 || layer >= EARLY_LAYERS)
		return 1;
	return item->role == DOWN || item->role == ATTENTION_OUTPUT ? 2 : 1.3;
}

/* Large errors do more harm than in proportion. */
static double compounding(const weight *item, const trial *tried)
{
	return item->signal > 0 ? 1 + 6 * tried->error / item->signal : 1;
}

static bool has_gates(const plan *work)
{
	for (size_t at = 0; at < work->count; at++)
		if (work->weights[at].role == GATE)
			return true;
	return false;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;
	return (a > b) - (a < b);
}

static long layer_at(const plan *work, size_t at)
{
	return layer_of(ck_tensor_name(work->weights[at].tensor));
}

/* What follows the number in blk.N. */
static const char *name_in_layer(const weight *item)
{
	const char *name = ck_tensor_name(item->tensor) + strlen("blk.");
	return name + strspn(name, "0123456789");
}

/* The weight's signal, or the median of the same weight's in the layers around if that is less: a layer that is louder
 * than those matters more, but a quiet one no less. `signals` has room for all weights. */
static double usual_signal(const plan *work, size_t at, double *signals)
{
	const weight *item = &work->weights[at];
	long layer = layer_at(work, at);
	if (layer < 0)
		return item->signal;
	size_t first = at, count = 0;
	while (first && layer_at(work, first - 1) >= 0 && layer - layer_at(work, first - 1) <= NEARBY_LAYERS)
		first--;
	for (size_t i = first; i < work->count && layer_at(work, i) - layer <= NEARBY_LAYERS; i++)
		if (work->weights[i].signal > 0 && strcmp(name_in_layer(&work->weights[i]), name_in_layer(item)) == 0)
			signals[count++] = work->weights[i].signal;
	qsort(signals, count, sizeof *signals, compare_doubles);
	return count && signals[count / 2] < item->signal ? signals[count / 2] : item->signal;
}

int estimate_damage(plan *work, ck_error *err)
{
	double *signals = ck_alloc(&work->job.arena, work->count, sizeof *signals, err);
	if (!signals)
		return -1;
	bool is_gated = has_gates(work);
	for (size_t at = 0; at < work->count; at++) {
		weight *item = &work->weights[at];
		double usual = usual_signal(work, at, signals),
		       factor = usual > 0 ? harm(item, is_gated) * early_harm(item) / usual : 0;
		if (item->role == HEAD) /* its error reaches the logits as it is */
			factor = HEAD_HARM * logit_scale(work) * logit_scale(work);
		for (trial *tried = item->trials; tried < item->trials + item->trial_count; tried++)
			tried->damage = factor * tried->error * compounding(item, tried);
	}
	return 0;
}

double chosen_damage(const plan *work)
{
	double sum = 0;
	for (const weight *item = work->weights; item < work->weights + work->count; item++)
		sum += item->trials[item->chosen].damage;
	return sum;
}
