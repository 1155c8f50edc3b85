#include <string.h>

#include "cli/cli.h"
#include "llama/cast/casting.h"
#include "llama/cast/fp8.h"

static cast_request request;
static imatrix importance;
static casting job = { .request = &request, .importance = &importance };
static fp8_request fp8;
static bool sort, names_a_type;

/* Files are read once the command line is known to be sound. Rules keep their order among --rule and --rule-file. */
typedef struct deferred {
	enum { RULE, RULE_FILE, IMATRIX_FILE } kind;
	const char *arg;
} deferred;
static ck_buffer to_read;
static bool has_imatrix;

static int defer(deferred item, ck_error *err)
{
	if (!*item.arg)
		return ck_fail(err, "the name is empty");
	ck_put(&to_read, &item, sizeof item);
	return ck_buffer_check(&to_read, err);
}

static int take_rule(const char *arg, ck_error *err)
{
	rule_list trial = { 0 };
	int status = rules_add(&trial, arg, err);
	rules_free(&trial);
	return status < 0 ? -1 : defer((deferred){ RULE, arg }, err);
}

static int take_rule_file(const char *arg, ck_error *err)
{
	return defer((deferred){ RULE_FILE, arg }, err);
}

static int take_imatrix(const char *arg, ck_error *err)
{
	has_imatrix = true;
	return defer((deferred){ IMATRIX_FILE, arg }, err);
}

static int take_scales(const char *arg, ck_error *err)
{
	return fp8_take_scales(&fp8, arg, err);
}

static int take_type(char **operands, int count, ck_error *err)
{
	if (count < 1)
		return ck_fail(err, "needs a TYPE, such as f16, q8_0 or q4_k_m");
	if (fp8.wanted) {
		/* The weights are scaled before types are chosen, so only the rules are left to apply. */
		request.dtype = KEEP;
		names_a_type = true;
		return ck_dtype_parse(operands[0]) == CK_F8_E4M3 ? 1 : ck_fail(err, "--scales needs the TYPE f8_e4m3");
	}
	request.recipe = recipe_find(operands[0]);
	names_a_type = !request.recipe || ck_dtype_parse(operands[0]) != CK_NO_DTYPE;
	if (names_a_type)
		return parse_target(operands[0], &request.dtype, err) < 0 ? -1 : 1;
	request.dtype = request.recipe->base;
	if (!has_imatrix && recipe_needs_importance(request.recipe, "", request.dtype))
		return ck_fail(err, "%s needs --imatrix", request.recipe->name);
	return 1;
}

/* The recipes, then the types that have none. */
static const char *type_choice(size_t index)
{
	for (size_t i = 0; recipe_at(i); i++)
		if (index-- == 0)
			return recipe_at(i)->name;
	for (size_t i = 0; ck_dtype_at(i) != CK_NO_DTYPE; i++) {
		const char *name = ck_dtype_name(ck_dtype_at(i));
		if (is_target(ck_dtype_at(i)) && !recipe_find(name) && index-- == 0)
			return name;
	}
	return index == 0 ? "keep" : NULL;
}

static int read_files(ck_model *model, ck_error *err)
{
	for (size_t i = 0; i < to_read.size / sizeof(deferred); i++) {
		const deferred *item = (const deferred *)to_read.data + i;
		int status = item->kind == RULE        ? rules_add(&request.rules, item->arg, err)
		             : item->kind == RULE_FILE ? rules_read(&request.rules, item->arg, err)
		                                       : imatrix_read(&importance, model, item->arg, err);
		if (status < 0)
			return -1;
	}
	imatrix_average(&importance);
	return 0;
}

static int check_input(ck_error *err)
{
	if (!job.architecture && !request.pure && !names_a_type)
		return ck_fail(err,
		               "%s is a recipe for llama.cpp models, but the input has no general.architecture: "
		               "convert it with ck-hf first, or give a plain type such as %s",
		               request.recipe->name, ck_dtype_name(request.dtype));
	/* Refuse an importance matrix that names no tensor of this model: it would be ignored in silence. */
	for (size_t i = 0; i < job.count; i++)
		if (job.entries[i])
			return 0;
	if (has_imatrix)
		return ck_fail(err, "%s: none of its %zu entries is named for a tensor of the input", importance.path,
		               imatrix_count(&importance));
	return 0;
}

static int cast(ck_model *model, ck_error *err)
{
	/* Only a GGUF file given by name is put in llama-quantize's order by default. Reordering a stream from a pipe
	 * would spool it to disk. */
	const char *format = ck_model_format(model);
	bool from_gguf = format && strcmp(format, "gguf") == 0 && ck_model_file(model, 0);
	if (read_files(model, err) < 0 ||
	    (fp8.wanted && fp8_scale_weights(&fp8, model, &request.rules, &job.arena, err) < 0) ||
	    casting_begin(&job, model, err) < 0 || check_input(err) < 0 || choose_types(&job, err) < 0)
		return -1;
	bool labelled = job.architecture && request.recipe;
	ck_meta *meta = ck_model_meta(model);
	if (casting_apply(&job, sort || (from_gguf && labelled), err) < 0 ||
	    (labelled && casting_label(meta, request.recipe->file_type, err) < 0))
		return -1;
	report_packed(&fp8.packed);
	if (!labelled && (request.dtype != KEEP || fp8.wanted))
		ck_meta_remove(meta, "general.file_type");
	return imatrix_describe(&importance, meta, err);
}

static const cli_option options[] = {
	{ .name = "rule",
	  .arg = "GLOB=TYPE",
	  .take = take_rule,
	  .words = CLI_TENSORS,
	  .help = "give the tensors that match another type, or 'keep'; the first rule that matches wins" },
	{ .name = "rule-file",
	  .arg = "FILE",
	  .take = take_rule_file,
	  .words = CLI_FILES,
	  .help = "take rules from FILE: one GLOB=TYPE a line, with # for comments" },
	{ .name = "imatrix",
	  .arg = "FILE",
	  .take = take_imatrix,
	  .words = CLI_FILES,
	  .help = "quantize with llama-imatrix's importance matrix (GGUF or .dat); several are merged" },
	{ .name = "pure",
	  .flag = &request.pure,
	  .help = "give every weight TYPE itself, not llama-quantize's mixture" },
	{ .name = "best", .flag = &request.best, .help = "search longer, for a smaller error in the same bytes" },
	{ .name = "scales",
	  .arg = "tensor|row|tile",
	  .take = take_scales,
	  .help = "with f8_e4m3: give each linear layer scales, as vLLM and transformers read them" },
	{ .name = "sort",
	  .flag = &sort,
	  .help = "put any input's tensors in llama-quantize's order; a pipe's may go through a temporary file" },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-cast",
	.summary = "convert, quantize or dequantize tensors",
	.operands = "TYPE [FILE...]",
	.description =
		"A float TYPE applies to every float or quantized tensor. A block TYPE applies to those of two or more "
		"dimensions whose rows are whole blocks, and the others become f32. Integer and bool tensors pass "
		"unchanged. 'keep' changes only what --rule names.\n\n"
		"If the input has a general.architecture, TYPE means what it means to llama-quantize: norms stay as "
		"they are, sensitive tensors get more bits, and from a GGUF file the result is the same file.\n\n"
		" floats    f64 f32 f16 bf16\n"
		" blocks    q8_0 q4_0 q4_1 q5_0 q5_1 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs\n"
		"           iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq3_xxs iq3_s\n"
		"           q1_0 q2_0 tq1_0 tq2_0 mxfp4 nvfp4\n"
		" recipes   q2_k_s q3_k_s q3_k_m q3_k_l q4_k_s q4_k_m q5_k_s q5_k_m\n"
		"           iq2_m iq3_xs iq3_m mxfp4_moe\n"
		" with a q8_0 embedding and head: q2_k_l q3_k_xl q4_k_l q5_k_l q6_k_l\n\n"
		"A packed weight (FP8 with scales, GPTQ, AWQ, bitsandbytes, MLX and others) is unpacked, and "
		"its scales are dropped. Rounding is to nearest even. A "
		"finite value that would become infinite, or a NaN or infinity fed to a quantizer, is an error.",
	.example = "ck-cast bf16 model.pt | ck-pack-safetensors -o half.safetensors\n"
		   "ck-cast q4_k_m model.gguf | ck-pack-gguf -o model-q4_k_m.gguf\n"
		   "ck-cast --dry-run --rule 'token_embd.*=q8_0' q4_k_m model.gguf | ck-list",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS,
	.choice = type_choice,
	.take_operands = take_type,
	.edit = cast,
	.format = "stream",
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	casting_free(&job);
	imatrix_free(&importance);
	rules_free(&request.rules);
	ck_buffer_free(&to_read);
	return status;
}
