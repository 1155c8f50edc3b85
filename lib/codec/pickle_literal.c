#include "codec/pickle_literal.h"

#include <errno.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/pickle_opcodes.h"

/* An escape takes up to six bytes for each byte of text. */
enum { MAX_LINE_BYTES = 6 * CK_PICKLE_MAX_TEXT };

static size_t longest(const pickle_input *input, ck_py_kind kind)
{
	if (kind == CK_PY_GLOBAL)
		return CK_PICKLE_MAX_GLOBAL;
	return kind == CK_PY_BYTES || input->text_is_bytes ? CK_PICKLE_MAX_BYTES : CK_PICKLE_MAX_TEXT;
}

static int keep(pickle_input *input, ck_py_kind kind, const void *data, size_t size, ck_py *value, ck_error *err)
{
	if (size > longest(input, kind))
		return 0;
	*value = (ck_py){ .kind = (uint8_t)kind,
		          .count = (uint32_t)size,
		          .text = ck_copy(input->arena, data, size, err) };
	return value->text ? 0 : -1;
}

static int keep_span(pickle_input *input, uint64_t offset, uint64_t size, ck_py_coding coding, ck_py *value,
                     ck_error *err)
{
	value->span = ck_alloc(input->arena, 1, sizeof *value->span, err);
	if (value->span)
		*value->span =
			(ck_py_span){ .pickle = input->in->blob, .offset = offset, .size = size, .coding = coding };
	return value->span ? 0 : -1;
}

/* Python 2's str counts as text, though it also held arrays. */
static int read_counted(pickle_input *input, size_t width, unsigned opcode, ck_py *value, ck_error *err)
{
	bool is_unicode = opcode == OP_SHORT_BINUNICODE || opcode == OP_BINUNICODE || opcode == OP_BINUNICODE8;
	ck_py_kind kind =
		is_unicode || opcode == OP_SHORT_BINSTRING || opcode == OP_BINSTRING ? CK_PY_TEXT : CK_PY_BYTES;
	uint64_t size;
	if (ck_scan_uint(input->in, width, &size, err) < 0)
		return -1;
	if (size > longest(input, kind)) {
		int status = keep_span(input, input->in->offset, size, is_unicode ? CK_PY_UTF8 : CK_PY_RAW, value, err);
		return status < 0 ? -1 : ck_scan_skip(input->in, size, err);
	}
	const uint8_t *data = ck_scan(input->in, size, err);
	return data ? keep(input, kind, data, size, value, err) : -1;
}

/* Two's complement, of up to 8 bytes. */
static int read_integer(pickle_input *input, size_t width, bool is_signed, ck_py *value, ck_error *err)
{
	uint64_t bits = 0;
	if (width && ck_scan_uint(input->in, width, &bits, err) < 0)
		return -1;
	if (is_signed && width && width < 8 && bits >> (8 * width - 1))
		bits |= UINT64_MAX << 8 * width;
	*value = (ck_py){ .kind = CK_PY_INT, .integer = (int64_t)bits };
	return 0;
}

static int read_long(pickle_input *input, size_t width, ck_py *value, ck_error *err)
{
	uint64_t size;
	if (ck_scan_uint(input->in, width, &size, err) < 0)
		return -1;
	return size > 8 ? ck_scan_skip(input->in, size, err) : read_integer(input, size, true, value, err);
}

static int read_float(pickle_input *input, ck_py *value, ck_error *err)
{
	uint64_t bits;
	if (ck_scan_uint(input->in, 8, &bits, err) < 0)
		return -1;
	value->kind = CK_PY_FLOAT;
	ck_store(&value->real, __builtin_bswap64(bits), 8);
	return 0;
}

/* Appends to `line`, without the newline, until that is just over MAX_LINE_BYTES. */
static int append_line(pickle_input *input, ck_error *err)
{
	const uint8_t *byte;
	while ((byte = ck_scan(input->in, 1, err)) && *byte != '\n')
		if (input->line.size <= MAX_LINE_BYTES)
			ck_put(&input->line, byte, 1);
	return byte ? ck_buffer_check(&input->line, err) : -1;
}

static int read_global(pickle_input *input, ck_py *value, ck_error *err)
{
	if (append_line(input, err) < 0)
		return -1;
	ck_put_text(&input->line, ".");
	if (append_line(input, err) < 0)
		return -1;
	return keep(input, CK_PY_GLOBAL, input->line.data, input->line.size, value, err);
}

static int parse_integer(const char *text, ck_py *value, ck_error *err)
{
	char *end;
	errno = 0;
	int64_t number = strtoll(text, &end, 10);
	if (end == text || (*end && strcmp(end, "L") != 0))
		return ck_fail(err, "'%.20s' is not an integer", text);
	bool is_bool = strcmp(text, "00") == 0 || strcmp(text, "01") == 0;
	if (errno != ERANGE)
		*value = (ck_py){ .kind = is_bool ? CK_PY_BOOL : CK_PY_INT, .integer = number };
	return 0;
}

size_t ck_pickle_escape(const char *at, size_t left, bool unicode, uint32_t *code)
{
	static const char letters[] = "\\'\"ntr", meanings[] = "\\'\"\n\t\r";
	if (left < 2 || at[0] != '\\')
		return 0;
	const char *letter = unicode ? NULL : memchr(letters, at[1], sizeof letters - 1);
	if (letter) {
		*code = (uint8_t)meanings[letter - letters];
		return 2;
	}
	size_t digits = unicode ? (at[1] == 'u' ? 4 : at[1] == 'U' ? 8 : 0) : at[1] == 'x' ? 2 : 0;
	char hex[9] = { 0 };
	if (!digits || left < 2 + digits)
		return 0;
	memcpy(hex, at + 2, digits);
	*code = (uint32_t)ck_min(strtoul(hex, NULL, 16), 0x10ffff);
	return 2 + digits;
}

/* UNICODE is Latin-1 with \u escapes; STRING is the repr of a Python 2 str. */
static int parse_escaped(pickle_input *input, bool unicode, ck_py *value, ck_error *err)
{
	const char *line = input->line.data;
	size_t end = input->line.size, start = 0;
	if (end > MAX_LINE_BYTES)
		return 0;
	if (!unicode && end >= 2)
		start++, end--;
	ck_buffer text = { 0 };
	while (start < end) {
		uint32_t code = (uint8_t)line[start];
		start += ck_max(ck_pickle_escape(line + start, end - start, unicode, &code), 1);
		char bytes[4] = { (char)code };
		ck_put(&text, bytes, unicode ? ck_utf8_encode(code, bytes) : 1);
	}
	int status = ck_buffer_check(&text, err) < 0 ? -1 : keep(input, CK_PY_TEXT, text.data, text.size, value, err);
	ck_buffer_free(&text);
	return status;
}

static int read_line_literal(pickle_input *input, unsigned opcode, ck_py *value, ck_error *err)
{
	uint64_t start = input->in->offset;
	if (append_line(input, err) < 0)
		return -1;
	uint64_t size = input->in->offset - 1 - start;
	const char *line = ck_buffer_text(&input->line);
	switch (opcode) {
	case OP_FLOAT:
		*value = (ck_py){ .kind = CK_PY_FLOAT, .real = strtod(line, NULL) };
		return 0;
	case OP_PERSID:
		return keep(input, CK_PY_TEXT, line, input->line.size, value, err);
	case OP_STRING:
	case OP_UNICODE:
		if (parse_escaped(input, opcode == OP_UNICODE, value, err) < 0)
			return -1;
		if (value->kind != CK_PY_OPAQUE)
			return 0;
		return opcode == OP_UNICODE ? keep_span(input, start, size, CK_PY_ESCAPED_TEXT, value, err)
		                            : keep_span(input, start + 1, size - 2, CK_PY_ESCAPED_BYTES, value, err);
	default:
		return parse_integer(line, value, err);
	}
}

int ck_pickle_literal(pickle_input *input, unsigned opcode, ck_py *value, ck_error *err)
{
	*value = (ck_py){ .kind = CK_PY_OPAQUE, .span = NULL };
	input->line.size = 0;
	switch (opcode) {
	case OP_NEWTRUE:
	case OP_NEWFALSE:
		*value = (ck_py){ .kind = CK_PY_BOOL, .integer = opcode == OP_NEWTRUE };
		return 0;
	case OP_BININT:
		return read_integer(input, 4, true, value, err);
	case OP_BININT1:
	case OP_BININT2:
		return read_integer(input, opcode == OP_BININT1 ? 1 : 2, false, value, err);
	case OP_LONG1:
	case OP_LONG4:
		return read_long(input, opcode == OP_LONG1 ? 1 : 4, value, err);
	case OP_BINFLOAT:
		return read_float(input, value, err);
	case OP_SHORT_BINSTRING:
	case OP_SHORT_BINUNICODE:
	case OP_SHORT_BINBYTES:
		return read_counted(input, 1, opcode, value, err);
	case OP_BINSTRING:
	case OP_BINUNICODE:
	case OP_BINBYTES:
		return read_counted(input, 4, opcode, value, err);
	case OP_BINUNICODE8:
	case OP_BINBYTES8:
	case OP_BYTEARRAY8:
		return read_counted(input, 8, opcode, value, err);
	case OP_EXT1:
	case OP_EXT2:
	case OP_EXT4:
		return ck_scan_skip(input->in, 1U << (opcode - OP_EXT1), err);
	case OP_NEXT_BUFFER:
		return 0;
	case OP_GLOBAL:
		return read_global(input, value, err);
	case OP_INT:
	case OP_LONG:
	case OP_FLOAT:
	case OP_STRING:
	case OP_UNICODE:
	case OP_PERSID:
		return read_line_literal(input, opcode, value, err);
	default:
		return ck_fail(err, "0x%02x is not an opcode (corrupt?)", opcode);
	}
}

int ck_pickle_decimal(pickle_input *input, uint64_t *number, ck_error *err)
{
	ck_py value;
	if (ck_pickle_literal(input, OP_INT, &value, err) < 0)
		return -1;
	return ck_py_size(&value, number) ? 0 : ck_fail(err, "a memo index is out of range");
}
