#include "cli/regex.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "os/system.h"

enum { MAX_PATTERN_BYTES = 1024, MAX_LOOPS = 12 };

static bool translate_escape(char letter, bool in_set, ck_buffer *out)
{
	if (letter == 'd')
		ck_put_text(out, in_set ? "0-9" : "[0-9]");
	else if (letter == 'w')
		ck_put_text(out, in_set ? "[:alnum:]_" : "[[:alnum:]_]");
	else if (letter == 'b' && !in_set)
		ck_put_text(out, "\\b");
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

/* Appends the POSIX form of an expression; false if it has none. */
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

const regex_t *cli_compile_regex(ck_arena *arena, const char *before, const char *pattern, const char *after,
                                 ck_error *err)
{
	regex_t *regex = ck_alloc(arena, 1, sizeof *regex, err);
	if (!regex)
		return NULL;
	ck_buffer text = { 0 };
	ck_put_text(&text, before);
	bool usable = is_modest(pattern, strlen(pattern)) && translate(pattern, &text);
	ck_put_text(&text, after);
	usable = usable && !text.failed && regcomp(regex, ck_buffer_text(&text), CK_REGEX_SYNTAX | REG_NOSUB) == 0;
	ck_buffer_free(&text);
	if (!usable) {
		ck_error_set(
			err, CK_ERROR_FAILED,
			"cannot use the regular expression '%s': it is malformed or too intricate, or looks ahead or "
			"back",
			pattern);
		return NULL;
	}
	return ck_arena_defer(arena, free_regex, regex, err) < 0 ? NULL : regex;
}
