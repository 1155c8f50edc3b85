/* Parses expressions. They are Python's, with a ?? b for "a, unless it is null or absent". */
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "parser.h"

enum { NOT_LEVEL = 2, SIGN_LEVEL = 7, MAX_CHAIN = 64 };

/* By rising precedence. Within a level, an operator comes before any that is its first half. */
static const char *const operators[][9] = {
	{ "or" }, { "and" },    [NOT_LEVEL + 1] = { "==", "!=", "<=", ">=", "<", ">", "in", "not" },
	{ "??" }, { "+", "-" }, { "*", "//", "/", "%" },
};

static arch_node *operation(arch_parser *p, const char *symbol, arch_node *left, arch_node *right)
{
	left->next = right;
	return arch_new(p, ARCH_OPERATOR, symbol, left);
}

arch_node *arch_atom(arch_parser *p)
{
	if (arch_sees_name(p))
		return arch_new(p, ARCH_NAME, arch_name(p), NULL);
	if (*p->at < '0' || *p->at > '9')
		arch_expected(p, "a value");
	char *end;
	arch_node *number = arch_new(p, ARCH_NUMBER, NULL, NULL);
	number->number = strtod(p->at, &end);
	p->at = end;
	return number;
}

static arch_node *disjunction(arch_parser *p);

/* The items that follow `first`, which is returned. */
static arch_node *more_items(arch_parser *p, arch_node *first, const char *closing)
{
	for (arch_node *last = first; arch_take_comma(p) && !arch_sees(p, closing); last = last->next)
		last->next = arch_expression(p);
	return first;
}

static arch_node *list(arch_parser *p)
{
	if (arch_sees(p, "]"))
		return arch_new(p, ARCH_LIST, NULL, NULL);
	arch_node *first = arch_expression(p);
	if (!arch_take(p, "for"))
		return arch_new(p, ARCH_LIST, NULL, more_items(p, first, "]"));
	const char *variable = arch_name(p);
	arch_need(p, "in");
	arch_node *source = first->next = disjunction(p);
	source->next = arch_take(p, "if") ? disjunction(p) : NULL;
	return arch_new(p, ARCH_EACH, variable, first);
}

static arch_node *primary(arch_parser *p)
{
	arch_node *node;
	if (arch_peek(p) == '"')
		return arch_word(p);
	if (arch_open(p, "(")) {
		node = arch_expression(p);
		arch_close(p, ")");
	} else if (arch_open(p, "[")) {
		node = list(p);
		arch_close(p, "]");
	} else if (arch_take(p, "null")) {
		node = arch_new(p, ARCH_NULL, NULL, NULL);
	} else if (arch_sees(p, "true") || arch_sees(p, "false")) {
		node = arch_new(p, ARCH_BOOL, NULL, NULL);
		node->number = *arch_name(p) == 't';
	} else if ((node = arch_atom(p))->kind == ARCH_NAME && arch_open(p, "(")) {
		node->kind = ARCH_CALL;
		node->first = arch_sees(p, ")") ? NULL : more_items(p, arch_expression(p), ")");
		arch_close(p, ")");
	}
	return node;
}

/* A chain such as a + b + c nests to the left, so limiting its length limits the evaluator's recursion. */
static bool may_extend(arch_parser *p, unsigned *links)
{
	if (++*links > MAX_CHAIN)
		arch_fail(p, "has a chain of more than %d operators", MAX_CHAIN);
	return !p->failed;
}

static arch_node *member(arch_parser *p)
{
	arch_node *node = primary(p);
	for (unsigned links = 0; (*p->at == '.' || *p->at == '[') && may_extend(p, &links);) {
		if (arch_take(p, ".")) {
			node = operation(p, "[", node, arch_new(p, ARCH_TEXT, arch_name(p), NULL));
			continue;
		}
		arch_open(p, "[");
		node = operation(p, "[", node, arch_expression(p));
		arch_close(p, "]");
	}
	return node;
}

static arch_node *at_level(arch_parser *p, size_t level);

static arch_node *nested(arch_parser *p, size_t level)
{
	arch_node *node = arch_descend(p) ? at_level(p, level) : &p->spare;
	p->depth--;
	return node;
}

static const char *take_operator(arch_parser *p, size_t level)
{
	for (const char *const *symbol = operators[level]; *symbol; symbol++)
		if (arch_take(p, *symbol))
			return *symbol;
	return NULL;
}

static arch_node *at_level(arch_parser *p, size_t level)
{
	if (level == NOT_LEVEL && arch_take(p, "not"))
		return operation(p, "not", nested(p, level), NULL);
	if (level == SIGN_LEVEL && arch_take(p, "-"))
		return operation(p, "-", arch_new(p, ARCH_NUMBER, NULL, NULL), nested(p, level));
	if (level == SIGN_LEVEL) {
		arch_node *base = member(p);
		return arch_take(p, "**") ? operation(p, "**", base, nested(p, level)) : base;
	}
	arch_node *left = at_level(p, level + 1);
	const char *symbol;
	for (unsigned links = 0; (symbol = take_operator(p, level)) && may_extend(p, &links);) {
		bool negated = strcmp(symbol, "not") == 0;
		if (negated)
			arch_need(p, "in");
		left = operation(p, negated ? "in" : symbol, left, at_level(p, level + 1));
		left = negated ? operation(p, "not", left, NULL) : left;
	}
	return left;
}

static arch_node *disjunction(arch_parser *p)
{
	return nested(p, 0);
}

arch_node *arch_expression(arch_parser *p)
{
	arch_node *value = disjunction(p);
	const char *before = p->at;
	unsigned line = p->line;
	if (!arch_take(p, "if"))
		return value;
	arch_node *condition = disjunction(p);
	if (!p->failed && !p->brackets && !arch_sees(p, "else")) { /* this `if` is the condition of the whole line */
		p->at = before;
		p->line = line;
		return value;
	}
	arch_need(p, "else");
	value->next = condition;
	condition->next = arch_descend(p) ? arch_expression(p) : NULL;
	p->depth--;
	return arch_new(p, ARCH_CHOICE, NULL, value);
}

arch_node *arch_bindings(arch_parser *p)
{
	arch_node *first, **tail = &first;
	do {
		const char *name = arch_name(p);
		arch_need(p, "=");
		*tail = arch_new(p, ARCH_BINDING, name, arch_expression(p));
		tail = &(*tail)->next;
	} while (arch_take_comma(p));
	return first;
}
