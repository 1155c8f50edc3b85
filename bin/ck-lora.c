#include <math.h>

#include "cli/cli.h"
#include "llama/tokenizer/tokenizer.h"
#include "lora/adapter.h"

static const char *adapter_path;
static double strength = 1;
static bool base_tokenizer;

static int take_scale(const char *arg, ck_error *err)
{
	if (cli_parse_float(arg, &strength, err) < 0)
		return -1;
	return isfinite(strength) ? 0 : ck_fail_usage(err, "'%s' is not finite", arg);
}

static int merge(ck_model *model, ck_error *err)
{
	adapter lora = { 0 };
	int status =
		adapter_load(&lora, model, adapter_path, strength, err) < 0 ? -1 : adapter_merge(&lora, model, err);
	if (status == 0 && !base_tokenizer)
		status = hf_attach_tokenizer(ck_model_meta(model), lora.folder, err);
	adapter_free(&lora);
	return status;
}

static const cli_option options[] = {
	{ .name = "adapter",
	  .arg = "PATH",
	  .text = &adapter_path,
	  .required = true,
	  .words = CLI_FILES,
	  .help = "a PEFT adapter's folder, or its tensors beside an adapter_config.json" },
	{ .name = "scale", .arg = "X", .take = take_scale, .help = "multiply the low-rank updates by X (default 1)" },
	{ .name = "base-tokenizer",
	  .flag = &base_tokenizer,
	  .help = "do not pass the adapter's tokenizer files on to ck-hf" },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-lora",
	.summary = "merge a LoRA adapter into its base model",
	.description =
		"Adds each pair of factors to its weight, which keeps its dtype, and puts in the tensors that the "
		"adapter saved whole. The base has Hugging Face's names, so merge before ck-hf. Every tensor of the "
		"adapter is used, or it is an error; what cannot be merged by addition, such as DoRA, is refused.\n\n"
		"A tokenizer or chat template saved with the adapter goes along in the stream, and ck-hf uses it.",
	.example = "ck-lora --adapter adapter/ base/ | ck-pack-safetensors -o merged.safetensors\n"
		   "ck-lora --adapter adapter/ base/ | ck-hf base/ - | ck-cast q4_k_m | ck-pack-gguf -o merged.gguf",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS,
	.edit = merge,
	.format = "stream",
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
