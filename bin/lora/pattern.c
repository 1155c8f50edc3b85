/* rank_pattern and alpha_pattern: the first key that matches the end of a module's name, from a dot on, decides. */
#include <ctype.h>
#include <math.h>
#include <regex.h>
#include <string.h>

#include "config.h"

enum { MAX_PATTERN_BYTES = 1024, MAX_COUNTED_REPEATS = 2 };

struct pattern {
	const char *key;
	size_t size;
	regex_t *regex; /* NULL for a plain name, of which an adapter may have one for every module */
	double value;
};

/* Appends the POSIX form of a Python expression; false if it has none. */
static bool translate(const char *key, ck_buffer *out)
{
	bool in_set = false;
	int repeats = 0;
	for (const char *at = key; *at; at++) {
		if (*at == '\\' && at[1] == 'd')
			ck_put_text(out, in_set ? "0-9" : "[0-9]");
		else if (*at == '\\' && at[1] == 'w')
			ck_put_text(out, in_set ? "[:alnum:]_" : "[[:alnum:]_]");
		else if (*at == '\\' && !(at[1] && strchr(in_set ? "._" : "._-^$*+?()[]{}|\\", at[1])))
			return false;
		else if (*at == '\\')
			ck_put_format(out, in_set || strchr("_-", at[1]) ? "%c" : "\\%c", at[1]);
		else
			ck_put(out, at, 1);

		if (*at == '\\') {
			at++;
		} else if (*at == '[' || *at == ']') {
			in_set = *at == '[';
		} else if (!in_set && *at == '(' && at[1] == '?') {
			if (at[2] != ':')
				return false;
			at += 2;
		} else if (!in_set && strchr("*+}", *at) && at[1] == '?') {
			at++; /* a lazy repeat matches the same names */
		}
		repeats += *at == '{';
	}
	return repeats <= MAX_COUNTED_REPEATS; /* nested, they compile to an exponential size */
}

static void free_regex(void *regex)
{
	regfree(regex);
}

static int compile(struct pattern *pattern, ck_arena *arena, ck_error *err)
{
	bool plain = true;
	for (size_t i = 0; i < pattern->size; i++)
		plain &= isalnum((unsigned char)pattern->key[i]) || pattern->key[i] == '_' || pattern->key[i] == '.';
	if (plain)
		return 0;
	if (!(pattern->regex = ck_alloc(arena, 1, sizeof *pattern->regex, err)))
		return -1;
	ck_buffer text = { 0 };
	ck_put_text(&text, "^(.*\\.)?(");
	bool usable = pattern->size <= MAX_PATTERN_BYTES && translate(pattern->key, &text);
	ck_put_text(&text, ")$");
	usable = usable && !text.failed && regcomp(pattern->regex, ck_buffer_text(&text), REG_EXTENDED | REG_NOSUB) == 0;
	ck_buffer_free(&text);
	if (!usable)
		return ck_fail(err, "cannot use the regular expression '%s'", pattern->key);
	return ck_arena_defer(arena, free_regex, pattern->regex, err);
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
