#include "front_matter.h"

#include <string.h>

#include "base/text.h"

enum { MAX_ITEMS = 10000 };

typedef struct span {
	const char *start, *end;
} span;

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, " \t");
}

static bool ends_line(const char *at)
{
	return !*at || *at == '\r' || *at == '\n' || *at == '#';
}

static const char *next_line(const char *at)
{
	at += strcspn(at, "\r\n");
	return at + strspn(at, "\r\n");
}

static bool is_fence(const char *line)
{
	return ck_starts_with(line, "---") && ends_line(skip_blanks(line + 3));
}

/* What follows the field's colon; NULL if the front matter has no such field. */
static const char *find_field(const char *card, const char *field)
{
	const char *line = card + strspn(card, " \t\r\n"), *value = NULL;
	if (!is_fence(line))
		return NULL;
	while (*(line = next_line(line)) && !is_fence(line))
		if (ck_starts_with(line, field) && *skip_blanks(line + strlen(field)) == ':')
			value = skip_blanks(skip_blanks(line + strlen(field)) + 1);
	return *line ? value : NULL;
}

/* Adds the scalar at `at`, and returns its end. One that needs more of YAML than quotes is passed over. */
static const char *take_scalar(const char *at, const char *stops, ck_buffer *spans)
{
	span text = { at, at };
	if (*at == '"' || *at == '\'') {
		text.start++;
		text.end = text.start + strcspn(text.start, *at == '"' ? "\"\\\r\n" : "'\r\n");
		if (*text.end != *at || text.end[1] == *at)
			return text.end + strcspn(text.end, "\r\n");
		at = text.end + 1;
	} else {
		while (*text.end && !strchr(stops, *text.end) && !(*text.end == '#' && strchr(" \t", text.end[-1])))
			text.end++;
		at = text.end;
		while (text.end > text.start && strchr(" \t", text.end[-1]))
			text.end--;
		if (strchr("{[|>&*!~", *text.start) ||
		    (text.end - text.start == 4 && ck_starts_with(text.start, "null")))
			return at;
	}
	if (text.end > text.start && ck_utf8_valid(text.start, (size_t)(text.end - text.start)) &&
	    spans->size < MAX_ITEMS * sizeof text)
		ck_put(spans, &text, sizeof text);
	return at;
}

static void take_value(const char *at, ck_buffer *spans)
{
	if (*at == '[') {
		do {
			at += 1 + strspn(at + 1, " \t\r\n");
			at = take_scalar(at, ",]\r\n", spans);
			at += strspn(at, " \t\r\n");
		} while (*at == ',');
	} else if (!ends_line(at)) {
		take_scalar(at, "\r\n", spans);
	} else {
		for (at = skip_blanks(next_line(at)); *at == '#' || ck_starts_with(at, "- ");
		     at = skip_blanks(next_line(at)))
			if (*at == '-')
				take_scalar(skip_blanks(at + 1), "\r\n", spans);
	}
}

int hf_front_matter(ck_arena *arena, const char *card, const char *field, const char *const **items, size_t *count,
                    ck_error *err)
{
	const char *value = find_field(card, field);
	ck_buffer spans = { 0 };
	if (value)
		take_value(value, &spans);
	const span *texts = (void *)spans.data;
	*count = spans.size / sizeof *texts;
	const char **list = ck_buffer_check(&spans, err) < 0 ? NULL : ck_alloc(arena, *count + 1, sizeof *list, err);
	for (size_t i = 0; list && i < *count; i++)
		if (!(list[i] = ck_copy(arena, texts[i].start, (size_t)(texts[i].end - texts[i].start), err)))
			list = NULL;
	ck_buffer_free(&spans);
	*items = list;
	return list ? 0 : -1;
}
