#include "cli/cli.h"
#include "llama/hf/job.h"

static hf_job job;

static int take_arch_file(const char *path, ck_error *err)
{
	return hf_add_arch_file(&job.request, path, err);
}

static const cli_option options[] = {
	{ .name = "arch-file",
	  .arg = "FILE",
	  .help = "read an architecture file, which comes before those built in",
	  .take = take_arch_file,
	  .words = CLI_FILES },
	{ 0 },
};

static int take_folder(char **operands, int count, ck_error *err)
{
	if (!count)
		return ck_fail_usage(err, "needs a model folder");
	job.request.folder = operands[0];
	return 1;
}

static int convert(ck_model *model, ck_error *err)
{
	return hf_convert_back(&job, model, err);
}

static const cli_program program = {
	.name = "ck-to-hf",
	.summary = "give a GGUF's tensors the names and layout of a Hugging Face model",
	.operands = "DIR [FILE...]",
	.description =
		"Undoes ck-hf, for a model or a projector. DIR holds the model's config.json. If it has the weights too, "
		"the result has their names and layout, so that ck-diff can tell whether the GGUF is really that model, "
		"and where it differs.\n\n"
		"Quantized tensors stay quantized where their rows stay whole, and otherwise become f32. A tensor that "
		"has no counterpart keeps llama.cpp's name, with a warning.",
	.example = "ck-to-hf Qwen3-8B/ Qwen3-8B-Q8_0.gguf | ck-diff Qwen3-8B/ -\n"
		   "ck-to-hf Qwen3-8B/ tuned.gguf | ck-cast bf16 | ck-pack-safetensors -o model.safetensors",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS,
	.take_operands = take_folder,
	.edit = convert,
	.format = "stream",
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	hf_job_free(&job);
	return status;
}
