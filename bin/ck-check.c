#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/report.h"

static bool as_json;

typedef struct findings {
	const ck_model *model;
	ck_buffer text;
	size_t checked, bad, empty;
	const char *first_empty;
	uint64_t bytes;
} findings;

static void put_position(ck_buffer *out, const ck_tensor *tensor, uint64_t element)
{
	uint64_t stride = ck_tensor_elements(tensor);
	ck_put_text(out, "[");
	for (size_t axis = 0; axis < ck_tensor_rank(tensor); axis++) {
		stride /= ck_tensor_shape(tensor)[axis];
		ck_put_format(out, "%s%" PRIu64, axis ? ", " : "", element / stride % ck_tensor_shape(tensor)[axis]);
	}
	ck_put_text(out, "]");
}

static void put_problem(ck_buffer *out, const ck_tensor *tensor, const ck_meta *figures)
{
	static const char *const kinds[][3] = {
		{ "nans", "NaN", "NaNs" },
		{ "infinities", "infinity", "infinities" },
		{ "bad_blocks", "block with a non-finite scale", "blocks with a non-finite scale" },
	};
	uint64_t first, count;
	if (!ck_value_uint(ck_meta_get(figures, "first"), &first)) {
		cli_put_value(out, ck_meta_get(figures, "damage"), 0, false);
		return;
	}
	for (size_t i = 0; i < CK_COUNT(kinds); i++)
		if (ck_value_uint(ck_meta_get(figures, kinds[i][0]), &count))
			ck_put_format(out, "%" PRIu64 " %s, ", count, kinds[i][count == 1 ? 1 : 2]);
	ck_put_text(out, "first at ");
	put_position(out, tensor, first);
}

static void put_row(ck_buffer *out, const ck_tensor *tensor, const ck_meta *figures)
{
	cli_put_name(out, ck_tensor_name(tensor));
	ck_put_text(out, "\t");
	cli_put_name(out, ck_tensor_origin(tensor));
	ck_put_text(out, "\t");
	put_problem(out, tensor, figures);
	ck_put_text(out, "\n");
}

static void put_object(ck_buffer *out, const ck_tensor *tensor, const ck_meta *figures)
{
	static const char *const keys[] = { "damage", "nans", "infinities", "bad_blocks", "first" };
	ck_put_text(out, out->size ? ",\n  {\"name\": " : "\n  {\"name\": ");
	cli_put_json_name(out, ck_tensor_name(tensor));
	ck_put_text(out, ", \"file\": ");
	cli_put_json_name(out, ck_tensor_origin(tensor));
	ck_put_text(out, ", ");
	cli_put_json_figures(out, figures, keys, CK_COUNT(keys));
	ck_put_text(out, "}");
}

static int take_faults(void *context, size_t index, const ck_meta *figures, ck_error *err)
{
	findings *found = context;
	const ck_tensor *tensor = ck_model_tensor(found->model, index);
	found->checked++;
	if (!ck_tensor_elements(tensor) && !found->empty++)
		found->first_empty = ck_tensor_name(tensor);
	found->bytes += ck_tensor_bytes(tensor);
	if (!ck_meta_count(figures))
		return 0;
	found->bad++;
	(as_json ? put_object : put_row)(&found->text, tensor, figures);
	return ck_buffer_check(&found->text, err);
}

static void give_verdict(const findings *found)
{
	const size_t absent = cli_count_absent(found->model);
	if (found->empty && !found->bad)
		cli_note("%zu tensor%s no elements, such as '%s'", found->empty, found->empty == 1 ? " has" : "s have",
		         found->first_empty);
	if (found->bad)
		cli_warn("%zu of %zu tensor%s %s bad", found->bad, found->checked, ck_plural(found->checked),
		         found->bad == 1 ? "is" : "are");
	else if (absent)
		cli_warn("ok, but %zu of %zu tensor%s had no data to check", absent, absent + found->checked,
		         ck_plural(absent + found->checked));
	else
		cli_note("ok: %zu tensor%s, %s", found->checked, ck_plural(found->checked),
		         cli_size_text(found->bytes).text);
}

static int check(ck_model *model, FILE *out, ck_error *err)
{
	findings found = { .model = model };
	ck_buffer text = { 0 };
	int status = ck_model_check(model, take_faults, &found, err);
	if (as_json)
		ck_put_format(&text, "{\"checked\": %zu, \"bad\": [%s]}\n", found.checked, ck_buffer_text(&found.text));
	else if (cli_is_terminal(out))
		cli_put_aligned(&text, &found.text, "lll");
	else
		ck_put_text(&text, ck_buffer_text(&found.text));
	ck_buffer_free(&found.text);
	if (cli_print_report(out, &text, status, err) < 0)
		return -1;
	if (fflush(out) == 0) /* else the failure to write is the one message */
		give_verdict(&found);
	return found.bad > 0;
}

static const cli_option options[] = {
	{ "json", 0, NULL, "print JSON", .flag = &as_json },
	{ 0 },
};

static const cli_program program = {
	.name = "ck-check",
	.summary = "verify a checkpoint",
	.description =
		"Reads every tensor. Checks the file's structure, any shard index, every checksum over the tensors, "
		"and that no value, and no scale of a quantized block, is a NaN or an infinity.\n\n"
		"Prints the name, file and problem of each bad tensor, and exits 1 if there is any. Of a training "
		"checkpoint it reads only state_dict, unless --key . asks for all of it.",
	.example = "ck-check model.pt\n"
		   "ck-check hf-model/\n"
		   "ck-check --key . training.ckpt",
	.options = options,
	.traits = CLI_COMPUTES | CLI_VERIFIES,
	.report = check,
};

int main(int argc, char **argv)
{
	return cli_main(argc, argv, &program);
}
