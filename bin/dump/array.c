/* One tensor's values, in NumPy's brackets, columns and lines. */
#include <inttypes.h>

#include "base/bytes.h"
#include "dump.h"
#include "reals.h"

enum { LINE_WIDTH = 75 };

typedef struct printer {
	FILE *out;
	const dump_array *array;
	ck_dtype dtype;
	size_t rank, width;
	size_t part_count; /* floats in an element */
	real_format parts[2];
	size_t word_width; /* of integers and bools */
	ck_buffer word, line;
} printer;

static uint64_t next_element(const printer *self)
{
	uint64_t bits = 0;
	return fread(&bits, self->width, 1, self->array->values) == 1 ? bits : 0; /* the stream keeps its error */
}

static double part_of(const printer *self, uint64_t bits, size_t part)
{
	union {
		uint64_t bits;
		double whole;
		float halves[2];
	} element = { bits };
	return self->dtype == CK_F64 ? element.whole : element.halves[part];
}

static void put_integer(printer *self, uint64_t bits)
{
	const uint64_t sign = (uint64_t)1 << (8 * self->width - 1);
	const int width = (int)self->word_width;
	if (self->dtype == CK_BOOL)
		ck_put_text(&self->word, !bits ? "False" : self->rank ? " True" : "True");
	else if (ck_dtype_kind_of(self->dtype) == CK_KIND_SIGNED)
		ck_put_format(&self->word, "%*" PRId64, width, (int64_t)((bits ^ sign) - sign));
	else
		ck_put_format(&self->word, "%*" PRIu64, width, bits);
}

static const char *next_word(printer *self)
{
	const uint64_t bits = next_element(self);
	self->word.size = 0;
	if (!self->part_count)
		put_integer(self, bits);
	else if (!self->rank && self->dtype == CK_C64)
		real_put_complex_scalar(&self->word, part_of(self, bits, 0), part_of(self, bits, 1));
	else if (!self->rank)
		real_put_scalar(&self->word, part_of(self, bits, 0), self->parts[0].dtype);
	else
		for (size_t part = 0; part < self->part_count; part++)
			real_put(&self->word, &self->parts[part], part_of(self, bits, part));
	return ck_buffer_text(&self->word);
}

static bool restart(const printer *self)
{
	return fseek(self->array->values, 0, SEEK_SET) == 0;
}

static bool show_each(printer *self, void (*step)(real_format *format, double value))
{
	for (uint64_t i = 0; i < self->array->count; i++) {
		const uint64_t bits = next_element(self);
		for (size_t part = 0; part < self->part_count; part++)
			step(&self->parts[part], part_of(self, bits, part));
	}
	return restart(self);
}

static bool choose_format(printer *self)
{
	if (self->part_count)
		return show_each(self, real_survey) && show_each(self, real_fit);
	for (uint64_t i = 0; i < self->array->count; i++)
		self->word_width = ck_max(self->word_width, strlen(next_word(self)));
	return restart(self);
}

static void extend_line(printer *self, const char *word)
{
	ck_buffer *line = &self->line;
	/* Each axis takes a column on the left, and one on the right, for its brackets. */
	if (line->size && line->size + 1 + strlen(word) + 2 * self->rank > LINE_WIDTH) {
		while (line->data[line->size - 1] == ' ')
			line->size--;
		fprintf(self->out, "%s\n%*s", ck_buffer_text(line), (int)self->rank, "");
		line->size = 0;
	}
	ck_put(line, " ", line->size > 0);
	ck_put_text(line, word);
}

static void separate_rows(const printer *self, size_t axis)
{
	for (size_t inner = axis + 1; inner < self->rank; inner++)
		fputc('\n', self->out);
	fprintf(self->out, "%*s", (int)axis + 1, "");
}

static void print_axis(printer *self, size_t axis)
{
	const bool elides = dump_elides(self->array, axis), last = axis + 1 == self->rank;
	const uint64_t items = elides ? 2 * EDGE_ITEMS + 1 : ck_tensor_shape(self->array->tensor)[axis];
	fputc('[', self->out);
	for (uint64_t i = 0; i < items; i++) {
		const bool gap = elides && i == EDGE_ITEMS;
		if (i && !last)
			separate_rows(self, axis);
		if (last)
			extend_line(self, gap ? "..." : next_word(self));
		else if (gap)
			fputs("...", self->out);
		else
			print_axis(self, axis + 1);
	}
	fprintf(self->out, "%s]", ck_buffer_text(&self->line));
	self->line.size = 0;
}

int dump_print_array(FILE *out, const dump_array *array, ck_error *err)
{
	const ck_dtype dtype = ck_tensor_dtype(array->tensor);
	const ck_dtype real = array->is_half ? CK_F16 : dtype == CK_F64 ? CK_F64 : CK_F32;
	printer self = { .out = out,
		         .array = array,
		         .dtype = dtype,
		         .rank = ck_tensor_rank(array->tensor),
		         .width = ck_dtype_block_bytes(dtype),
		         .part_count = dtype == CK_C64 ? 2 : ck_dtype_kind_of(dtype) == CK_KIND_FLOAT,
		         .parts = { { .dtype = real }, { .dtype = real, .imaginary = true } } };
	const bool ready = restart(&self) && choose_format(&self);
	if (ready && self.rank && array->count)
		print_axis(&self, 0);
	else if (ready)
		fputs(array->count ? next_word(&self) : "[]", out);
	int status = !ready || ferror(array->values)        ? ck_fail_errno(err, "cannot use a temporary file")
	             : ck_buffer_check(&self.word, err) < 0 ? -1
	                                                    : ck_buffer_check(&self.line, err);
	fputc('\n', out);
	ck_buffer_free(&self.word);
	ck_buffer_free(&self.line);
	return status;
}
