/* rank_pattern and alpha_pattern: the first key that matches the end of a module's name, from a dot on, decides. */
#include <ctype.h>
#include <math.h>
#include <regex.h>
#include <string.h>

#include "base/text.h"
#include "config.h"

enum { MAX_PATTERN_BYTES = 1024, MAX_LOOPS = 12 };

struct pattern {
	const char *key;
	size_t size;
	regex_t *regex; /* NULL for a plain name, of which an adapter may have one for every module */
	double value;
};

static bool translate_escape(char letter, bool in_set, ck_buffer *out)
{
	if (letter == 'd')
		ck_put_text(out, in_set ? "0-9" : "[0-9]");
	else if (letter == 'w')
		ck_put_text(out, in_set ? "[:alnum:]_" : "[[:alnum:]_]");
	else if (letter && strchr(in_set ? "._" : "._-^$*+?()[]{}|\\", letter))
		ck_put_format(out, in_set || strchr("_-", letter) ? "%c" : "\\%c", letter);
	else
		return false;
	return true;
}

/* One digit, or two with a comma between. */
static bool is_small_count(const char *text)
{
	size_t length = strspn(text, "0123456789,");
	return length == 1 || (length <= 3 && memchr(text, ',', length) && (length < 3 || text[1] == ','));
}

/* regcomp takes exponential time or memory over many repeats and empty branches, or over large counts. */
static bool is_modest(const char *key, size_t size)
{
	size_t loops = 0, counted = 0;
	for (size_t i = 0; i < size; i++) {
		bool repeats = strchr("*+?{", key[i]), opens = i && key[i - 1] == '(';
		loops += (repeats && !opens) || strchr("^$", key[i]) ||
		         (strchr("|)", key[i]) && i && strchr("(|:", key[i - 1]));
		if (key[i] == '{' &&
		    (++counted > 2 || (i && strchr(")*+?}", key[i - 1])) || !is_small_count(key + i + 1)))
			return false;
	}
	return size <= MAX_PATTERN_BYTES && loops <= MAX_LOOPS;
}

/* Appends the POSIX form of a Python expression; false if it has none. */
static bool translate(const char *key, ck_buffer *out)
{
	bool in_set = false;
	for (const char *at = key; *at; at++) {
		if (*at == '\\') {
			if (!translate_escape(*++at, in_set, out))
				return false;
			continue;
		}
		ck_put(out, at, 1);
		if (*at == '[' || *at == ']')
			in_set = *at == '[';
		else if (!in_set && ck_starts_with(at, "(?:"))
			at += 2;
		else if (!in_set && ck_starts_with(at, "(?"))
			return false;
		else if (!in_set && strchr("*+}", *at) && at[1] == '?')
			at++; /* a lazy repeat matches the same names */
	}
	return true;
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
	bool usable = is_modest(pattern->key, pattern->size) && translate(pattern->key, &text);
	ck_put_text(&text, ")$");
	usable =
		usable && !text.failed && regcomp(pattern->regex, ck_buffer_text(&text), REG_EXTENDED | REG_NOSUB) == 0;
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
