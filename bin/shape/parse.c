#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "rule.h"

/* Returns what follows the number and any spaces; NULL if there is no number. */
static const char *read_integer(const char *text, int64_t *value)
{
	char *end;
	errno = 0;
	*value = strtoll(text, &end, 10);
	return end == text || errno ? NULL : end + strspn(end, " ");
}

/* "2,0,1" or "-1,@2"; also in brackets, as ck-list prints a shape. */
static int parse_terms(rule *out, ck_arena *arena, const char *text, ck_error *err)
{
	const char *end = strchr(text, '\0'), *at = text;
	if (*at == '[' && end[-1] == ']')
		at++, end--;
	else if (at == end)
		return ck_fail(err, "nothing follows the =; a scalar's shape is []");
	out->terms = ck_alloc(arena, CK_MAX_RANK, sizeof *out->terms, err);
	if (!out->terms)
		return -1;
	for (bool more = at < end, inferred = false; more; more = at++ < end) {
		if (out->term_count == CK_MAX_RANK)
			return ck_fail(err, "a tensor has at most %d axes", CK_MAX_RANK);
		rule_term *term = &out->terms[out->term_count++];
		at += strspn(at, " ");
		term->relative = *at == '@' && out->kind == RESHAPE;
		at = read_integer(at + term->relative, &term->value);
		if (!at || (at < end && *at != ','))
			return ck_fail(err, "'%s' is not a list of whole numbers", text);
		if (out->kind != RESHAPE || term->relative || term->value >= 0)
			continue;
		if (term->value < -1 || inferred)
			return ck_fail(err, "no size can be negative, but for one -1");
		inferred = true;
	}
	return 0;
}

static int parse_sizes(rule *out, ck_arena *arena, ck_error *err)
{
	out->terms = ck_alloc(arena, out->to.count, sizeof *out->terms, err);
	if (!out->terms)
		return -1;
	for (; out->term_count < out->to.count; out->term_count++) {
		const char *size = out->to.parts[out->term_count].size;
		rule_term *term = &out->terms[out->term_count];
		const char *rest = read_integer(size ? size : "1x", &term->value);
		term->relative = rest && *rest == 'x';
		if (!rest || rest[term->relative] || term->value < term->relative)
			return ck_fail(err, "'%s' is not a size such as 4096, or a share such as 4x", size);
	}
	return 0;
}

static int refuse_sizes(const pattern *names, ck_error *err)
{
	for (size_t i = 0; i < names->count; i++)
		if (names->parts[i].size)
			return ck_fail(err, "only the parts of a split have sizes; write \\: for a colon in a {list}");
	return 0;
}

static int check_sides(const rule *step, ck_error *err)
{
	bool joins = step->kind == CONCAT || step->kind == STACK;
	const pattern *whole = joins ? &step->to : &step->from, *parts = joins ? &step->from : &step->to;
	if (parts->uneven)
		return ck_fail(err, "the entries of a {list} must have the same * and #");
	if (step->kind == SPLIT && (!parts->listed || parts->numbered))
		return ck_fail(err, "name the parts with a {list}, and no #");
	if (parts->listed == parts->numbered)
		return ck_fail(err, "name the parts with either a {list} or a #");
	if (whole->listed || whole->numbered)
		return ck_fail(err, "the name of the whole takes no {list} or #");
	if (step->to.vague)
		return ck_fail(err, "a new name takes no ? or [class]");
	if (step->from.stars != step->to.stars)
		return ck_fail(err, "the two sides must have the same number of *");
	return 0;
}

/* "NAME" or "NAME@AXIS". */
static int parse_target(rule *out, ck_arena *arena, const char *text, ck_error *err)
{
	const char *mark = pattern_scan(text, "@="), *rest = *mark == '@' ? read_integer(mark + 1, &out->axis) : mark;
	if (!rest || *rest)
		return ck_fail(err, "'%s' is not an axis such as @1; write \\%c in a name", mark, *mark);
	if (pattern_parse(&out->to, arena, text, (size_t)(mark - text), err) < 0 || check_sides(out, err) < 0)
		return -1;
	return out->kind == SPLIT ? parse_sizes(out, arena, err) : refuse_sizes(&out->to, err);
}

static int parse_sides(rule *out, ck_arena *arena, const char *text, ck_error *err)
{
	bool one_sided = out->kind == TRANSPOSE || out->kind == FROM_KERAS;
	const char *equals = pattern_scan(text, "=");
	if (pattern_parse(&out->from, arena, text, (size_t)(equals - text), err) < 0 ||
	    refuse_sizes(&out->from, err) < 0)
		return -1;
	if (one_sided)
		return *equals ? ck_fail(err, "takes a pattern alone; write \\= in a name") : 0;
	if (!*equals)
		return ck_fail(err, "has no =");
	return (out->kind == PERMUTE || out->kind == RESHAPE ? parse_terms : parse_target)(out, arena, equals + 1, err);
}

int rule_parse(rule *out, ck_arena *arena, rule_kind kind, const char *text, ck_error *err)
{
	*out = (rule){ .kind = kind, .text = text };
	return parse_sides(out, arena, text, err) < 0 ? ck_context(err, "'%s'", text) : 0;
}
