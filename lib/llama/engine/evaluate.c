/* Evaluates expressions. */
#include "engine.h"

enum { MAX_DEPTH = 400 };

static bool is_operator(const arch_node *node, const char *symbol)
{
	return node->kind == ARCH_OPERATOR && strcmp(node->text, symbol) == 0;
}

/* A name, a path into one, or several with ?? between. If it leads nowhere, that is an error unless `may_lack` is set;
 * but what an object lacks is always null, as are the members of null. */
static hf_value path(hf_job *job, const arch_node *node, bool may_lack)
{
	hf_value value = { 0 };
	if (node->kind == ARCH_NAME) {
		if (!hf_look_up(job, node->text, &value) && !may_lack)
			hf_fault(job, "%s has no value", node->text);
		return value;
	}
	if (is_operator(node, "??")) {
		value = path(job, node->first, true);
		return value.kind == HF_NULL ? path(job, node->first->next, may_lack) : value;
	}
	if (!is_operator(node, "["))
		return hf_evaluate(job, node);
	hf_value container = path(job, node->first, may_lack), key = hf_evaluate(job, node->first->next);
	if (!hf_index(job, container, key, &value) && !may_lack)
		hf_fault(job, "%s has no item %s", container.setting ? container.setting : "the list",
		         hf_show(job, key));
	hf_explain_use(job, value.json);
	return value;
}

static hf_value operation(hf_job *job, const arch_node *node)
{
	if (is_operator(node, "[") || is_operator(node, "??"))
		return path(job, node, false);
	const arch_node *right = node->first->next;
	hf_value left = hf_evaluate(job, node->first);
	if (!right)
		return hf_bool(!hf_truth(left));
	if (is_operator(node, "and") || is_operator(node, "or"))
		return hf_truth(left) == is_operator(node, "or") ? left : hf_evaluate(job, right);
	return hf_operate(job, node->text, left, hf_evaluate(job, right));
}

static hf_value join(hf_job *job, const arch_node *piece)
{
	ck_buffer text = { 0 };
	for (; piece; piece = piece->next) {
		const char *shown = hf_show(job, hf_evaluate(job, piece));
		if (hf_spend(job, strlen(shown) / 8))
			ck_put_text(&text, shown);
	}
	hf_value joined = hf_string(hf_print(job, "%s", ck_buffer_text(&text)));
	ck_buffer_free(&text);
	return joined;
}

static hf_value list(hf_job *job, const arch_node *item)
{
	hf_value whole;
	for (hf_value *items = hf_new_list(job, arch_count(item), &whole); items && item; item = item->next)
		*items++ = hf_evaluate(job, item);
	return whole;
}

static hf_value each(hf_job *job, const arch_node *node)
{
	const arch_node *result = node->first, *condition = result->next->next;
	hf_value source = hf_as_list(job, hf_evaluate(job, result->next)), whole;
	hf_value *items = hf_new_list(job, source.count, &whole);
	whole.count = 0;
	for (uint32_t i = 0; i < source.count && !job->failed; i++) {
		size_t local = hf_bind_local(job, node->text, source.items[i]);
		if (!condition || hf_truth(hf_evaluate(job, condition)))
			items[whole.count++] = hf_evaluate(job, result);
		hf_unbind(job, local);
	}
	return whole;
}

static hf_value call(hf_job *job, const arch_node *node)
{
	hf_value arguments[HF_MAX_ARGUMENTS] = { 0 }, *next = arguments;
	const hf_function *function = hf_find_function(node->text, arch_count(node->first));
	if (!function) {
		hf_fault(job, "there is no such function as %s", node->text);
		return arguments[0];
	}
	for (const arch_node *argument = node->first; argument; argument = argument->next)
		*next++ = hf_evaluate(job, argument);
	if (job->failed)
		return (hf_value){ 0 };
	return function->call ? function->call(job, arguments)
	                      : hf_number(function->math(hf_as_number(job, *arguments)));
}

static hf_value evaluate(hf_job *job, const arch_node *node)
{
	switch (node->kind) {
	case ARCH_BOOL:
		return hf_bool(node->number != 0);
	case ARCH_NUMBER:
		return hf_number(node->number);
	case ARCH_TEXT:
		return hf_string(node->text);
	case ARCH_NAME:
		return path(job, node, false);
	case ARCH_JOIN:
		return join(job, node->first);
	case ARCH_LIST:
		return list(job, node->first);
	case ARCH_EACH:
		return each(job, node);
	case ARCH_CALL:
		return call(job, node);
	case ARCH_CHOICE:
		return hf_evaluate(job, hf_truth(hf_evaluate(job, node->first->next)) ? node->first
		                                                                      : node->first->next->next);
	case ARCH_OPERATOR:
		return operation(job, node);
	case ARCH_STACK:
		hf_fault(job, "{:%s} belongs in the name of a tensor, once", node->first->text);
		return (hf_value){ 0 };
	default:
		return (hf_value){ 0 };
	}
}

hf_value hf_evaluate(hf_job *job, const arch_node *expression)
{
	if (++job->scope->depth > MAX_DEPTH)
		hf_fault(job, "nests more than %d deep", MAX_DEPTH);
	hf_value value = hf_spend(job, 1) ? evaluate(job, expression) : (hf_value){ 0 };
	job->scope->depth--;
	return job->failed ? (hf_value){ 0 } : value;
}

const char *hf_evaluate_text(hf_job *job, const arch_node *expression)
{
	return hf_as_text(job, hf_evaluate(job, expression));
}
