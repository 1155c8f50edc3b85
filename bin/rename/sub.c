#include <string.h>

#include "rules.h"

enum { GROUPS = 10 };

/* POSIX has no \d, which would silently match the letter. Returns where the expression ends. */
static const char *translate(const char *rule, ck_buffer *out)
{
	bool in_brackets = false;
	const char *at = rule;
	for (; *at && *at != '='; at++) {
		if (at[0] == '\\' && at[1] == 'd') {
			ck_put_text(out, in_brackets ? "0-9" : "[0-9]");
			at++;
		} else if (at[0] == '\\' && at[1] == '=') {
			ck_put(out, ++at, 1);
		} else if (at[0] == '\\' && at[1]) {
			ck_put(out, at++, 2);
		} else {
			in_brackets = *at == '[' || (in_brackets && *at != ']');
			ck_put(out, at, 1);
		}
	}
	return at;
}

static int check_text(const substitution *sub, ck_error *err)
{
	for (const char *at = strchr(sub->text, '\\'); at; at = strchr(at + 2, '\\')) {
		if (!at[1])
			return ck_fail(err, "'%s' ends in a backslash", sub->text);
		if (at[1] >= '0' && at[1] <= '9' && (size_t)(at[1] - '0') > sub->regex.re_nsub)
			return ck_fail(err, "'%s' uses group \\%c, which the expression lacks", sub->text, at[1]);
	}
	return 0;
}

int substitution_compile(substitution *sub, const char *rule, ck_error *err)
{
	ck_buffer pattern = { 0 };
	const char *end = translate(rule, &pattern);
	bool complete = *end && pattern.size && !pattern.failed;
	int code = complete ? regcomp(&sub->regex, ck_buffer_text(&pattern), REG_EXTENDED) : 0;
	ck_buffer_free(&pattern);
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
	for (; *text; text++) {
		bool escaped = *text == '\\';
		text += escaped;
		const regmatch_t *group = escaped && *text >= '0' && *text <= '9' ? &groups[*text - '0'] : NULL;
		if (!group)
			ck_put(out, text, 1);
		else if (group->rm_so >= 0)
			ck_put(out, subject + group->rm_so, (size_t)(group->rm_eo - group->rm_so));
	}
}

/* As in sed, an empty match right after another does not count. */
bool substitution_apply(const substitution *sub, const char *name, ck_buffer *out)
{
	regmatch_t groups[GROUPS];
	const char *rest = name;
	ptrdiff_t last_end = -1;
	while (regexec(&sub->regex, rest, GROUPS, groups, rest > name ? REG_NOTBOL : 0) == 0) {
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
