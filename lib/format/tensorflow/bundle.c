/* TensorFlow checkpoints and SavedModel variables. Field numbers are those of tensor_bundle.proto. */
#include "format/tensorflow/bundle.h"

#include <inttypes.h>

#include "base/text.h"
#include "codec/protobuf.h"
#include "format/formats.h"

enum { HEADER_SHARDS = 1, HEADER_ENDIANNESS = 2, HEADER_VERSION = 3, VERSION_MIN_CONSUMER = 2 };
enum { ENTRY_DTYPE = 1, ENTRY_SHAPE, ENTRY_SHARD, ENTRY_OFFSET, ENTRY_SIZE, ENTRY_CRC, ENTRY_SLICE };
enum { SHAPE_DIM = 2, DIM_SIZE = 1, SLICE_EXTENT = 1, EXTENT_START = 1, EXTENT_LENGTH = 2 };
enum { DT_STRING = 7, DT_RESOURCE = 20, DT_VARIANT = 21 };
enum { MAX_SHARDS = 99999 };

/* By DataType. TensorFlow's quantized types are plain integers, whose ranges are kept elsewhere. */
static const struct {
	char refused[20]; /* its name, if ck has no such dtype */
	uint8_t dtype;
} types[] = {
	[0] = { .refused = "invalid" },
	[1] = { "", CK_F32 },
	[2] = { "", CK_F64 },
	[3] = { "", CK_I32 },
	[4] = { "", CK_U8 },
	[5] = { "", CK_I16 },
	[6] = { "", CK_I8 },
	[8] = { "", CK_C64 },
	[9] = { "", CK_I64 },
	[10] = { "", CK_BOOL },
	[11] = { "", CK_I8 },
	[12] = { "", CK_U8 },
	[13] = { "", CK_I32 },
	[14] = { "", CK_BF16 },
	[15] = { "", CK_I16 },
	[16] = { "", CK_U16 },
	[17] = { "", CK_U16 },
	[18] = { .refused = "complex128" },
	[19] = { "", CK_F16 },
	[22] = { "", CK_U32 },
	[23] = { "", CK_U64 },
	[24] = { "", CK_F8_E5M2 },
	[25] = { "", CK_F8_E4M3 },
	[26] = { .refused = "float8_e4m3fnuz" },
	[27] = { .refused = "float8_e4m3b11fnuz" },
	[28] = { .refused = "float8_e5m2fnuz" },
	[29] = { .refused = "int4" },
	[30] = { .refused = "uint4" },
	[31] = { .refused = "int2" },
	[32] = { .refused = "uint2" },
};

typedef struct bundle {
	ck_reader *reader;
	ck_arena arena; /* for what is not needed after loading */
	ck_buffer rows, key;
	ck_map slice_rows;
	uint64_t shard_count;
	ck_blob **shards;
	const char **shard_paths;
	bool big_endian;
	ck_tally strings;
} bundle;

typedef struct entry {
	uint64_t type, shape[CK_MAX_RANK], shard, offset, size;
	uint32_t crc;
	size_t rank, slices;
} entry;

/* A number field of a message, or `absent`. A malformed message is marked on `outer`. */
static uint64_t number_in(ck_cursor message, uint32_t number, uint64_t absent, ck_cursor *outer)
{
	uint64_t value = absent;
	for (ck_pb_field field; ck_pb_next(&message, &field);)
		if (field.number == number && field.wire != CK_PB_BYTES)
			value = field.value;
	outer->overrun |= message.overrun;
	return value;
}

static int parse_entry(ck_cursor message, entry *e, ck_error *err)
{
	*e = (entry){ 0 };
	e->type = number_in(message, ENTRY_DTYPE, 0, &message);
	e->shard = number_in(message, ENTRY_SHARD, 0, &message);
	e->offset = number_in(message, ENTRY_OFFSET, 0, &message);
	e->size = number_in(message, ENTRY_SIZE, 0, &message);
	e->crc = ck_bundle_unmask((uint32_t)number_in(message, ENTRY_CRC, 0, &message));
	for (ck_pb_field field, dim; ck_pb_next(&message, &field);) {
		e->slices += ck_pb_is(&field, ENTRY_SLICE, CK_PB_BYTES);
		while (field.number == ENTRY_SHAPE && ck_pb_next(&field.bytes, &dim)) {
			if (!ck_pb_is(&dim, SHAPE_DIM, CK_PB_BYTES))
				continue;
			if (e->rank == CK_MAX_RANK)
				return ck_fail(err, "has more dimensions than the limit of %d", CK_MAX_RANK);
			e->shape[e->rank++] = number_in(dim.bytes, DIM_SIZE, 0, &message);
		}
		message.overrun |= field.bytes.overrun;
	}
	return message.overrun ? ck_fail(err, "its entry in the index is malformed") : 0;
}

static int open_shard(bundle *b, uint64_t shard, ck_error *err)
{
	if (shard >= b->shard_count)
		return ck_fail(err, "is in shard %" PRIu64 ", but there are %" PRIu64, shard, b->shard_count);
	if (b->shards[shard])
		return 0;
	const char *path = b->reader->path;
	if (!path)
		return ck_fail(
			err,
			"its data is in another file: give the .index file by its path, so that this can be found");
	size_t prefix = strlen(path) - (ck_ends_with(path, ".index") ? strlen(".index") : 0);
	b->shard_paths[shard] = ck_print(&b->reader->scope->arena, err, "%.*s.data-%05" PRIu64 "-of-%05" PRIu64,
	                                 (int)prefix, path, shard, b->shard_count);
	if (b->shard_paths[shard])
		b->shards[shard] = ck_reader_open_data(b->reader, b->shard_paths[shard], err);
	return b->shards[shard] ? 0 : -1;
}

/* The `size` bytes that an entry points to. */
static ck_blob *entry_data(bundle *b, const entry *e, const ck_tensor *tensor, uint64_t size, ck_error *err)
{
	ck_scope *scope = b->reader->scope;
	if (e->size != size) {
		ck_fail(err, "has %" PRIu64 " bytes, but its shape needs %" PRIu64, e->size, size);
		return NULL;
	}
	if (open_shard(b, e->shard, err) < 0)
		return NULL;
	const char *path = b->shard_paths[e->shard];
	ck_blob *data = ck_blob_slice(scope, b->shards[e->shard], e->offset, size, err);
	if (!data) {
		ck_context(err, "%s", path);
		return NULL;
	}
	const char *label = ck_print(&scope->arena, err, "%s: tensor '%s'", path, tensor->name);
	data = label ? ck_blob_checked(scope, data, CK_CRC32C, e->crc, label, err) : NULL;
	return b->big_endian ? ck_from_big_endian(scope, data, tensor->dtype, err) : data;
}

static int parse_extents(ck_cursor message, size_t rank, ck_box *slice, ck_error *err)
{
	size_t count = 0;
	for (ck_pb_field extent; ck_pb_next(&message, &extent);) {
		if (!ck_pb_is(&extent, SLICE_EXTENT, CK_PB_BYTES) || count++ >= rank)
			continue;
		slice->start[count - 1] = number_in(extent.bytes, EXTENT_START, 0, &message);
		slice->length[count - 1] = number_in(extent.bytes, EXTENT_LENGTH, UINT64_MAX, &message);
	}
	return message.overrun || count != rank ? ck_fail(err, "one of its slices is malformed") : 0;
}

static int read_slice(bundle *b, ck_cursor message, const ck_tensor *tensor, ck_box *slice, ck_error *err)
{
	slice->start = ck_alloc(&b->reader->scope->arena, 2 * tensor->rank + 1, sizeof(uint64_t), err);
	if (!slice->start)
		return -1;
	slice->length = slice->start + tensor->rank;
	if (parse_extents(message, tensor->rank, slice, err) < 0)
		return -1;
	b->key.size = 0;
	ck_bundle_slice_key(&b->key, tensor, slice);
	uint64_t size = ck_dtype_block_bytes(tensor->dtype);
	for (size_t axis = 0; axis < tensor->rank; axis++) {
		if (slice->length[axis] == UINT64_MAX)
			slice->length[axis] = tensor->shape[axis];
		if (!ck_fits(slice->start[axis], slice->length[axis], tensor->shape[axis]))
			return ck_fail(err, "one of its slices lies outside its shape");
		size *= slice->length[axis];
	}
	size_t row;
	entry e;
	if (ck_buffer_check(&b->key, err) < 0)
		return -1;
	if (!ck_map_get(&b->slice_rows, b->key.data, b->key.size, &row))
		return ck_fail(err, "one of its slices is missing from the index");
	if (parse_entry(((ck_table_row *)b->rows.data)[row].value, &e, err) < 0)
		return -1;
	slice->data = entry_data(b, &e, tensor, size, err);
	return slice->data ? 0 : -1;
}

static ck_blob *sliced_data(bundle *b, ck_cursor message, size_t count, const ck_tensor *tensor, ck_error *err)
{
	if (count > CK_MAX_BOXES) {
		ck_fail(err, "%zu slices are over the limit of %d", count, CK_MAX_BOXES);
		return NULL;
	}
	ck_box *slices = ck_alloc(&b->reader->scope->arena, count, sizeof *slices, err), *next = slices;
	if (!slices)
		return NULL;
	for (ck_pb_field field; ck_pb_next(&message, &field);)
		if (ck_pb_is(&field, ENTRY_SLICE, CK_PB_BYTES) && read_slice(b, field.bytes, tensor, next++, err) < 0)
			return NULL;
	return ck_boxes_assemble(b->reader->scope, tensor, slices, count, err);
}

static int check_type(uint64_t type, ck_error *err)
{
	if (type >= CK_COUNT(types))
		return ck_fail_unreadable(err, "unknown TensorFlow data type %" PRIu64, type);
	return *types[type].refused ? ck_fail_unreadable(err, "the data type %s is not supported", types[type].refused)
	                            : 0;
}

static int read_variable(bundle *b, const ck_table_row *row, ck_error *err)
{
	entry e;
	if (parse_entry(row->value, &e, err) < 0)
		return ck_context(err, "tensor '%s'", row->key);
	if (e.type == DT_STRING || e.type == DT_RESOURCE || e.type == DT_VARIANT) {
		ck_tally_add(&b->strings, row->key, row->key_size);
		return 0;
	}
	if (check_type(e.type, err) < 0)
		return ck_reader_add_opaque(b->reader, row->key, row->key_size, e.rank, e.shape, err);
	ck_tensor *tensor =
		ck_reader_add(b->reader, row->key, row->key_size, (ck_dtype)types[e.type].dtype, e.rank, e.shape, err);
	if (!tensor)
		return -1;
	tensor->data = e.slices ? sliced_data(b, row->value, e.slices, tensor, err)
	                        : entry_data(b, &e, tensor, tensor->bytes, err);
	return tensor->data ? 0 : ck_context(err, "tensor '%s'", tensor->name);
}

/* It is the first row, and is read alone, because the older format that it may show keeps its weights in the table. */
static int read_header(bundle *b, ck_error *err)
{
	if (ck_table_read(b->reader->file, &b->arena, 1, &b->rows, err) < 0)
		return -1;
	const ck_table_row *row = (ck_table_row *)b->rows.data;
	if (!b->rows.size || row->key_size)
		return ck_fail(err, "is a LevelDB table, but not a TensorFlow checkpoint");
	b->rows.size = 0;
	ck_cursor message = row->value;
	b->shard_count = number_in(message, HEADER_SHARDS, 0, &message);
	b->big_endian = number_in(message, HEADER_ENDIANNESS, 0, &message);
	for (ck_pb_field field; ck_pb_next(&message, &field);) {
		if (ck_pb_is(&field, HEADER_SHARDS, CK_PB_BYTES))
			return ck_fail(err,
			               "is a TensorFlow V1 checkpoint (one file, no .index), which is not supported");
		if (field.number == HEADER_VERSION && number_in(field.bytes, VERSION_MIN_CONSUMER, 0, &message) > 1)
			return ck_fail(err,
			               "is a TensorFlow checkpoint of a version newer than 1, which is not supported");
	}
	if (message.overrun || b->shard_count > MAX_SHARDS)
		return ck_fail(err, "the checkpoint's header is malformed");
	b->shards = ck_alloc(&b->arena, b->shard_count + 1, sizeof *b->shards, err);
	b->shard_paths = ck_alloc(&b->arena, b->shard_count + 1, sizeof *b->shard_paths, err);
	return b->shards && b->shard_paths ? 0 : -1;
}

static int read_rows(bundle *b, ck_error *err)
{
	if (read_header(b, err) < 0 || ck_table_read(b->reader->file, &b->arena, SIZE_MAX, &b->rows, err) < 0)
		return -1;
	/* The keys of slices start with a NUL, so they come before the variables that they belong to. */
	for (size_t i = 1; i < b->rows.size / sizeof(ck_table_row); i++) {
		const ck_table_row *row = (ck_table_row *)b->rows.data + i;
		if ((*row->key ? read_variable(b, row, err)
		               : ck_map_add(&b->slice_rows, row->key, row->key_size, i, err)) < 0)
			return -1;
	}
	ck_reader_note_skipped(b->reader, &b->strings, "string or object tensor(s)");
	return 0;
}

static int read_bundle(ck_reader *reader, ck_error *err)
{
	bundle b = { .reader = reader };
	int status = read_rows(&b, err);
	ck_arena_free(&b.arena);
	ck_buffer_free(&b.rows);
	ck_buffer_free(&b.key);
	ck_map_free(&b.slice_rows);
	return status;
}

/* An index that is cut short has no footer, but starts with the header's row: no key, shard count, version. */
static bool recognises_bundle(const ck_probe *probe)
{
	ck_cursor head = ck_cursor_over(probe->head, probe->size);
	bool keyless = ck_take_uint(&head, 2) == 0;
	uint64_t size = ck_take_uint(&head, 1);
	const uint8_t *header = ck_take(&head, size);
	if (keyless && header && size >= 6 && size <= 12 && *header == 8 &&
	    !memcmp(header + size - 4, "\x1a\2\10\1", 4))
		return true;
	return ck_table_has_footer(probe->file);
}

const ck_format ck_format_tensor_bundle = { .name = "tensorflow",
	                                    .recognises = recognises_bundle,
	                                    .read = read_bundle };
