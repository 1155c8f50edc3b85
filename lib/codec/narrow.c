/* Integers that are narrower than a byte. */
#include "codec/narrow.h"

#include "base/bytes.h"

typedef struct widened_blob {
	ck_blob blob;
	uint8_t values[256][4]; /* of each stored byte */
} widened_blob;

static int read_widened(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	const widened_blob *self = (widened_blob *)blob;
	size_t per_byte = blob->grain, whole = size / per_byte, rest = size % per_byte, stored = whole + (rest > 0);
	uint8_t *packed = ck_scratch_take(scratch, stored, err), *values = out;
	if (!packed || ck_blob_read(blob->inputs[0], offset / per_byte, stored, packed, scratch, err) < 0)
		return -1;
	for (size_t i = 0; per_byte == 2 && i < whole; i++)
		memcpy(values + 2 * i, self->values[packed[i]], 2);
	for (size_t i = 0; per_byte == 4 && i < whole; i++)
		memcpy(values + 4 * i, self->values[packed[i]], 4);
	memcpy(values + size - rest, self->values[packed[stored - 1]], rest);
	return 0;
}

ck_blob *ck_blob_widened(ck_scope *scope, ck_blob *in, unsigned bits, bool is_signed, uint64_t count, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_widened };
	widened_blob *self = in ? ck_blob_new(scope, sizeof *self, &ops, count, &in, 1, err) : NULL;
	if (!self)
		return NULL;
	self->blob.grain = 8 / bits;
	unsigned sign = is_signed ? 1U << (bits - 1) : 0;
	for (unsigned byte = 0; byte < CK_COUNT(self->values); byte++)
		for (unsigned i = 0; i < self->blob.grain; i++)
			self->values[byte][i] = (uint8_t)(((byte >> i * bits & ((1U << bits) - 1)) ^ sign) - sign);
	return &self->blob;
}
