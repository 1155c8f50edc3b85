/* rank_pattern and alpha_pattern: the first key that matches the end of a module's name, from a dot on, decides. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "cli/regex.h"
#include "config.h"

struct pattern {
	const char *key;
	size_t size;
	const regex_t *regex; /* NULL for a plain name, of which an adapter may have one for every module */
	double value;
};

static int compile(struct pattern *pattern, ck_arena *arena, ck_error *err)
{
	bool plain = true;
	for (size_t i = 0; i < pattern->size; i++)
		plain &= isalnum((unsigned char)pattern->key[i]) || pattern->key[i] == '_' || pattern->key[i] == '.';
	if (plain)
		return 0;
	pattern->regex = cli_compile_regex(arena, "^(.*\\.)?(", pattern->key, ")$", err);
	return pattern->regex ? 0 : -1;
}

int patterned_read(patterned *number, ck_arena *arena, const ck_json *object, ck_error *err)
{
	if (ck_json_type_of(object) > CK_JSON_NULL && ck_json_type_of(object) != CK_JSON_OBJECT)
		return ck_fail(err, "is not an object");
	if (!(number->patterns = ck_alloc(arena, ck_json_count(object), sizeof *number->patterns, err)))
		return -1;
	for (const ck_json *member = NULL; (member = ck_json_next(object, member));) {
		struct pattern *pattern = &number->patterns[number->count++];
		pattern->key = ck_json_key(member, &pattern->size);
		if (!ck_json_float(member, &pattern->value) || !isfinite(pattern->value))
			return ck_fail(err, "the value of '%s' is not a number", pattern->key);
		if (compile(pattern, arena, err) < 0)
			return -1;
	}
	return 0;
}

static bool matches(const struct pattern *pattern, const char *module, size_t length)
{
	if (pattern->regex)
		return regexec(pattern->regex, module, 0, NULL, 0) == 0;
	if (pattern->size > length || (pattern->size < length && module[length - pattern->size - 1] != '.'))
		return false;
	for (size_t i = 0; i < pattern->size; i++)
		if (pattern->key[i] != '.' && pattern->key[i] != module[length - pattern->size + i])
			return false;
	return true;
}

double patterned_value(const patterned *number, const char *module)
{
	size_t length = strlen(module);
	for (size_t i = 0; i < number->count; i++)
		if (matches(&number->patterns[i], module, length))
			return number->patterns[i].value;
	return number->usual;
}
