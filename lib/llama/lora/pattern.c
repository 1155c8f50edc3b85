/* rank_pattern and alpha_pattern: the first key that matches the end of a module's name, from a dot on, decides.
 *
 * There may be a key for every module, so the keys are not tried in turn. Each is reduced to a glob that matches at
 * least what it does, and one pass over a name finds all the globs that match, in a trie. Most keys are exactly their
 * glob; only the others need a regular expression, and only once their glob has matched. */
#include <math.h>
#include <string.h>

#include "cli/regex.h"
#include "config.h"

/* A glob's symbols, beside bytes. */
enum { ANY_BYTE = 256, ANY_TEXT };

/* A regular expression that has run holds about 100 KB. */
enum { MAX_KEPT_REGEXES = 64 };

typedef struct pattern {
	size_t place;
	double value;
	const char *key;      /* NULL if its glob is exact */
	const regex_t *regex; /* NULL too if it is compiled anew for each use */
} pattern;

typedef struct candidate {
	const pattern *pattern;
	struct candidate *next;
} candidate;

typedef struct node {
	int symbol;
	struct node *child, *sibling;
	candidate *first, *last; /* the keys whose globs end here, in order */
	size_t reached_at;       /* the last step that reached it */
	struct node *next[2];    /* in the list of those reached by an even or an odd step */
} node;

typedef struct pattern_index {
	node anchored, after_dot;
	size_t regex_count, step;
	node *reached;
} pattern_index;

static node *child_of(node *parent, int symbol, ck_arena *arena, ck_error *err)
{
	if (!parent || (symbol == ANY_TEXT && parent->symbol == ANY_TEXT))
		return parent;
	node *child = parent->child;
	while (child && child->symbol != symbol)
		child = child->sibling;
	if (!child && (child = ck_alloc(arena, 1, sizeof *child, err))) {
		*child = (node){ .symbol = symbol, .sibling = parent->child };
		parent->child = child;
	}
	return child;
}

/* Past one byte, escape or set. */
static const char *after_token(const char *at, const char *end)
{
	if (*at != '[')
		return at + 1 + (*at == '\\' && at + 1 < end);
	at += 1 + (at + 1 < end && at[1] == '^');
	for (const char *first = at; at < end && (*at != ']' || at == first); at++)
		at += *at == '\\' && at + 1 < end;
	return at + (at < end);
}

/* The first of the bytes `stops` outside any group, or `end`. */
static const char *find_outside_groups(const char *at, const char *end, const char *stops)
{
	for (size_t depth = 0; at < end && (depth || !strchr(stops, *at)); at = after_token(at, end))
		depth = depth + (*at == '(') - (depth && *at == ')');
	return at;
}

static const char *after_repeats(const char *at, const char *end)
{
	while (at < end && strchr("*+?{", *at)) {
		const char *close = *at == '{' ? memchr(at, '}', (size_t)(end - at)) : at;
		at = close ? close + 1 : end;
	}
	return at;
}

/* The glob's symbol for the token from `at` to `after`, when it is not repeated. */
static int symbol_for(const char *at, const char *after, bool *exact)
{
	bool escaped = *at == '\\';
	if (after - at == 1 + escaped && (escaped ? strchr("._-", at[1]) != NULL : !strchr("[]{}()^$*+?\\", *at)))
		return *at == '.' ? ANY_BYTE : (unsigned char)at[escaped];
	*exact = false;
	return *at == '[' || (escaped && after - at == 2 && at[1] != 'b') ? ANY_BYTE : ANY_TEXT;
}

/* Adds the glob of a key, or of one of its alternatives, and returns its last node. */
static node *add_glob(pattern_index *index, const char *at, const char *end, bool *exact, ck_arena *arena,
                      ck_error *err)
{
	bool anchored = at < end && *at == '^' && after_repeats(at + 1, end) == at + 1;
	node *last = anchored ? &index->anchored : &index->after_dot;
	for (at += anchored; at < end && !(*at == '$' && at + 1 == end);) {
		const char *after = *at == '(' ? find_outside_groups(at + 1, end, ")") : after_token(at, end);
		after += *at == '(' && after < end;
		const char *next = after_repeats(after, end);
		int symbol = symbol_for(at, after, exact);
		*exact &= next == after || (*at == '.' && *after == '*' && next == after + 1);
		last = child_of(last, next == after ? symbol : ANY_TEXT, arena, err);
		at = next;
	}
	return last;
}

static const regex_t *compile(ck_arena *arena, const char *key, ck_error *err)
{
	return cli_compile_regex(arena, "^(.*\\.)?(", key, ")$", err);
}

/* 1 or 0, or -1 on failure. */
static int matches(const pattern *entry, const char *module, ck_error *err)
{
	if (!entry->key)
		return 1;
	ck_arena scratch = { 0 };
	const regex_t *regex = entry->regex ? entry->regex : compile(&scratch, entry->key, err);
	int found = regex ? regexec(regex, module, 0, NULL, 0) == 0 : -1;
	ck_arena_free(&scratch);
	return found;
}

static int add_key(pattern_index *index, pattern *entry, const char *key, ck_arena *arena, ck_error *err)
{
	const char *at = key, *end = key + strlen(key);
	bool exact = true;
	if (*key == '(' && find_outside_groups(key + 1, end, ")") == end - 1 && (key[1] != '?' || key[2] == ':')) {
		at += key[1] == '?' ? 3 : 1;
		end--;
	}
	for (const char *stop; at <= end; at = stop + 1) {
		stop = find_outside_groups(at, end, "|");
		node *last = add_glob(index, at, stop, &exact, arena, err);
		candidate *added = last ? ck_alloc(arena, 1, sizeof *added, err) : NULL;
		if (!added)
			return -1;
		added->pattern = entry;
		*(last->last ? &last->last->next : &last->first) = added;
		last->last = added;
	}
	if (exact)
		return 0;
	entry->key = key;
	if (index->regex_count++ < MAX_KEPT_REGEXES)
		return (entry->regex = compile(arena, key, err)) ? 0 : -1;
	return matches(entry, "", err) < 0 ? -1 : 0;
}

int patterned_read(patterned *number, ck_arena *arena, const ck_json *object, ck_error *err)
{
	if (ck_json_type_of(object) > CK_JSON_NULL && ck_json_type_of(object) != CK_JSON_OBJECT)
		return ck_fail(err, "is not an object");
	if (ck_json_count(object) && !(number->exceptions = ck_alloc(arena, 1, sizeof *number->exceptions, err)))
		return -1;
	size_t place = 0;
	for (const ck_json *member = NULL; (member = ck_json_next(object, member));) {
		const char *key = ck_json_key(member, NULL);
		pattern *entry = ck_alloc(arena, 1, sizeof *entry, err);
		if (!entry)
			return -1;
		entry->place = place++;
		if (!ck_json_float(member, &entry->value) || !isfinite(entry->value))
			return ck_fail(err, "the value of '%s' is not a number", key);
		if (add_key(number->exceptions, entry, key, arena, err) < 0)
			return -1;
	}
	return 0;
}

/* Adds a trie node to those that the name has reached. ANY_TEXT may match nothing, so such a child is added with its
 * parent. */
static void reach(pattern_index *index, node *at)
{
	if (at->reached_at == index->step)
		return;
	at->reached_at = index->step;
	at->next[index->step % 2] = index->reached;
	index->reached = at;
	for (node *child = at->child; child; child = child->sibling)
		if (child->symbol == ANY_TEXT)
			reach(index, child);
}

static void advance(pattern_index *index, int byte)
{
	node *from = index->reached;
	size_t list = index->step++ % 2;
	for (index->reached = NULL; from; from = from->next[list]) {
		if (from->symbol == ANY_TEXT)
			reach(index, from);
		for (node *child = from->child; child; child = child->sibling)
			if (child->symbol == byte || child->symbol == ANY_BYTE)
				reach(index, child);
	}
	if (byte == '.')
		reach(index, &index->after_dot);
}

double patterned_value(const patterned *number, const char *module)
{
	pattern_index *index = number->exceptions;
	if (!index)
		return number->usual;
	index->step++;
	index->reached = NULL;
	reach(index, &index->anchored);
	reach(index, &index->after_dot);
	for (const char *at = module; *at; at++)
		advance(index, (unsigned char)*at);
	const pattern *best = NULL;
	for (const node *last = index->reached; last; last = last->next[index->step % 2])
		for (const candidate *one = last->first; one && (!best || one->pattern->place < best->place);
		     one = one->next) {
			int found = matches(one->pattern, module, &(ck_error){ 0 });
			if (found < 0)
				return NAN;
			best = found ? one->pattern : best;
		}
	return best ? best->value : number->usual;
}
