#include "pipeline.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@%"

stage *add_stage(pipeline *line, const stage *input, const char *program)
{
	assert(line->count < MOST_STAGES);
	stage *added = &line->stages[line->count++];
	*added = (stage){ .argv = { program }, .count = 1, .input = input };
	return added;
}

void add_word(stage *to, const char *word)
{
	assert(to->count < MOST_WORDS);
	to->argv[to->count++] = word;
}

void add_option(stage *to, const char *name, const char *value)
{
	if (!value)
		return;
	add_word(to, name);
	add_word(to, value);
}

const stage *next_reader(const pipeline *line, const stage *from, const stage *previous)
{
	for (const stage *at = previous ? previous + 1 : line->stages; at < line->stages + line->count; at++)
		if (at->input == from)
			return at;
	return NULL;
}

static bool is_printable(const char *word)
{
	ck_buffer shown = { 0 };
	ck_put_printable(&shown, word, strlen(word));
	const bool same = strcmp(ck_buffer_text(&shown), word) == 0;
	ck_buffer_free(&shown);
	return same;
}

/* What a terminal would act on is spelt as $'\xNN'. */
static void put_word(ck_buffer *out, const char *word)
{
	if (*word && !word[strspn(word, PLAIN)]) {
		ck_put_text(out, word);
		return;
	}
	const bool printable = is_printable(word);
	ck_put_text(out, printable ? "'" : "$'");
	for (; *word; word++) {
		if (!printable && !strchr(PLAIN, *word))
			ck_put_format(out, "\\x%02x", (uint8_t)*word);
		else if (*word == '\'')
			ck_put_text(out, "'\\''");
		else
			ck_put(out, word, 1);
	}
	ck_put_text(out, "'");
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a pipeline is long */
static void put_from(ck_buffer *out, const pipeline *line, const stage *first)
{
	for (size_t i = 0; i < first->count; i++) {
		ck_put_text(out, i ? " " : "");
		if (first->shown[i])
			ck_put_text(out, first->shown[i]);
		else
			put_word(out, first->argv[i]);
	}
	const stage *main_reader = next_reader(line, first, NULL), *side = main_reader;
	if (!main_reader)
		return;
	ck_put_text(out, next_reader(line, first, main_reader) ? " | tee" : "");
	while ((side = next_reader(line, first, side))) {
		ck_put_text(out, " >(");
		put_from(out, line, side);
		ck_put_text(out, ")");
	}
	ck_put_text(out, " | ");
	put_from(out, line, main_reader);
}

void put_pipeline(ck_buffer *out, const pipeline *line)
{
	for (const stage *first = NULL; (first = next_reader(line, NULL, first));) {
		ck_put_text(out, first == line->stages ? "" : "\n");
		put_from(out, line, first);
	}
}
