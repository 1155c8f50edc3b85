/* How a tensor's values are formatted depends on all those shown, so they are saved as they stream by, and printed once
 * the tensor ends. */
#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"
#include "cli/report.h"
#include "dump.h"
#include "os/io.h"

enum { SUMMARY_THRESHOLD = 1000, HELD_BYTES = 1 << 20 };

typedef struct gatherer {
	FILE *out;
	ck_model *model;
	bool all_values;
	ck_dtype *stored_dtypes;
	dump_array array;
} gatherer;

static uint64_t count_shown(const dump_array *array)
{
	uint64_t count = 1;
	for (size_t axis = 0; axis < ck_tensor_rank(array->tensor); axis++)
		count *= dump_elides(array, axis) ? 2 * (uint64_t)EDGE_ITEMS : ck_tensor_shape(array->tensor)[axis];
	return count;
}

/* The first element that is shown, from `element` on. */
static uint64_t next_shown(const dump_array *array, uint64_t element)
{
	uint64_t stride = ck_tensor_elements(array->tensor);
	for (size_t axis = 0; axis < ck_tensor_rank(array->tensor); axis++) {
		const uint64_t size = ck_tensor_shape(array->tensor)[axis];
		stride /= size;
		const uint64_t index = element / stride % size;
		if (dump_elides(array, axis) && index >= EDGE_ITEMS && index < size - EDGE_ITEMS)
			return (element / stride - index + size - EDGE_ITEMS) * stride;
	}
	return element;
}

static int begin_tensor(gatherer *self, size_t index, ck_error *err)
{
	dump_array *array = &self->array;
	array->tensor = ck_model_tensor(self->model, index);
	array->is_half = self->stored_dtypes[index] == CK_F16;
	array->summarized = !self->all_values && ck_tensor_elements(array->tensor) > SUMMARY_THRESHOLD;
	array->count = count_shown(array);
	const uint64_t bytes = array->count * ck_dtype_block_bytes(ck_tensor_dtype(array->tensor));
	if (bytes <= HELD_BYTES) {
		/* glibc ends what it holds with a NUL. Without the b, macOS puts one after each write. */
		array->values = fmemopen(NULL, bytes + 1, "w+b");
		return array->values ? 0 : ck_fail_memory(err);
	}
	int spool = ck_open_spool(err);
	if (spool < 0)
		return -1;
	array->values = fdopen(spool, "w+");
	if (!array->values)
		close(spool);
	return array->values ? 0 : ck_fail_memory(err);
}

static int set_aside(const dump_array *array, uint64_t offset, const char *data, size_t size, ck_error *err)
{
	const size_t width = ck_dtype_block_bytes(ck_tensor_dtype(array->tensor));
	const uint64_t first = offset / width, end = first + size / width;
	if (array->summarized)
		for (uint64_t at = next_shown(array, first); at < end; at = next_shown(array, at + 1))
			fwrite(data + (at - first) * width, width, 1, array->values);
	else if (size)
		fwrite(data, size, 1, array->values);
	return ferror(array->values) ? ck_fail_errno(err, "cannot write a temporary file") : 0;
}

static int end_tensor(gatherer *self, size_t index, ck_error *err)
{
	ck_buffer heading = { 0 };
	ck_put_text(&heading, index ? "\n" : "");
	cli_put_name(&heading, ck_tensor_name(self->array.tensor));
	ck_put_format(&heading, "\t%s\t", ck_dtype_name(self->stored_dtypes[index]));
	cli_put_shape(&heading, self->array.tensor);
	ck_put_text(&heading, "\n");
	if (cli_print_report(self->out, &heading, 0, err) < 0 || dump_print_array(self->out, &self->array, err) < 0)
		return -1;
	fclose(self->array.values);
	self->array.values = NULL;
	return 0;
}

static int take_bytes(void *context, size_t index, uint64_t offset, const void *data, size_t size, ck_error *err)
{
	gatherer *self = context;
	if ((!offset && begin_tensor(self, index, err) < 0) || set_aside(&self->array, offset, data, size, err) < 0)
		return -1;
	return offset + size == ck_tensor_bytes(self->array.tensor) ? end_tensor(self, index, err) : 0;
}

static int widen(gatherer *self, size_t index, ck_error *err)
{
	const ck_tensor *tensor = ck_model_tensor(self->model, index);
	const ck_dtype dtype = self->stored_dtypes[index] = ck_tensor_dtype(tensor);
	if (!ck_tensor_present(tensor))
		return ck_tensor_read(tensor, 0, 0, NULL, err); /* for its message */
	if (dtype == CK_F64 || (ck_dtype_kind_of(dtype) != CK_KIND_FLOAT && ck_dtype_kind_of(dtype) != CK_KIND_BLOCK))
		return 0;
	return ck_model_replace(self->model, index, ck_op_cast(self->model, tensor, CK_F32, err), err);
}

int dump_model(FILE *out, ck_model *model, bool all_values, ck_error *err)
{
	gatherer self = { .out = out, .model = model, .all_values = all_values };
	self.stored_dtypes = calloc(ck_model_count(model) + 1, sizeof *self.stored_dtypes);
	int status = self.stored_dtypes ? 0 : ck_fail_memory(err);
	for (size_t i = 0; status == 0 && i < ck_model_count(model); i++)
		status = widen(&self, i, err);
	if (status == 0)
		status = ck_model_visit(model, take_bytes, &self, err);
	if (self.array.values)
		fclose(self.array.values);
	free(self.stored_dtypes);
	return status;
}
