#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "llama/hf/job.h"
#include "llama/tokenizer/tokenizer.h"

static bool list;
static const char *pre, *folder;
static const char *const *weights;
static size_t weight_count;

static const cli_option options[] = {
	{ .name = "list", .help = "name the supported architectures", .flag = &list },
	{ .name = "pre",
	  .arg = "NAME",
	  .help = "use llama.cpp's pre-tokenizer NAME instead of identifying it",
	  .text = &pre,
	  .words = CLI_CHOICES },
	{ 0 },
};

static int take_operands(char **operands, int count, ck_error *err)
{
	if (list)
		return count ? ck_fail_usage(err, "--list takes no operands") : 0;
	if (!count)
		return ck_fail_usage(err, "needs a model folder");
	folder = operands[0];
	weights = (const char *const *)operands + 1;
	weight_count = (size_t)count - 1;
	return count;
}

static int list_architectures(ck_model *model, FILE *out, ck_error *err)
{
	(void)model, (void)err;
	const hf_architecture *known;
	for (size_t i = 0; (known = hf_architecture_at(i)); i++)
		(void)fprintf(out, "%s\t%s\t%s\n", known->name, known->type, known->models);
	return 0;
}

/* Another order would make the runner keep most of the model in a temporary file. */
static bool weights_come_in_order(void)
{
	struct stat status;
	if (!weight_count)
		return false;
	int found = strcmp(weights[0], "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(weights[0], &status);
	return found == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static void add_tokenizer(hf_job *job)
{
	hf_tokenizer_request request = {
		.folder = job->folder,
		.config = job->config,
		.wrapper = job->wrapper,
		.architecture = job->architecture->name,
		.rows = job->size[HF_VOCAB],
		.pre = pre,
	};
	hf_check(job, hf_add_tokenizer(ck_model_meta(job->model), &request, job->err));
}

static void run(hf_job *job, hf_step *const *steps)
{
	for (; *steps && !job->failed; steps++)
		(*steps)(job);
}

static void load_weights(hf_job *job)
{
	hf_load_weights(job, weights, weight_count);
}

static void carry_own_settings(hf_job *job)
{
	run(job, job->architecture->steps);
}

static void install_outputs(hf_job *job)
{
	hf_install_outputs(job, weights_come_in_order());
}

static int convert(ck_model *model, ck_error *err)
{
	/* The tokenizer's files take much memory for a moment, so they come before the many tensors of the experts. */
	static hf_step *const steps[] = {
		hf_open_config,      load_weights,
		hf_describe,         hf_carry_sampling,
		hf_carry_sizes,      carry_own_settings,
		hf_carry_pooling,    hf_index_inputs,
		hf_map_embedding,    add_tokenizer,
		hf_map_weights,      install_outputs,
		hf_describe_tensors, NULL,
	};
	struct stat status = { 0 };
	if (list)
		return 0;
	if (strcmp(folder, "-") != 0 && stat(folder, &status) < 0)
		return ck_fail_errno(err, "%s", folder);
	if (!S_ISDIR(status.st_mode))
		return ck_fail(err, "%s: not a folder; give the one that holds config.json, then any other weights",
		               folder);
	hf_job job = { .model = model, .err = err, .folder = folder };
	run(&job, steps);
	ck_buffer_free(&job.outputs);
	ck_arena_free(&job.arena);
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
		"models.",
	.example = "ck-hf Qwen3-8B/ | ck-cast q4_k_m | ck-pack-gguf -o qwen3.gguf\n"
		   "ck-lora --adapter tuned/ base/ | ck-hf base/ - | ck-cast q8_0 | ck-pack-gguf -o tuned.gguf",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS | CLI_OWN_INPUTS,
	.choice = hf_pre_tokenizer_name,
	.take_operands = take_operands,
	.edit = convert,
	.format = "stream",
	.report = list_architectures,
	.report_if = &list,
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
