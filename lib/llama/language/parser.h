/* What the parts of the parser share. After a failure the rest of the text reads as empty, so only loops check. */
#ifndef CK_LANGUAGE_PARSER_H
#define CK_LANGUAGE_PARSER_H

#include "syntax.h"

typedef struct arch_parser {
	ck_arena *arena;
	ck_error *err;
	const arch_file *file;
	const char *at;
	unsigned line;     /* of `at` */
	unsigned brackets; /* that are open, within which a line goes on */
	unsigned depth;
	bool failed;
	arch_node spare; /* stands in for a node that could not be allocated */
} arch_parser;

/* words.c */

void arch_fail(arch_parser *p, const char *format, ...) CK_PRINTF(2, 3);
/* Fails, saying what was wanted and what stands there. */
void arch_expected(arch_parser *p, const char *what);
/* Bounds recursion: false, having failed, if too deep. The caller lowers `depth` again. */
bool arch_descend(arch_parser *p);
arch_node *arch_new(arch_parser *p, arch_node_kind kind, const char *text, arch_node *first);
/* The text from `start` to the present place. */
const char *arch_text_since(arch_parser *p, const char *start);
/* Skips blanks and comments, and returns the next character. */
char arch_peek(arch_parser *p);
bool arch_at_line_end(arch_parser *p);
/* Whether `token` is next; a word must be whole. arch_take also passes it, and arch_need fails without it. */
bool arch_sees(arch_parser *p, const char *token);
bool arch_take(arch_parser *p, const char *token);
void arch_need(arch_parser *p, const char *token);
/* arch_take and arch_need for a bracket. */
bool arch_open(arch_parser *p, const char *bracket);
void arch_close(arch_parser *p, const char *bracket);
/* A comma, after which the line may break. */
bool arch_take_comma(arch_parser *p);
bool arch_sees_name(arch_parser *p);
const char *arch_name(arch_parser *p);
/* A string in quotes, or a bare word such as a tensor's name. Either may hold {expressions}. */
arch_node *arch_word(arch_parser *p);

/* expressions.c */

arch_node *arch_expression(arch_parser *p);
/* A name or a number. */
arch_node *arch_atom(arch_parser *p);
/* NAME = EXPRESSION, ... */
arch_node *arch_bindings(arch_parser *p);

/* rules.c */

arch_node *arch_axis(arch_parser *p);
arch_node *arch_tensor(arch_parser *p);
void arch_rule(arch_parser *p, arch_line *line);

#endif
