/* Partitioned variables, which are stored as boxes, each with a row of its own in the index. */
#include "format/tensorflow/bundle.h"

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

void ck_bundle_slice_key(ck_buffer *key, const ck_tensor *tensor, const ck_box *slice)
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
