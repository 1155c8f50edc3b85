#include <string.h>
#include <strings.h>

#include "cli/cli.h"
#include "llama/cast/casting.h"

static cast_request request;
static casting job = { .request = &request };

static bool is_target(ck_dtype dtype)
{
	return (is_block(dtype) || ck_dtype_kind_of(dtype) == CK_KIND_FLOAT) && ck_dtype_can_cast(CK_F32, dtype);
}

static int parse_type(const char *name, ck_dtype *dtype, ck_error *err)
{
	*dtype = ck_dtype_parse(name);
	if (is_target(*dtype) || strcasecmp(name, "keep") == 0)
		return 0;
	if (is_block(*dtype))
		return ck_fail_usage(err, "ck reads %s, but cannot quantize to it", name);
	if (*dtype != CK_NO_DTYPE)
		return ck_fail_usage(err, "cannot cast to %s, only to float and block types", name);
	if (recipe_find(name))
		return ck_fail_usage(err, "%s is a recipe for a whole model; a rule takes a type, such as %s", name,
		                     ck_dtype_name(recipe_find(name)->base));
	return ck_fail_usage(err, "unknown type '%s'", name);
}

static int take_rule(const char *arg, ck_error *err)
{
	const char *equals = strrchr(arg, '=');
	if (!equals || equals == arg)
		return ck_fail_usage(err, "'%s' is not GLOB=TYPE", arg);
	rule added = { .glob = ck_copy(&job.arena, arg, (size_t)(equals - arg), err) };
	if (!added.glob || parse_type(equals + 1, &added.dtype, err) < 0)
		return -1;
	ck_put(&request.rules, &added, sizeof added);
	return ck_buffer_check(&request.rules, err);
}

static int take_type(char **operands, int count, ck_error *err)
{
	if (count < 1)
		return ck_fail_usage(err, "needs a TYPE, such as f16, q8_0 or q4_k_m");
	request.type_name = operands[0];
	request.recipe = recipe_find(operands[0]);
	if (!request.recipe)
		return parse_type(operands[0], &request.dtype, err) < 0 ? -1 : 1;
	if (request.recipe->needs_imatrix && !request.imatrix_path)
		return ck_fail_usage(err, "%s needs --imatrix", request.recipe->name);
	request.dtype = request.recipe->base;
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

static int cast(ck_model *model, ck_error *err)
{
	job.model = model;
	return cast_model(&job, err);
}

static const cli_option options[] = {
	{ .name = "rule",
	  .arg = "GLOB=TYPE",
	  .take = take_rule,
	  .words = CLI_TENSORS,
	  .help = "give the tensors that match another type, or 'keep'; the first rule that matches wins" },
	{ .name = "imatrix",
	  .arg = "FILE",
	  .text = &request.imatrix_path,
	  .words = CLI_FILES,
	  .help = "quantize with llama-imatrix's importance matrix (GGUF or .dat)" },
	{ .name = "pure",
	  .flag = &request.pure,
	  .help = "give every weight TYPE itself, not llama-quantize's mixture" },
	{ .name = "sort",
	  .flag = &request.sort,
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
		"they "
		"are, sensitive tensors get more bits, and from a GGUF file the result is the same file.\n\n"
		" floats   f64 f32 f16 bf16\n"
		" blocks   q8_0 q4_0 q4_1 q5_0 q5_1 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4\n"
		" recipes  q2_k_s q3_k_s q3_k_m q3_k_l q4_k_s q4_k_m q5_k_s q5_k_m mxfp4_moe\n\n"
		"An FP8 weight is multiplied by its scale, which is then dropped. Rounding is to nearest even. A "
		"finite "
		"value that would become infinite, or a NaN or infinity fed to a quantizer, is an error.",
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
	ck_buffer_free(&request.rules);
	return status;
}
