#include "format/numpy/header.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "format/unreadable.h"

enum { MAGIC_BYTES = 6, LENGTH_AT = 8, ALIGNMENT = 64 };

static const char magic[] = "\x93NUMPY";

/* NumPy writes `code`. Other writers use the spellings that np.dtype() also takes. */
static const struct npy_type {
	char code[3], letter[2], name[10];
	int16_t dtype;
} types[] = {
	{ "f4", "f", "float32", CK_F32 },   { "f2", "e", "float16", CK_F16 }, { "f8", "d", "float64", CK_F64 },
	{ "i1", "b", "int8", CK_I8 },       { "i2", "h", "int16", CK_I16 },   { "i4", "i", "int32", CK_I32 },
	{ "i8", "q", "int64", CK_I64 },     { "u1", "B", "uint8", CK_U8 },    { "u2", "H", "uint16", CK_U16 },
	{ "u4", "I", "uint32", CK_U32 },    { "u8", "Q", "uint64", CK_U64 },  { "b1", "?", "bool", CK_BOOL },
	{ "c8", "F", "complex64", CK_C64 },
};

bool npy_has_magic(const void *head, size_t size)
{
	return size >= MAGIC_BYTES && memcmp(head, magic, MAGIC_BYTES) == 0;
}

static size_t length_bytes(const uint8_t *head)
{
	return head[MAGIC_BYTES] == 1 ? 2 : 4;
}

int npy_header_size(const void *head, size_t size, size_t *header_size, ck_error *err)
{
	const uint8_t *bytes = head;
	if (size < NPY_PREAMBLE_BYTES)
		return ck_fail(err, "truncated: it ends in its header, after %zu bytes", size);
	if (!npy_has_magic(head, size))
		return ck_fail(err, "it does not start with the magic of the .npy format");
	if (bytes[MAGIC_BYTES] < 1 || bytes[MAGIC_BYTES] > 3 || bytes[MAGIC_BYTES + 1])
		return ck_fail(err, ".npy version %d.%d is not supported (1.0 to 3.0 are)", bytes[MAGIC_BYTES],
		               bytes[MAGIC_BYTES + 1]);
	*header_size = LENGTH_AT + length_bytes(bytes) + ck_load(bytes + LENGTH_AT, length_bytes(bytes));
	if (*header_size > NPY_MAX_HEADER_BYTES)
		return ck_fail(err, "a header of %zu bytes is over the limit of %d", *header_size,
		               NPY_MAX_HEADER_BYTES);
	return 0;
}

/* The next character that is not a space, which stays unread; 0 at the end. */
static int peek(ck_cursor *in)
{
	while (in->left && *in->at && strchr(" \t\r\n", *in->at))
		ck_take(in, 1);
	return in->left ? *in->at : 0;
}

static bool accept(ck_cursor *in, const char *token)
{
	size_t size = strlen(token);
	return peek(in) && in->left >= size && memcmp(in->at, token, size) == 0 && ck_take(in, size);
}

/* A string that does not fit is cut short. */
static bool read_string(ck_cursor *in, char *out, size_t room)
{
	if (peek(in) == 'u') /* Python 2 */
		ck_take(in, 1);
	int quote = peek(in);
	if (quote != '\'' && quote != '"')
		return false;
	ck_take(in, 1);
	size_t size = 0;
	const uint8_t *at;
	while ((at = ck_take(in, 1)) && *at != quote) {
		if (size + 1 < room)
			out[size++] = (char)*at;
		if (*at == '\\')
			ck_take(in, 1);
	}
	out[size] = '\0';
	return at != NULL;
}

static bool skip_fields(ck_cursor *in)
{
	size_t depth = 0;
	do {
		int next = peek(in);
		char ignored;
		depth += next == '[';
		depth -= next == ']';
		if (next == '\'' || next == '"' ? !read_string(in, &ignored, 1) : !ck_take(in, 1))
			return false;
	} while (depth);
	return true;
}

/* A number too large for 64 bits becomes the largest, and is refused with the shape. */
static bool read_size(ck_cursor *in, uint64_t *size)
{
	if (peek(in) < '0' || peek(in) > '9')
		return false;
	for (*size = 0; in->left && *in->at >= '0' && *in->at <= '9'; ck_take(in, 1))
		if (!ck_mul(*size, 10, size) || !ck_add(*size, (uint64_t)(*in->at - '0'), size))
			*size = UINT64_MAX;
	accept(in, "L"); /* Python 2 */
	return true;
}

/* Counts every dimension, but keeps only those that fit. */
static bool read_shape(ck_cursor *in, npy_header *header)
{
	if (!accept(in, "("))
		return false;
	for (header->rank = 0; !accept(in, ")"); header->rank++) {
		uint64_t size;
		if (!read_size(in, &size) || (!accept(in, ",") && peek(in) != ')'))
			return false;
		if (header->rank < CK_MAX_RANK)
			header->shape[header->rank] = size;
	}
	return true;
}

typedef struct entries {
	char descr[32];
	bool is_record, has_order, has_shape;
} entries;

static bool read_entry(ck_cursor *in, npy_header *header, entries *seen)
{
	char key[16];
	if (!read_string(in, key, sizeof key) || !accept(in, ":"))
		return false;
	if (strcmp(key, "descr") == 0) {
		seen->is_record = peek(in) == '[';
		return seen->is_record ? skip_fields(in) : read_string(in, seen->descr, sizeof seen->descr);
	}
	if (strcmp(key, "fortran_order") == 0) {
		header->fortran_order = accept(in, "True");
		return seen->has_order = header->fortran_order || accept(in, "False");
	}
	return seen->has_shape = strcmp(key, "shape") == 0 && read_shape(in, header);
}

static bool read_dict(ck_cursor *in, npy_header *header, entries *seen)
{
	if (!accept(in, "{"))
		return false;
	while (!accept(in, "}"))
		if (!read_entry(in, header, seen) || (!accept(in, ",") && peek(in) != '}'))
			return false;
	return !peek(in) && (seen->is_record || *seen->descr) && seen->has_order && seen->has_shape;
}

int npy_read_type(const char *descr, npy_header *header, ck_error *err)
{
	const char *code = descr + (strchr("<>|=", *descr) != NULL);
	header->big_endian = *descr == '>';
	for (const struct npy_type *type = types; type < types + CK_COUNT(types); type++) {
		if (strcmp(code, type->code) == 0 || strcmp(code, type->letter) == 0 || strcmp(code, type->name) == 0) {
			header->dtype = type->dtype;
			header->width = ck_dtype_block_bytes(header->dtype);
			return 0;
		}
	}
	/* ml_dtypes gives float8_e5m2 the code f1, which NumPy itself cannot read back. */
	if (strcmp(code, "V2") == 0 || strcmp(code, "V1") == 0 || strcmp(code, "f1") == 0) {
		header->content = NPY_UNTYPED;
		header->width = (size_t)(code[1] - '0');
		return 0;
	}
	header->content = *code == 'O' ? NPY_OBJECTS : NPY_OTHER;
	if (*code && strchr("OSaUVMm", *code))
		return 0;
	return ck_fail_unreadable(err, "unsupported dtype '%s'%s", descr,
	                          strcmp(code, "c16") == 0 ? " (complex128)" : "");
}

int npy_parse_header(const void *data, size_t size, npy_header *header, ck_error *err)
{
	ck_cursor in = ck_cursor_over(data, size);
	entries seen = { 0 };
	*header = (npy_header){ .dtype = CK_NO_DTYPE };
	ck_take(&in, LENGTH_AT + length_bytes(data));
	if (!read_dict(&in, header, &seen))
		return ck_fail(err,
		               "the header is malformed near byte %zu: it must be a dict of 'descr', 'fortran_order' "
		               "and 'shape'",
		               size - in.left);
	if (header->rank > CK_MAX_RANK)
		return ck_fail(err, "%zu dimensions are over the limit of %d", header->rank, CK_MAX_RANK);
	if (seen.is_record)
		header->content = NPY_RECORDS;
	return seen.is_record ? 0 : npy_read_type(seen.descr, header, err);
}

static const struct npy_type *type_of(ck_dtype dtype)
{
	for (size_t i = 0; i < CK_COUNT(types); i++)
		if (types[i].dtype == dtype)
			return &types[i];
	return NULL;
}

bool npy_holds(ck_dtype dtype)
{
	return type_of(dtype) != NULL;
}

void npy_put_header(ck_buffer *out, const ck_tensor *tensor)
{
	size_t start = out->size;
	ck_put(out, magic, MAGIC_BYTES);
	ck_put_uint(out, 1, 4); /* version 1.0, and room for the length */
	ck_put_format(out, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
	              ck_dtype_block_bytes(tensor->dtype) == 1 ? '|' : '<', type_of(tensor->dtype)->code);
	for (size_t axis = 0; axis < tensor->rank; axis++)
		ck_put_format(out, "%s%" PRIu64, axis ? ", " : "", tensor->shape[axis]);
	ck_put_text(out, tensor->rank == 1 ? ",), }" : "), }");
	ck_put_format(out, "%*s\n", (int)ck_padding(out->size - start + 1, ALIGNMENT), "");
	if (!out->failed)
		ck_store(out->data + start + LENGTH_AT, out->size - start - LENGTH_AT - 2, 2);
}
