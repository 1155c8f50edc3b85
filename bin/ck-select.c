#include <stdlib.h>

#include "base/arena.h"
#include "cli/cli.h"

static ck_buffer wanted, unwanted; /* of const char * */

static int take_only(const char *glob, ck_error *err)
{
	ck_put(&wanted, &glob, sizeof glob);
	return ck_buffer_check(&wanted, err);
}

static int take_exclude(const char *glob, ck_error *err)
{
	ck_put(&unwanted, &glob, sizeof glob);
	return ck_buffer_check(&unwanted, err);
}

static int need_a_pattern(char **operands, int count, ck_error *err)
{
	(void)operands, (void)count;
	return wanted.size || unwanted.size ? 0 : ck_fail(err, "give --only or --exclude");
}

static int mark(const ck_model *model, const ck_buffer *globs, bool *keep, bool value, ck_error *err)
{
	for (size_t g = 0; g < globs->size / sizeof(char *); g++) {
		const char *glob = ((const char **)globs->data)[g];
		bool matched = false;
		for (size_t i = 0; i < ck_model_count(model); i++) {
			if (cli_matches(glob, ck_tensor_name(ck_model_tensor(model, i)))) {
				keep[i] = value;
				matched = true;
			}
		}
		if (!matched)
			return ck_fail(err, "no tensor name matches '%s'", glob);
	}
	return 0;
}

static int select_tensors(ck_model *model, ck_error *err)
{
	bool *keep = calloc(ck_model_count(model) + 1, sizeof *keep);
	if (!keep)
		return ck_fail_memory(err);
	for (size_t i = 0; i < ck_model_count(model); i++)
		keep[i] = !wanted.size;
	int status = mark(model, &wanted, keep, true, err) < 0 ? -1 : mark(model, &unwanted, keep, false, err);
	ck_model_keep(model, keep);
	free(keep);
	return status;
}

static const cli_option options[] = {
	{ "only", 0, "GLOB", "keep only the tensors that match", .take = take_only, .words = CLI_TENSORS },
	{ "exclude", 0, "GLOB", "drop the tensors that match", .take = take_exclude, .words = CLI_TENSORS },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-select",
	.summary = "keep some tensors",
	.description =
		"Keeps the tensors that match any --only (all, if there is none) and no --exclude, in their order. A "
		"pattern is a shell glob over the whole name, and one that matches nothing is an error. Given files, "
		"it reads only the tensors that it keeps.",
	.example = "ck-select --only '*.layers.0.*' --exclude '*norm*' model.pt | ck-list",
	.options = options,
	.take_operands = need_a_pattern,
	.edit = select_tensors,
	.format = "stream",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
