#include "settings.h"

#include <float.h>
#include <math.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"

/* The defaults are those of mergekit's merge_methods/registry.py. */
const merge_method *merge_method_at(size_t index)
{
	static const merge_method methods[] = {
		{ "linear", .normalizes = true },
		{ "slerp", .on_sphere = true },
		{ "task-arithmetic", .of_deltas = true },
		{ "ties", .of_deltas = true, .drops = DROP_SMALLEST, .elects_sign = true, .normalizes = true },
		{ "dare-ties", .of_deltas = true, .drops = DROP_AT_RANDOM, .elects_sign = true, .rescales = true },
	};
	return index < CK_COUNT(methods) ? &methods[index] : NULL;
}

static merge_rule *append_rule(merge_setting *setting, ck_arena *arena, const char *glob, ck_error *err)
{
	if (glob && !*glob) {
		ck_fail(err, "the glob is empty");
		return NULL;
	}
	merge_rule **last = &setting->rules;
	for (; *last; last = &(*last)->next) {
		if (!glob && !(*last)->glob) {
			ck_fail(err, "is given twice without a GLOB=");
			return NULL;
		}
	}
	if ((*last = ck_alloc(arena, 1, sizeof **last, err)))
		(*last)->glob = glob;
	return *last;
}

int merge_setting_add_glob(merge_setting *setting, ck_arena *arena, const char *glob, ck_error *err)
{
	return append_rule(setting, arena, glob, err) ? 0 : -1;
}

int merge_setting_add(merge_setting *setting, ck_arena *arena, const char *text, ck_error *err)
{
	char *copy = ck_copy(arena, text, strlen(text), err), *equals = copy ? strrchr(copy, '=') : NULL;
	double *numbers = copy ? ck_alloc(arena, strlen(text) / 2 + 1, sizeof *numbers, err) : NULL;
	if (!numbers)
		return -1;
	if (equals)
		*equals = '\0';
	size_t count = 0;
	for (char *rest = equals ? equals + 1 : copy; rest;) {
		const char *word = strsep(&rest, ",");
		double number;
		if (cli_parse_float(word, &number, err) < 0)
			return -1;
		if (!(fabs(number) <= FLT_MAX))
			return ck_fail(err, "'%s' is not a finite f32", word);
		numbers[count++] = number;
	}
	merge_rule *rule = append_rule(setting, arena, equals ? copy : NULL, err);
	if (!rule)
		return -1;
	rule->numbers = numbers;
	rule->count = count;
	return 0;
}

const merge_rule *merge_setting_find(merge_setting *setting, const char *name)
{
	const merge_rule *first = NULL, *otherwise = NULL;
	for (merge_rule *rule = setting->rules; rule; rule = rule->next) {
		if (!rule->glob) {
			otherwise = rule;
		} else if ((!first || !rule->matched) && cli_matches(rule->glob, name)) {
			rule->matched = true;
			first = first ? first : rule;
		}
	}
	return first ? first : otherwise;
}

static int check_weights(const merge_method *method, const merge_rule *rule, size_t models, ck_error *err)
{
	if (rule->count != models)
		return ck_fail(err, "--weights has %zu number%s for %zu model%s", rule->count, ck_plural(rule->count),
		               models, ck_plural(models));
	double sum = 0, size = 0;
	for (size_t i = 0; i < models; i++) {
		sum += rule->numbers[i];
		size += fabs(rule->numbers[i]);
	}
	if (method->normalizes && !method->of_deltas && fabs(sum) <= size * FLT_EPSILON)
		return ck_fail(err, "--weights add up to 0, so they cannot be normalized: add --no-normalize");
	return 0;
}

static int check_density(const merge_method *method, const merge_rule *rule, size_t models, ck_error *err)
{
	if (!method->drops)
		return ck_fail(err, "%s takes no --density", method->name);
	if (rule->count != 1 && rule->count != models)
		return ck_fail(err, "--density has %zu numbers for %zu model%s", rule->count, models,
		               ck_plural(models));
	for (size_t i = 0; i < rule->count; i++)
		if (rule->numbers[i] < 0 || rule->numbers[i] > 1)
			return ck_fail(err, "--density is from 0 to 1, not %g", rule->numbers[i]);
	return 0;
}

int merge_request_check(const merge_request *request, ck_error *err)
{
	const merge_method *method = &request->method;
	const size_t models = request->inputs - method->of_deltas;
	if (!models)
		return ck_fail(err, "name the models to merge; one may be - for standard input");
	if (method->on_sphere && models != 2)
		return ck_fail(err, "slerp merges two models, not %zu", models);
	for (const merge_rule *rule = request->weights.rules; rule; rule = rule->next)
		if (check_weights(method, rule, models, err) < 0)
			return -1;
	for (const merge_rule *rule = request->density.rules; rule; rule = rule->next)
		if (check_density(method, rule, models, err) < 0)
			return -1;
	for (const merge_rule *rule = request->lambda.rules; rule; rule = rule->next) {
		if (!method->of_deltas)
			return ck_fail(err, "%s takes no --lambda", method->name);
		if (rule->count != 1)
			return ck_fail(err, "--lambda is one number");
	}
	return 0;
}

int merge_request_check_globs(const merge_request *request, ck_error *err)
{
	const merge_setting *settings[] = { &request->weights, &request->density, &request->lambda, &request->keep };
	for (size_t i = 0; i < CK_COUNT(settings); i++)
		for (const merge_rule *rule = settings[i]->rules; rule; rule = rule->next)
			if (rule->glob && !rule->matched)
				return ck_fail(err, "%s: no tensor matches '%s'", settings[i]->option, rule->glob);
	return 0;
}
