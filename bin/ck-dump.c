#include "cli/cli.h"

static bool raw;

static const cli_program program = {
	.name = "ck-dump",
	.summary = "print the values of tensors",
	.example = "ck-dump --raw model.pt | sha256sum",
	.options =
		(const cli_option[]){
			{ .name = "raw", .help = "write all tensors' bytes, in listed order", .flag = &raw }, { 0 } },
	.format = "raw",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
