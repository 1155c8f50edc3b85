/* The functions that an expression can call. */
#include <math.h>

#include "base/text.h"
#include "cli/cli.h"
#include "engine.h"
#include "llama/hf/embedders.h"

/* These two return their argument, with the name of its setting. */
static hf_value positive(hf_job *job, const hf_value *arguments)
{
	hf_as_positive(job, *arguments);
	return *arguments;
}

static hf_value count(hf_job *job, const hf_value *arguments)
{
	hf_as_whole(job, positive(job, arguments));
	return *arguments;
}

static double to_f32(double number)
{
	return (float)number;
}

static hf_value least(hf_job *job, const hf_value *arguments)
{
	return arguments[hf_as_number(job, arguments[1]) < hf_as_number(job, arguments[0])];
}

static hf_value greatest(hf_job *job, const hf_value *arguments)
{
	return arguments[hf_as_number(job, arguments[1]) > hf_as_number(job, arguments[0])];
}

static hf_value range_between(hf_job *job, const hf_value *arguments)
{
	uint64_t first = hf_as_whole(job, arguments[0]), end = hf_as_whole(job, arguments[1]);
	hf_value list, *items = hf_new_list(job, end > first ? end - first : 0, &list);
	for (uint32_t i = 0; items && i < list.count; i++)
		items[i] = hf_number((double)(first + i));
	return list;
}

static hf_value range(hf_job *job, const hf_value *arguments)
{
	return range_between(job, (const hf_value[]){ hf_number(0), *arguments });
}

static hf_value length(hf_job *job, const hf_value *arguments)
{
	return hf_number(hf_as_list(job, *arguments).count);
}

static hf_value sum(hf_job *job, const hf_value *arguments)
{
	hf_value list = hf_as_list(job, *arguments);
	double total = 0;
	for (uint32_t i = 0; i < list.count && hf_spend(job, 1); i++)
		total += hf_as_number(job, list.items[i]);
	return hf_number(total);
}

static bool has_item(hf_job *job, hf_value container, bool truth)
{
	hf_value list = hf_as_list(job, container);
	for (uint32_t i = 0; i < list.count && hf_spend(job, 1); i++)
		if (hf_truth(list.items[i]) == truth)
			return true;
	return false;
}

static hf_value any(hf_job *job, const hf_value *arguments)
{
	return hf_bool(has_item(job, *arguments, true));
}

static hf_value all(hf_job *job, const hf_value *arguments)
{
	return hf_bool(!has_item(job, *arguments, false));
}

static hf_value place_of(hf_job *job, const hf_value *arguments)
{
	hf_value list = hf_as_list(job, arguments[0]);
	for (uint32_t i = 0; i < list.count && !job->failed; i++)
		if (hf_equal(job, list.items[i], arguments[1]))
			return hf_number(i);
	return (hf_value){ 0 };
}

static hf_value truth(hf_job *job, const hf_value *arguments)
{
	(void)job;
	return hf_bool(hf_truth(*arguments));
}

static hf_value kind(hf_job *job, const hf_value *arguments)
{
	static const char *const names[] = { "null", "bool", "number", "string", "list", "object" };
	(void)job;
	return hf_string(names[arguments->kind]);
}

static hf_value matches(hf_job *job, const hf_value *arguments)
{
	const char *text = hf_as_text(job, arguments[0]), *glob = hf_as_text(job, arguments[1]);
	return hf_bool(hf_spend(job, strlen(text) * strlen(glob) / 64) && cli_matches(glob, text));
}

static const hf_function functions[] = {
	{ "count", 1, count, NULL },
	{ "positive", 1, positive, NULL },
	{ "bool", 1, truth, NULL },
	{ "kind", 1, kind, NULL },
	{ "int", 1, NULL, trunc },
	{ "ceil", 1, NULL, ceil },
	{ "round", 1, NULL, rint },
	{ "abs", 1, NULL, fabs },
	{ "f32", 1, NULL, to_f32 },
	{ "sqrt", 1, NULL, sqrt },
	{ "log", 1, NULL, log },
	{ "exp", 1, NULL, exp },
	{ "min", 2, least, NULL },
	{ "max", 2, greatest, NULL },
	{ "range", 1, range, NULL },
	{ "range", 2, range_between, NULL },
	{ "len", 1, length, NULL },
	{ "sum", 1, sum, NULL },
	{ "any", 1, any, NULL },
	{ "all", 1, all, NULL },
	{ "index", 2, place_of, NULL },
	{ "matches", 2, matches, NULL },
	{ "has", 1, hf_query_has, NULL },
	{ "shape", 1, hf_query_shape, NULL },
	{ "values", 1, hf_query_values, NULL },
	{ "same", 2, hf_query_same, NULL },
	{ "json", 1, hf_query_json, NULL },
	{ "named", 1, hf_query_named, NULL },
	{ "token_id", 1, hf_query_token_id, NULL },
};

const hf_function *hf_find_function(const char *name, size_t argument_count)
{
	for (size_t i = 0; i < CK_COUNT(functions); i++)
		if (functions[i].argument_count == argument_count && strcmp(functions[i].name, name) == 0)
			return &functions[i];
	return NULL;
}
