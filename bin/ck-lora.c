#include <math.h>

#include "cli/cli.h"
#include "llama/tokenizer/tokenizer.h"
#include "lora/merge.h"

static const char *adapter_path;
static lora_adapter lora = { .strength = 1 };
static bool base_tokenizer;

static int take_scale(const char *arg, ck_error *err)
{
	if (cli_parse_float(arg, &lora.strength, err) < 0)
		return -1;
	return isfinite(lora.strength) ? 0 : ck_fail_usage(err, "'%s' is not finite", arg);
}

static int take_component(const char *arg, ck_error *err)
{
	lora.only = arg;
	if (lora_component_named(arg) == LORA_COMPONENTS)
		return ck_fail_usage(
			err, "'%s' is not unet, transformer, text_encoder, text_encoder_2 or text_encoder_3", arg);
	return 0;
}

static int merge(ck_model *model, ck_error *err)
{
	if (lora_load(&lora, model, adapter_path, err) < 0 || merge_adapter(&lora, model, err) < 0)
		return -1;
	return base_tokenizer || lora.is_for_images ? 0 : hf_attach_tokenizer(ck_model_meta(model), lora.folder, err);
}

static const cli_option options[] = {
	{ .name = "adapter",
	  .arg = "PATH",
	  .text = &adapter_path,
	  .required = true,
	  .words = CLI_FILES,
	  .help = "an adapter's folder, or its file of tensors: PEFT's, kohya's or diffusers'" },
	{ .name = "scale", .arg = "X", .take = take_scale, .help = "multiply the low-rank updates by X (default 1)" },
	{ .name = "component",
	  .arg = "NAME",
	  .take = take_component,
	  .words = CLI_CHOICES,
	  .help = "of an image model's adapter, merge only the part for unet, text_encoder and so on" },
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
		"adapter is used, or it is an error; a variant that ck does not know is refused. DoRA, adapters for experts, and retrained tokens are merged as PEFT does it. A quantized base is decoded.\n\n"
		"A tokenizer or chat template saved with the adapter goes along in the stream, and ck-hf uses it.",
	.example = "ck-lora --adapter adapter/ base/ | ck-pack-safetensors -o merged.safetensors\n"
		   "ck-lora --adapter adapter/ base/ | ck-hf base/ - | ck-cast q4_k_m | ck-pack-gguf -o merged.gguf",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS,
	.choice = lora_component_name,
	.edit = merge,
	.format = "stream",
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	lora_free(&lora);
	return status;
}
