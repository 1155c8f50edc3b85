#include "cli/cli.h"
#include "llama/diffusion/shapes.h"

static const cli_program program = {
	.name = "ck-pack-fdl",
	.summary = "write a fastnn fdl file",
	.description = "fdl holds f32 tensors, sorted by name, and no metadata. Another dtype is widened where that is "
		       "exact, with a note, and is otherwise an error. Tensors that come down a pipe before their turn "
		       "wait in a temporary file.",
	.example = "ck-pack-fdl model.safetensors -o out.fdl\n"
		   "ck-cast f32 model.gguf | ck-pack-fdl -o out.fdl",
	.edit = restore_shapes,
	.format = "fdl",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
