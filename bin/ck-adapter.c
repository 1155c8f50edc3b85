#include "adapter/convert.h"
#include "cli/cli.h"

static const char *adapter_path;
static lora_adapter lora = { .strength = 1 };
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

static int take_folders(char **operands, int count, ck_error *err)
{
	if (count != 2)
		return ck_fail_usage(err, "needs an adapter, and the folder of its base model");
	adapter_path = operands[0];
	job.request.folder = operands[1];
	return count;
}

static int convert(ck_model *model, ck_error *err)
{
	return lora_load(&lora, model, adapter_path, err) < 0 ? -1 : convert_adapter(&job, &lora, model, err);
}

static const cli_program program = {
	.name = "ck-adapter",
	.summary = "convert a LoRA adapter for llama.cpp's --lora",
	.operands = "ADAPTER BASE",
	.description =
		"Gives a PEFT adapter's factors the names and layout that ck-hf gives their weights, in f32. Of the "
		"folder BASE it needs only config.json. rsLoRA and each module's own rank and alpha are carried.\n\n"
		"What an adapter GGUF cannot hold, or llama.cpp would ignore, is refused: DoRA, biases, modules "
		"that were trained whole, and some layers of some architectures. ck-lora merges those.",
	.example = "ck-adapter tuned/ base/ | ck-pack-gguf -o tuned-lora.gguf",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS | CLI_OWN_INPUTS,
	.take_operands = take_folders,
	.edit = convert,
	.format = "stream",
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	hf_job_free(&job);
	lora_free(&lora);
	return status;
}
