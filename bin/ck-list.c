#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cli/report.h"
#include "codec/json.h"

static bool as_json, with_meta;

static void put_json(ck_buffer *out, ck_model *model)
{
	const ck_meta *meta = ck_model_meta(model);
	ck_put_text(out, "{\"metadata\": {");
	for (size_t i = 0; i < ck_meta_count(meta); i++) {
		ck_put_text(out, i ? ",\n  " : "\n  ");
		ck_json_put_string(out, ck_meta_key(meta, i), strlen(ck_meta_key(meta, i)));
		ck_put_text(out, ": ");
		ck_json_put_value(out, ck_meta_value(meta, i));
	}
	ck_put_text(out, "}, \"tensors\": [");
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		ck_put_text(out, i ? ",\n  {\"name\": " : "\n  {\"name\": ");
		ck_json_put_string(out, ck_tensor_name(tensor), strlen(ck_tensor_name(tensor)));
		ck_put_format(out, ", \"dtype\": \"%s\", \"shape\": ", ck_dtype_name(ck_tensor_dtype(tensor)));
		cli_put_shape(out, tensor);
		ck_put_format(out, ", \"bytes\": %" PRIu64 "}", ck_tensor_bytes(tensor));
	}
	ck_put_text(out, "]}\n");
}

static int list(ck_model *model, FILE *out, ck_error *err)
{
	ck_buffer text = { 0 };
	if (ck_model_finish(model, err) < 0)
		return -1;
	if (as_json)
		put_json(&text, model);
	const ck_meta *meta = ck_model_meta(model);
	for (size_t i = 0; !as_json && with_meta && i < ck_meta_count(meta); i++) {
		cli_put_name(&text, ck_meta_key(meta, i));
		ck_put_text(&text, "\t");
		cli_put_type(&text, ck_meta_value(meta, i));
		ck_put_text(&text, "\t");
		cli_put_value(&text, ck_meta_value(meta, i), 0, false);
		ck_put_text(&text, "\n");
	}
	for (size_t i = 0; !as_json && !with_meta && i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		ck_put_printable(&text, ck_tensor_name(tensor), strlen(ck_tensor_name(tensor)));
		ck_put_format(&text, "\t%s\t", ck_dtype_name(ck_tensor_dtype(tensor)));
		cli_put_shape(&text, tensor);
		ck_put_format(&text, "\t%" PRIu64 "\n", ck_tensor_bytes(tensor));
	}
	fputs(ck_buffer_text(&text), out);
	int status = ck_buffer_check(&text, err);
	ck_buffer_free(&text);
	return status;
}

static const cli_program program = {
	.name = "ck-list",
	.summary = "list the tensors of a checkpoint",
	.example = "ck-list model.pt",
	.options =
		(const cli_option[]){
			{ .name = "json", .help = "print JSON, with the metadata", .flag = &as_json },
			{ .name = "meta", .help = "print the metadata, not the tensors", .flag = &with_meta },
			{ 0 } },
	.report = list,
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
