#include <string.h>

#include "base/text.h"
#include "rename/rules.h"

typedef enum rule_kind { STRIP, PREFIX, SUB, MAP } rule_kind;

typedef struct rule {
	rule_kind kind;
	const char *arg;
	substitution sub;
	name_map map;
} rule;

static ck_buffer rules;

static int add_rule(rule_kind kind, const char *arg, ck_error *err)
{
	rule *added = ck_put_zeros(&rules, sizeof *added);
	if (!added)
		return ck_fail_memory(err);
	*added = (rule){ .kind = kind, .arg = arg };
	return kind == SUB ? substitution_compile(&added->sub, arg, err) : 0;
}

static int take_strip(const char *arg, ck_error *err)
{
	return add_rule(STRIP, arg, err);
}

static int take_prefix(const char *arg, ck_error *err)
{
	return add_rule(PREFIX, arg, err);
}

static int take_sub(const char *arg, ck_error *err)
{
	return add_rule(SUB, arg, err);
}

static int take_map(const char *arg, ck_error *err)
{
	return add_rule(MAP, arg, err);
}

static int need_a_rule(char **operands, int count, ck_error *err)
{
	(void)operands, (void)count;
	return rules.size ? 0 : ck_fail(err, "give --strip, --prefix, --sub or --map");
}

/* Whether the rule applies to the name. */
static bool rewrite(rule *step, const char *name, ck_buffer *out)
{
	if (step->kind == SUB)
		return substitution_apply(&step->sub, name, out);
	if (step->kind == MAP)
		name = name_map_use(&step->map, name);
	else if (step->kind == STRIP)
		name = ck_starts_with(name, step->arg) ? name + strlen(step->arg) : NULL;
	if (name)
		ck_put_format(out, "%s%s", step->kind == PREFIX ? step->arg : "", name);
	return name != NULL;
}

static int rename_each(ck_model *model, rule *step, ck_buffer *name, ck_error *err)
{
	bool matched = false;
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *old_name = ck_tensor_name(ck_model_tensor(model, i));
		name->size = 0;
		if (!rewrite(step, old_name, name))
			continue;
		if (!name->size && !name->failed)
			return ck_fail(err, "'%s' leaves nothing of the name '%s'", step->arg, old_name);
		if (ck_buffer_check(name, err) < 0 || ck_model_rename(model, i, ck_buffer_text(name), err) < 0)
			return -1;
		matched = true;
	}
	/* A rule that matches nothing is usually a typo, and a build should stop on it. */
	const char *unused = name_map_first_unused(&step->map);
	if (unused)
		return ck_fail(err, "%s: no tensor is named '%s'", step->arg, unused);
	if (matched || step->kind == PREFIX)
		return 0;
	return ck_fail(err, "no tensor name %s '%s'", step->kind == STRIP ? "starts with" : "matches", step->arg);
}

static int rename_all(ck_model *model, ck_error *err)
{
	ck_buffer name = { 0 };
	int status = 0;
	for (size_t i = 0; i < rules.size / sizeof(rule) && status == 0; i++) {
		rule *step = (rule *)rules.data + i;
		if (step->kind == MAP)
			status = name_map_load(&step->map, step->arg, err);
		status = status < 0 ? -1 : rename_each(model, step, &name, err);
		name_map_free(&step->map);
	}
	ck_buffer_free(&name);
	return status;
}

static const cli_option options[] = {
	{ "strip", 0, "PREFIX", "remove PREFIX from the names that start with it", .take = take_strip,
	  .words = CLI_TENSORS },
	{ "prefix", 0, "PREFIX", "put PREFIX before every name", .take = take_prefix },
	{ "sub", 0, "REGEX=TEXT", "replace every match; \\1 to \\9 in TEXT are its groups", .take = take_sub },
	{ "map", 0, "FILE", "rename by a table of old and new names", .take = take_map, .words = CLI_FILES },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-rename",
	.summary = "rename tensors",
	.description =
		"Rules apply in the order given, and each may be repeated. A rule that matches no name is an error, "
		"and so are two tensors that end up with one name.\n\n"
		"REGEX is a POSIX extended expression, in which \\d, \\w and \\s are as in Python and \\= is an equals sign. A map has an "
		"old and a new name on each line, parted by a tab, a comma, a semicolon or spaces, with CSV quoting "
		"and # comments; or it is one JSON object. Every old name in it must exist, but for a heading such "
		"as old,new.",
	.example = "ck-rename --strip model. --sub 'layers\\.(\\d+)=blk.\\1' model.pt | ck-list",
	.options = options,
	.take_operands = need_a_rule,
	.edit = rename_all,
	.format = "stream",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
