#include "format/boxes.h"

#include "base/bytes.h"

typedef struct assembly {
	ck_blob blob;
	const ck_box *boxes;
	const uint64_t *shape;
	size_t rank;
} assembly;

/* How many elements from `element` on are contiguous in both the tensor and the box, and where they start in that. */
static uint64_t find_run(const assembly *a, const ck_box *box, uint64_t element, uint64_t *first)
{
	uint64_t stride = 1, run = 1;
	bool whole = true; /* the box spans all the axes so far */
	*first = 0;
	for (size_t axis = a->rank; axis--; element /= a->shape[axis]) {
		uint64_t at = element % a->shape[axis] - box->start[axis];
		if (at >= box->length[axis])
			return 0;
		*first += at * stride;
		stride *= box->length[axis];
		if (whole)
			run = stride - *first;
		whole &= box->length[axis] == a->shape[axis];
	}
	return run;
}

static int assembly_read(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const assembly *a = (assembly *)blob;
	for (size_t done = 0, index = 0, misses = 0; done < size; index = (index + 1) % blob->input_count) {
		uint64_t first, run = find_run(a, &a->boxes[index], (offset + done) / blob->grain, &first);
		misses = run ? 0 : misses + 1;
		if (misses == blob->input_count)
			return ck_fail(err, "its slices overlap, and leave a gap");
		size_t step = ck_min(run * blob->grain, size - done);
		if (step &&
		    ck_blob_read(blob->inputs[index], first * blob->grain, step, (char *)out + done, scratch, err) < 0)
			return -1;
		done += step;
	}
	return 0;
}

ck_blob *ck_boxes_assemble(ck_scope *scope, const ck_tensor *tensor, const ck_box *boxes, size_t count, ck_error *err)
{
	static const ck_blob_ops ops = { .read = assembly_read };
	ck_blob **inputs = ck_alloc(&scope->arena, count, sizeof *inputs, err);
	if (!inputs)
		return NULL;
	uint64_t total = 0;
	for (size_t i = 0; i < count; i++) {
		inputs[i] = boxes[i].data;
		total = ck_min(total + boxes[i].data->size, UINT64_MAX / 2);
	}
	if (total != tensor->bytes) {
		ck_fail(err, "its slices do not add up to its shape %s",
		        ck_shape_text(tensor->rank, tensor->shape).text);
		return NULL;
	}
	assembly *a = ck_blob_new(scope, sizeof *a, &ops, tensor->bytes, inputs, count, err);
	if (!a)
		return NULL;
	a->blob.grain = ck_dtype_block_bytes(tensor->dtype);
	a->boxes = boxes;
	a->shape = tensor->shape;
	a->rank = tensor->rank;
	return &a->blob;
}
