/* How much a weight's error harms the model. docs/quality.md says what the constants were fitted on. */
#include <math.h>
#include <stdlib.h>

#include "plan.h"

enum { NEARBY_LAYERS = 3, EARLY_LAYERS = 4 };

/* The KL divergence for each unit of a logit's squared error: a half, less for the predictions that are sure. */
#define HEAD_HARM 0.3

/* The product of the queries' and the keys' signals, in an ordinary attention. */
#define USUAL_POWER 4

static const uint32_t section_roles[SECTIONS] = { QUERY, KEY, VALUE };

/* What a weight's harm depends on, besides its role. */
typedef struct context {
	bool is_gated;
	long last_layer;
	double power; /* of its layer's attention */
} context;

/* The KL divergence for each unit of squared error over the signal, in rows of that role. */
static double harm(const weight *item, uint32_t role, const context *in)
{
	switch (role) {
	case QUERY:
		return 0.035 * sqrt(sqrt(fmax(in->power, 1)));
	case KEY: /* an attention's scores are not normalized, so large queries magnify the keys' error */
		return 0.02 + 3 * in->power / (in->power + 150);
	case VALUE:
		if (!item->query_rows && !strstr(ck_tensor_name(item->tensor), "attn_v."))
			return 0.4; /* it holds more than values */
		/* Their inputs are the most uneven, which only importances show. */
		return item->importance ? 0.09 : 0.5;
	case ATTENTION_OUTPUT:
		return 0.036;
	case EMBEDDING:
		return 0.8;
	case UP:
		return in->is_gated ? 0.115 : 0.23;
	default:
		return 0.115;
	}
}

/* The first layers build the few huge channels that all later ones rely on, in rows that a sample mostly misses. The
 * last feed-forward layers have inputs so uneven that only importances keep their error down. */
static double harm_of_place(const weight *item, const context *in)
{
	long layer = layer_of(ck_tensor_name(item->tensor));
	bool feeds_forward = item->role == UP || item->role == GATE || item->role == DOWN;
	if (layer >= EARLY_LAYERS && layer + 1 >= in->last_layer && feeds_forward && !item->importance)
		return layer == in->last_layer ? 16 : 2;
	if (layer < 0 || layer >= EARLY_LAYERS)
		return 1;
	return item->role == DOWN || item->role == ATTENTION_OUTPUT ? 2 : 1.3;
}

/* Large errors do more harm than in proportion. */
static double compounded(double error, double signal)
{
	return signal > 0 ? error * (1 + 6 * error / signal) : error;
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

/* Of the weight of that name in the same layer; 0 if there is none. */
static double mate_signal(const plan *work, size_t at, const char *name)
{
	const ck_tensor *mate = layer_mate(work, &work->weights[at], name);
	long layer = layer_at(work, at);
	while (mate && at && layer_at(work, at - 1) == layer)
		at--;
	for (; mate && at < work->count && layer_at(work, at) == layer; at++)
		if (work->weights[at].tensor == mate)
			return work->weights[at].signal;
	return 0;
}

/* The signals say nothing of it without importances, or where queries and keys have norms of their own. */
static double attention_power(const plan *work, size_t at)
{
	const weight *item = &work->weights[at];
	if (!item->importance || layer_mate(work, item, "attn_k_norm.weight"))
		return USUAL_POWER;
	double power = item->query_rows
	                       ? item->section_signal[QUERY_ROWS] * item->section_signal[KEY_ROWS]
	                       : mate_signal(work, at, "attn_q.weight") * mate_signal(work, at, "attn_k.weight");
	return power > 0 ? power : USUAL_POWER;
}

/* Loud queries must not hide the error of the keys and values beside them, so each section has its own signal. */
static double damage_in_sections(const weight *item, const trial *tried, const context *in)
{
	double sum = 0;
	for (size_t i = 0; i < SECTIONS; i++) {
		double signal = item->section_signal[i];
		if (signal > 0)
			sum += harm(item, section_roles[i], in) * compounded(tried->section_error[i], signal) / signal;
	}
	return sum;
}

static context look_over(const plan *work)
{
	context found = { 0 };
	for (size_t at = 0; at < work->count; at++) {
		found.is_gated |= work->weights[at].role == GATE;
		if (layer_at(work, at) > found.last_layer)
			found.last_layer = layer_at(work, at);
	}
	return found;
}

int estimate_damage(plan *work, ck_error *err)
{
	double *signals = ck_alloc(&work->job.arena, work->count, sizeof *signals, err);
	if (!signals)
		return -1;
	context in = look_over(work);
	for (size_t at = 0; at < work->count; at++) {
		weight *item = &work->weights[at];
		in.power = attention_power(work, at);
		double usual = usual_signal(work, at, signals), of_place = harm_of_place(item, &in);
		double factor = usual > 0 ? harm(item, item->role, &in) / usual : 0;
		if (item->role == HEAD) /* its error reaches the logits as it is */
			factor = HEAD_HARM * logit_scale(work) * logit_scale(work);
		for (trial *tried = item->trials; tried < item->trials + item->trial_count; tried++)
			tried->damage = of_place * (item->query_rows ? damage_in_sections(item, tried, &in)
			                                             : factor * compounded(tried->error, item->signal));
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
