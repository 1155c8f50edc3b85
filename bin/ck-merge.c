#include <string.h>

#include "cli/cli.h"
#include "merge/merge.h"

static merge_request request = { .weights = { .option = "--weights" },
	                         .density = { .option = "--density" },
	                         .lambda = { .option = "--lambda" },
	                         .keep = { .option = "--keep" },
	                         .dtype = CK_NO_DTYPE };
static const char *method_name, *base, *seed, *dtype;
static bool normalize, no_normalize, rescale, no_rescale;

static int take_weights(const char *arg, ck_error *err)
{
	return merge_setting_add(&request.weights, &request.arena, arg, err);
}

static int take_density(const char *arg, ck_error *err)
{
	return merge_setting_add(&request.density, &request.arena, arg, err);
}

static int take_lambda(const char *arg, ck_error *err)
{
	return merge_setting_add(&request.lambda, &request.arena, arg, err);
}

static int take_keep(const char *arg, ck_error *err)
{
	return merge_setting_add_glob(&request.keep, &request.arena, arg, err);
}

static const char *method_choice(size_t index)
{
	return merge_method_at(index) ? merge_method_at(index)->name : NULL;
}

/* mergekit writes _ where ck writes -. */
static int find_method(merge_method *method, ck_error *err)
{
	char name[32];
	snprintf(name, sizeof name, "%s", method_name);
	for (char *underscore; (underscore = strchr(name, '_'));)
		*underscore = '-';
	for (size_t i = 0; merge_method_at(i); i++) {
		*method = *merge_method_at(i);
		if (strcmp(method->name, name) == 0)
			return 0;
	}
	return ck_fail(err, "--method: '%s' is not linear, slerp, task-arithmetic, ties or dare-ties", method_name);
}

static int take_method(merge_method *method, ck_error *err)
{
	if (find_method(method, err) < 0)
		return -1;
	if (method->of_deltas && !base)
		return ck_fail(err, "%s needs --base", method->name);
	if (base && !method->of_deltas && !method->on_sphere)
		return ck_fail(err, "%s takes no --base", method->name);
	if ((normalize && no_normalize) || (rescale && no_rescale))
		return ck_fail(err, "an option is given together with its --no- form");
	if (((normalize || no_normalize) && method->on_sphere) || ((rescale || no_rescale) && !method->drops))
		return ck_fail(err, "%s does not %s", method->name, rescale || no_rescale ? "rescale" : "normalize");
	method->normalizes = normalize || (method->normalizes && !no_normalize);
	method->rescales = rescale || (method->rescales && !no_rescale);
	return 0;
}

static int take_models(char **operands, int count, ck_error *err)
{
	if (take_method(&request.method, err) < 0)
		return -1;
	if (seed && cli_parse_uint(seed, &request.seed, err) < 0)
		return ck_context(err, "--seed");
	request.dtype = dtype ? ck_dtype_parse(dtype) : CK_NO_DTYPE;
	if (dtype && request.dtype != CK_F32 && request.dtype != CK_F16 && request.dtype != CK_BF16)
		return ck_fail(err, "--out-dtype is f32, f16 or bf16; for another type, pipe f32 to ck-cast");
	request.paths = (const char **)ck_alloc(&request.arena, (size_t)count + 1, sizeof *request.paths, err);
	if (!request.paths)
		return -1;
	int piped = 0;
	for (int i = base ? -1 : 0; i < count; i++) {
		const char *path = request.paths[request.inputs++] = i < 0 ? base : operands[i];
		if (strcmp(path, "-") == 0 && piped++)
			return ck_fail(err, "standard input is named twice");
	}
	return merge_request_check(&request, err) < 0 ? -1 : count;
}

static int merge(ck_model *model, ck_error *err)
{
	return merge_models(model, &request, err);
}

static const cli_option options[] = {
	{ "method", 0, "NAME", "linear, slerp, task-arithmetic, ties or dare-ties", .text = &method_name,
	  .required = true, .words = CLI_CHOICES },
	{ "base", 0, "BASE", "the model that the others were tuned from; for slerp, the first model", .text = &base,
	  .words = CLI_FILES },
	{ "weights", 0, "[GLOB=]W,W...", "one for each MODEL (default 1); for slerp, the second is t (default 0.5)",
	  .take = take_weights },
	{ "density", 0, "[GLOB=]D[,D...]", "the share of each difference that ties and dare-ties keep (default 1)",
	  .take = take_density },
	{ "lambda", 0, "[GLOB=]X", "multiply the merged difference by X (default 1)", .take = take_lambda },
	{ "keep", 0, "GLOB", "copy these tensors from the base, or the first model", .take = take_keep,
	  .words = CLI_TENSORS },
	{ "normalize", 0, NULL, "divide by the sum of the weights, as linear and ties do", .flag = &normalize },
	{ "no-normalize", 0, NULL, "do not", .flag = &no_normalize },
	{ "rescale", 0, NULL, "restore each thinned difference's L1 norm, as dare-ties does", .flag = &rescale },
	{ "no-rescale", 0, NULL, "do not", .flag = &no_rescale },
	{ "seed", 0, "N", "choose what dare-ties drops (default 0)", .text = &seed },
	{ "out-dtype", 0, "TYPE", "f32, f16 or bf16, in place of the inputs' dtype", .text = &dtype,
	  .words = CLI_DTYPES },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-merge",
	.summary = "merge or average models",
	.operands = "MODEL...",
	.description =
		"Each MODEL is one checkpoint of any format and dtype, quantized ones too; one may be - for standard "
		"input. All have the same tensor names and shapes. The methods and their defaults are mergekit's, and "
		"the arithmetic is in f32.\n\n"
		" linear           the weighted average\n"
		" slerp            a point on the arc between two models\n"
		" task-arithmetic  BASE plus each model's weighted difference from it\n"
		" ties             the same, of the largest differences that agree in sign\n"
		" dare-ties        the same, of a random share of them\n\n"
		"An option with GLOB= may be repeated. The first glob that matches a tensor wins, and the form without "
		"one serves the rest. Metadata, order and integer tensors are those of BASE, or of the first model.",
	.example = "ck-merge --method linear step-*.pt | ck-pack-safetensors -o average.safetensors\n"
		   "ck-merge --method slerp --weights 0.7,0.3 --weights '*.mlp.*=0.2,0.8' a/ b/ -o merged.cks\n"
		   "ck-merge --method ties --base base/ --density 0.5 code/ math/ | ck-hf base/ - | ck-pack-gguf -o "
		   "merged.gguf",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS | CLI_OWN_INPUTS,
	.choice = method_choice,
	.take_operands = take_models,
	.edit = merge,
	.format = "stream",
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	ck_arena_free(&request.arena);
	return status;
}
