#include "base/bytes.h"
#include "blob/blob.h"

typedef struct swapped_blob {
	ck_blob blob;
	size_t width;
} swapped_blob;

static inline void swap_each(uint8_t *at, size_t size, size_t width)
{
	for (; size >= width; size -= width, at += width)
		ck_store(at, __builtin_bswap64(ck_load(at, width)) >> (64 - 8 * width), width);
}

static int read_swapped(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	if (ck_blob_read(blob->inputs[0], offset, size, out, scratch, err) < 0)
		return -1;
	size_t width = ((swapped_blob *)blob)->width;
	if (width == 2)
		swap_each(out, size, 2);
	else if (width == 4)
		swap_each(out, size, 4);
	else if (width == 8)
		swap_each(out, size, 8);
	return 0;
}

ck_blob *ck_blob_swapped(ck_scope *scope, ck_blob *in, size_t width, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_swapped };
	if (!in || width == 1)
		return in;
	if (width != 2 && width != 4 && width != 8) {
		ck_fail(err, "cannot swap numbers of %zu bytes", width);
		return NULL;
	}
	swapped_blob *swapped = ck_blob_new(scope, sizeof *swapped, &ops, in->size, &in, 1, err);
	if (!swapped)
		return NULL;
	swapped->width = width;
	swapped->blob.grain = ck_lcm(width, in->grain);
	swapped->blob.ordered_inputs = 1;
	return &swapped->blob;
}
