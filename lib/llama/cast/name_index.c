#include "name_index.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "cli/cli.h"

#define SPECIAL "*?[]\\"

/* About how many joined names are searched for a text in the time that one is matched against a glob. */
enum { JOINED_SPEEDUP = 32 };

typedef struct text {
	const char *start;
	size_t size;
} text;

typedef struct indexed_name {
	text name;
	size_t index;
} indexed_name;

/* Orders by the first `limit` bytes, read from the start or from the end. */
static int compare(text a, text b, size_t limit, bool from_end)
{
	size_t a_size = ck_min(a.size, limit), b_size = ck_min(b.size, limit);
	for (size_t i = 0; i < a_size && i < b_size; i++) {
		int difference = from_end ? a.start[a.size - 1 - i] - b.start[b.size - 1 - i] : a.start[i] - b.start[i];
		if (difference)
			return difference;
	}
	return (a_size > b_size) - (a_size < b_size);
}

static int compare_starts(const void *a, const void *b)
{
	return compare(((const indexed_name *)a)->name, ((const indexed_name *)b)->name, SIZE_MAX, false);
}

static int compare_ends(const void *a, const void *b)
{
	return compare(((const indexed_name *)a)->name, ((const indexed_name *)b)->name, SIZE_MAX, true);
}

/* Moves the names end to end, in the order of `by_start`, so that one search for a text covers a range of them. */
static int join_names(name_index *index, ck_arena *arena, ck_error *err)
{
	size_t size = 0;
	for (size_t i = 0; i < index->count; i++)
		size += index->by_start[i].name.size + 1;
	char *next = ck_alloc(arena, size, 1, err);
	if (!next)
		return -1;
	for (size_t i = 0; i < index->count; i++) {
		text *name = &index->by_start[i].name;
		name->start = memcpy(next, name->start, name->size + 1);
		next += name->size + 1;
	}
	return 0;
}

int name_index_build(name_index *index, const ck_model *model, ck_arena *arena, ck_error *err)
{
	size_t count = index->count = ck_model_count(model);
	if (!(index->by_start = ck_alloc(arena, count, sizeof *index->by_start, err)) ||
	    !(index->by_end = ck_alloc(arena, count, sizeof *index->by_end, err)) ||
	    !(index->found = ck_alloc(arena, count, sizeof *index->found, err)))
		return -1;
	for (size_t i = 0; i < count; i++) {
		const char *name = ck_tensor_name(ck_model_tensor(model, i));
		index->by_start[i] = index->by_end[i] = (indexed_name){ { name, strlen(name) }, i };
	}
	qsort(index->by_start, count, sizeof *index->by_start, compare_starts);
	qsort(index->by_end, count, sizeof *index->by_end, compare_ends);
	return join_names(index, arena, err);
}

/* How many names sort before those that start (or end) with `affix`; with `inclusive`, those count too. */
static size_t count_before(const name_index *index, text affix, bool from_end, bool inclusive)
{
	const indexed_name *names = from_end ? index->by_end : index->by_start;
	size_t low = 0, high = index->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (compare(names[middle].name, affix, affix.size, from_end) < (inclusive ? 1 : 0))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The longest run that every match must hold. One after a [ may lie inside the set, so the search ends there. */
static text longest_literal(const char *glob)
{
	text longest = { glob, 0 };
	for (const char *at = glob;; at++) {
		size_t size = strcspn(at, SPECIAL);
		if (size > longest.size)
			longest = (text){ at, size };
		at += size;
		if (!*at || *at == '[')
			return longest;
	}
}

/* The first name in a range of `by_start` that holds the text, or `end`. */
static const indexed_name *next_holding(const indexed_name *at, const indexed_name *end, text literal)
{
	size_t size = (size_t)(end[-1].name.start - at->name.start) + end[-1].name.size;
	const char *hit = memmem(at->name.start, size, literal.start, literal.size);
	if (!hit)
		return end;
	while (at->name.start + at->name.size < hit)
		at++;
	return at;
}

size_t name_index_search(name_index *index, const char *glob)
{
	text prefix = { glob, strcspn(glob, SPECIAL) }, suffix = { glob + strlen(glob), 0 };
	while (suffix.start > glob && !strchr(SPECIAL, suffix.start[-1]))
		suffix = (text){ suffix.start - 1, suffix.size + 1 };
	const indexed_name *first = index->by_start + count_before(index, prefix, false, false);
	const indexed_name *end = index->by_start + count_before(index, prefix, false, true);
	size_t before = count_before(index, suffix, true, false), through = count_before(index, suffix, true, true);
	bool by_end = through - before < (size_t)(end - first) / JOINED_SPEEDUP;
	if (by_end) {
		first = index->by_end + before;
		end = index->by_end + through;
	}
	text literal = longest_literal(glob);
	size_t found = 0;
	for (const indexed_name *at = first; at < end; at++) {
		if (!by_end && (at = next_holding(at, end, literal)) == end)
			break;
		if (cli_matches(glob, at->name.start))
			index->found[found++] = at->index;
	}
	return found;
}
