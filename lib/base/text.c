#include "base/text.h"

#include "base/bytes.h"

static bool is_surrogate(uint32_t code)
{
	return code >= 0xd800 && code <= 0xdfff;
}

size_t ck_utf8_decode(const char *text, size_t size, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	if (!size)
		return 0;
	uint32_t value = (uint8_t)text[0];
	if (value < 0x80) {
		*code = value;
		return 1;
	}
	size_t length = value >= 0xf8 ? 0 : value >= 0xf0 ? 4 : value >= 0xe0 ? 3 : value >= 0xc0 ? 2 : 0;
	if (!length || length > size)
		return 0;
	value &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (text[i] & 0x3f);
	}
	*code = value;
	return value < least[length] || value > 0x10ffff || is_surrogate(value) ? 0 : length;
}

size_t ck_utf8_encode(uint32_t code, char out[4])
{
	static const uint8_t lead[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
	for (size_t i = length - 1; i > 0; i--, code >>= 6)
		out[i] = (char)(0x80 | (code & 0x3f));
	out[0] = (char)(lead[length] | code);
	return length;
}

bool ck_utf8_valid(const char *text, size_t size)
{
	uint32_t code;
	for (size_t at = 0, length; at < size; at += length) {
		length = (uint8_t)text[at] < 0x80 ? 1 : ck_utf8_decode(text + at, size - at, &code);
		if (!length)
			return false;
	}
	return true;
}

bool ck_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ck_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && memcmp(text + length - tail, suffix, tail) == 0;
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

int ck_compare_naturally(const char *a, const char *b)
{
	const char *x = a, *y = b;
	while (*x || *y) {
		if (is_digit(*x) && is_digit(*y)) {
			x += strspn(x, "0");
			y += strspn(y, "0");
			size_t x_digits = strspn(x, "0123456789"), y_digits = strspn(y, "0123456789");
			int order = x_digits == y_digits ? memcmp(x, y, x_digits) : x_digits < y_digits ? -1 : 1;
			if (order)
				return order;
			x += x_digits;
			y += y_digits;
		} else if (*x++ != *y++) {
			return (uint8_t)x[-1] - (uint8_t)y[-1];
		}
	}
	return strcmp(a, b); /* they differ at most in leading zeros */
}

static bool moves_the_cursor(uint32_t code)
{
	return (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

void ck_put_printable(ck_buffer *buffer, const char *text, size_t size)
{
	size_t plain_from = 0, at = 0;
	while (at < size) {
		uint32_t code = 0;
		size_t length = ck_utf8_decode(text + at, size - at, &code);
		if (length && code >= ' ' && code != 0x7f && !moves_the_cursor(code)) {
			at += length;
			continue;
		}
		ck_put(buffer, text + plain_from, at - plain_from);
		if (length > 1)
			ck_put_format(buffer, "\\u%04x", code);
		else if (length && (code == '\t' || code == '\n' || code == '\r'))
			ck_put_text(buffer, code == '\t' ? "\\t" : code == '\n' ? "\\n" : "\\r");
		else
			ck_put_format(buffer, "\\x%02x", (uint8_t)text[at]);
		at += length ? length : 1;
		plain_from = at;
	}
	if (at > plain_from)
		ck_put(buffer, text + plain_from, at - plain_from);
}

static uint32_t utf16_unit(const char *at, bool big_endian)
{
	uint16_t unit = ck_load16(at);
	return big_endian ? __builtin_bswap16(unit) : unit;
}

static int decode_utf16(const ck_buffer *text, ck_buffer *out, ck_error *err)
{
	bool big_endian = (uint8_t)text->data[0] == 0xfe;
	if (text->size % 2)
		return ck_fail(err, "is UTF-16 text that ends in the middle of a character");
	for (size_t at = 2; at < text->size; at += 2) {
		uint32_t code = utf16_unit(text->data + at, big_endian);
		uint32_t next = at + 2 < text->size ? utf16_unit(text->data + at + 2, big_endian) : 0;
		if (code >> 10 == 0x36 && next >> 10 == 0x37) {
			code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
			at += 2;
		} else if (is_surrogate(code)) {
			return ck_fail(err, "is not valid UTF-16 text at byte %zu", at);
		}
		char bytes[4];
		ck_put(out, bytes, ck_utf8_encode(code, bytes));
	}
	ck_put(out, "", 0);
	return ck_buffer_check(out, err);
}

int ck_text_normalize(ck_buffer *text, ck_error *err)
{
	if (text->size >= 2 && (ck_load16(text->data) == 0xfeff || ck_load16(text->data) == 0xfffe)) {
		ck_buffer decoded = { 0 };
		int status = decode_utf16(text, &decoded, err);
		ck_buffer_free(text);
		*text = decoded;
		return status;
	}
	if (text->size >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0) {
		text->size -= 3;
		memmove(text->data, text->data + 3, text->size);
	}
	return 0;
}
