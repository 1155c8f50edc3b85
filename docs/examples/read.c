/* read FILE lists the tensors; read FILE NAME prints one, a row at a time, whatever its dtype. */
#include <ck/ck.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int list(const ck_model *model)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		printf("%s: %s, %" PRIu64 " values\n", ck_tensor_name(tensor), ck_dtype_name(ck_tensor_dtype(tensor)),
		       ck_tensor_elements(tensor));
	}
	return 0;
}

static int print(ck_model *model, const char *name, ck_error *err)
{
	const ck_tensor *tensor = ck_model_find(model, name);
	if (!tensor)
		return ck_fail(err, "there is no tensor '%s'", name);
	uint64_t length = ck_tensor_row_length(tensor);
	float *row = (float *)calloc(length + 1, sizeof *row);
	int status = row ? 0 : ck_fail(err, "out of memory");
	for (uint64_t y = 0; status == 0 && y < ck_tensor_rows(tensor); y++) {
		status = ck_tensor_read_rows_f32(tensor, y, 1, row, err);
		for (uint64_t x = 0; status == 0 && x < length; x++)
			printf("%g%c", row[x], x + 1 < length ? ' ' : '\n');
	}
	free(row);
	return status;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	ck_error err;
	ck_model *model = ck_open(argv[1], &err);
	bool failed = !model || (argc > 2 ? print(model, argv[2], &err) : list(model)) < 0 ||
	              ck_model_finish(model, &err) < 0;
	if (failed)
		fprintf(stderr, "%s\n", err.message);
	ck_model_close(model);
	return failed;
}
