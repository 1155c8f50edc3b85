#include <inttypes.h>

#include "format/onnx/onnx.h"

static int fail_malformed(uint64_t offset, ck_error *err)
{
	return ck_fail(err, "malformed or truncated ONNX field at offset %" PRIu64, offset);
}

/* Up to `size` bytes from the start of a span. */
static int peek(ck_scanner *scanner, ck_onnx_span span, uint64_t size, ck_cursor *cursor, ck_error *err)
{
	size = ck_min(size, ck_onnx_size(span));
	scanner->offset = span.start;
	*cursor = ck_cursor_over(ck_scan(scanner, size, err), size);
	return cursor->at ? 0 : -1;
}

int ck_onnx_next(ck_scanner *scanner, ck_onnx_span *message, ck_onnx_field *field, ck_error *err)
{
	if (message->start == message->end)
		return 0;
	ck_cursor cursor;
	if (peek(scanner, *message, CK_PB_MAX_HEAD, &cursor, err) < 0)
		return -1;
	ck_cursor after_tag = cursor;
	ck_pb_varint(&after_tag);
	if (!ck_pb_head(&cursor, &field->head))
		return fail_malformed(message->start, err);
	uint64_t head_end = scanner->offset - cursor.left;
	field->content = (ck_onnx_span){ scanner->offset - after_tag.left, head_end };
	if (field->head.wire == CK_PB_BYTES) {
		if (ck_blob_check_range(scanner->blob, head_end, field->head.value, err) < 0)
			return -1;
		field->content = (ck_onnx_span){ head_end, head_end + field->head.value };
		if (field->content.end > message->end)
			return fail_malformed(message->start, err);
	}
	message->start = field->content.end;
	return 1;
}

int ck_onnx_find(ck_scanner *scanner, ck_onnx_span message, uint32_t number, ck_onnx_span *found, ck_error *err)
{
	*found = (ck_onnx_span){ 0 };
	ck_onnx_field field;
	int more;
	while ((more = ck_onnx_next(scanner, &message, &field, err)) > 0) {
		if (ck_pb_is(&field.head, number, CK_PB_BYTES)) {
			*found = field.content;
			return 0;
		}
	}
	return more;
}

int ck_onnx_text(ck_scanner *scanner, ck_onnx_span span, ck_buffer *out, ck_error *err)
{
	uint64_t size = ck_onnx_size(span);
	if (size > CK_MAX_NAME_BYTES)
		return ck_fail(err, "a name of %" PRIu64 " bytes is over the limit of %d", size, CK_MAX_NAME_BYTES);
	if (!size)
		return 0;
	ck_cursor text;
	if (peek(scanner, span, size, &text, err) < 0)
		return -1;
	ck_put(out, text.at, text.left);
	return ck_buffer_check(out, err);
}

int ck_onnx_varint(ck_scanner *scanner, ck_onnx_span *run, uint64_t *value, ck_error *err)
{
	ck_cursor cursor;
	if (peek(scanner, *run, CK_PB_MAX_VARINT, &cursor, err) < 0)
		return -1;
	*value = ck_pb_varint(&cursor);
	if (cursor.overrun)
		return fail_malformed(run->start, err);
	run->start = scanner->offset - cursor.left;
	return 0;
}
