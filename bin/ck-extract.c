#include "cli/cli.h"

static const cli_program program = {
	.name = "ck-extract",
	.summary = "turn a checkpoint into a ck stream",
	.description =
		"Reads checkpoints of any format, and writes their tensors and metadata as one stream, every dtype as "
		"stored. A FILE may be a folder or an index of shards. Several files merge, and a name met twice is an "
		"error.\n\n"
		"Every ck program reads files in this way, so a pipeline needs ck-extract only for --part and "
		"--dry-run.",
	.example = "ck-extract model.pt | ck-cast q8_0 | ck-pack-gguf -o out.gguf\n"
		   "ck-extract --dry-run model.gguf | ck-cast q4_k_m | ck-list",
	.traits = CLI_PARTS,
	.format = "stream",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
