/* The smallest units of an architecture file: blanks, tokens, names and words. */
#include <string.h>

#include "base/text.h"
#include "parser.h"

enum { MAX_DEPTH = 64 };

static const char name_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

static void stop(arch_parser *p)
{
	p->failed = true;
	p->at = "";
}

void arch_fail(arch_parser *p, const char *format, ...)
{
	if (p->failed)
		return;
	ck_buffer text = { 0 };
	va_list args;
	va_start(args, format);
	ck_put_vformat(&text, format, args);
	va_end(args);
	ck_fail(p->err, "%s:%u: %s", p->file->name, p->line, ck_buffer_text(&text));
	ck_buffer_free(&text);
	stop(p);
}

void arch_expected(arch_parser *p, const char *what)
{
	if (arch_at_line_end(p))
		arch_fail(p, "expected %s, but the line ends", what);
	else
		arch_fail(p, "expected %s at '%.*s'", what, (int)strnlen(p->at, strcspn(p->at, " \t\r\n")), p->at);
}

bool arch_descend(arch_parser *p)
{
	if (++p->depth > MAX_DEPTH)
		arch_fail(p, "nests more than %d deep", MAX_DEPTH);
	return !p->failed;
}

arch_node *arch_new(arch_parser *p, arch_node_kind kind, const char *text, arch_node *first)
{
	arch_node *node = p->failed ? NULL : ck_alloc(p->arena, 1, sizeof *node, p->err);
	if (!node) {
		stop(p);
		node = &p->spare;
	}
	*node = (arch_node){ .kind = kind, .text = text, .first = first };
	return node;
}

const char *arch_text_since(arch_parser *p, const char *start)
{
	const char *end = p->at;
	while (!p->failed && end > start && strchr(" \t\r\n", end[-1]))
		end--;
	const char *text = p->failed ? NULL : ck_copy(p->arena, start, (size_t)(end - start), p->err);
	if (!text)
		stop(p);
	return text ? text : "";
}

char arch_peek(arch_parser *p)
{
	for (;; p->at++, p->line++) {
		p->at += strspn(p->at, " \t\r");
		if (*p->at == '#')
			p->at += strcspn(p->at, "\n");
		if (*p->at != '\n' || !p->brackets)
			return *p->at;
	}
}

bool arch_at_line_end(arch_parser *p)
{
	return arch_peek(p) == '\n' || !*p->at;
}

bool arch_sees(arch_parser *p, const char *token)
{
	arch_peek(p);
	return ck_starts_with(p->at, token) &&
	       (!strchr(name_letters, *token) || strspn(p->at, name_letters) == strlen(token));
}

bool arch_take(arch_parser *p, const char *token)
{
	bool found = arch_sees(p, token);
	p->at += found ? strlen(token) : 0;
	return found;
}

void arch_need(arch_parser *p, const char *token)
{
	char quoted[16] = "'";
	if (!arch_take(p, token))
		arch_expected(p, strncat(strncat(quoted, token, sizeof quoted - 3), "'", 2));
}

bool arch_open(arch_parser *p, const char *bracket)
{
	bool found = arch_take(p, bracket);
	p->brackets += found;
	return found;
}

void arch_close(arch_parser *p, const char *bracket)
{
	arch_need(p, bracket);
	p->brackets--;
}

bool arch_take_comma(arch_parser *p)
{
	if (!arch_take(p, ","))
		return false;
	p->brackets++;
	arch_peek(p);
	p->brackets--;
	return true;
}

bool arch_sees_name(arch_parser *p)
{
	char next = arch_peek(p);
	return next && strchr(name_letters, next) && !(next >= '0' && next <= '9');
}

const char *arch_name(arch_parser *p)
{
	if (!arch_sees_name(p))
		arch_expected(p, "a name");
	const char *start = p->at;
	p->at += strspn(start, name_letters);
	return arch_text_since(p, start);
}

static arch_node *literal_text(arch_parser *p, const char *start, size_t size)
{
	const char *text = ck_copy(p->arena, start, size, p->err);
	if (!text)
		stop(p);
	return arch_new(p, ARCH_TEXT, text, NULL);
}

/* `stops` are the characters that end plain text. */
static arch_node *word_piece(arch_parser *p, const char *stops)
{
	const char *start = p->at;
	if (*start == '\\' && start[1] && start[1] != '\n') {
		p->at += 2;
		return literal_text(p, start[1] == 'n' ? "\n" : start + 1, 1);
	}
	if (*start != '{') {
		p->at += 1 + strcspn(start + 1, stops);
		return literal_text(p, start, (size_t)(p->at - start));
	}
	arch_open(p, "{");
	arch_node *piece = arch_take(p, ":") ? arch_new(p, ARCH_STACK, NULL, arch_axis(p)) : arch_expression(p);
	arch_close(p, "}");
	return piece;
}

arch_node *arch_word(arch_parser *p)
{
	bool quoted = arch_peek(p) == '"';
	const char *stops = quoted ? "{\\\"\n" : "{\\\"\n\r\t [],|=:()", *ends = stops + 2;
	arch_node *word = arch_new(p, ARCH_JOIN, NULL, NULL), **tail = &word->first;
	if (!quoted && strchr(ends, *p->at))
		arch_expected(p, "a word");
	for (p->at += quoted && !p->failed; !strchr(ends, *p->at); tail = &(*tail)->next)
		*tail = word_piece(p, stops);
	if (quoted && *p->at != '"')
		arch_fail(p, "a string lacks its closing quote");
	p->at += quoted && !p->failed;
	if (!word->first)
		return arch_new(p, ARCH_TEXT, "", NULL);
	return word->first->kind == ARCH_TEXT && !word->first->next ? word->first : word;
}
