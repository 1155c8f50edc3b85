/* Partitioned variables, which are stored as boxes, each with a row of its own in the index. */
#include "format/tensorflow/bundle.h"

typedef struct assembly {
	ck_blob blob;
	const ck_bundle_slice *slices;
	const uint64_t *shape;
	size_t rank;
} assembly;

/* In TensorFlow's OrderedCode: big-endian, after as many one bits as it has bytes. -1 is the only negative one here. */
static void put_ordered(ck_buffer *key, uint64_t number)
{
	if (number == UINT64_MAX) {
		ck_put_uint(key, 0x7f, 1);
		return;
	}
	unsigned size = 1;
	while (size < 10 && number >> (7 * size - 1))
		size++;
	unsigned marks = 0xffffU << (16 - size) & 0xffff;
	for (unsigned i = 0; i < size; i++) {
		unsigned shift = 8 * (size - 1 - i);
		ck_put_uint(key, (shift < 64 ? number >> shift : 0) | (i < 2 ? marks >> (8 - 8 * i) : 0), 1);
	}
}

void ck_bundle_slice_key(ck_buffer *key, const ck_tensor *tensor, const ck_bundle_slice *slice)
{
	ck_put_uint(key, 0, 1);
	for (const char *c = tensor->name; *c; c++)
		ck_put_uint(key, (uint8_t)*c, (uint8_t)*c == 0xff ? 2 : 1);
	ck_put(key, "\0\1", 2);
	ck_put_uint(key, tensor->rank > 0, 1);
	ck_put_uint(key, tensor->rank, tensor->rank > 0);
	for (size_t axis = 0; axis < tensor->rank; axis++) {
		put_ordered(key, slice->start[axis]);
		put_ordered(key, slice->length[axis]);
	}
}

/* How many elements from `element` on are contiguous in both the tensor and the slice, and where they start in that. */
static uint64_t find_run(const assembly *a, const ck_bundle_slice *slice, uint64_t element, uint64_t *first)
{
	uint64_t stride = 1, run = 1;
	bool whole = true; /* the slice spans all the axes so far */
	*first = 0;
	for (size_t axis = a->rank; axis--; element /= a->shape[axis]) {
		uint64_t at = element % a->shape[axis] - slice->start[axis];
		if (at >= slice->length[axis])
			return 0;
		*first += at * stride;
		stride *= slice->length[axis];
		if (whole)
			run = stride - *first;
		whole &= slice->length[axis] == a->shape[axis];
	}
	return run;
}

static int assembly_read(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const assembly *a = (assembly *)blob;
	for (size_t done = 0, index = 0, misses = 0; done < size; index = (index + 1) % blob->input_count) {
		uint64_t first, run = find_run(a, &a->slices[index], (offset + done) / blob->grain, &first);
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

ck_blob *ck_bundle_assemble(ck_scope *scope, const ck_tensor *tensor, const ck_bundle_slice *slices, size_t count,
                            ck_error *err)
{
	static const ck_blob_ops ops = { .read = assembly_read };
	ck_blob **inputs = ck_alloc(&scope->arena, count, sizeof *inputs, err);
	if (!inputs)
		return NULL;
	uint64_t total = 0;
	for (size_t i = 0; i < count; i++) {
		inputs[i] = slices[i].data;
		total = ck_min(total + slices[i].data->size, UINT64_MAX / 2);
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
	a->slices = slices;
	a->shape = tensor->shape;
	a->rank = tensor->rank;
	return &a->blob;
}
