/* Parses the lines that map tensors: SOURCE [SHAPE], ... = TARGET [SHAPE], ... | TRANSFORM */
#include "parser.h"

static arch_node *dimension(arch_parser *p);

static arch_node *factor(arch_parser *p)
{
	if (!arch_open(p, "{"))
		return arch_atom(p);
	arch_node *value = arch_expression(p);
	arch_close(p, "}");
	return value;
}

arch_node *arch_axis(arch_parser *p)
{
	arch_peek(p);
	const char *start = p->at;
	arch_node *size = arch_descend(p) ? factor(p) : &p->spare;
	if (*p->at == '*') {
		p->at++;
		size->next = arch_axis(p)->first;
		size = arch_new(p, ARCH_OPERATOR, "*", size);
	}
	p->depth--;
	return arch_new(p, ARCH_AXIS, arch_text_since(p, start), size);
}

static arch_node *dimensions(arch_parser *p, const char *closing)
{
	arch_node *first = NULL;
	if (arch_descend(p))
		for (arch_node **tail = &first; !p->failed && !arch_sees(p, closing); tail = &(*tail)->next)
			*tail = dimension(p);
	p->depth--;
	arch_close(p, closing);
	return first;
}

static arch_node *term(arch_parser *p)
{
	const char *start = p->at;
	if (!arch_open(p, "("))
		return arch_axis(p);
	arch_node *factors = dimensions(p, ")");
	return arch_new(p, ARCH_PRODUCT, arch_text_since(p, start), factors);
}

static arch_node *dimension(arch_parser *p)
{
	const char *start = p->at;
	arch_node *first = term(p);
	for (arch_node *last = first; arch_take(p, "+"); last = last->next)
		last->next = term(p);
	return first->next ? arch_new(p, ARCH_SUM, arch_text_since(p, start), first) : first;
}

arch_node *arch_tensor(arch_parser *p)
{
	bool quoted = arch_peek(p) == '"';
	arch_node *name = arch_word(p);
	if (arch_open(p, "[")) {
		arch_node *shape = arch_new(p, ARCH_PRODUCT, "", dimensions(p, "]"));
		name->next = shape;
	}
	arch_node *tensor = arch_new(p, ARCH_TENSOR, NULL, name);
	tensor->number = quoted;
	return tensor;
}

static arch_node *tensors(arch_parser *p)
{
	arch_node *first = arch_tensor(p);
	for (arch_node *last = first; arch_take_comma(p); last = last->next)
		last->next = arch_tensor(p);
	return first;
}

static arch_node *transform(arch_parser *p)
{
	arch_node *call = arch_new(p, ARCH_CALL, arch_name(p), NULL);
	if (arch_open(p, "(")) {
		call->first = arch_expression(p);
		arch_close(p, ")");
	}
	return call;
}

static bool all_have_shapes(const arch_node *tensor)
{
	while (tensor && tensor->first->next)
		tensor = tensor->next;
	return !tensor;
}

void arch_rule(arch_parser *p, arch_line *line)
{
	line->items = tensors(p);
	if (!p->failed && !all_have_shapes(line->items))
		arch_expected(p, "a keyword, or a tensor's name and its [shape],");
	arch_need(p, "=");
	line->targets = tensors(p);
	if (!p->failed && (line->items->next || line->targets->next) && !all_have_shapes(line->targets))
		arch_fail(p, "a line that splits or joins tensors must give every shape");
	for (arch_node **tail = &line->transforms; arch_take(p, "|"); tail = &(*tail)->next)
		*tail = transform(p);
}
