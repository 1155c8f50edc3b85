#include "cli/report.h"

#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <unistd.h>
#include <wchar.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"

enum { LONG_ARRAY = 16, ITEMS_OF_LONG_ARRAY = 4, LONG_STRING = 60, MAX_COLUMNS = 16, COLUMN_GAP = 2 };

bool cli_is_terminal(FILE *out)
{
	return isatty(fileno(out));
}

bool cli_shows_unicode(void)
{
	return setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

size_t cli_count_absent(const ck_model *model)
{
	size_t absent = 0;
	for (size_t i = 0; i < ck_model_count(model); i++)
		absent += !ck_tensor_present(ck_model_tensor(model, i));
	return absent;
}

void cli_put_name(ck_buffer *out, const char *name)
{
	ck_put_printable(out, name, strlen(name));
}

void cli_put_shape(ck_buffer *out, const ck_tensor *tensor)
{
	ck_put_text(out, "[");
	for (size_t axis = 0; axis < ck_tensor_rank(tensor); axis++)
		ck_put_format(out, "%s%" PRIu64, axis ? ", " : "", ck_tensor_shape(tensor)[axis]);
	ck_put_text(out, "]");
}

void cli_put_type(ck_buffer *out, ck_value value)
{
	if (value.type == CK_VALUE_ARRAY)
		ck_put_format(out, "%s[%" PRIu64 "]", ck_value_type_name(ck_value_item_type(value)),
		              ck_value_count(value));
	else
		ck_put_text(out, ck_value_type_name(value.type));
}

static size_t character_start(const char *text, size_t size, size_t at)
{
	for (int steps = 0; steps < 3 && at && at < size && (text[at] & 0xc0) == 0x80; steps++)
		at--;
	return at;
}

static void put_string(ck_buffer *out, const char *text, size_t size, size_t first, bool brief)
{
	first = character_start(text, size, ck_min(first, size));
	size_t end = brief ? character_start(text, size, ck_min(first + LONG_STRING, size)) : size;
	ck_put_text(out, first ? "..." : "");
	ck_put_printable(out, text + first, end - first);
	ck_put_text(out, end < size ? "..." : "");
}

/* Quotes as JSON does, and also escapes the characters that JSON lets through but a terminal would act on. */
static void put_quoted(ck_buffer *out, ck_value string)
{
	ck_buffer quoted = { 0 };
	ck_json_put_value(&quoted, string);
	cli_put_name(out, ck_buffer_text(&quoted));
	out->failed = out->failed || quoted.failed;
	ck_buffer_free(&quoted);
}

static void put_array(ck_buffer *out, ck_value array, uint64_t first)
{
	uint64_t count = ck_value_count(array), end = count > LONG_ARRAY ? first + ITEMS_OF_LONG_ARRAY : count;
	ck_put_text(out, first ? "[..." : "[");
	ck_value item = { 0 };
	for (uint64_t i = 0; i < end && ck_value_next(array, &item); i++) {
		if (i < first)
			continue;
		ck_put_text(out, i ? ", " : "");
		if (item.type == CK_VALUE_STRING)
			put_quoted(out, item);
		else
			cli_put_value(out, item, 0, false);
	}
	ck_put_text(out, end < count ? ", ...]" : "]");
}

static bool read_real(ck_value value, double *real)
{
	return (value.type == CK_VALUE_F32 || value.type == CK_VALUE_F64) && ck_value_float(value, real);
}

void cli_put_value(ck_buffer *out, ck_value value, uint64_t first, bool brief)
{
	const char *text;
	size_t size;
	double real;
	if (value.type == CK_VALUE_ARRAY)
		put_array(out, value, first);
	else if (ck_value_string(value, &text, &size))
		put_string(out, text, size, first, brief);
	else if (read_real(value, &real) && (!isfinite(real) || (real == trunc(real) && fabs(real) < 1e15)))
		ck_put_format(out, "%.0f", isnan(real) ? fabs(real) : real);
	else
		ck_json_put_value(out, value);
}

static ck_value figure(const ck_meta *figures, const char *key)
{
	return figures ? ck_meta_get(figures, key) : (ck_value){ .type = CK_VALUE_NONE };
}

void cli_put_figures(ck_buffer *out, const ck_meta *figures, const char *const *keys, size_t count, int digits)
{
	for (size_t i = 0; i < count; i++) {
		ck_value value = figure(figures, keys[i]);
		double real;
		ck_put_text(out, "\t");
		if (value.type == CK_VALUE_NONE)
			ck_put_text(out, "-");
		else if (digits && read_real(value, &real))
			ck_put_format(out, "%.*g", digits, real);
		else
			cli_put_value(out, value, 0, false);
	}
}

void cli_put_json_name(ck_buffer *out, const char *name)
{
	ck_json_put_string(out, name, strlen(name));
}

void cli_put_json_layout(ck_buffer *out, const ck_tensor *tensor)
{
	ck_put_format(out, "\"dtype\": \"%s\", \"shape\": ", ck_dtype_name(ck_tensor_dtype(tensor)));
	cli_put_shape(out, tensor);
}

void cli_put_json_figures(ck_buffer *out, const ck_meta *figures, const char *const *keys, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		ck_put_format(out, "%s\"%s\": ", i ? ", " : "", keys[i]);
		ck_json_put_value(out, figure(figures, keys[i]));
	}
}

static size_t display_width(const char *text, size_t size)
{
	size_t width = 0;
	for (size_t at = 0; at < size;) {
		uint32_t code = 0;
		at += ck_max(ck_utf8_decode(text + at, size - at, &code), 1);
		int cells = wcwidth((wchar_t)code);
		width += cells < 0 ? 1 : (size_t)cells;
	}
	return width;
}

static void measure_columns(const char *cell, size_t widths[MAX_COLUMNS])
{
	for (size_t column = 0, size; *cell; cell += size + 1) {
		size = strcspn(cell, "\t\n");
		widths[column] = ck_max(widths[column], display_width(cell, size));
		column = cell[size] == '\t' ? column + 1 : 0;
	}
}

void cli_put_aligned(ck_buffer *out, ck_buffer *table, const char *sides)
{
	size_t widths[MAX_COLUMNS] = { 0 }, owed = 0; /* spaces are owed until text follows, so none ends a line */
	const char *cell = ck_buffer_text(table);
	setlocale(LC_CTYPE, ""); /* for wcwidth */
	measure_columns(cell, widths);
	for (size_t column = 0, size; *cell; cell += size + 1) {
		size = strcspn(cell, "\t\n");
		size_t spare = widths[column] - display_width(cell, size), before = sides[column] == 'r' ? spare : 0;
		owed += before;
		if (size) {
			ck_put_format(out, "%*s%.*s", (int)owed, "", (int)size, cell);
			owed = 0;
		}
		owed += spare - before + COLUMN_GAP;
		column++;
		if (cell[size] == '\n') {
			ck_put_text(out, "\n");
			column = owed = 0;
		}
	}
	out->failed = out->failed || table->failed;
	ck_buffer_free(table);
}

int cli_print_report(FILE *out, ck_buffer *text, int status, ck_error *err)
{
	if (status >= 0 && ck_buffer_check(text, err) < 0)
		status = -1;
	if (status >= 0 && text->size)
		fwrite(text->data, 1, text->size, out);
	ck_buffer_free(text);
	return status;
}
