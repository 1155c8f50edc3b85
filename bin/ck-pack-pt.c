#include "cli/cli.h"
#include "llama/diffusion/shapes.h"

static const cli_program program = {
	.name = "ck-pack-pt",
	.summary = "write a PyTorch checkpoint",
	.description =
		"Writes the tensors as one flat dict in the zip layout of torch.save, to a file or a pipe. The result "
		"loads with torch.load(weights_only=True, mmap=True), and equal input gives equal bytes.\n\n"
		"Every plain dtype is kept. Quantized blocks are refused: put ck-cast first. The format has no "
		"place for metadata, so that is left out, with a note.",
	.example = "ck-pack-pt model.safetensors -o converted.pt\n"
		   "ck-cast bf16 model.gguf | ck-pack-pt -o converted.pt",
	.edit = restore_shapes,
	.format = "pt",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
