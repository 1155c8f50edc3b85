/* A multiple-choice knapsack. Every weight starts in its smallest type, and the upgrades that save the most damage for
 * each byte come first. The two largest weights, mostly the head and the embedding, are too large a step for that, so
 * each pair of their types is tried in turn. */
#include <math.h>
#include <stdlib.h>

#include "plan.h"

typedef struct upgrade {
	size_t weight, from, to;
	double rate; /* damage saved for each byte */
} upgrade;

static int compare_trials(const void *left, const void *right)
{
	const trial *a = left, *b = right;
	if (a->bytes != b->bytes)
		return a->bytes < b->bytes ? -1 : 1;
	if (a->damage != b->damage)
		return a->damage < b->damage ? -1 : 1;
	return (int)a->dtype - (int)b->dtype;
}

static int compare_upgrades(const void *left, const void *right)
{
	const upgrade *a = left, *b = right;
	if (a->rate != b->rate)
		return a->rate > b->rate ? -1 : 1;
	if (a->weight != b->weight)
		return a->weight < b->weight ? -1 : 1;
	return (a->from > b->from) - (a->from < b->from);
}

/* Walks the lower convex hull of a weight's damage against its size. */
static void list_upgrades(const weight *item, size_t at, ck_buffer *upgrades)
{
	for (upgrade last = { .rate = INFINITY };;) {
		upgrade next = { .weight = at, .from = last.to };
		const trial *from = &item->trials[next.from];
		for (size_t to = next.from + 1; to < item->candidates; to++) {
			uint64_t bytes = item->trials[to].bytes - from->bytes;
			double rate = bytes ? (from->damage - item->trials[to].damage) / (double)bytes : 0;
			if (rate > next.rate) {
				next.rate = rate;
				next.to = to;
			}
		}
		if (!next.to)
			return;
		next.rate = fmin(next.rate, last.rate); /* rounding must not reorder them */
		ck_put(upgrades, &next, sizeof next);
		last = next;
	}
}

typedef struct knapsack {
	plan *work;
	weight *large[2]; /* the same one twice if it is alone */
	ck_buffer upgrades;
	uint64_t spare; /* beyond the least size */
} knapsack;

static bool take(weight *item, size_t to, uint64_t *spare)
{
	uint64_t has = item->trials[item->chosen].bytes, needs = item->trials[to].bytes;
	if (needs > has + *spare)
		return false;
	*spare = has + *spare - needs;
	item->chosen = to;
	return true;
}

/* Returns the damage, which is infinite if the large weights do not fit so. */
static double fill_around(const knapsack *sack, size_t first, size_t second, uint64_t *spare)
{
	plan *work = sack->work;
	for (size_t i = 0; i < work->count; i++)
		work->weights[i].chosen = 0;
	*spare = sack->spare;
	if (!take(sack->large[0], first, spare) || !take(sack->large[1], second, spare))
		return INFINITY;
	const upgrade *upgrades = (const upgrade *)sack->upgrades.data;
	for (size_t i = 0; i < sack->upgrades.size / sizeof *upgrades; i++)
		if (work->weights[upgrades[i].weight].chosen == upgrades[i].from)
			take(&work->weights[upgrades[i].weight], upgrades[i].to, spare);
	return chosen_damage(work);
}

/* What is left may still buy an upgrade that is off the hull. */
static bool take_best_left(plan *work, uint64_t *spare)
{
	weight *best = NULL;
	size_t best_to = 0;
	double most = 0;
	for (weight *item = work->weights; item < work->weights + work->count; item++) {
		const trial *from = &item->trials[item->chosen];
		for (size_t to = 0; to < item->candidates && item->trials[to].bytes <= from->bytes + *spare; to++) {
			if (from->damage - item->trials[to].damage > most) {
				most = from->damage - item->trials[to].damage;
				best = item;
				best_to = to;
			}
		}
	}
	return best && take(best, best_to, spare);
}

static weight *largest_but(const plan *work, weight *taken)
{
	weight *largest = NULL;
	for (weight *item = work->weights; item < work->weights + work->count; item++)
		if (item != taken &&
		    (!largest || ck_tensor_elements(item->tensor) > ck_tensor_elements(largest->tensor)))
			largest = item;
	return largest ? largest : taken;
}

static void fill(const knapsack *sack)
{
	size_t best_first = 0, best_second = 0;
	double least = INFINITY;
	uint64_t spare;
	for (size_t first = 0; first < sack->large[0]->candidates; first++) {
		for (size_t second = 0; second < sack->large[1]->candidates; second++) {
			double damage = fill_around(sack, first, second, &spare);
			if (damage < least) {
				least = damage;
				best_first = first;
				best_second = second;
			}
		}
	}
	fill_around(sack, best_first, best_second, &spare);
	while (take_best_left(sack->work, &spare))
		continue;
}

int spend(plan *work, uint64_t size, ck_error *err)
{
	knapsack sack = { .work = work, .spare = size - least_size(work) };
	sack.large[0] = largest_but(work, NULL);
	sack.large[1] = largest_but(work, sack.large[0]);
	for (size_t at = 0; at < work->count; at++) {
		weight *item = &work->weights[at];
		qsort(item->trials, item->candidates, sizeof *item->trials, compare_trials);
		if (item != sack.large[0] && item != sack.large[1])
			list_upgrades(item, at, &sack.upgrades);
	}
	int status = ck_buffer_check(&sack.upgrades, err);
	if (status == 0 && sack.upgrades.size)
		qsort(sack.upgrades.data, sack.upgrades.size / sizeof(upgrade), sizeof(upgrade), compare_upgrades);
	if (status == 0)
		fill(&sack);
	ck_buffer_free(&sack.upgrades);
	return status;
}
