/* The bytes of a pickled string as a blob. A long one stays in the file, and is decoded as it is read. */
#include <inttypes.h>

#include "base/bytes.h"
#include "codec/pickle_literal.h"

enum { STEP_BYTES = 1 << 16, LONGEST_ESCAPE = 10 };

typedef struct decoder {
	ck_blob blob;
	ck_py_coding coding;
	ck_scanner in;
	uint64_t position; /* in the decoded bytes */
} decoder;

/* Each of these decodes what starts before `stop`, up to `*size` bytes, and returns how much of `in` that took. */
static size_t from_utf8(const uint8_t *in, size_t stop, size_t end, uint8_t *out, size_t *size)
{
	size_t at = 0, made = 0;
	for (; at < stop && made < *size; made++) {
		size_t wide = (in[at] >> 7) & (at + 1 < end); /* branchless: random weights would mispredict */
		out[made] = (uint8_t)(in[at + wide] + wide * ((size_t)(in[at] & 1) << 6));
		at += 1 + wide;
	}
	*size = made;
	return at;
}

static size_t from_escapes(const uint8_t *in, size_t stop, size_t end, bool unicode, uint8_t *out, size_t *size)
{
	size_t at = 0, made = 0;
	for (; at < stop && made < *size; made++) {
		uint32_t code = in[at];
		at += ck_max(ck_pickle_escape((const char *)in + at, end - at, unicode, &code), 1);
		out[made] = (uint8_t)code;
	}
	*size = made;
	return at;
}

/* Decodes up to `size` more bytes, and returns how many. */
static int64_t decode_step(decoder *d, uint8_t *out, size_t size, ck_error *err)
{
	uint64_t left = ck_scan_left(&d->in);
	size_t end = ck_min(left, STEP_BYTES), stop = end == left ? end : end - LONGEST_ESCAPE;
	const uint8_t *in = ck_scan(&d->in, end, err);
	if (!in)
		return -1;
	d->in.offset -= end - (d->coding == CK_PY_UTF8
	                               ? from_utf8(in, stop, end, out, &size)
	                               : from_escapes(in, stop, end, d->coding == CK_PY_ESCAPED_TEXT, out, &size));
	d->position += size;
	return (int64_t)size;
}

static void rewind_decoder(ck_blob *blob)
{
	decoder *d = (decoder *)blob;
	ck_scanner_free(&d->in);
	d->in.offset = d->position = 0;
}

static int skip_to(decoder *d, uint64_t position, ck_error *err)
{
	uint8_t skipped[4096];
	while (d->position < position && ck_scan_left(&d->in))
		if (decode_step(d, skipped, ck_min(sizeof skipped, position - d->position), err) < 0)
			return -1;
	return 0;
}

static int fail_size(uint64_t size, ck_error *err)
{
	return ck_fail(err, "its pickled data is not the %" PRIu64 " bytes that its shape needs", size);
}

static int read_decoded(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)scratch;
	decoder *d = (decoder *)blob;
	if (offset < d->position)
		rewind_decoder(blob);
	if (skip_to(d, offset, err) < 0)
		return -1;
	for (size_t done = 0; done < size;) {
		int64_t made = ck_scan_left(&d->in) ? decode_step(d, (uint8_t *)out + done, size - done, err)
		                                    : fail_size(blob->size, err);
		if (made < 0)
			return -1;
		done += (size_t)made;
	}
	if (d->position < blob->size)
		return 0;
	bool has_more = ck_scan_left(&d->in);
	rewind_decoder(blob);
	return has_more ? fail_size(blob->size, err) : 0;
}

static ck_blob *decoded(ck_scope *scope, ck_blob *stored, ck_py_coding coding, uint64_t size, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_decoded, .release = rewind_decoder };
	decoder *d = stored ? ck_blob_new(scope, sizeof *d, &ops, size, &stored, 1, err) : NULL;
	if (!d || !ck_blob_release_at_end(scope, &d->blob, err))
		return NULL;
	d->coding = coding;
	d->in.blob = stored;
	if (size == CK_PY_ANY_SIZE) {
		if (skip_to(d, size, err) < 0)
			return NULL;
		d->blob.size = d->position;
		rewind_decoder(&d->blob);
	}
	return ck_blob_forward(scope, &d->blob, err);
}

static ck_blob *blob_of(ck_scope *scope, ck_py *value, uint64_t size, ck_error *err)
{
	if (value->kind == CK_PY_OPAQUE) {
		ck_py_span *span = value->span;
		if (!span->bytes) {
			span->bytes = ck_blob_slice(scope, span->pickle, span->offset, span->size, err);
			/* Decoding never lengthens. */
			if (span->coding != CK_PY_RAW && (size <= span->size || size == CK_PY_ANY_SIZE))
				span->bytes = decoded(scope, span->bytes, span->coding, size, err);
		}
		return span->bytes;
	}
	const char *text = value->copied ? value->text : ck_copy(&scope->arena, value->text, value->count, err);
	if (!text)
		return NULL;
	value->text = text;
	value->copied = true;
	return ck_blob_memory(scope, text, value->count, err);
}

bool ck_py_has_bytes(const ck_py *value)
{
	return value && (value->kind == CK_PY_TEXT || value->kind == CK_PY_BYTES ||
	                 (value->kind == CK_PY_OPAQUE && value->span));
}

ck_blob *ck_py_blob(ck_scope *scope, ck_py *value, uint64_t size, ck_error *err)
{
	ck_blob *blob = blob_of(scope, value, size, err);
	if (!blob || size == CK_PY_ANY_SIZE || blob->size == size)
		return blob;
	fail_size(size, err);
	return NULL;
}
