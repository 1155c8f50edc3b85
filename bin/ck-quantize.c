#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"
#include "ck/experimental/write.h"
#include "cli/cli.h"
#include "format/gguf/gguf.h"
#include "quantize/quantize.h"

static cast_request request = { .dtype = KEEP }; /* without a recipe, a copy */
static imatrix importance;
static casting job = { .request = &request, .importance = &importance };
static type_flags flags = { .output = CK_NO_DTYPE, .embedding = CK_NO_DTYPE };
static pruning cut;
static ck_buffer included, excluded, overrides; /* of char * */
static const char *imatrix_path, *output_path;
static bool keep_split, dry_run;
static ck_arena arena;

static int remember(ck_buffer *list, const char *arg, ck_error *err)
{
	ck_put(list, (const void *)&arg, sizeof arg);
	return ck_buffer_check(list, err);
}

/* NULL after the last. */
static const char *remembered(const ck_buffer *list, size_t index)
{
	return index < list->size / sizeof(char *) ? ((const char *const *)list->data)[index] : NULL;
}

static int take_imatrix(const char *arg, ck_error *err)
{
	(void)err;
	imatrix_path = *arg ? arg : NULL;
	return 0;
}

static int take_included(const char *arg, ck_error *err)
{
	return remember(&included, arg, err);
}

static int take_excluded(const char *arg, ck_error *err)
{
	return remember(&excluded, arg, err);
}

static int take_output_type(const char *arg, ck_error *err)
{
	return parse_ggml_type(arg, &flags.output, err);
}

static int take_embedding_type(const char *arg, ck_error *err)
{
	return parse_ggml_type(arg, &flags.embedding, err);
}

static int take_pattern(const char *arg, ck_error *err)
{
	return add_pattern(&flags, arg, err);
}

static int take_pattern_file(const char *arg, ck_error *err)
{
	return add_pattern_file(&flags, arg, err);
}

static int take_pruned(const char *arg, ck_error *err)
{
	return prune_add(&cut, arg, err);
}

static int take_override(const char *arg, ck_error *err)
{
	return apply_override(NULL, arg, err) < 0 ? -1 : remember(&overrides, arg, err);
}

static int take_buffer_size(const char *arg, ck_error *err)
{
	uint64_t size;
	return cli_parse_uint(arg, &size, err) < 0 || !size ? ck_fail(err, "'%s' is not a number of MiB", arg) : 0;
}

/* A recipe's name or number, or COPY. */
static bool take_type(const char *word)
{
	uint64_t number;
	ck_error ignored;
	request.recipe = recipe_find(word);
	for (size_t i = 0; !request.recipe && recipe_at(i) && cli_parse_uint(word, &number, &ignored) == 0; i++)
		if (recipe_at(i)->file_type == number)
			request.recipe = recipe_at(i);
	if (request.recipe)
		request.dtype = request.recipe->base;
	return request.recipe || strcasecmp(word, "copy") == 0;
}

/* ggml-model-TYPE.gguf, beside the input. */
static const char *default_output(const char *input, ck_error *err)
{
	const char *slash = strrchr(input, '/');
	int folder = slash ? (int)(slash + 1 - input) : 0;
	char *path = ck_print(&arena, err, "%.*sggml-model-%s.gguf", folder, input,
	                      request.recipe ? request.recipe->name : "copy");
	for (char *at = path ? path + folder + strlen("ggml-model-") : NULL; at && *at != '.'; at++)
		*at = (char)toupper((uint8_t)*at);
	return path;
}

static int take_operands(char **operands, int count, ck_error *err)
{
	if (count < 2)
		return ck_fail(err, "needs an input and a TYPE");
	if (included.size && excluded.size)
		return ck_fail(err, "--include-weights and --exclude-weights cannot be used together");
	char *input = operands[0];
	int next = take_type(operands[1]) ? 2 : 3;
	if (next > count || (next == 3 && !take_type(operands[2])))
		return ck_fail(err, "unknown type '%s'", operands[next > count ? 1 : 2]);
	if (count > next + 1)
		return ck_fail(err, "'%s' is one operand too many", operands[next + 1]);
	if (next < count && strcmp(operands[next], "0") != 0 && cli_imply("threads", operands[next], err) < 0)
		return -1;
	output_path = next == 3 ? operands[1] : default_output(input, err);
	if (!output_path || (!dry_run && cli_imply("output", output_path, err) < 0))
		return -1;
	/* cli_main loads the last operand, so the input goes there. */
	operands[0] = operands[count - 1];
	operands[count - 1] = input;
	return count - 1;
}

static bool holds_any(const char *name, const ck_buffer *parts)
{
	for (size_t i = 0; remembered(parts, i); i++)
		if (strstr(name, remembered(parts, i)))
			return true;
	return false;
}

static bool wants_importance(const char *name)
{
	return included.size ? holds_any(name, &included) : !holds_any(name, &excluded);
}

static int read_importance(ck_model *model, ck_error *err)
{
	if (imatrix_path && imatrix_read(&importance, model, imatrix_path, err) < 0)
		return -1;
	imatrix_average(&importance);
	imatrix_filter(&importance, wants_importance);
	return 0;
}

static int apply_overrides(ck_meta *meta, ck_error *err)
{
	for (size_t i = 0; remembered(&overrides, i); i++)
		if (apply_override(meta, remembered(&overrides, i), err) < 0)
			return ck_context(err, "--override-kv");
	return 0;
}

/* The recipes see the overridden settings, but the number of layers as it was before pruning. */
static int plan(ck_model *model, ck_error *err)
{
	if (read_importance(model, err) < 0 || apply_overrides(ck_model_meta(model), err) < 0 ||
	    prune_tensors(&cut, model, err) < 0)
		return -1;
	size_t stored = ck_model_count(model);
	if (casting_begin(&job, model, err) < 0)
		return -1;
	if (cut.former_names && job.count != stored)
		return ck_fail(err, "--prune-layers cannot take packed weights: unpack them with ck-cast first");
	if (!job.architecture)
		return ck_fail(err,
		               "the input has no general.architecture: convert it with ck-hf first, or use ck-cast");
	for (size_t i = 0; i < job.count; i++) {
		if (cut.former_names)
			job.entries[i] = imatrix_find(&importance, cut.former_names[i]);
		if (keep_split)
			job.order[i] = i;
	}
	return request.recipe ? choose_as_llama(&job, &flags, err) : 0;
}

static int refuse_own_input(const ck_model *model, const char *path, ck_error *err)
{
	struct stat output, input;
	for (size_t i = 0; ck_model_file(model, i) && stat(path, &output) == 0; i++)
		if (stat(ck_model_file(model, i), &input) == 0 && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return ck_fail(err, "%s: is both an input and the output", path);
	return 0;
}

static int split_as_input(ck_model *model, ck_error *err)
{
	ck_buffer ends = { 0 };
	int status = find_shards(&job, &ends, err);
	size_t files = ends.size / sizeof(size_t);
	int stem = (int)(strlen(output_path) - (ck_ends_with(output_path, ".gguf") ? strlen(".gguf") : 0));
	const char *first = ck_print(&arena, err, "%.*s-00001-of-%05zu.gguf", stem, output_path, files);
	if (status < 0 || !first || refuse_own_input(model, first, err) < 0 ||
	    ck_model_split_at(model, (const size_t *)ends.data, files, err) < 0)
		status = -1;
	ck_buffer_free(&ends);
	return status;
}

static int quantize(ck_model *model, ck_error *err)
{
	if (plan(model, err) < 0)
		return -1;
	if (dry_run)
		return 0;
	ck_meta *meta = ck_model_meta(model);
	uint64_t file_type = request.recipe ? request.recipe->file_type : copied_file_type(&job);
	if ((keep_split ? split_as_input(model, err) : refuse_own_input(model, output_path, err)) < 0 ||
	    (!flags.allow_requantize && refuse_requantizing(&job, err) < 0) || casting_apply(&job, true, err) < 0)
		return -1;
	/* A tensor that is given ggml's FP8 must be written so. The writer drops this key. */
	if (ck_meta_set_uint(meta, CK_GGUF_KEEP_FP8, CK_VALUE_BOOL, true, err) < 0)
		return -1;
	/* A key moves to the end whenever it is set, so the order of these calls is the order in the file. */
	if (casting_label(meta, file_type, err) < 0 || apply_overrides(meta, err) < 0 ||
	    imatrix_describe(&importance, meta, err) < 0)
		return -1;
	return prune_describe(&cut, meta, job.architecture, err);
}

static int report_sizes(ck_model *model, FILE *out, ck_error *err)
{
	(void)model;
	(void)err;
	print_sizes(&job, out);
	return 0;
}

static const cli_option options[] = {
	{ "allow-requantize", 0, NULL, "allow tensors that are quantized already, which loses quality",
	  .flag = &flags.allow_requantize },
	{ "leave-output-tensor", 0, NULL, "leave output.weight as it is", .flag = &flags.leave_output },
	{ "pure", 0, NULL, "give every weight the recipe's base type", .flag = &request.pure },
	{ "imatrix", 0, "FILE", "quantize with this importance matrix (GGUF or .dat)", .take = take_imatrix,
	  .words = CLI_FILES },
	{ "include-weights", 0, "TEXT", "use only the importances whose names hold TEXT", .take = take_included },
	{ "exclude-weights", 0, "TEXT", "do not use the importances whose names hold TEXT", .take = take_excluded },
	{ "output-tensor-type", 0, "TYPE", "the type of output.weight, or of an embedding that serves as it",
	  .take = take_output_type, .words = CLI_DTYPES },
	{ "token-embedding-type", 0, "TYPE", "the type of the embedding", .take = take_embedding_type,
	  .words = CLI_DTYPES },
	{ "tensor-type", 0, "REGEX=TYPE",
	  "the type of the weights whose names hold a match; the first that matches wins", .take = take_pattern },
	{ "tensor-type-file", 0, "FILE", "take REGEX=TYPE from FILE, apart by spaces or lines",
	  .take = take_pattern_file, .words = CLI_FILES },
	{ "prune-layers", 0, "L0,L1,...", "drop these layers, and number the others anew", .take = take_pruned },
	{ "keep-split", 0, NULL, "write the same shards as the input has", .flag = &keep_split },
	{ "override-kv", 0, "KEY=TYPE:VALUE", "set a metadata key; TYPE is int, float, bool or str",
	  .take = take_override },
	{ "dry-run", 0, NULL, "print each tensor's type and the sizes, and write nothing", .flag = &dry_run },
	{ "max-buffer-size", 0, "MIB", "ignored, as no whole tensor is ever held", .take = take_buffer_size },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-quantize",
	.summary = "quantize a GGUF file, with llama-quantize's command line",
	.operands = "INPUT [OUTPUT] TYPE [THREADS]",
	.description =
		"Takes the arguments of llama.cpp's llama-quantize, and writes the same file. TYPE is a recipe's "
		"name in either case (ck-cast --help lists them), its general.file_type number, or COPY. "
		"OUTPUT is ggml-model-TYPE.gguf beside the input unless given.\n\n"
		"In a pipeline use ck-cast, which has its own flags.",
	.example = "ck-quantize model.gguf model-Q4_K_M.gguf Q4_K_M\n"
		   "ck-quantize --imatrix imatrix.gguf --tensor-type 'attn_(k|v)=q6_k' model.gguf small.gguf IQ3_M 8",
	.options = options,
	.traits = CLI_COMPUTES,
	.take_operands = take_operands,
	.edit = quantize,
	.format = "gguf",
	.report = report_sizes,
	.report_if = &dry_run,
};

int main(int argc, char **argv)
{
	/* To llama-quantize, -1 threads are as many as there are CPUs. */
	int status = cli_main(argc - (argc > 3 && strcmp(argv[argc - 1], "-1") == 0), argv, &program);
	casting_free(&job);
	imatrix_free(&importance);
	type_flags_free(&flags);
	prune_free(&cut);
	ck_buffer_free(&included);
	ck_buffer_free(&excluded);
	ck_buffer_free(&overrides);
	ck_arena_free(&arena);
	return status;
}
