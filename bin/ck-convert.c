#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "convert/pipeline.h"
#include "convert/source.h"
#include "llama/cast/recipe.h"
#include "llama/cast/rules.h"
#include "os/io.h"

/* The comment in a plan that names the recipe to label the model with. */
#define RECIPE_COMMENT "# nearest recipe: "

static const char *source_path, *adapter_path, *imatrix, *size;
static bool only_print, force, no_projector;
static const char *types[MOST_TYPES];
static size_t type_count;
static const char *output_file, *output_folder = "", *packer = "gguf";

static ck_arena arena;
static source model, adapter;
static pipeline planning, conversion;
static ck_buffer failure;
static char plan_path[32], plan_recipe[32], threads[24];

static bool is_quantized(const char *type)
{
	const recipe *known = recipe_find(type);
	return is_block(known ? known->base : ck_dtype_parse(type));
}

static int take_type(const char *word, ck_error *err)
{
	ck_dtype dtype = CK_NO_DTYPE;
	const recipe *known = recipe_find(word);
	if (!known && parse_target(word, &dtype, err) < 0)
		return -1;
	if (!known && !is_target(dtype))
		return ck_fail(err, "to keep the types, give no TYPE");
	const char *type = known ? known->name : ck_dtype_name(dtype);
	for (size_t i = 0; i < type_count; i++)
		if (strcmp(types[i], type) == 0)
			return 0;
	if (type_count == MOST_TYPES)
		return ck_fail(err, "takes at most %d types", MOST_TYPES);
	types[type_count++] = type;
	return 0;
}

static const char *type_choice(size_t index)
{
	return recipe_at(index) ? recipe_at(index)->name : NULL;
}

static int take_output(const char *path, ck_error *err)
{
	struct stat status;
	if (ck_ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode))) {
		output_folder = ck_print(&arena, err, "%s%s", path, ck_ends_with(path, "/") ? "" : "/");
		return output_folder ? 0 : -1;
	}
	if (!(packer = cli_packer_for(path)))
		return ck_fail(err, "-o %s: needs a folder, or a name ending in .gguf, .safetensors, .pt, .npz or .fdl",
		               path);
	if (type_count > 1)
		return ck_fail(err, "with several types, -o must name a folder");
	const char *slash = strrchr(path, '/');
	output_file = path;
	output_folder = ck_copy(&arena, path, slash ? (size_t)(slash + 1 - path) : 0, err);
	return output_folder ? 0 : -1;
}

static int take_operands(char **operands, int count, ck_error *err)
{
	uint64_t bytes;
	bool quantizes = size != NULL;
	if (!count)
		return ck_fail(err, "needs a SOURCE: a folder, a checkpoint or hf://ORG/NAME");
	source_path = operands[0];
	for (int i = 1; i < count; i++) {
		if (take_type(operands[i], err) < 0)
			return -1;
		quantizes |= is_quantized(operands[i]);
	}
	if (cli_given.output && take_output(cli_given.output, err) < 0)
		return -1;
	cli_given.output = NULL; /* it is the packers' to write */
	if (size && cli_parse_size(size, &bytes, err) < 0)
		return ck_context(err, "--size");
	if (size && (type_count || strcmp(packer, "gguf") != 0))
		return ck_fail(err,
		               "--size makes one GGUF file and chooses its types, so it takes no TYPE or other format");
	if (imatrix && !quantizes)
		return ck_fail(err, "--imatrix needs --size, or a quantized TYPE such as q4_k_m");
	snprintf(threads, sizeof threads, "%" PRIu64, cli_given.threads);
	return count;
}

static stage *add_program(pipeline *line, const stage *input, const char *program)
{
	stage *added = add_stage(line, input, program);
	if (cli_given.quiet)
		add_word(added, "-q");
	if (cli_given.threads && !ck_starts_with(program, "ck-pack-") && strcmp(program, "ck-extract") != 0)
		add_option(added, "-j", threads);
	return added;
}

/* Ends a stage's words: one that no other feeds reads the source. */
static const stage *add_input(stage *to)
{
	if (to->input)
		return to;
	add_option(to, "--key", cli_given.key);
	add_option(to, "--untyped", cli_given.untyped == CK_NO_DTYPE ? NULL : ck_dtype_name(cli_given.untyped));
	if (cli_given.verify)
		add_word(to, "--verify");
	if (cli_given.onnx_constants)
		add_word(to, "--onnx-constants");
	add_word(to, model.path);
	return to;
}

/* This and the next return the stage to read from, which is NULL for the source itself. */
static const stage *add_merge(pipeline *line)
{
	if (!adapter_path)
		return NULL;
	stage *merge = add_program(line, NULL, "ck-lora");
	add_option(merge, "--adapter", adapter.path);
	return add_input(merge);
}

static bool is_for_llama(void)
{
	return model.kind == SOURCE_HF_FOLDER && strcmp(packer, "gguf") == 0;
}

static const stage *add_translation(pipeline *line, const stage *input, const char *flag)
{
	if (!is_for_llama())
		return input;
	stage *hf = add_program(line, input, "ck-hf");
	if (flag)
		add_word(hf, flag);
	if (input)
		add_option(hf, model.path, "-");
	return add_input(hf);
}

/* Several types share one reader. ck-cast sorts a GGUF file as llama-quantize does, but not a pipe, so this one must.
 */
static const stage *add_shared_reader(pipeline *line)
{
	stage *reader = add_program(line, NULL, model.kind == SOURCE_GGUF ? "ck-cast" : "ck-extract");
	if (model.kind == SOURCE_GGUF)
		add_option(reader, "--sort", "keep");
	return add_input(reader);
}

static const stage *add_cast(const stage *input, const char *type)
{
	stage *cast = add_program(&conversion, input, "ck-cast");
	add_option(cast, "--imatrix", type == plan_recipe || is_quantized(type) ? imatrix : NULL);
	if (type == plan_recipe) {
		add_word(cast, "--best");
		add_option(cast, "--rule-file", plan_path);
		cast->shown[cast->count - 1] = "<(printf '%s\\n' \"$plan\")";
		cast->shown[cast->count] = "\"$(printf '%s\\n' \"$plan\" | sed -n 's/^" RECIPE_COMMENT "//p')\"";
	}
	add_word(cast, type);
	return add_input(cast);
}

static bool exists(const char *path)
{
	struct stat status;
	return lstat(path, &status) == 0;
}

static int add_packer(const stage *input, const char *path, ck_error *err)
{
	const char *program = ck_print(&arena, err, "ck-pack-%s", packer);
	if (!program)
		return -1;
	stage *pack = add_program(&conversion, input, program);
	add_input(pack);
	add_option(pack, "-o", path);
	pack->creates = exists(path) ? NULL : path;
	if (pack->creates || force || path == output_file)
		return 0;
	if (!only_print)
		return ck_fail(err, "%s: is there already; --force replaces it, and -o names another", path);
	cli_warn("%s: is there already, so a run would need --force", path);
	return 0;
}

/* PREFIXNAME[-ADAPTER][-LABEL].gguf, in the output's folder. */
static const char *hub_name(const char *prefix, const char *label, ck_error *err)
{
	char *path = ck_print(&arena, err, "%s%s%s%s%s%s%s.gguf", output_folder, prefix, model.name,
	                      adapter_path ? "-" : "", adapter_path ? adapter.name : "", *label ? "-" : "", label);
	for (size_t i = 0; path && label != size && label[i]; i++)
		path[strlen(path) - strlen(".gguf") - strlen(label) + i] = (char)toupper((uint8_t)label[i]);
	return path;
}

static int add_output(const stage *input, const char *type, ck_error *err)
{
	const char *path = output_file ? output_file : hub_name("", size ? size : type ? type : "", err);
	return path ? add_packer(type ? add_cast(input, type) : input, path, err) : -1;
}

/* Only ck-hf can tell whether there is a projector, so it is asked for a dry run. */
static int add_projector(const stage *input, ck_buffer *remark, ck_error *err)
{
	static pipeline trial;
	stage *hf = add_stage(&trial, NULL, "ck-hf");
	add_option(hf, "--mmproj", "--dry-run");
	add_option(hf, "-qo", "/dev/null");
	add_input(hf);
	const int status = run_pipeline(&trial, -1, &failure, err);
	if (status > 0 && !strstr(ck_buffer_text(&failure), "no projector is known"))
		ck_put_format(remark, "no projector is written, because of %s", ck_buffer_text(&failure));
	failure.size = 0;
	if (status)
		return status < 0 ? -1 : 0;
	const char *path = hub_name("mmproj-", "f16", err);
	if (!path)
		return -1;
	if (force || !exists(path))
		return add_packer(add_cast(add_translation(&conversion, input, "--mmproj"), "f16"), path, err);
	ck_put_format(remark, "%s: is there already, and is kept; --force replaces it", path);
	return 0;
}

/* `remark` gets what to say once the job is done. */
static int choose_stages(ck_buffer *remark, ck_error *err)
{
	if (size) {
		stage *plan = add_program(&planning, add_translation(&planning, add_merge(&planning), NULL), "ck-plan");
		add_option(plan, "--size", size);
		add_option(plan, "--imatrix", imatrix);
		add_input(plan);
		types[type_count++] = plan_recipe;
	}
	const stage *merged = add_merge(&conversion), *shared = add_translation(&conversion, merged, NULL);
	if (!shared && type_count > 1)
		shared = add_shared_reader(&conversion);
	for (size_t i = 0; i == 0 || i < type_count; i++)
		if (add_output(shared, types[i], err) < 0)
			return -1;
	return is_for_llama() && !no_projector ? add_projector(merged, remark, err) : 0;
}

static int examine_inputs(ck_error *err)
{
	if (examine_source(&model, source_path, &arena, err) < 0 ||
	    (adapter_path && examine_source(&adapter, adapter_path, &arena, err) < 0))
		return -1;
	if (size && model.kind == SOURCE_PIPE)
		return ck_fail_usage(err, "%s: cannot be read twice, as --size needs", source_path);
	if (!output_file && !*model.name)
		return ck_fail_usage(err, "%s: has no name to give the output, so -o FILE is needed", source_path);
	if (!output_file && model.kind == SOURCE_GGUF && !type_count && !size && !adapter_path)
		return ck_fail_usage(err, "%s: is a GGUF file already; give a TYPE, such as q4_k_m", source_path);
	return 0;
}

static int print_job(FILE *out, ck_error *err)
{
	ck_buffer text = { 0 };
	if (size) {
		ck_put_text(&text, "plan=$(");
		put_pipeline(&text, &planning);
		ck_put_text(&text, ") && ");
	}
	put_pipeline(&text, &conversion);
	if (only_print)
		fprintf(out, "%s\n", ck_buffer_text(&text));
	else if (!cli_given.quiet)
		cli_relay(ck_buffer_text(&text));
	const int status = ck_buffer_check(&text, err);
	ck_buffer_free(&text);
	if (model.kind == SOURCE_OTHER && strcmp(packer, "gguf") == 0)
		cli_note(
			"%s: tensors keep their names; for a model that llama.cpp runs, give a folder with config.json",
			source_path);
	if (size)
		cli_note(
			"--size reads the source to plan and again to convert, so parts of it, or all, are read twice");
	return status;
}

/* The plan waits in a file without a name, which ck-cast inherits. */
static int make_plan(int fd, ck_error *err)
{
	char head[512] = { 0 };
	const int status = run_pipeline(&planning, fd, &failure, err);
	if (status)
		return status;
	if (ck_read_upto(fd, 0, head, sizeof head - 1, err) < 0)
		return ck_context(err, "the plan");
	const char *comment = strstr(head, RECIPE_COMMENT);
	if (!comment || sscanf(comment, RECIPE_COMMENT "%31s", plan_recipe) != 1)
		return ck_fail(err, "ck-plan named no recipe; is it of the same version?");
	if (lseek(fd, 0, SEEK_SET) < 0 || fcntl(fd, F_SETFD, 0) < 0)
		return ck_fail_errno(err, "the plan");
	snprintf(plan_path, sizeof plan_path, "/dev/fd/%d", fd);
	return 0;
}

static int run_job(ck_error *err)
{
	/* Planning may take long, and the packers start only after it. */
	if (*output_folder && access(output_folder, W_OK) < 0)
		return ck_fail_errno(err, "%s", output_folder);
	const int plan = size ? ck_open_spool(err) : -1;
	int status = !size ? 0 : plan < 0 ? -1 : make_plan(plan, err);
	if (status == 0)
		status = run_pipeline(&conversion, -1, &failure, err);
	if (plan >= 0)
		close(plan);
	if (status > 0)
		cli_relay(ck_buffer_text(&failure));
	return status;
}

static int convert(ck_model *unused, FILE *out, ck_error *err)
{
	(void)unused;
	ck_buffer remark = { 0 };
	const bool failed = examine_inputs(err) < 0 || choose_stages(&remark, err) < 0 || print_job(out, err) < 0;
	const int status = failed ? -1 : only_print ? 0 : run_job(err);
	if (status == 0 && remark.size)
		cli_warn("%s", ck_buffer_text(&remark));
	ck_buffer_free(&remark);
	return status;
}

static const cli_option options[] = {
	{ .name = "imatrix",
	  .arg = "FILE",
	  .text = &imatrix,
	  .words = CLI_FILES,
	  .help = "quantize with this importance matrix" },
	{ .name = "size",
	  .arg = "SIZE",
	  .text = &size,
	  .help = "make the best model that fits in SIZE, such as 11.5G" },
	{ .name = "adapter",
	  .arg = "PATH",
	  .text = &adapter_path,
	  .words = CLI_FILES,
	  .help = "merge this LoRA adapter first" },
	{ .name = "no-mmproj", .flag = &no_projector, .help = "write no vision or audio projector" },
	{ .name = "force", .letter = 'f', .flag = &force, .help = "replace files that have the usual names" },
	{ .name = "dry-run", .letter = 'n', .flag = &only_print, .help = "only print the pipeline" },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-convert",
	.summary = "make a runnable model from a hub name, a folder or a checkpoint",
	.operands = "SOURCE [TYPE...]",
	.description =
		"Chooses a pipeline of the other programs, prints it, and runs it. SOURCE is a Hugging Face folder, "
		"hf://ORG/NAME, or any checkpoint. Each TYPE is one of ck-cast's, such as q4_k_m or bf16, and all "
		"share one read of the source. With no TYPE, tensors keep theirs.\n\n"
		"The outputs are NAME-Q4_K_M.gguf and so on, and mmproj-NAME-F16.gguf if the model has a projector. "
		"-o names a folder for them, or else one file, whose suffix picks the format: .gguf, .safetensors, "
		".pt, .npz or .fdl. Without --force, only a file that -o names is replaced.",
	.example = "ck-convert hf://HuggingFaceTB/SmolLM2-135M-Instruct q4_k_m\n"
		   "ck-convert --imatrix imatrix.gguf -o release/ Qwen3-8B/ q8_0 q4_k_m iq3_m\n"
		   "ck-convert model.pt bf16 -o model.safetensors",
	.options = options,
	.traits = CLI_COMPUTES | CLI_OWN_INPUTS | CLI_DRIVES,
	.choice = type_choice,
	.take_operands = take_operands,
	.report = convert,
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	ck_buffer_free(&failure);
	ck_arena_free(&arena);
	return status;
}
