/* Tensors kept as repeated numbers rather than as raw bytes. */
#include <inttypes.h>

#include "format/onnx/onnx.h"

enum { STEP_BYTES = 1 << 16 };

typedef struct decoder {
	ck_blob blob;
	ck_onnx_span message;
	ck_onnx_values values; /* with what is left of the message */
	ck_onnx_span run;
	uint64_t position;
	ck_scanner scanner;
} decoder;

static bool is_run(const ck_onnx_values *values, const ck_onnx_field *field)
{
	return field->head.number == values->number && ck_onnx_size(field->content) &&
	       (field->head.wire == CK_PB_BYTES || field->head.wire == values->wire);
}

void ck_onnx_values_add(ck_onnx_values *values, const ck_onnx_field *field)
{
	if (!is_run(values, field))
		return;
	values->runs++;
	values->bytes += ck_onnx_size(field->content);
	values->last_run = field->content;
}

/* Refills `run` if it is used up: 1, or 0 if no numbers are left, or -1. */
static int advance(ck_scanner *scanner, ck_onnx_values *values, ck_onnx_span *run, ck_error *err)
{
	while (run->start == run->end) {
		ck_onnx_field field;
		int more = ck_onnx_next(scanner, &values->message, &field, err);
		if (more <= 0)
			return more;
		if (is_run(values, &field))
			*run = field.content;
	}
	return 1;
}

int ck_onnx_values_count(ck_scanner *scanner, const ck_onnx_values *values, uint64_t *count, ck_error *err)
{
	if (values->wire != CK_PB_VARINT) {
		*count = values->bytes / (values->wire == CK_PB_FIXED32 ? 4 : 8);
		return 0;
	}
	ck_onnx_values rest = *values;
	ck_onnx_span run = { 0 };
	int more;
	uint64_t value;
	for (*count = 0; (more = advance(scanner, &rest, &run, err)) > 0; ++*count)
		if (ck_onnx_varint(scanner, &run, &value, err) < 0)
			return -1;
	return more;
}

/* Narrows varints to `width` bytes each, as the onnx package does. Stops before one that is not whole. */
static size_t narrow(ck_cursor *in, size_t width, uint8_t *out, size_t size)
{
	const uint8_t *at = in->at, *end = at + in->left;
	size_t done = 0;
	/* Decodes without branching on a varint's length, which random weights would mispredict. Stores run up to 8
	 * bytes ahead. */
	while (width <= 2 && end - at >= 4 && size - done >= 8) {
		uint32_t word = ck_load32(at), stops = ~word & 0x80808080;
		if (!stops)
			break;
		word &= stops ^ (stops - 1);
		ck_store(out + done, (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0xc000), 2);
		at += __builtin_ctz(stops) / 8 + 1;
		done += width;
	}
	ck_take(in, (uint64_t)(at - in->at));
	for (ck_cursor ahead = *in; done < size; done += width, *in = ahead) {
		uint64_t value = ck_pb_varint(&ahead);
		if (ahead.overrun)
			break;
		ck_store(out + done, value, width);
	}
	return done;
}

/* Decodes some of the run at hand, and returns the bytes made. */
static int64_t decode_step(decoder *d, uint8_t *out, size_t size, ck_error *err)
{
	bool fixed = d->values.wire != CK_PB_VARINT;
	uint64_t step = ck_min(ck_min(ck_onnx_size(d->run), STEP_BYTES), fixed ? size : UINT64_MAX);
	d->scanner.offset = d->run.start;
	ck_cursor in = ck_cursor_over(ck_scan(&d->scanner, step, err), step);
	if (!in.at)
		return -1;
	size_t made = step;
	if (fixed)
		memcpy(out, ck_take(&in, step), step);
	else
		made = narrow(&in, d->blob.grain, out, size);
	if (!made || made % d->blob.grain)
		return ck_fail(err, "malformed number at offset %" PRIu64, d->run.start);
	d->run.start += step - in.left;
	return (int64_t)made;
}

static int decode(decoder *d, uint8_t *out, size_t size, ck_error *err)
{
	for (size_t done = 0; done < size;) {
		int more = advance(&d->scanner, &d->values, &d->run, err);
		if (!more)
			return ck_fail(err, "holds %" PRIu64 " values, but its shape needs %" PRIu64,
			               (d->position + done) / d->blob.grain, d->blob.size / d->blob.grain);
		int64_t made = more < 0 ? -1 : decode_step(d, out + done, size - done, err);
		if (made < 0)
			return -1;
		done += (size_t)made;
	}
	d->position += size;
	int more = d->position < d->blob.size ? 0 : advance(&d->scanner, &d->values, &d->run, err);
	return more > 0 ? ck_fail(err, "holds more values than the %" PRIu64 " of its shape",
	                          d->blob.size / d->blob.grain)
	                : more;
}

static void decoder_rewind(ck_blob *blob)
{
	decoder *d = (decoder *)blob;
	ck_scanner_free(&d->scanner);
	d->values.message = d->message;
	d->run = (ck_onnx_span){ 0 };
	d->position = 0;
}

static int decoder_read(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)scratch;
	decoder *d = (decoder *)blob;
	if (offset < d->position)
		decoder_rewind(blob);
	int status = 0;
	while (!status && d->position < offset + size)
		status = decode(d, out, d->position < offset ? ck_min(size, offset - d->position) : size, err);
	if (status < 0 || d->position == blob->size)
		decoder_rewind(blob);
	return status;
}

int ck_onnx_values_place(ck_reader *reader, const ck_onnx_values *values, ck_tensor *tensor, ck_error *err)
{
	static const ck_blob_ops ops = { .read = decoder_read, .release = decoder_rewind };
	bool fixed = values->wire != CK_PB_VARINT;
	/* Varints are counted only as they are read. */
	bool fits = fixed ? values->bytes == tensor->bytes
	                  : values->bytes >= tensor->elements && values->bytes <= tensor->elements * CK_PB_MAX_VARINT;
	if (!fits)
		return ck_fail(err, "tensor '%s': %" PRIu64 " bytes of values do not match its shape %s", tensor->name,
		               values->bytes, ck_shape_text(tensor->rank, tensor->shape).text);
	if (!values->runs || (fixed && values->runs == 1))
		return ck_reader_place(reader, tensor, reader->file, values->last_run.start, err);

	decoder *d = ck_blob_new(reader->scope, sizeof *d, &ops, tensor->bytes, &reader->file, 1, err);
	if (!d)
		return -1;
	d->blob.grain = values->wire == CK_PB_FIXED32 ? 4 : ck_dtype_block_bytes(tensor->dtype);
	d->message = values->message;
	d->values = *values;
	d->scanner.blob = reader->file;
	tensor->data = ck_blob_forward(reader->scope, ck_blob_release_at_end(reader->scope, &d->blob, err), err);
	return tensor->data ? 0 : -1;
}
