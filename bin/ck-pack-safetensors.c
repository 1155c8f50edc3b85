#include "cli/cli.h"

static const cli_program program = {
	.name = "ck-pack-safetensors",
	.summary = "write a safetensors file, or Hugging Face shards",
	.description = "String metadata is kept, any other value is written as its JSON text, and \"format\" is \"pt\" "
		       "unless it is set. Tensors keep their order, except that one whose size would misalign a wider "
		       "dtype goes last. Quantized tensors are an error: put ck-cast first.\n"
		       "\n"
		       "With --split, -o names a folder, which is made if need be. It gets "
		       "model-00001-of-00003.safetensors and so on, and model.safetensors.index.json. Once these are "
		       "complete, a model.safetensors or earlier shards in that folder are removed.",
	.example = "ck-pack-safetensors model.pt -o out.safetensors\n"
		   "ck-cast bf16 model.pt | ck-pack-safetensors --split 5G -o shards",
	.traits = CLI_SPLITS,
	.format = "safetensors",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
