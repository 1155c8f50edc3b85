/* Finds exactly the k largest magnitudes of each delta without holding it. Of equal ones the earliest count as larger,
 * which mergekit's sparsify.magnitude leaves to its sort; deltas of bf16 models have a great many.
 *
 * So each element has a distinct *key*: the 31 bits of its magnitude, then 33 bits that fall as its index rises. A
 * *window* of keys holds the k-th largest. A pass counts the window's keys in bins, and the right bin is the next
 * window; once that has few enough keys, a last pass lists them. */
#include <stdatomic.h>

#include "base/bytes.h"
#include "lanes.h"
#include "merge.h"

enum {
	INDEX_BITS = 33,
	BIN_BITS = 16,
	BINS = 1 << BIN_BITS,
	SECOND_WINDOW_BITS = 64 - BIN_BITS,
	LISTED_BITS = 18,
	MAX_LISTED = 1 << LISTED_BITS,
};

#define INDEX_MASK (MAX_RANKED_ELEMENTS - 1)

typedef struct window {
	bool open; /* false once the threshold is known */
	uint64_t low;
	unsigned bits;         /* it has the 2^bits keys from `low` */
	uint64_t population;   /* how many elements have those keys */
	uint64_t wanted;       /* how many of them are kept */
	uint64_t *bins, *keys; /* `keys` is set for the pass that lists them */
	atomic_size_t listed;
} window;

static uint64_t key_of(int32_t magnitude, uint64_t index)
{
	return (uint64_t)magnitude << INDEX_BITS | (INDEX_MASK - index);
}

static uint64_t highest_key(const window *range)
{
	return range->low + (UINT64_MAX >> (64 - range->bits));
}

/* The second window's least magnitude is a round number, which is where equal deltas pile up. So the lower half of its
 * bins divide that one magnitude by index, which saves a pass, and the upper half take one magnitude each. */
static size_t bin_of(const window *range, uint64_t key)
{
	const uint64_t offset = key - range->low;
	if (range->bits != SECOND_WINDOW_BITS)
		return offset >> (range->bits - BIN_BITS);
	return offset > INDEX_MASK ? BINS / 2 + (offset >> INDEX_BITS) : offset >> LISTED_BITS;
}

static void narrow_to_bin(window *range, uint64_t bin)
{
	if (range->bits != SECOND_WINDOW_BITS)
		range->bits -= BIN_BITS;
	else if (bin < BINS / 2)
		range->bits = LISTED_BITS;
	else
		range->bits = INDEX_BITS, bin -= BINS / 2;
	range->low += bin << range->bits;
}

static void count_all(const floats *base, const floats *model, size_t count, uint32_t *bins)
{
	for (size_t i = 0; i < vectors_in(count); i++) {
		const ints bin = magnitude_bits(model[i] - base[i]) >> (31 - BIN_BITS);
		bins[bin[0]]++;
		bins[bin[1]]++;
		bins[bin[2]]++;
		bins[bin[3]]++;
	}
	bins[0] -= (uint32_t)ck_padding(count, LANES);
}

/* There are more keys than were counted only if a file has changed, which is reported at the end. */
static void take_keys(window *range, const uint64_t *keys, size_t count, uint32_t *bins)
{
	if (range->keys) {
		const size_t place = atomic_fetch_add(&range->listed, count);
		if (place < range->population)
			memcpy(range->keys + place, keys, ck_min(count, range->population - place) * sizeof *keys);
		return;
	}
	for (size_t i = 0; i < count; i++)
		bins[bin_of(range, keys[i])]++;
}

static void scan_window(window *range, const floats *base, const floats *model, uint64_t first, size_t count,
                        uint32_t *bins)
{
	const uint64_t low = range->low, span = highest_key(range) - low;
	const int32_t least = (int32_t)(low >> INDEX_BITS), most = (int32_t)((low + span) >> INDEX_BITS);
	uint64_t keys[256];
	size_t held = 0;
	for (size_t i = 0; i < vectors_in(count); i++) {
		const ints magnitude = magnitude_bits(model[i] - base[i]);
		if (!any_lane(~((magnitude < least) | (magnitude > most))))
			continue;
		for (size_t lane = 0; lane < LANES; lane++) {
			keys[held] = key_of(magnitude[lane], first + i * LANES + lane);
			held += (size_t)(keys[held] - low <= span) & (size_t)(i * LANES + lane < count);
		}
		if (held + LANES > CK_COUNT(keys)) {
			take_keys(range, keys, held, bins);
			held = 0;
		}
	}
	take_keys(range, keys, held, bins);
}

static int scan(merged_tensor *merged, uint64_t first, size_t count, float *const *values, void *tally, ck_error *err)
{
	(void)err;
	for (size_t i = 1; i < merged->count; i++) {
		window *range = (window *)merged->survey.findings + i;
		uint32_t *bins = (uint32_t *)tally + i * BINS;
		if (range->open && range->bits == 64 && !range->keys)
			count_all((floats *)values[0], (floats *)values[i], count, bins);
		else if (range->open)
			scan_window(range, (floats *)values[0], (floats *)values[i], first, count, bins);
	}
	return 0;
}

static void gather(merged_tensor *merged, const void *tally)
{
	for (size_t i = 1; i < merged->count; i++) {
		const window *range = (window *)merged->survey.findings + i;
		for (size_t bin = 0; range->open && !range->keys && bin < BINS; bin++)
			range->bins[bin] += ((const uint32_t *)tally)[i * BINS + bin];
	}
}

/* Quickselect, with `rank` from 1. */
static uint64_t key_at_rank(uint64_t *keys, size_t count, size_t rank)
{
	for (uint64_t state = 1; count; state = state * 6364136223846793005U + 1) {
		const uint64_t pivot = keys[(state >> 32) % count];
		size_t above = 0, kept = 0;
		for (size_t i = 0; i < count; i++)
			above += keys[i] > pivot;
		if (above + 1 == rank)
			return pivot;
		for (size_t i = 0; i < count; i++) {
			keys[kept] = keys[i];
			kept += rank <= above ? keys[i] > pivot : keys[i] < pivot;
		}
		rank -= rank <= above ? 0 : above + 1;
		count = kept;
	}
	return 0;
}

static void keep_from(merge_input *input, window *range, uint64_t key)
{
	input->threshold = (int32_t)(key >> INDEX_BITS);
	input->equal_end = INDEX_MASK - (key & INDEX_MASK) + 1;
	range->open = false;
}

static void narrow(merge_input *input, window *range)
{
	if (range->keys) {
		keep_from(input, range,
		          key_at_rank(range->keys, ck_min(range->listed, range->population), range->wanted));
		return;
	}
	size_t bin = BINS - 1;
	for (; bin && range->bins[bin] < range->wanted; bin--)
		range->wanted -= range->bins[bin];
	range->population = range->bins[bin];
	narrow_to_bin(range, bin);
	/* The lowest bin holds the zero deltas of frozen weights, and nothing over 1e-40, so which of those are kept is
	 * moot. */
	if (range->population <= range->wanted || !range->low)
		keep_from(input, range, range->low);
}

static survey_step end_pass;

static int plan_pass(merged_tensor *merged, ck_error *err)
{
	static const survey_pass pass = { scan, gather, BINS * sizeof(uint32_t), end_pass };
	ck_arena *memory = &merged->survey.memory;
	uint64_t first = merged->elements, end = 0;
	for (size_t i = 1; i < merged->count; i++) {
		window *range = (window *)merged->survey.findings + i;
		if (!range->open)
			continue;
		if (range->population <= MAX_LISTED)
			range->keys = ck_alloc(memory, range->population, sizeof *range->keys, err);
		else if (range->bins)
			memset(range->bins, 0, BINS * sizeof *range->bins);
		else
			range->bins = ck_alloc(memory, BINS, sizeof *range->bins, err);
		if (!(range->population <= MAX_LISTED ? range->keys : range->bins))
			return -1;
		/* A window within one magnitude is a run of indexes. */
		first = ck_min(first, INDEX_MASK - (highest_key(range) & INDEX_MASK));
		end = ck_max(end, INDEX_MASK - (range->low & INDEX_MASK) + 1);
	}
	if (!end)
		return merge_find_rescales(merged, err);
	survey_plan(merged, &pass, first - first % CHUNK_ELEMENTS, ck_min(end, merged->elements));
	return 0;
}

static int end_pass(merged_tensor *merged, ck_error *err)
{
	window *ranges = merged->survey.findings;
	for (size_t i = 1; i < merged->count; i++)
		if (ranges[i].open)
			narrow(&merged->inputs[i], &ranges[i]);
	return plan_pass(merged, err);
}

int merge_find_thresholds(merged_tensor *merged, ck_error *err)
{
	window *ranges = merged->survey.findings = ck_alloc(&merged->survey.memory, merged->count, sizeof *ranges, err);
	if (!ranges)
		return -1;
	for (size_t i = 1; i < merged->count; i++) {
		ranges[i].open = merge_is_thinned(&merged->inputs[i]);
		ranges[i].bits = 64;
		ranges[i].population = merged->elements;
		ranges[i].wanted = ck_max((uint64_t)(merged->inputs[i].density * (double)merged->elements), 1);
	}
	return plan_pass(merged, err);
}
