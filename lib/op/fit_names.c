/* Suggests the name that was probably meant, without comparing all pairs. Names of tensors with the same element count
 * are sorted twice: from their ends, which brings together those that differ in a prefix; and by the numbers in them,
 * which brings together the tensors of one layer. Only neighbours are compared. */
#include "op/fit_names.h"

#include <stdlib.h>

#include "base/bytes.h"

enum { NEIGHBOURS = 8, COMPARED_BYTES = 64, LEAST_PERCENT = 60 };

typedef struct candidate {
	const char *name;
	size_t length;
	uint64_t elements, numbers; /* a hash of the runs of digits */
} candidate;

typedef int comparison(const void *, const void *);

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Frameworks differ in case and in separators. */
static uint8_t folded(char c)
{
	return (uint8_t)(c == '/' || c == '_' ? '.' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static candidate candidate_of(const ck_fit_entry *entry)
{
	candidate made = { entry->name, strlen(entry->name), entry->elements, 0 };
	for (size_t i = 0; i < made.length; i++)
		if (is_digit(made.name[i]) || (i && is_digit(made.name[i - 1])))
			made.numbers =
				(made.numbers + (is_digit(made.name[i]) ? (uint8_t)made.name[i] : 1)) * 0x100000001b3;
	return made;
}

static size_t common_end(const candidate *a, const candidate *b)
{
	size_t same = 0, limit = ck_min(a->length, b->length);
	while (same < limit && folded(a->name[a->length - 1 - same]) == folded(b->name[b->length - 1 - same]))
		same++;
	return same;
}

/* 0 before the start of the name. */
static int before_end(const candidate *of, size_t size)
{
	return size < of->length ? folded(of->name[of->length - 1 - size]) : 0;
}

static int by_ending(const void *left, const void *right)
{
	const candidate *a = left, *b = right;
	if (a->elements != b->elements)
		return a->elements < b->elements ? -1 : 1;
	size_t same = common_end(a, b);
	int order = before_end(a, same) - before_end(b, same);
	return order ? order : strcmp(a->name, b->name);
}

static int by_numbers(const void *left, const void *right)
{
	const candidate *a = left, *b = right;
	if (a->elements != b->elements)
		return a->elements < b->elements ? -1 : 1;
	if (a->numbers != b->numbers)
		return a->numbers < b->numbers ? -1 : 1;
	return strcmp(a->name, b->name);
}

static const char *compared_part(const candidate *of)
{
	return of->name + of->length - ck_min(of->length, COMPARED_BYTES);
}

/* Above 100 if one name is the other behind a prefix. Otherwise the longest common subsequence as a percentage, found a
 * word at a time (Allison and Dix, Hyyrö); `places` has a bit for each place of each byte in `wanted`. */
static size_t likeness(const candidate *wanted, const uint64_t *places, const candidate *other)
{
	if (wanted->elements != other->elements)
		return 0;
	size_t same = common_end(wanted, other);
	int before = before_end(wanted, same) + before_end(other, same);
	if (same && same == ck_min(wanted->length, other->length) && (before == '.' || !before))
		return 101 + 200 * same / (wanted->length + other->length);
	if (wanted->numbers != other->numbers) /* another layer's tensor is the nearest name, and never the right one */
		return 0;
	uint64_t unused = UINT64_MAX;
	for (const char *at = compared_part(other); *at; at++) {
		uint64_t found = unused & places[folded(*at)];
		unused = (unused + found) | (unused - found);
	}
	size_t total = ck_min(wanted->length, COMPARED_BYTES) + ck_min(other->length, COMPARED_BYTES);
	return 200 * (size_t)__builtin_popcountll(~unused) / ck_max(total, 1);
}

static size_t first_not_below(const candidate *sorted, size_t count, const candidate *wanted, comparison *compare)
{
	size_t low = 0;
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (compare(&sorted[middle], wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static comparison *const orders[] = { by_ending, by_numbers };

/* `sorted` holds the `count` candidates once in each order. */
static const char *nearest(const candidate *sorted, size_t count, candidate wanted)
{
	uint64_t places[256] = { 0 };
	const char *text = compared_part(&wanted), *best = NULL;
	for (size_t i = 0; text[i]; i++)
		places[folded(text[i])] |= (uint64_t)1 << i;
	size_t best_score = LEAST_PERCENT - 1;
	for (size_t order = 0; order < CK_COUNT(orders); order++, sorted += count) {
		size_t place = first_not_below(sorted, count, &wanted, orders[order]);
		for (size_t i = place - ck_min(place, NEIGHBOURS); i < ck_min(place + NEIGHBOURS, count); i++) {
			size_t score = likeness(&wanted, places, &sorted[i]);
			best = score > best_score ? sorted[i].name : best;
			best_score = ck_max(score, best_score);
		}
	}
	return best;
}

int ck_fit_suggest(ck_fit_entry *missing, size_t missing_count, const ck_fit_entry *spare, size_t spare_count,
                   ck_error *err)
{
	if (!missing_count || !spare_count)
		return 0;
	candidate *sorted = calloc(spare_count, CK_COUNT(orders) * sizeof *sorted);
	if (!sorted)
		return ck_fail_memory(err);
	for (size_t order = 0; order < CK_COUNT(orders); order++) {
		for (size_t i = 0; i < spare_count; i++)
			sorted[order * spare_count + i] = candidate_of(&spare[i]);
		qsort(sorted + order * spare_count, spare_count, sizeof *sorted, orders[order]);
	}
	for (size_t i = 0; i < missing_count; i++)
		missing[i].remark = nearest(sorted, spare_count, candidate_of(&missing[i]));
	free(sorted);
	return 0;
}
