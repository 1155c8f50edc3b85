#include "cli/cli.h"
#include "llama/engine/engine.h"
#include "llama/tokenizer/tokenizer.h"
#include "os/system.h"

static hf_job job;
static bool list, reports;

static int take_arch_file(const char *path, ck_error *err)
{
	return hf_add_arch_file(&job.request, path, err);
}

static const cli_option options[] = {
	{ .name = "mmproj",
	  .help = "convert the vision or audio projector, not the language model",
	  .flag = &job.request.projector },
	{ .name = "mtp",
	  .help = "write only the multi-token prediction layers, as a draft model",
	  .flag = &job.request.mtp_only },
	{ .name = "no-mtp", .help = "leave the multi-token prediction layers out", .flag = &job.request.no_mtp },
	{ .name = "target-model-dir",
	  .arg = "DIR",
	  .help = "for an EAGLE3 draft, take the tokenizer and sizes from the model in DIR",
	  .text = &job.request.target,
	  .words = CLI_FILES },
	{ .name = "pre",
	  .arg = "NAME",
	  .help = "use llama.cpp's pre-tokenizer NAME instead of identifying it",
	  .text = &job.request.pre,
	  .words = CLI_CHOICES },
	{ .name = "arch-file",
	  .arg = "FILE",
	  .help = "read an architecture file, which comes before those built in",
	  .take = take_arch_file,
	  .words = CLI_FILES },
	{ .name = "explain",
	  .help = "show which line of an architecture file takes each setting and tensor",
	  .flag = &job.request.explain },
	{ .name = "list", .help = "name the supported architectures, or with --mmproj the projectors", .flag = &list },
	{ 0 },
};

static int take_operands(char **operands, int count, ck_error *err)
{
	hf_request *request = &job.request;
	reports = list || request->explain;
	if (request->mtp_only && request->no_mtp)
		return ck_fail_usage(err, "--mtp and --no-mtp exclude each other");
	if (list)
		return count ? ck_fail_usage(err, "--list takes no operands") : 0;
	if (!count)
		return ck_fail_usage(err, "needs a model folder");
	request->folder = operands[0];
	request->weights = (const char *const *)operands + 1;
	request->weight_count = (size_t)count - 1;
	return count;
}

/* Planning frees large tables that nothing reuses, so those go back to the system; writing takes the same buffers again
 * and again, so those stay. */
static int convert(ck_model *model, ck_error *err)
{
	ck_give_back_blocks_from(256 << 10);
	int status = list ? 0 : hf_convert(&job, model, err);
	ck_give_back_blocks_from(32 << 20);
	return status;
}

static int report(ck_model *model, FILE *out, ck_error *err)
{
	job.model = model;
	job.err = err;
	(list ? hf_print_families : hf_print_explanation)(&job, out);
	return job.failed ? -1 : 0;
}

static const cli_program program = {
	.name = "ck-hf",
	.summary = "give a Hugging Face model llama.cpp's names, settings and tokenizer",
	.operands = "DIR [FILE...]",
	.description =
		"Reads the model that transformers saved in DIR, and writes a stream that ck-pack-gguf makes into a "
		"file that llama.cpp runs. Matrices keep their dtype, but FP8 weights are scaled and become f32, as "
		"does whatever llama.cpp needs as f32. Put ck-cast between the two to quantize.\n\n"
		"With FILE, or - for standard input, the weights come from there, and only the settings and the "
		"tokenizer from DIR.\n\n"
		"Before anything is written, each tensor is checked against config.json. A missing or unknown "
		"tensor, or a setting that llama.cpp would ignore, is an error.\n\n"
		"--list prints llama.cpp's name for each architecture, config.json's model_type, and some of its "
		"models. --explain prints the kind, name, value and line of each setting, default, key and tensor; "
		"the line is 'none' if nothing takes it.",
	.example = "ck-hf Qwen3-8B/ | ck-cast q4_k_m | ck-pack-gguf -o qwen3.gguf\n"
		   "ck-hf --mmproj gemma-3-4b-it/ | ck-cast f16 | ck-pack-gguf -o mmproj.gguf\n"
		   "ck-lora --adapter tuned/ base/ | ck-hf base/ - | ck-cast q8_0 | ck-pack-gguf -o tuned.gguf",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS | CLI_OWN_INPUTS,
	.choice = hf_pre_tokenizer_name,
	.take_operands = take_operands,
	.edit = convert,
	.format = "stream",
	.report = report,
	.report_if = &reports,
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	hf_job_free(&job);
	return status;
}
