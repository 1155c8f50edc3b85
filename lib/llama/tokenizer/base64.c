/* Base64, in which tokenizers' text files hold bytes. */
#include "state.h"

static int value_of(char digit)
{
	if (digit >= 'A' && digit <= 'Z')
		return digit - 'A';
	if (digit >= 'a' && digit <= 'z')
		return digit - 'a' + 26;
	if (digit >= '0' && digit <= '9')
		return digit - '0' + 52;
	return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

bool tok_put_base64(ck_buffer *out, const char *text, size_t size)
{
	if (size % 4)
		return false;
	for (int padding = 0; padding < 2 && size && text[size - 1] == '='; padding++)
		size--;
	uint32_t bits = 0, count = 0;
	for (size_t i = 0; i < size; i++) {
		int value = value_of(text[i]);
		if (value < 0)
			return false;
		bits = bits << 6 | (uint32_t)value;
		count += 6;
		if (count >= 8) {
			count -= 8;
			ck_put_uint(out, bits >> count & 0xff, 1);
		}
	}
	return true;
}
