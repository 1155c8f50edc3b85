#include <math.h>
#include <string.h>

#include "diff/diff.h"

static const char *paths[2];
static bool as_json;
static diff_job job = { .max_error = INFINITY, .max_relative_rmse = INFINITY };

static int take_limit(const char *arg, double *limit, ck_error *err)
{
	job.tolerant = true;
	if (cli_parse_float(arg, limit, err) < 0)
		return -1;
	return *limit < 0 ? ck_fail(err, "a tolerance cannot be negative") : 0;
}

static int take_tolerance(const char *arg, ck_error *err)
{
	return take_limit(arg, &job.max_error, err);
}

static int take_rmse_tolerance(const char *arg, ck_error *err)
{
	return take_limit(arg, &job.max_relative_rmse, err);
}

static int take_paths(char **operands, int count, ck_error *err)
{
	if (count != 2)
		return ck_fail(err, "give two checkpoints to compare, either of which may be - for standard input");
	if (strcmp(operands[0], "-") == 0 && strcmp(operands[1], "-") == 0)
		return ck_fail(err, "standard input is named twice");
	if (job.shapes_only && job.tolerant)
		return ck_fail(err, "--shapes reads no values, so it takes no tolerance");
	paths[0] = operands[0];
	paths[1] = operands[1];
	return count;
}

/* Unlike cli_open_beside, applies --key to both. */
static int load_both(ck_model *model, ck_error *err)
{
	job.a = model;
	job.b = ck_model_new_child(model, err);
	return !job.b || ck_model_load(job.a, &paths[0], 1, err) < 0 ? -1 : ck_model_load(job.b, &paths[1], 1, err);
}

static int compare(ck_model *model, FILE *out, ck_error *err)
{
	(void)model;
	ck_buffer text = { 0 };
	job.style = as_json ? DIFF_JSON : cli_is_terminal(out) ? DIFF_TERMINAL : DIFF_TSV;
	return cli_print_report(out, &text, diff_report(&text, &job, err), err);
}

static const cli_option options[] = {
	{ "tolerance", 0, "X", "allow each value an absolute error of X", .take = take_tolerance },
	{ "rmse-tolerance", 0, "X", "allow each tensor a relative RMSE of X", .take = take_rmse_tolerance },
	{ "shapes", 0, NULL, "read no values", .flag = &job.shapes_only },
	{ "json", 0, NULL, "print JSON, with the unchanged tensors too", .flag = &as_json },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-diff",
	.summary = "compare two checkpoints",
	.operands = "A B",
	.description =
		"Pairs tensors by name, across formats and dtypes. Prints a line for each metadata key that differs, "
		"and for each tensor that is missing from B, extra in B, reshaped, retyped or changed, with its "
		"maximum error, its RMSE relative to the RMS of A, and its cosine.\n\n"
		"Exits 0 if there is no difference, 1 if there is, and 2 on failure. With --shapes or a tolerance, "
		"even 0, changes of dtype and metadata are shown but do not count. A NaN equals a NaN, and is within "
		"no tolerance of anything else.",
	.example = "ck-diff model.pt model.safetensors\n"
		   "ck-cast q8_0 model.pt | ck-diff --rmse-tolerance 0.01 model.pt -",
	.options = options,
	.traits = CLI_COMPUTES | CLI_OWN_INPUTS | CLI_LIKE_DIFF,
	.take_operands = take_paths,
	.edit = load_both,
	.report = compare,
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
