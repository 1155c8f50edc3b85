#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/bytes.h"

/* Always leaves room for a NUL. */
static char *extend(ck_buffer *buffer, size_t size)
{
	if (buffer->failed || size > SIZE_MAX / 4 - buffer->size) {
		buffer->failed = true;
		return NULL;
	}
	if (size >= buffer->capacity - buffer->size) {
		size_t capacity = ck_max(ck_max(buffer->size + size + 1, 2 * buffer->capacity), 64);
		char *data = realloc(buffer->data, capacity);
		if (!data) {
			buffer->failed = true;
			return NULL;
		}
		buffer->data = data;
		buffer->capacity = capacity;
	}
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

void *ck_put_zeros(ck_buffer *buffer, size_t size)
{
	char *at = extend(buffer, size);
	return at ? memset(at, 0, size) : NULL;
}

void ck_put(ck_buffer *buffer, const void *data, size_t size)
{
	char *at = extend(buffer, size);
	if (at && size)
		memcpy(at, data, size);
}

void ck_put_text(ck_buffer *buffer, const char *text)
{
	ck_put(buffer, text, strlen(text));
}

void ck_put_uint(ck_buffer *buffer, uint64_t value, size_t size)
{
	ck_put(buffer, &value, size);
}

void ck_put_vformat(ck_buffer *buffer, const char *format, va_list args)
{
	char first_try[256];
	va_list again;
	va_copy(again, args);
	int length = vsnprintf(first_try, sizeof first_try, format, args);
	if (length < 0) {
		buffer->failed = true;
	} else if ((size_t)length < sizeof first_try) {
		ck_put(buffer, first_try, (size_t)length);
	} else {
		char *at = extend(buffer, (size_t)length);
		if (at)
			vsnprintf(at, (size_t)length + 1, format, again);
	}
	va_end(again);
}

void ck_put_format(ck_buffer *buffer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	ck_put_vformat(buffer, format, args);
	va_end(args);
}

const char *ck_buffer_text(ck_buffer *buffer)
{
	if (buffer->failed || !buffer->data)
		return "";
	buffer->data[buffer->size] = '\0';
	return buffer->data;
}

int ck_buffer_check(const ck_buffer *buffer, ck_error *err)
{
	return buffer->failed ? ck_fail_memory(err) : 0;
}

void ck_buffer_free(ck_buffer *buffer)
{
	free(buffer->data);
	*buffer = (ck_buffer){ 0 };
}
