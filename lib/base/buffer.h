/* A growing run of bytes, also used as an array of any type. A zeroed buffer is empty. Running out of memory sets
 * `failed`, which stays set, so a writer checks once at the end. */
#ifndef CK_BASE_BUFFER_H
#define CK_BASE_BUFFER_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ck/error.h"

typedef struct ck_buffer {
	char *data;
	size_t size, capacity;
	bool failed;
} ck_buffer;

/* Appends `size` zeros and returns them, or NULL. The pointer holds until the next append. */
void *ck_put_zeros(ck_buffer *buffer, size_t size);
void ck_put(ck_buffer *buffer, const void *data, size_t size);
void ck_put_text(ck_buffer *buffer, const char *text);
/* Little-endian, in `size` bytes. */
void ck_put_uint(ck_buffer *buffer, uint64_t value, size_t size);
void ck_put_format(ck_buffer *buffer, const char *format, ...) CK_PRINTF(2, 3);
void ck_put_vformat(ck_buffer *buffer, const char *format, va_list args) CK_PRINTF(2, 0);
/* The contents with a NUL after them, which `size` does not count; "" if the buffer has failed. */
const char *ck_buffer_text(ck_buffer *buffer);
int ck_buffer_check(const ck_buffer *buffer, ck_error *err) CK_MUST_USE;
void ck_buffer_free(ck_buffer *buffer);

#endif
