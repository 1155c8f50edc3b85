#include "ck/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/bytes.h"

/* Shortens a long message in the middle: its start names the file, and its end gives the cause. */
static ck_error *keep_both_ends(ck_error *err, ck_buffer *text)
{
	const char *whole = ck_buffer_text(text);
	const int half = (int)sizeof err->message / 2 - 4;
	if (text->failed)
		snprintf(err->message, sizeof err->message, "out of memory");
	else if (text->size < sizeof err->message)
		snprintf(err->message, sizeof err->message, "%s", whole);
	else
		snprintf(err->message, sizeof err->message, "%.*s...%s", half, whole, whole + text->size - half);
	ck_buffer_free(text);
	return err;
}

static ck_error *compose(ck_error *err, const char *cause, const char *format, va_list args)
{
	ck_buffer text = { 0 };
	ck_put_vformat(&text, format, args);
	if (cause)
		ck_put_format(&text, ": %s", cause);
	return keep_both_ends(err, &text);
}

ck_error *ck_error_set(ck_error *err, ck_error_kind kind, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	compose(err, NULL, format, args)->kind = kind;
	va_end(args);
	return err;
}

ck_error *ck_error_set_errno(ck_error *err, const char *format, ...)
{
	char cause[160];
	snprintf(cause, sizeof cause, "%s%s", strerror(errno),
	         errno == EMFILE ? " (every shard stays open: raise ulimit -n)" : "");
	va_list args;
	va_start(args, format);
	compose(err, cause, format, args)->kind = CK_ERROR_FAILED;
	va_end(args);
	return err;
}

ck_error *ck_error_prefix(ck_error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	compose(err, err->message, format, args);
	va_end(args);
	return err;
}
