#include "pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CLASS_BYTES = 128 };

/* The length of the character, escape or [class] at `text`. As in a shell, a [ that is not closed is itself. */
static size_t token_length(const char *text)
{
	if (*text == '\\' && text[1])
		return 2;
	if (*text != '[')
		return 1;
	const char *at = text + 1 + (text[1] == '!' || text[1] == '^');
	for (at += *at == ']'; *at && *at != ']' && at - text < MAX_CLASS_BYTES - 2; at++) {
		const char *named_end = at[0] == '[' && at[1] == ':' ? strstr(at + 2, ":]") : NULL;
		at = named_end ? named_end + 1 : at + (at[0] == '\\' && at[1]);
	}
	return *at == ']' && at - text < MAX_CLASS_BYTES - 1 ? (size_t)(at + 1 - text) : 1;
}

const char *pattern_scan(const char *text, const char *stops)
{
	for (bool in_list = false; *text && (in_list || !strchr(stops, *text)); text += token_length(text))
		in_list = *text == '{' || (in_list && *text != '}');
	return text;
}

/* Checks one part, and counts its wildcards. */
static int survey(pattern *out, const char *glob, bool first, ck_error *err)
{
	size_t stars = 0, numbers = 0;
	if (!*glob)
		return ck_fail(err, "a name is empty");
	for (const char *at = glob; *at; at += token_length(at)) {
		if (*at == '{' || *at == '}')
			return ck_fail(err, "a pattern takes one {list}, with both its braces");
		if (*at == '\\' && !at[1])
			return ck_fail(err, "a pattern cannot end in a backslash");
		stars += *at == '*';
		numbers += *at == '#';
		out->vague |= *at == '?' || (*at == '[' && token_length(at) > 1);
	}
	if (stars > PATTERN_MAX_STARS || numbers > 1)
		return ck_fail(err, "a pattern takes at most %d * and one #", PATTERN_MAX_STARS);
	out->uneven |= !first && (stars != out->stars || numbers != out->numbered);
	out->stars = stars;
	out->numbered = numbers;
	return 0;
}

static int parse_list(pattern *out, ck_arena *arena, const char *text, const char *open, ck_error *err)
{
	const char *close = pattern_scan(open + 1, "}");
	if (!*close)
		return ck_fail(err, "a { is not closed");
	for (const char *at = open; at < close; at = pattern_scan(at + 1, ",}"))
		out->count++;
	pattern_part *part = out->parts = ck_alloc(arena, out->count, sizeof *out->parts, err);
	for (const char *entry = open + 1, *end; part && entry <= close; entry = end + 1, part++) {
		const char *colon = pattern_scan(entry, ":,}");
		end = pattern_scan(entry, ",}");
		part->glob = ck_print(arena, err, "%.*s%.*s%s", (int)(open - text), text, (int)(colon - entry), entry,
		                      close + 1);
		part->size = colon < end ? ck_copy(arena, colon + 1, (size_t)(end - colon - 1), err) : NULL;
		if (!part->glob || (colon < end && !part->size) || survey(out, part->glob, part == out->parts, err) < 0)
			return -1;
	}
	return part ? 0 : -1;
}

int pattern_parse(pattern *out, ck_arena *arena, const char *text, size_t size, ck_error *err)
{
	const char *copy = ck_copy(arena, text, size, err);
	if (!copy)
		return -1;
	const char *open = pattern_scan(copy, "{");
	*out = (pattern){ .listed = *open };
	if (out->listed)
		return parse_list(out, arena, copy, open, err);
	out->parts = ck_alloc(arena, 1, sizeof *out->parts, err);
	if (!out->parts)
		return -1;
	out->parts[out->count++].glob = copy;
	return survey(out, copy, true, err);
}

/* How many bytes at `at`, within `name`, the token takes; 0 if it does not match. */
static size_t take(const char *token, const char *name, const char *at, uint64_t *number)
{
	size_t length = token_length(token);
	if (!*token || !*at)
		return 0;
	if (*token == '#') {
		if (!isdigit((uint8_t)*at) || (at > name && isdigit((uint8_t)at[-1])))
			return 0;
		*number = strtoull(at, NULL, 10);
		return strspn(at, "0123456789");
	}
	if (*token != '[' || length == 1)
		return *token == '?' || token[length - 1] == *at;
	char class[MAX_CLASS_BYTES] = { 0 };
	return fnmatch(memcpy(class, token, length), (char[]){ *at, 0 }, 0) == 0;
}

/* Only the latest star is ever lengthened, so no pattern takes more than quadratic time. */
static bool matches(const char *glob, const char *name, pattern_match *match)
{
	const char *at = name, *after_star = NULL;
	for (size_t stars = 0, taken; *glob || *at;) {
		if (*glob == '*') {
			match->stars[stars].text = at;
			match->stars[stars++].size = 0;
			after_star = ++glob;
		} else if ((taken = take(glob, name, at, &match->number))) {
			glob += token_length(glob);
			at += taken;
		} else if (after_star && match->stars[stars - 1].text[match->stars[stars - 1].size]) {
			glob = after_star;
			at = match->stars[stars - 1].text + ++match->stars[stars - 1].size;
		} else {
			return false;
		}
	}
	return true;
}

bool pattern_find(const pattern *from, const char *name, pattern_match *match)
{
	for (match->part = 0; match->part < from->count; match->part++)
		if (matches(from->parts[match->part].glob, name, match))
			return true;
	return false;
}

const char *pattern_spell(const char *glob, const pattern_match *match, uint64_t number, ck_buffer *out)
{
	out->size = 0;
	for (size_t star = 0; *glob; glob++) {
		if (*glob == '*') {
			ck_put(out, match->stars[star].text, match->stars[star].size);
			star++;
		} else if (*glob == '#') {
			ck_put_format(out, "%" PRIu64, number);
		} else {
			glob += *glob == '\\';
			ck_put(out, glob, 1);
		}
	}
	return ck_buffer_text(out);
}
