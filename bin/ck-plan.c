#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "ck/experimental/quantize.h"
#include "cli/report.h"
#include "plan/plan.h"

/* Far past any model, and small enough that sums of sizes cannot overflow. */
#define LARGEST_SIZE ((uint64_t)1 << 62)

static plan work = { .job = { .request = &work.request, .importance = &work.importance },
	             .request = { .dtype = CK_Q8_0 },
	             .spool = -1 };
static const char *size_text, *bits_text;
static uint64_t size;
static double bits;
static ck_buffer imatrix_paths;

static int take_rule(const char *arg, ck_error *err)
{
	return rules_add(&work.request.rules, arg, err);
}

static int take_imatrix(const char *arg, ck_error *err)
{
	if (!*arg)
		return ck_fail(err, "the name is empty");
	ck_put(&imatrix_paths, (const void *)&arg, sizeof arg);
	return ck_buffer_check(&imatrix_paths, err);
}

static int take_types(const char *arg, ck_error *err)
{
	do {
		size_t length = strcspn(arg, ",");
		const char *name = ck_copy(&work.job.arena, arg, length, err);
		ck_dtype dtype;
		if (!name || parse_target(name, &dtype, err) < 0)
			return -1;
		if (!is_block(dtype) && dtype != CK_F16 && dtype != CK_BF16 && dtype != CK_F32)
			return ck_fail(err, "'%s' is not a block type, f16, bf16 or f32", name);
		type_set_add(&work.allowed, dtype);
		arg += length;
	} while (*arg++);
	return 0;
}

static int check_options(char **operands, int count, ck_error *err)
{
	(void)operands, (void)count;
	if (!!size_text + !!bits_text + work.for_curve != 1)
		return ck_fail(err, "needs exactly one of --size, --bits and --curve");
	if (size_text && cli_parse_size(size_text, &size, err) < 0)
		return ck_context(err, "--size");
	if (bits_text && cli_parse_float(bits_text, &bits, err) < 0)
		return ck_context(err, "--bits");
	if (bits_text && !(bits > 0 && bits <= 64))
		return ck_fail(err, "--bits must be above 0, and at most 64");
	for (size_t i = 0; i < work.allowed.count; i++)
		if (!imatrix_paths.size && ck_dtype_needs_importance(work.allowed.types[i]))
			return ck_fail(err, "%s needs --imatrix", ck_dtype_name(work.allowed.types[i]));
	return 0;
}

static int read_importances(ck_model *model, ck_error *err)
{
	for (size_t i = 0; i < imatrix_paths.size / sizeof(char *); i++)
		if (imatrix_read(&work.importance, model, ((const char **)imatrix_paths.data)[i], err) < 0)
			return -1;
	imatrix_average(&work.importance);
	return 0;
}

static int check_input(ck_model *model, ck_error *err)
{
	if (!work.job.architecture)
		return ck_fail(err, "plans are for llama.cpp models, but the input has no general.architecture: "
		                    "convert it with ck-hf first");
	bool has_entry = false;
	for (size_t i = 0; i < work.job.count; i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		if (!ck_tensor_present(tensor)) /* reading it gives the reason */
			return ck_tensor_read(tensor, 0, 0, NULL, err);
		if (work.job.packed.is_kept[i])
			return ck_fail(err,
			               "tensor '%s' is part of a weight that stays packed, which a plan cannot size",
			               ck_tensor_name(tensor));
		has_entry |= work.job.entries[i] != NULL;
	}
	if (imatrix_paths.size && !has_entry)
		return ck_fail(err, "%s: none of its %zu entries is named for a tensor of the input",
		               work.importance.path, imatrix_count(&work.importance));
	return 0;
}

static int check_size(ck_error *err)
{
	uint64_t least = least_size(&work);
	if (bits_text)
		size = work.header_size + (uint64_t)fmin(bits * (double)work.elements / 8, (double)LARGEST_SIZE);
	size = ck_min(size, LARGEST_SIZE);
	if (work.for_curve || size >= least)
		return 0;
	return ck_fail(err,
	               "%s %s cannot be reached: the least possible is %" PRIu64 " bytes (%s), or %.3f bits per weight",
	               bits_text ? "--bits" : "--size", bits_text ? bits_text : size_text, least,
	               cli_size_text(least).text, floor(bits_per_weight(&work, least) * 1000 + 1) / 1000);
}

static void tell(void)
{
	if (!imatrix_paths.size)
		cli_note("without --imatrix, plans are worse: all inputs count alike, and so do all experts");
	if (work.job.unweighted.count)
		cli_warn("the importance matrix has no entry for %zu tensor%s, such as '%s'", work.job.unweighted.count,
		         ck_plural(work.job.unweighted.count), work.job.unweighted.first);
	if (work.stood_in.count)
		cli_note("a stand-in for %zu tensor%s that none of --types suits, such as '%s'", work.stood_in.count,
		         ck_plural(work.stood_in.count), work.stood_in.first);
}

static int report(ck_model *model, FILE *out, ck_error *err)
{
	work.from_pipe = !ck_model_file(model, 0);
	if (read_importances(model, err) < 0 || casting_begin(&work.job, model, err) < 0 ||
	    check_input(model, err) < 0 || list_weights(&work, err) < 0 || check_size(err) < 0 ||
	    measure_weights(&work, err) < 0 || estimate_damage(&work, err) < 0 ||
	    (!work.for_curve && spend(&work, size, err) < 0))
		return -1;
	ck_buffer text = { 0 };
	int status = work.for_curve ? put_curve(&work, cli_is_terminal(out), &text, err) : put_plan(&work, &text, err);
	if (status == 0)
		tell();
	return cli_print_report(out, &text, status, err);
}

static const cli_option options[] = {
	{ .name = "size", .arg = "SIZE", .text = &size_text, .help = "fit the whole GGUF file in SIZE, such as 11.5G" },
	{ .name = "bits", .arg = "N", .text = &bits_text, .help = "fit the tensors in N bits per weight, such as 3.7" },
	{ .name = "curve",
	  .flag = &work.for_curve,
	  .help = "show estimated damage against size, for plans and the stock recipes" },
	{ .name = "imatrix",
	  .arg = "FILE",
	  .take = take_imatrix,
	  .words = CLI_FILES,
	  .help = "the importance matrix that ck-cast will get; several are merged" },
	{ .name = "types",
	  .arg = "TYPE,...",
	  .take = take_types,
	  .words = CLI_DTYPES,
	  .help = "choose only among these types" },
	{ .name = "rule",
	  .arg = "GLOB=TYPE",
	  .take = take_rule,
	  .words = CLI_TENSORS,
	  .help = "fix the type of the tensors that match, as in ck-cast" },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-plan",
	.summary = "choose each tensor's type, for the best model of a given size",
	.description =
		"Quantizes a sample of each weight of a llama.cpp model in each candidate type, and prints the rule file "
		"for ck-cast --best that has the least estimated damage. Give ck-cast the same model and --imatrix, and "
		"the file that ck-pack-gguf writes is never a byte over SIZE. G is 10^9 bytes, and GiB is 2^30.\n\n"
		"Damage is an estimate of the KL divergence from the input model. Comments in the plan give each "
		"tensor's size and error, and the total.\n\n"
		"--curve draws a plot on a terminal. In a pipe, each line has a recipe or 'plan', its bytes, its bits "
		"per weight, its damage, and the damage of a plan of that size.",
	.example =
		"ck-plan --size 11.5G --imatrix im.gguf model.gguf > plan.txt\n"
		"ck-cast --best --imatrix im.gguf --rule-file plan.txt q4_k_m model.gguf | ck-pack-gguf -o out.gguf\n"
		"ck-hf model/ | ck-plan --curve",
	.options = options,
	.traits = CLI_COMPUTES,
	.take_operands = check_options,
	.report = report,
};

int main(int argc, char **argv)
{
	int status = cli_main(argc, argv, &program);
	if (work.spool >= 0)
		close(work.spool);
	casting_free(&work.job);
	imatrix_free(&work.importance);
	rules_free(&work.request.rules);
	ck_buffer_free(&imatrix_paths);
	return status;
}
