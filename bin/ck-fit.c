#include <string.h>

#include "fit/report.h"

static const char *template_path, *report_path;
static bool partial, as_json;
static const ck_fit *fit;

static int check_usage(char **operands, int count, ck_error *err)
{
	bool reads_standard_input = count == 0;
	for (int i = 0; i < count; i++)
		reads_standard_input |= strcmp(operands[i], "-") == 0;
	if (reads_standard_input && strcmp(template_path, "-") == 0)
		return ck_fail(err, "the template and the input cannot both be standard input");
	if (report_path && strcmp(report_path, "-") == 0)
		return ck_fail(err, "--report needs a file; --json prints the report in place of the stream");
	return 0;
}

/* A dry run in gives a dry run out. Otherwise the template must supply what the input lacks. */
static int check_kept_values(ck_model *model, bool has_data, ck_error *err)
{
	const char *name;
	for (size_t i = 0; has_data && (name = ck_fit_name(fit, CK_FIT_MISSING, i)); i++)
		if (!ck_tensor_present(ck_model_find(model, name)))
			return ck_fail(err, "%s: has no values for --partial to keep, and the input lacks '%s'",
			               template_path, name);
	return has_data ? 0 : ck_model_drop_data(model, err);
}

/* The output is the template with new values, so it is the template's settings and file type that describe it. */
static int take_metadata(ck_meta *to, const ck_meta *from, ck_error *err)
{
	while (ck_meta_count(to))
		ck_meta_remove(to, ck_meta_key(to, 0));
	for (size_t i = 0; i < ck_meta_count(from); i++)
		if (ck_meta_set(to, ck_meta_key(from, i), ck_meta_value(from, i), err) < 0)
			return -1;
	return 0;
}

static int fit_model(ck_model *model, ck_error *err)
{
	ck_model *wanted = cli_open_beside(model, template_path, err);
	if (wanted && !ck_model_count(wanted))
		return ck_fail(err, "%s: has no tensors", template_path);
	fit = wanted ? ck_fit_compare(model, wanted, err) : NULL;
	if (!fit || (report_path && report_save(fit, report_path, err) < 0))
		return -1;
	if (as_json)
		return 0;
	bool has_data = false;
	for (size_t i = 0; i < ck_model_count(model); i++)
		has_data |= ck_tensor_present(ck_model_tensor(model, i));
	if (ck_fit_apply(fit, partial, err) < 0 || check_kept_values(model, has_data, err) < 0)
		return -1;
	report_as_notes(fit);
	return take_metadata(ck_model_meta(model), ck_model_meta(wanted), err);
}

static int print_report(ck_model *model, FILE *out, ck_error *err)
{
	ck_buffer json = { 0 };
	report_as_json(fit, &json);
	int status = ck_buffer_check(&json, err) < 0 ? -1 : ck_model_finish(model, err);
	if (status == 0)
		fputs(ck_buffer_text(&json), out);
	ck_buffer_free(&json);
	if (status < 0 || ck_fit_apply(fit, partial, err) == 0)
		return status;
	cli_warn("%s", err->message);
	return 1;
}

static const cli_option options[] = {
	{ "to", 0, "TEMPLATE", "any checkpoint, or a saved --dry-run stream", .text = &template_path, .required = true,
	  .words = CLI_FILES },
	{ "partial", 0, NULL, "keep the template's values for the tensors that the input lacks", .flag = &partial },
	{ "json", 0, NULL, "print the whole report, in place of the stream", .flag = &as_json },
	{ "report", 0, "FILE", "write that report to FILE as well, even if the input does not fit",
	  .text = &report_path, .words = CLI_FILES },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-fit",
	.summary = "load weights into a model's expected names and shapes",
	.description =
		"Writes the template's metadata and tensors, in its order and dtypes, with the input's values. "
		"Standard error tells what was loaded, missing and unexpected, and suggests near misses.\n\n"
		"Unexpected tensors are left out. A missing one is an error, unless --partial is given. A different "
		"shape is always an error, and so is a dtype that does not convert: an integer fits only a wider "
		"integer. To load a backbone under a head of another size, drop the old head with ck-select first.",
	.example =
		"ck-rename --strip module. trained.pt | ck-fit --to model.safetensors | ck-pack-safetensors -o out.safetensors\n"
		"ck-fit --to classifier.pt --partial --json backbone.pt",
	.options = options,
	.traits = CLI_COMPUTES | CLI_PARTS,
	.take_operands = check_usage,
	.edit = fit_model,
	.format = "stream",
	.report = print_report,
	.report_if = &as_json,
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
