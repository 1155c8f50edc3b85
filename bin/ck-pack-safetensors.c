#include "cli/cli.h"
#include "llama/diffusion/shapes.h"
#include "pack-safetensors/like.h"

static like_job like;

static int prepare(ck_model *model, ck_error *err)
{
	if (restore_shapes(model, err) < 0)
		return -1;
	return like.folder ? like_prepare(&like, model, err) : 0;
}

static const cli_option options[] = {
	{ .name = "like",
	  .arg = "DIR",
	  .text = &like.folder,
	  .words = CLI_FILES,
	  .help = "make -o a folder that transformers loads, with DIR's config and tokenizer" },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-pack-safetensors",
	.summary = "write a safetensors file, or Hugging Face shards",
	.description =
		"String metadata is kept, any other value is written as its JSON text, and \"format\" is \"pt\" "
		"unless it is set. Tensors keep their order, except that one whose size would misalign a wider "
		"dtype goes last. Quantized tensors are an error: put ck-cast first.\n"
		"\n"
		"With --split, -o names a folder, which is made if need be. It gets "
		"model-00001-of-00003.safetensors and so on, and model.safetensors.index.json. Once these are "
		"complete, a model.safetensors or earlier shards in that folder are removed.\n"
		"\n"
		"With --like, the folder also gets DIR's config, tokenizer, chat template and processor files. In config.json, the dtype, quantization_config, vocab_size and tie_word_embeddings are made true of what was written. Without --split, up to 50 GB go in one model.safetensors.",
	.example = "ck-pack-safetensors model.pt -o out.safetensors\n"
		   "ck-cast bf16 model.pt | ck-pack-safetensors --split 5G -o shards\n"
		   "ck-cast --scales tile f8_e4m3 model/ | ck-pack-safetensors --like model/ -o model-fp8",
	.options = options,
	.traits = CLI_SPLITS,
	.edit = prepare,
	.format = "safetensors",
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	like_free(&like);
	return status;
}
