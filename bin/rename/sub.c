#include <ctype.h>
#include <string.h>

#include "os/system.h"
#include "rules.h"

enum { GROUPS = 10 };

/* What a class such as \d is, between brackets. */
static const char *class_members(char letter)
{
	return letter == 'd' ? "0-9" : letter == 'w' ? "[:alnum:]_" : letter == 's' ? "[:space:]" : NULL;
}

static int refuse_form(const char *form, int length, ck_error *err)
{
	return ck_fail(err, "'%.*s' is not POSIX, and would not mean what it does in Python or Perl", length, form);
}

/* Copies a bracket expression, and leaves `at` on its last character. POSIX has no escapes there. */
static int translate_brackets(const char **at, ck_buffer *out, ck_error *err)
{
	const char *next = *at + 1 + ((*at)[1] == '^');
	next += *next == ']';
	ck_put(out, *at, (size_t)(next - *at));
	for (; *next && *next != ']' && *next != '='; next++) {
		const char *name_end = next[0] == '[' && next[1] == ':' ? strstr(next, ":]") : NULL;
		const bool escape =
			next[0] == '\\' && next[1] && (next[1] != ']' || next[2 + strcspn(next + 2, "[]=")] == ']');
		if (name_end) {
			ck_put(out, next, (size_t)(name_end + 2 - next));
			next = name_end + 1;
		} else if (!escape) {
			ck_put(out, next, 1);
		} else if (class_members(*++next)) {
			ck_put_text(out, class_members(*next));
		} else if (isalnum((uint8_t)*next)) {
			return refuse_form(next - 1, 2, err);
		} else {
			/* musl has no [.x.], which a dash does not need in the last place. */
			const bool last_dash = *next == '-' && next[1] == ']';
			ck_put_format(out, strchr("-]^[", *next) && !last_dash ? "[.%c.]" : "%c", *next);
		}
	}
	ck_put(out, next, *next == ']');
	*at = next - (*next != ']');
	return 0;
}

static int translate_escape(const char *escape, ck_buffer *out, ck_error *err)
{
	const char letter = escape[1], *members = class_members((char)tolower((uint8_t)letter));
	if (members)
		ck_put_format(out, "[%s%s]", isupper((uint8_t)letter) ? "^" : "", members);
	else if (strchr("=AZz", letter))
		ck_put_text(out, letter == '=' ? "=" : letter == 'A' ? "^" : "$");
	else if (isalpha((uint8_t)letter) && tolower((uint8_t)letter) != 'b')
		return refuse_form(escape, 2, err);
	else
		ck_put(out, escape, 2);
	return 0;
}

/* regcomp takes most of Python's forms in silence, with another meaning: \d as a letter, *? as a plain *. So each is
 * translated or refused. Returns where the expression ends. */
static const char *translate(const char *rule, ck_buffer *out, ck_error *err)
{
	const char *at = rule;
	int status = 0;
	for (; *at && *at != '=' && status == 0; at++) {
		if (at[0] == '\\' && at[1])
			status = translate_escape(at++, out, err);
		else if (at[0] == '[')
			status = translate_brackets(&at, out, err);
		else if (strchr("*+?}(", at[0]) && (at[1] == '?' || at[1] == '+'))
			status = refuse_form(at, 2, err);
		else
			ck_put(out, at, 1);
	}
	return status < 0 ? NULL : at;
}

/* The group that `text` starts by naming, as \1 or \g<1>, and how long that is; or -1. */
static int group_at(const char *text, size_t *length)
{
	const bool python = strncmp(text, "\\g<", 3) == 0 && isdigit((uint8_t)text[3]) && text[4] == '>';
	*length = python ? 5 : 2;
	return python ? text[3] - '0' : text[0] == '\\' && isdigit((uint8_t)text[1]) ? text[1] - '0' : -1;
}

static int check_text(const substitution *sub, ck_error *err)
{
	size_t length;
	for (const char *at = sub->text; *at; at += *at == '\\' ? length : 1) {
		const int group = group_at(at, &length);
		if (at[0] == '\\' && !at[1])
			return ck_fail(err, "'%s' ends in a backslash", sub->text);
		if (group > (int)sub->regex.re_nsub)
			return ck_fail(err, "'%s' uses group \\%d, which the expression lacks", sub->text, group);
		const bool foreign = at[0] == '$' ? sub->regex.re_nsub && (isdigit((uint8_t)at[1]) || at[1] == '{')
		                                  : at[0] == '\\' && isalpha((uint8_t)at[1]) && group < 0;
		if (foreign || (group > 0 && length == 2 && isdigit((uint8_t)at[2]) && sub->regex.re_nsub >= GROUPS))
			return ck_fail(err, "'%s': the only groups are \\1 to \\9, and letters have no escapes",
			               sub->text);
	}
	return 0;
}

int substitution_compile(substitution *sub, const char *rule, ck_error *err)
{
	ck_buffer pattern = { 0 };
	const char *end = translate(rule, &pattern, err);
	bool complete = end && *end && pattern.size && !pattern.failed;
	int code = complete ? regcomp(&sub->regex, ck_buffer_text(&pattern), CK_REGEX_SYNTAX) : 0;
	ck_buffer_free(&pattern);
	if (!end)
		return -1;
	if (!complete)
		return ck_fail(err, "'%s' is not REGEX=TEXT", rule);
	if (code) {
		char reason[128];
		regerror(code, &sub->regex, reason, sizeof reason);
		return ck_fail(err, "'%.*s': %s", (int)(end - rule), rule, reason);
	}
	sub->text = end + 1;
	return check_text(sub, err);
}

static void expand(const char *text, const char *subject, const regmatch_t *groups, ck_buffer *out)
{
	for (size_t length; *text; text += length) {
		const int number = group_at(text, &length);
		if (number < 0) {
			length = 1 + (*text == '\\');
			ck_put(out, text + length - 1, 1);
		} else if (groups[number].rm_so >= 0) {
			ck_put(out, subject + groups[number].rm_so,
			       (size_t)(groups[number].rm_eo - groups[number].rm_so));
		}
	}
}

/* The next match from `rest`, with offsets from there. Where it can, the search sees what came before, as \b must. */
static bool search(const substitution *sub, const char *name, const char *rest, regmatch_t *groups)
{
#ifdef REG_STARTEND
	const regoff_t start = (regoff_t)(rest - name);
	groups[0] = (regmatch_t){ .rm_so = start, .rm_eo = (regoff_t)strlen(name) };
	if (regexec(&sub->regex, name, GROUPS, groups, REG_STARTEND | (start ? REG_NOTBOL : 0)) != 0)
		return false;
	for (size_t i = 0; i < GROUPS; i++) {
		groups[i].rm_so -= start;
		groups[i].rm_eo -= start;
	}
	return true;
#else
	return regexec(&sub->regex, rest, GROUPS, groups, rest > name ? REG_NOTBOL : 0) == 0;
#endif
}

/* As in sed, an empty match right after another does not count. */
bool substitution_apply(const substitution *sub, const char *name, ck_buffer *out)
{
	regmatch_t groups[GROUPS];
	const char *rest = name;
	ptrdiff_t last_end = -1;
	while (search(sub, name, rest, groups)) {
		ck_put(out, rest, (size_t)groups[0].rm_so);
		if (rest - name + groups[0].rm_eo != last_end)
			expand(sub->text, rest, groups, out);
		rest += groups[0].rm_eo;
		last_end = rest - name;
		if (!*rest)
			break;
		if (groups[0].rm_eo == groups[0].rm_so)
			ck_put(out, rest++, 1);
	}
	ck_put_text(out, rest);
	return last_end >= 0;
}
