/* Parses the lines of an architecture file, and the blocks that their indentation makes. */
#include <string.h>

#include "base/bytes.h"
#include "parser.h"

static arch_node *plain_word(arch_parser *p)
{
	arch_node *word = arch_word(p);
	if (word->kind != ARCH_TEXT)
		arch_fail(p, "this kind of line takes no {expression}");
	return word;
}

static bool sees_keyword(arch_parser *p, const char *keyword)
{
	return arch_sees(p, keyword) && strchr(" \t\r\n", p->at[strlen(keyword)]);
}

/* One or more words, up to the line's closing `if` or the keyword `until`. */
static arch_node *words(arch_parser *p, arch_node *(*word)(arch_parser *), const char *until)
{
	arch_node *first = word(p);
	for (arch_node *last = first;; last = last->next) {
		if (!arch_take_comma(p) && (arch_at_line_end(p) || sees_keyword(p, "if") || sees_keyword(p, until)))
			return first;
		last->next = word(p);
	}
}

static arch_node *pair(arch_parser *p, arch_node *(*word)(arch_parser *))
{
	arch_node *first = word(p);
	arch_need(p, "=");
	arch_node *second = word(p);
	first->next = second;
	return first;
}

static void parse_model(arch_parser *p, arch_line *line)
{
	line->items = plain_word(p);
	arch_node *class = line->items->next = pair(p, plain_word);
	arch_node *description = plain_word(p);
	if (!p->failed)
		class->next->next = description;
}

static void parse_projector(arch_parser *p, arch_line *line)
{
	arch_node *last = line->items = plain_word(p);
	last = last->next = arch_new(p, ARCH_TEXT, "", NULL);
	last = last->next = arch_new(p, ARCH_TEXT, "clip", NULL);
	last->next = plain_word(p);
}

static void parse_wrapper(arch_parser *p, arch_line *line)
{
	line->items = words(p, plain_word, "in");
	line->name = arch_take(p, "in") ? plain_word(p)->text : "text_config";
}

static arch_node *piece_call(arch_parser *p)
{
	arch_node *call = arch_new(p, ARCH_CALL, arch_name(p), NULL);
	if (arch_open(p, "(")) {
		call->first = arch_bindings(p);
		arch_close(p, ")");
	}
	return call;
}

static void parse_piece(arch_parser *p, arch_line *line)
{
	const arch_node *call = piece_call(p);
	line->name = call->text;
	line->items = call->first;
}

static void parse_use(arch_parser *p, arch_line *line)
{
	line->items = words(p, piece_call, "if");
}

static void parse_bindings(arch_parser *p, arch_line *line)
{
	line->items = arch_bindings(p);
}

static void parse_choices(arch_parser *p, arch_line *line)
{
	line->name = arch_name(p);
	arch_need(p, "=");
	line->items = words(p, plain_word, "if");
}

static void parse_value(arch_parser *p, arch_line *line)
{
	line->value = arch_expression(p);
}

static void parse_key(arch_parser *p, arch_line *line)
{
	line->items = arch_word(p);
	line->name = arch_take(p, ":") ? arch_name(p) : NULL;
	arch_need(p, "=");
	parse_value(p, line);
}

static void parse_make(arch_parser *p, arch_line *line)
{
	line->items = arch_tensor(p);
	arch_need(p, "=");
	parse_value(p, line);
}

static void parse_for(arch_parser *p, arch_line *line)
{
	line->name = arch_name(p);
	arch_need(p, "in");
	parse_value(p, line);
}

static void parse_pair(arch_parser *p, arch_line *line)
{
	line->items = pair(p, arch_word);
}

static void parse_words(arch_parser *p, arch_line *line)
{
	line->items = words(p, arch_word, "as");
}

static void parse_leave(arch_parser *p, arch_line *line)
{
	parse_words(p, line);
	arch_need(p, "as");
	parse_value(p, line);
}

static void parse_name(arch_parser *p, arch_line *line)
{
	line->name = arch_name(p);
}

static arch_line *new_line(arch_parser *p, arch_line_kind kind)
{
	arch_line *line = p->failed ? NULL : ck_alloc(p->arena, 1, sizeof *line, p->err);
	if (line)
		*line = (arch_line){ .kind = kind, .file = p->file, .number = p->line };
	p->failed = !line;
	return line;
}

/* "layers A = B" is short for "for N in range(L)" around "within A = B". */
static void parse_layers(arch_parser *p, arch_line *line)
{
	if (!(line->body = new_line(p, ARCH_WITHIN)))
		return;
	parse_pair(p, line->body);
	line->name = "N";
	line->value = arch_new(p, ARCH_CALL, "range", arch_new(p, ARCH_NAME, "L", NULL));
	if (arch_take(p, "for"))
		parse_for(p, line);
}

typedef enum line_form { PLAIN, HEADER = 1, BLOCK = 2 } line_form;

static const struct keyword {
	const char *word;
	arch_line_kind kind;
	void (*parse)(arch_parser *p, arch_line *line);
	unsigned form;
} keywords[] = {
	{ "model", ARCH_MODEL, parse_model, HEADER },
	{ "projector", ARCH_PROJECTOR, parse_projector, HEADER },
	{ "wrapper", ARCH_WRAPPER, parse_wrapper, HEADER },
	{ "piece", ARCH_PIECE, parse_piece, HEADER | BLOCK },
	{ "use", ARCH_USE, parse_use, PLAIN },
	{ "let", ARCH_LET, parse_bindings, PLAIN },
	{ "default", ARCH_DEFAULT, parse_bindings, PLAIN },
	{ "alias", ARCH_ALIAS, parse_choices, PLAIN },
	{ "require", ARCH_REQUIRE, parse_choices, PLAIN },
	{ "settings", ARCH_SETTINGS, parse_value, PLAIN },
	{ "architecture", ARCH_ARCHITECTURE, parse_value, PLAIN },
	{ "key", ARCH_KEY, parse_key, PLAIN },
	{ "make", ARCH_MAKE, parse_make, PLAIN },
	{ "maybe", ARCH_RULE, arch_rule, PLAIN },
	{ "copy", ARCH_RULE, arch_rule, PLAIN },
	{ "if", ARCH_IF, parse_value, BLOCK },
	{ "for", ARCH_FOR, parse_for, BLOCK },
	{ "layers", ARCH_FOR, parse_layers, BLOCK },
	{ "within", ARCH_WITHIN, parse_pair, BLOCK },
	{ "strip", ARCH_STRIP, parse_words, PLAIN },
	{ "respell", ARCH_RESPELL, parse_pair, PLAIN },
	{ "drop", ARCH_DROP, parse_words, PLAIN },
	{ "leave", ARCH_LEAVE, parse_leave, PLAIN },
	{ "call", ARCH_STEP, parse_name, PLAIN },
	{ "tokenizer", ARCH_TOKENIZER, parse_value, PLAIN },
	{ "refuse", ARCH_REFUSE, parse_value, PLAIN },
	{ "warn", ARCH_WARN, parse_value, PLAIN },
	{ "note", ARCH_NOTE, parse_value, PLAIN },
};

/* NULL for a rule, whose tensor may be called "key" or "layers" too. */
static const struct keyword *take_keyword(arch_parser *p)
{
	for (const struct keyword *keyword = keywords; keyword < keywords + CK_COUNT(keywords); keyword++) {
		if (!sees_keyword(p, keyword->word))
			continue;
		const char *after = p->at + strlen(keyword->word);
		if (after[strspn(after, " \t")] == '[' && keyword->kind != ARCH_IF)
			return NULL;
		p->at = after;
		return keyword;
	}
	return NULL;
}

/* Goes to the start of the next line that is not blank, and returns its indentation; -1 at the end of the file. */
static int next_indentation(arch_parser *p)
{
	for (;; p->at++, p->line++) {
		const char *start = p->at;
		if (!arch_at_line_end(p)) {
			p->at = start;
			return (int)strspn(start, " \t");
		}
		if (!*p->at)
			return -1;
	}
}

static void end_line(arch_parser *p)
{
	if (!arch_at_line_end(p))
		arch_expected(p, "the end of the line");
}

static arch_line *block(arch_parser *p, int indentation);

static arch_line *inner_block(arch_parser *p, int outer)
{
	end_line(p);
	unsigned line = p->line;
	int indentation = next_indentation(p);
	if (indentation <= outer) {
		p->line = line;
		arch_fail(p, "expected indented lines below this one");
	}
	arch_line *first = arch_descend(p) ? block(p, indentation) : NULL;
	p->depth--;
	return first;
}

static arch_line *otherwise(arch_parser *p, int indentation)
{
	const char *start = next_indentation(p) == indentation ? p->at : NULL;
	if (start && arch_take(p, "else"))
		return inner_block(p, indentation);
	arch_line *line = start && arch_take(p, "elif") && arch_descend(p) ? new_line(p, ARCH_IF) : NULL;
	if (line) {
		parse_value(p, line);
		line->body = inner_block(p, indentation);
		line->otherwise = otherwise(p, indentation);
		p->depth--;
	} else if (start && !p->failed) {
		p->at = start;
	}
	return line;
}

static arch_line *statement(arch_parser *p, int indentation)
{
	const struct keyword *keyword = take_keyword(p);
	unsigned form = keyword ? keyword->form : PLAIN;
	arch_line *line = new_line(p, keyword ? keyword->kind : ARCH_RULE);
	if (!line)
		return NULL;
	if (form & HEADER && indentation)
		arch_fail(p, "a '%s' line cannot be indented", keyword->word);
	line->name = keyword && line->kind == ARCH_RULE ? keyword->word : NULL;
	(keyword ? keyword->parse : arch_rule)(p, line);
	if (form == PLAIN && arch_take(p, "if"))
		line->guard = arch_expression(p);
	if (form & BLOCK)
		(line->body ? line->body : line)->body = inner_block(p, indentation);
	else
		end_line(p);
	if (line->kind == ARCH_IF)
		line->otherwise = otherwise(p, indentation);
	return line;
}

static arch_line *block(arch_parser *p, int indentation)
{
	arch_line *first = NULL, **tail = &first;
	for (int found; !p->failed && (found = next_indentation(p)) >= indentation;) {
		if (found > indentation)
			arch_fail(p, "is indented differently from the lines beside it");
		if ((*tail = statement(p, indentation)))
			tail = &(*tail)->next;
	}
	return first;
}

int arch_parse(ck_arena *arena, arch_file *file, ck_error *err)
{
	arch_parser p = { .arena = arena, .err = err, .file = file, .at = file->text, .line = 1 };
	const arch_line *lines = block(&p, 0);
	if (!lines)
		arch_fail(&p, "the file is empty");
	file->lines = p.failed ? NULL : lines;
	return p.failed ? -1 : 0;
}
