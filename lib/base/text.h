/* UTF-8, and names as people order and read them. */
#ifndef CK_BASE_TEXT_H
#define CK_BASE_TEXT_H

#include <stdint.h>

#include "base/buffer.h"

/* The length of the character at `text`, or 0 if the bytes there are not UTF-8. */
size_t ck_utf8_decode(const char *text, size_t size, uint32_t *code);
size_t ck_utf8_encode(uint32_t code, char out[4]);
bool ck_utf8_valid(const char *text, size_t size);

bool ck_starts_with(const char *text, const char *prefix);
bool ck_ends_with(const char *text, const char *suffix);
/* As strcmp, but runs of digits compare as numbers. */
int ck_compare_naturally(const char *a, const char *b);

/* Text that is safe on a terminal and in one TSV field: control characters, direction overrides and bytes that are
 * not UTF-8 become \t, \n, \r, \xNN or \uNNNN. */
void ck_put_printable(ck_buffer *buffer, const char *text, size_t size);
/* Turns a text file as editors save it into plain UTF-8: drops a byte order mark, and decodes UTF-16 that has one. */
int ck_text_normalize(ck_buffer *text, ck_error *err) CK_MUST_USE;

static inline const char *ck_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
