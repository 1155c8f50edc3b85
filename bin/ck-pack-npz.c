#include "cli/cli.h"
#include "llama/diffusion/shapes.h"

static const cli_program program = {
	.name = "ck-pack-npz",
	.summary = "write a NumPy archive",
	.description =
		"Writes each tensor as an uncompressed array of its name, as np.savez does, to a file or a pipe. Equal "
		"input gives equal bytes.\n\n"
		"NumPy has no bf16 or fp8, so these are widened exactly, with a note. Quantized blocks are refused: "
		"put ck-cast first. The format has no place for metadata, so that is left out, with a note.",
	.example = "ck-pack-npz model.pt -o weights.npz\n"
		   "ck-cast f32 model.gguf | ck-pack-npz -o weights.npz",
	.edit = restore_shapes,
	.format = "npz",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
