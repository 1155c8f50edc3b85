#include "front_matter.h"

#include <string.h>

#include "base/text.h"

enum { MAX_ITEMS = 10000 };

typedef struct span {
	const char *start, *end;
} span;

typedef struct field_value {
	ck_buffer spans, folded;
	bool passed_over; /* some of it needs more of YAML than this reads */
} field_value;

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

static void add(field_value *value, span text)
{
	if (text.end > text.start && ck_utf8_valid(text.start, (size_t)(text.end - text.start)) &&
	    value->spans.size < MAX_ITEMS * sizeof text)
		ck_put(&value->spans, &text, sizeof text);
	else
		value->passed_over |= text.end > text.start;
}

/* Adds the scalar at `at`, and returns its end. */
static const char *take_scalar(const char *at, const char *stops, field_value *value)
{
	span text = { at, at };
	if (*at == '"' || *at == '\'') {
		text.start++;
		text.end = text.start + strcspn(text.start, *at == '"' ? "\"\\\r\n" : "'\r\n");
		if (*text.end != *at || text.end[1] == *at) {
			value->passed_over = true;
			return text.end + strcspn(text.end, "\r\n");
		}
		at = text.end + 1;
	} else {
		while (*text.end && !strchr(stops, *text.end) &&
		       !(*text.end == '#' && (text.end == at || strchr(" \t", text.end[-1]))))
			text.end++;
		at = text.end;
		while (text.end > text.start && strchr(" \t", text.end[-1]))
			text.end--;
		if (*text.start == '~' || (text.end - text.start == 4 && ck_starts_with(text.start, "null")))
			return at;
		if (text.end > text.start && strchr("{[|>&*!", *text.start)) {
			value->passed_over = true;
			return at;
		}
	}
	add(value, text);
	return at;
}

/* A scalar goes on over the indented lines below it, and each line break counts as a space. */
static const char *fold(const char *at, ck_buffer *folded)
{
	do {
		const char *start = skip_blanks(at), *end = start + strcspn(start, "\r\n");
		while (end > start && strchr(" \t", end[-1]))
			end--;
		ck_put_text(folded, folded->size && end > start ? " " : "");
		ck_put(folded, start, (size_t)(end - start));
		at = next_line(at);
	} while (*at == ' ' || *at == '\t');
	return ck_buffer_text(folded);
}

static bool is_list_line(const char *at)
{
	return *at == '#' || ck_starts_with(at, "- ");
}

static void take_value(const char *at, field_value *value)
{
	const char *below = next_line(at);
	if (*at == '[') {
		do {
			at += 1 + strspn(at + 1, " \t\r\n");
			at = take_scalar(at, ",]\r\n", value);
			at += strspn(at, " \t\r\n");
		} while (*at == ',');
	} else if (*at == '>' || *at == '|') {
		const char *text = below == skip_blanks(below) ? "" : fold(below, &value->folded);
		add(value, (span){ text, text + strlen(text) });
	} else if (!ends_line(at)) {
		take_scalar(fold(at, &value->folded), "", value);
	} else if (!is_list_line(skip_blanks(below)) && below != skip_blanks(below)) {
		take_scalar(fold(below, &value->folded), "", value);
	} else {
		for (at = skip_blanks(below); is_list_line(at); at = skip_blanks(next_line(at)))
			if (*at == '-')
				take_scalar(skip_blanks(at + 1), "\r\n", value);
	}
}

int hf_front_matter(ck_arena *arena, const char *card, const char *field, const char *const **items, size_t *count,
                    ck_error *err)
{
	const char *start = find_field(card, field);
	field_value value = { 0 };
	if (start)
		take_value(start, &value);
	const span *texts = (void *)value.spans.data;
	*count = value.spans.size / sizeof *texts;
	bool whole = ck_buffer_check(&value.spans, err) == 0 && ck_buffer_check(&value.folded, err) == 0;
	const char **list = whole ? ck_alloc(arena, *count + 1, sizeof *list, err) : NULL;
	for (size_t i = 0; list && i < *count; i++)
		if (!(list[i] = ck_copy(arena, texts[i].start, (size_t)(texts[i].end - texts[i].start), err)))
			list = NULL;
	ck_buffer_free(&value.spans);
	ck_buffer_free(&value.folded);
	*items = list;
	return list ? value.passed_over : -1;
}
