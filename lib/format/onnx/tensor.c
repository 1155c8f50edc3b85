/* TensorProto. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "codec/narrow.h"
#include "format/onnx/onnx.h"

enum {
	DIMS = 1,
	DATA_TYPE = 2,
	SEGMENT = 3,
	FLOAT_DATA = 4,
	INT32_DATA = 5,
	INT64_DATA = 7,
	NAME = 8,
	RAW_DATA = 9,
	DOUBLE_DATA = 10,
	UINT64_DATA = 11,
	EXTERNAL_DATA = 13,
	DATA_LOCATION = 14,
};
enum { TYPE_STRING = 8, LOCATION_EXTERNAL = 1 };

/* By TensorProto.DataType. */
static const struct {
	char refused[16]; /* its name, if ck has no such dtype */
	uint8_t dtype, field;
	uint8_t bits; /* if fewer than the dtype has, to which it is widened */
} types[] = {
	[0] = { .refused = "UNDEFINED" },         [1] = { "", CK_F32, FLOAT_DATA, 0 },
	[2] = { "", CK_U8, INT32_DATA, 0 },       [3] = { "", CK_I8, INT32_DATA, 0 },
	[4] = { "", CK_U16, INT32_DATA, 0 },      [5] = { "", CK_I16, INT32_DATA, 0 },
	[6] = { "", CK_I32, INT32_DATA, 0 },      [7] = { "", CK_I64, INT64_DATA, 0 },
	[9] = { "", CK_BOOL, INT32_DATA, 0 },     [10] = { "", CK_F16, INT32_DATA, 0 },
	[11] = { "", CK_F64, DOUBLE_DATA, 0 },    [12] = { "", CK_U32, UINT64_DATA, 0 },
	[13] = { "", CK_U64, UINT64_DATA, 0 },    [14] = { "", CK_C64, FLOAT_DATA, 0 },
	[15] = { .refused = "COMPLEX128" },       [16] = { "", CK_BF16, INT32_DATA, 0 },
	[17] = { "", CK_F8_E4M3, INT32_DATA, 0 }, [18] = { .refused = "FLOAT8E4M3FNUZ" },
	[19] = { "", CK_F8_E5M2, INT32_DATA, 0 }, [20] = { .refused = "FLOAT8E5M2FNUZ" },
	[21] = { "", CK_U8, INT32_DATA, 4 },      [22] = { "", CK_I8, INT32_DATA, 4 },
	[23] = { .refused = "FLOAT4E2M1" },       [24] = { "", CK_E8M0, INT32_DATA, 0 },
	[25] = { "", CK_U8, INT32_DATA, 2 },      [26] = { "", CK_I8, INT32_DATA, 2 },
	[27] = { .refused = "FLOAT6E2M3" },       [28] = { .refused = "FLOAT6E3M2" },
};

typedef struct description {
	uint64_t type, shape[CK_MAX_RANK];
	size_t rank; /* may pass CK_MAX_RANK */
	ck_onnx_span name, raw, location, offset, length;
	bool has_raw, external, segmented;
	ck_onnx_values typed[UINT64_DATA + 1]; /* by field number */
} description;

static int parse_dims(ck_onnx *onnx, ck_onnx_span run, description *d, ck_error *err)
{
	for (uint64_t dim; run.start < run.end; d->rank++) {
		if (ck_onnx_varint(&onnx->scanner, &run, &dim, err) < 0)
			return -1;
		if (d->rank < CK_MAX_RANK)
			d->shape[d->rank] = dim;
	}
	return 0;
}

static int parse_external_entry(ck_onnx *onnx, ck_onnx_span entry, description *d, ck_error *err)
{
	ck_onnx_span key, value;
	ck_buffer text = { 0 };
	bool failed = ck_onnx_find(&onnx->scanner, entry, 1, &key, err) < 0 ||
	              ck_onnx_find(&onnx->scanner, entry, 2, &value, err) < 0 ||
	              ck_onnx_text(&onnx->scanner, key, &text, err) < 0;
	if (!failed && !strcmp(ck_buffer_text(&text), "location"))
		d->location = value;
	else if (!failed && !strcmp(ck_buffer_text(&text), "offset"))
		d->offset = value;
	else if (!failed && !strcmp(ck_buffer_text(&text), "length"))
		d->length = value;
	ck_buffer_free(&text);
	return failed ? -1 : 0;
}

static int parse_field(ck_onnx *onnx, const ck_onnx_field *field, description *d, ck_error *err)
{
	const ck_pb_field *head = &field->head;
	if (ck_pb_is(head, DIMS, CK_PB_VARINT) || ck_pb_is(head, DIMS, CK_PB_BYTES))
		return parse_dims(onnx, field->content, d, err);
	if (ck_pb_is(head, EXTERNAL_DATA, CK_PB_BYTES))
		return parse_external_entry(onnx, field->content, d, err);
	if (ck_pb_is(head, DATA_TYPE, CK_PB_VARINT))
		d->type = head->value;
	else if (ck_pb_is(head, DATA_LOCATION, CK_PB_VARINT))
		d->external = head->value == LOCATION_EXTERNAL;
	else if (ck_pb_is(head, SEGMENT, CK_PB_BYTES))
		d->segmented = true;
	else if (ck_pb_is(head, NAME, CK_PB_BYTES))
		d->name = field->content;
	else if (ck_pb_is(head, RAW_DATA, CK_PB_BYTES))
		d->raw = field->content, d->has_raw = true;
	else if (head->number < CK_COUNT(d->typed))
		ck_onnx_values_add(&d->typed[head->number], field);
	return 0;
}

static int parse(ck_onnx *onnx, ck_onnx_span message, description *d, ck_error *err)
{
	for (uint32_t number = 0; number < CK_COUNT(d->typed); number++)
		d->typed[number] = (ck_onnx_values){ .message = message, .number = number, .wire = CK_PB_VARINT };
	d->typed[FLOAT_DATA].wire = CK_PB_FIXED32;
	d->typed[DOUBLE_DATA].wire = CK_PB_FIXED64;
	ck_onnx_field field;
	int more;
	while ((more = ck_onnx_next(&onnx->scanner, &message, &field, err)) > 0)
		if (parse_field(onnx, &field, d, err) < 0)
			return -1;
	return more;
}

static int check_supported(const description *d, ck_error *err)
{
	if (d->rank > CK_MAX_RANK)
		return ck_fail(err, "%zu dimensions are over the limit of %d", d->rank, CK_MAX_RANK);
	for (size_t i = 0; i < d->rank; i++)
		if (d->shape[i] > INT64_MAX)
			return ck_fail(err, "dimension %zu is negative", i);
	if (d->type >= CK_COUNT(types))
		return ck_fail_unreadable(err, "unknown ONNX data type %" PRId64, (int64_t)d->type);
	if (*types[d->type].refused)
		return ck_fail_unreadable(err, "the ONNX data type %s is not supported", types[d->type].refused);
	return d->segmented ? ck_fail_unreadable(err, "tensors stored in segments are not supported") : 0;
}

/* An absent one is 0. */
static int read_decimal(ck_onnx *onnx, ck_onnx_span span, uint64_t *value, ck_error *err)
{
	ck_buffer text = { 0 };
	int status = ck_onnx_text(&onnx->scanner, span, &text, err);
	const char *digits = ck_buffer_text(&text);
	errno = 0;
	*value = strtoull(digits, NULL, 10);
	if (!status && (errno || strspn(digits, "0123456789") != text.size))
		status = ck_fail(err, "'%s' is not an offset or length of external data", digits);
	ck_buffer_free(&text);
	return status;
}

static int check_size(const ck_tensor *tensor, uint64_t size, ck_error *err)
{
	if (size == tensor->bytes)
		return 0;
	return ck_fail(err, "has %" PRIu64 " bytes, but %s %s needs %" PRIu64, size, ck_dtype_name(tensor->dtype),
	               ck_shape_text(tensor->rank, tensor->shape).text, tensor->bytes);
}

static int place_external(ck_onnx *onnx, const description *d, ck_buffer *location, ck_tensor *tensor, ck_error *err)
{
	uint64_t offset, length;
	if (read_decimal(onnx, d->offset, &offset, err) < 0 || read_decimal(onnx, d->length, &length, err) < 0 ||
	    (length && check_size(tensor, length, err) < 0) ||
	    ck_onnx_text(&onnx->scanner, d->location, location, err) < 0)
		return -1;
	const char *text = ck_buffer_text(location);
	if (!*text || strlen(text) != location->size)
		return ck_fail(err, "its external data has no valid location");
	ck_blob *file = ck_onnx_data_file(onnx, text, err);
	if (!file)
		return -1;
	tensor->data = ck_blob_slice(onnx->reader->scope, file, offset, tensor->bytes, err);
	return tensor->data ? 0 : ck_context(err, "%s", text);
}

static int place(ck_onnx *onnx, const description *d, ck_tensor *tensor, ck_error *err)
{
	if (d->external) {
		ck_buffer location = { 0 };
		int status = place_external(onnx, d, &location, tensor, err);
		ck_buffer_free(&location);
		return status < 0 ? ck_context(err, "tensor '%s'", tensor->name) : 0;
	}
	if (!d->has_raw)
		return ck_onnx_values_place(onnx->reader, &d->typed[types[d->type].field], tensor, err);
	if (check_size(tensor, ck_onnx_size(d->raw), err) < 0)
		return ck_context(err, "tensor '%s'", tensor->name);
	return ck_reader_place(onnx->reader, tensor, onnx->reader->file, d->raw.start, err);
}

/* In every kind of storage, narrow integers are packed into bytes without regard to rows. */
static int place_narrow(ck_onnx *onnx, const description *d, ck_tensor *tensor, ck_error *err)
{
	ck_scope *scope = onnx->reader->scope;
	unsigned bits = types[d->type].bits;
	uint64_t size = (tensor->elements * bits + 7) / 8;
	ck_tensor *packed = ck_tensor_new(&scope->arena, CK_U8, 1, &size, err);
	if (!packed)
		return -1;
	packed->name = tensor->name;
	if (place(onnx, d, packed, err) < 0 ||
	    ck_map_add(&onnx->narrow, tensor->name, strlen(tensor->name), 0, err) < 0)
		return -1;
	tensor->data = ck_blob_widened(scope, packed->data, bits, tensor->dtype == CK_I8, tensor->elements, err);
	return tensor->data ? 0 : -1;
}

int ck_onnx_add_tensor(ck_onnx *onnx, ck_onnx_span message, bool own_name, ck_error *err)
{
	description d = { 0 };
	if (parse(onnx, message, &d, err) < 0 ||
	    (own_name && ck_onnx_text(&onnx->scanner, d.name, &onnx->name, err) < 0))
		return -1;
	const char *name = ck_buffer_text(&onnx->name);
	if (d.type == TYPE_STRING) {
		ck_tally_add(&onnx->strings, name, onnx->name.size);
		return 0;
	}
	if (check_supported(&d, err) < 0)
		return ck_reader_add_opaque(onnx->reader, name, onnx->name.size, d.rank, d.shape, err);
	ck_tensor *tensor =
		ck_reader_add(onnx->reader, name, onnx->name.size, (ck_dtype)types[d.type].dtype, d.rank, d.shape, err);
	return tensor ? (types[d.type].bits ? place_narrow : place)(onnx, &d, tensor, err) : -1;
}
