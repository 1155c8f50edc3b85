#include "list/list.h"

static bool as_json, with_meta, with_stats, unfolded;

static int put_json(ck_buffer *text, ck_model *model, ck_error *err)
{
	ck_put_text(text, "{\"metadata\": {");
	list_metadata(text, ck_model_meta(model), LIST_JSON);
	ck_put_text(text, "}, \"tensors\": [");
	int status = list_tensors(text, model, LIST_JSON, with_stats, false, err);
	ck_put_text(text, "]}\n");
	return status;
}

static int put_tables(ck_buffer *text, ck_model *model, list_style style, ck_error *err)
{
	if (with_meta)
		list_metadata(text, ck_model_meta(model), style);
	if (with_meta && !with_stats)
		return 0;
	ck_put_text(text, with_meta ? "\n" : "");
	return list_tensors(text, model, style, with_stats, style == LIST_TERMINAL && !with_stats && !unfolded, err);
}

static int list(ck_model *model, FILE *out, ck_error *err)
{
	ck_buffer text = { 0 };
	int status = as_json ? put_json(&text, model, err)
	                     : put_tables(&text, model, cli_is_terminal(out) ? LIST_TERMINAL : LIST_TSV, err);
	return cli_print_report(out, &text, status < 0 ? -1 : ck_model_finish(model, err), err);
}

static const cli_option options[] = {
	{ "meta", 0, NULL, "print the metadata instead: key, type and value", .flag = &with_meta },
	{ "stats", 0, NULL, "read the values, and add their statistics and a histogram", .flag = &with_stats },
	{ "all", 0, NULL, "on a terminal, give each tensor its own row", .flag = &unfolded },
	{ "json", 0, NULL, "print JSON, with all of the metadata", .flag = &as_json },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-list",
	.summary = "list the tensors of a checkpoint",
	.description =
		"Prints each tensor's name, dtype, shape and size. On a terminal the columns are aligned, and totals "
		"follow; layers that are alike share a row, as in blk.{0..31}, with the size of one. In a pipe each tensor has "
		"a row, the columns are separated by tabs, without a heading, and numbers are exact.\n\n"
		"--stats adds min, max, mean, std, zeros, nans, infinities, bin_start, bin_width and histogram. All "
		"but the three counts are of the finite values, after dequantizing.",
	.example = "ck-list model.pt\n"
		   "ck-list --meta model.gguf\n"
		   "ck-select --only '*norm*' model.pt | ck-list --stats",
	.options = options,
	.traits = CLI_COMPUTES,
	.report = list,
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
