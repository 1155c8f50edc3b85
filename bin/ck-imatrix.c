#include "cli/cli.h"
#include "llama/cast/imatrix.h"

static imatrix merged;
static char **paths;
static int path_count;

static int take_paths(char **operands, int count, ck_error *err)
{
	paths = operands;
	path_count = count;
	return count ? count : ck_fail(err, "needs an importance matrix");
}

static int merge(ck_model *model, ck_error *err)
{
	for (int i = 0; i < path_count; i++)
		if (imatrix_read(&merged, model, paths[i], err) < 0)
			return -1;
	return imatrix_export(&merged, model, err);
}

static const cli_program program = {
	.name = "ck-imatrix",
	.summary = "merge importance matrices",
	.operands = "FILE...",
	.description =
		"Adds up importance matrices, GGUF or the older .dat, as llama-imatrix --in-file does, and writes "
		"one as GGUF. Each counts by the tokens that it saw. The statistics that llama-imatrix "
		"adds for display are left out; no quantizer reads them.\n\n"
		"To make an importance matrix from text, use llama-imatrix.",
	.example = "ck-imatrix prose.gguf code.gguf -o imatrix.gguf\n"
		   "ck-imatrix imatrix.dat -o imatrix.gguf",
	.traits = CLI_OWN_INPUTS,
	.take_operands = take_paths,
	.edit = merge,
	.format = "gguf",
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	imatrix_free(&merged);
	return status;
}
