#include "dump/dump.h"

static bool raw, all_values;

static int dump(ck_model *model, FILE *out, ck_error *err)
{
	return dump_model(out, model, all_values, err);
}

static const cli_option options[] = {
	{ "all", 0, NULL, "print every value, however many there are", .flag = &all_values },
	{ "raw", 0, NULL, "write all tensors' bytes as they are stored, in listed order", .flag = &raw },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-dump",
	.summary = "print the values of tensors",
	.description =
		"Prints each tensor's name, dtype and shape, and then its values as NumPy's print would: of more "
		"than 1000, only the first and last three along each axis. Types that NumPy lacks are shown as "
		"f32, dequantized and scaled.",
	.example = "ck-select --only '*norm*' model.pt | ck-dump\n"
		   "ck-dump --raw model.pt | sha256sum",
	.options = options,
	.format = "raw",
	.format_if = &raw,
	.report = dump,
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
