#include "codec/expand.h"

#include <zlib.h>

typedef struct output {
	uint8_t *data;
	size_t size, capacity;
} output;

int64_t ck_expand_zlib(ck_cursor in, uint8_t *out, size_t capacity)
{
	uLongf size = capacity;
	return uncompress(out, &size, in.at, in.left) == Z_OK ? (int64_t)size : -1;
}

static bool put_literal(output *out, ck_cursor *in, uint64_t size)
{
	const uint8_t *bytes = ck_take(in, size);
	if (!bytes || size > out->capacity - out->size)
		return false;
	memcpy(out->data + out->size, bytes, size);
	out->size += size;
	return true;
}

static bool put_match(output *out, uint64_t distance, uint64_t size)
{
	if (!distance || distance > out->size || size > out->capacity - out->size)
		return false;
	/* A match may run into its own output. */
	for (uint8_t *at = out->data + out->size, *end = at + size; at < end; at++)
		*at = *(at - distance);
	out->size += size;
	return true;
}

static bool step_lzf(ck_cursor *in, output *out)
{
	uint64_t control = ck_take_uint(in, 1), size = control >> 5;
	if (!size)
		return put_literal(out, in, control + 1);
	if (size == 7)
		size += ck_take_uint(in, 1);
	return put_match(out, ((control & 31) << 8 | ck_take_uint(in, 1)) + 1, size + 2);
}

static bool step_snappy(ck_cursor *in, output *out)
{
	uint64_t tag = ck_take_uint(in, 1), size = tag >> 2;
	switch (tag & 3) {
	case 0:
		return put_literal(out, in, (size < 60 ? size : ck_take_uint(in, size - 59)) + 1);
	case 1:
		return put_match(out, tag >> 5 << 8 | ck_take_uint(in, 1), (size & 7) + 4);
	default:
		return put_match(out, ck_take_uint(in, tag & 1 ? 4 : 2), size + 1);
	}
}

static inline int64_t expand(bool (*step)(ck_cursor *, output *), ck_cursor in, output out)
{
	while (in.left)
		if (!step(&in, &out) || in.overrun)
			return -1;
	return (int64_t)out.size;
}

int64_t ck_expand_lzf(ck_cursor in, uint8_t *out, size_t capacity)
{
	return expand(step_lzf, in, (output){ out, 0, capacity });
}

int64_t ck_expand_snappy(ck_cursor in, uint8_t *out, size_t capacity)
{
	return expand(step_snappy, in, (output){ out, 0, capacity });
}
