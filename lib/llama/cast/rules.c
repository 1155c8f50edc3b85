#include "rules.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "ck/experimental/quantize.h"
#include "cli/cli.h"
#include "os/io.h"
#include "recipe.h"

#define MAX_FILE_BYTES ((size_t)64 << 20)
#define BLANKS " \t"

bool is_target(ck_dtype dtype)
{
	if (is_block(dtype))
		return ck_dtype_can_quantize(CK_F32, dtype);
	return ck_dtype_kind_of(dtype) == CK_KIND_FLOAT && ck_dtype_can_cast(CK_F32, dtype);
}

int parse_target(const char *name, ck_dtype *dtype, ck_error *err)
{
	*dtype = ck_dtype_parse(name);
	if (is_target(*dtype) || strcasecmp(name, "keep") == 0)
		return 0;
	if (is_block(*dtype))
		return ck_fail(err, "ck reads %s, but cannot quantize to it", name);
	if (ck_dtype_kind_of(*dtype) == CK_KIND_FLOAT)
		return ck_fail(err, "ck reads %s, but cannot cast to it", name);
	if (*dtype != CK_NO_DTYPE)
		return ck_fail(err, "cannot cast to %s, only to float and block types", name);
	if (recipe_find(name))
		return ck_fail(err, "%s is a recipe for a whole model; a rule takes a type, such as %s", name,
		               ck_dtype_name(recipe_find(name)->base));
	return ck_fail(err, "unknown type '%s'", name);
}

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (size_t size = strlen(text); size && strchr(BLANKS, text[size - 1]); size--)
		text[size - 1] = '\0';
	return text;
}

/* `added` comes with its file and line. */
static int add(rule_list *list, const char *text, rule added, ck_error *err)
{
	char *glob = ck_copy(&list->arena, text, strlen(text), err);
	if (!glob)
		return -1;
	char *type = strrchr(glob, '=');
	if (!type || type == glob)
		return ck_fail(err, "'%s' is not GLOB=TYPE", text);
	*type++ = '\0';
	added.glob = added.file ? trim(glob) : glob;
	if (parse_target(trim(type), &added.dtype, err) < 0)
		return -1;
	ck_put(&list->rules, &added, sizeof added);
	return ck_buffer_check(&list->rules, err);
}

int rules_add(rule_list *list, const char *text, ck_error *err)
{
	return add(list, text, (rule){ 0 }, err);
}

static char *strip_comment(char *line)
{
	char *mark = strchr(line, '#');
	while (mark && mark > line && !strchr(BLANKS, mark[-1]))
		mark = strchr(mark + 1, '#');
	if (mark)
		*mark = '\0';
	return trim(line);
}

static int add_head_importance(rule_list *list, char *numbers, ck_error *err)
{
	char *rest;
	for (char *word = strtok_r(numbers, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest)) {
		double number;
		if (cli_parse_float(word, &number, err) < 0)
			return -1;
		if (number <= 0 || number > 1e20)
			return ck_fail(err, "the importance %s is not above 0 and at most 1e20", word);
		ck_put(&list->head_importance, &(float){ (float)number }, sizeof(float));
	}
	return ck_buffer_check(&list->head_importance, err);
}

static int parse_lines(rule_list *list, const char *path, char *text, ck_error *err)
{
	bool has_importance = false;
	for (size_t number = 1; *text; number++) {
		char *line = text, *end = text + strcspn(text, "\r\n");
		text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
		*end = '\0';
		if (ck_starts_with(line, HEAD_IMPORTANCE " ")) {
			if (!has_importance)
				list->head_importance.size = 0;
			has_importance = true;
			if (add_head_importance(list, line + strlen(HEAD_IMPORTANCE), err) < 0)
				return ck_context(err, "%s:%zu", path, number);
			continue;
		}
		line = strip_comment(line);
		if (*line && add(list, line, (rule){ .file = path, .line = number }, err) < 0)
			return ck_context(err, "%s:%zu", path, number);
	}
	return 0;
}

int rules_read(rule_list *list, const char *path, ck_error *err)
{
	ck_buffer text = { 0 };
	int status = ck_read_text_file(path, MAX_FILE_BYTES, &text, err);
	if (status == 0 && strlen(ck_buffer_text(&text)) != text.size)
		status = ck_fail(err, "%s: is not text, with one GLOB=TYPE a line", path);
	if (status == 0) /* an empty file is what a failed command leaves behind its > */
		status = text.size ? parse_lines(list, path, text.data, err) : ck_fail(err, "%s: is empty", path);
	ck_buffer_free(&text);
	cli_depends_on(path);
	return status;
}

void rules_free(rule_list *list)
{
	ck_buffer_free(&list->rules);
	ck_buffer_free(&list->head_importance);
	ck_arena_free(&list->arena);
}
