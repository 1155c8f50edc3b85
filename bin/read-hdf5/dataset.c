/* A dataset's shape, fill value, filters and layout. */
#include <inttypes.h>

#include "read-hdf5.h"

enum { COMPACT, CONTIGUOUS, CHUNKED, VIRTUAL };
enum { SZIP = 4, SCALE_OFFSET = 6, FIRST_PLUGIN = 256 };

typedef struct dataset {
	h5_file *file;
	const h5_object *object;
	const h5_type *type;
	ck_hdf5_dataset *out;
	ck_buffer *extra;
	size_t rank; /* without the axes of an element that is an array */
	uint64_t max_shape[CK_MAX_RANK], bytes;
} dataset;

/* 1, or 0 for a null dataspace, or -1. */
static int parse_dataspace(dataset *d, ck_cursor in, ck_error *err)
{
	enum { HAS_MAXIMUM = 1, NULL_SPACE = 2 };
	uint64_t version = ck_take_uint(&in, 1), rank = ck_take_uint(&in, 1), flags = ck_take_uint(&in, 1);
	if (ck_take_uint(&in, version == 1 ? 5 : 1) == NULL_SPACE && version == 2)
		return 0;
	if (rank + d->type->rank > CK_MAX_RANK)
		return ck_fail(err, "has more dimensions than the limit of %d", CK_MAX_RANK);
	bool sound = version == 1 || version == 2;
	d->rank = rank;
	d->bytes = d->type->size;
	for (size_t i = 0; i < rank; i++) {
		d->out->shape[i] = ck_take_uint(&in, d->file->length_size);
		sound &= ck_mul(d->bytes, d->out->shape[i], &d->bytes);
	}
	for (size_t i = 0; i < rank; i++) {
		d->max_shape[i] = flags & HAS_MAXIMUM ? h5_take_length(d->file, &in) : d->out->shape[i];
		sound &= d->max_shape[i] >= d->out->shape[i];
	}
	for (size_t i = 0; i < d->type->rank; i++)
		d->out->shape[rank + i] = d->out->chunk_shape[rank + i] = d->type->shape[i];
	d->out->rank = rank + d->type->rank;
	return sound && !in.overrun ? 1 : h5_fail_damaged(err, "shape");
}

/* Where no value is set, or it is never to be written, h5py reads zeros. */
static int parse_fill_value(dataset *d, ck_error *err)
{
	enum { NEVER = 1, IS_SET = 32 };
	ck_cursor in = d->object->messages[FILL_VALUE];
	if (in.at) {
		uint64_t version = ck_take_uint(&in, 1), flags = ck_take_uint(&in, version < 3 ? 3 : 1);
		if (version < 3 ? (flags >> 8 & 0xff) == NEVER || !(flags >> 16)
		                : (flags >> 2 & 3) == NEVER || !(flags & IS_SET))
			return 0;
	} else {
		in = d->object->messages[OLD_FILL_VALUE];
	}
	uint64_t size = ck_take_uint(&in, 4), width = ck_dtype_block_bytes(d->type->dtype);
	if (!size || size == UINT32_MAX)
		return 0;
	const uint8_t *value = ck_take(&in, size);
	if (!value || size != d->type->size)
		return h5_fail_damaged(err, "fill value");
	if (memcmp(value, value + width, size - width) != 0)
		return ck_fail_unreadable(err, "a fill value of several different numbers is not supported");
	memcpy(d->out->fill, value, width);
	return 0;
}

/* The file has a filter's name only if its writer had the filter. */
static int refuse_filter(uint64_t id, const char *name, size_t size, ck_error *err)
{
	static const struct {
		uint64_t id;
		const char *name;
	} registered[] = {
		{ 307, "bzip2" },        { 32001, "Blosc" },     { 32004, "LZ4" },
		{ 32008, "bitshuffle" }, { 32015, "Zstandard" }, { 32026, "Blosc2" },
	};
	for (size_t i = 0; i < CK_COUNT(registered); i++) {
		if (id == registered[i].id) {
			name = registered[i].name;
			size = strlen(name);
		}
	}
	return ck_fail_unreadable(
		err, "the HDF5 filter %" PRIu64 " (%.*s) is not supported; use gzip, lzf or no compression", id,
		size ? (int)ck_min(size, 64) : 7, size ? name : "unnamed");
}

static int parse_filters(dataset *d, ck_cursor in, ck_error *err)
{
	uint64_t version = ck_take_uint(&in, 1);
	d->out->filter_count = ck_take_uint(&in, 1);
	ck_take(&in, version == 1 ? 6 : 0);
	if (version - 1 > 1 || d->out->filter_count > CK_HDF5_MAX_FILTERS)
		return h5_fail_damaged(err, "list of filters");
	for (size_t i = 0; i < d->out->filter_count; i++) {
		uint64_t id = ck_take_uint(&in, 2),
			 name_size = version == 1 || id >= FIRST_PLUGIN ? ck_take_uint(&in, 2) : 0;
		ck_take(&in, 2);
		uint64_t count = ck_take_uint(&in, 2);
		const uint8_t *name = ck_take(&in, name_size),
			      *values = ck_take(&in, 4 * (count + (version == 1) * (count & 1)));
		if (in.overrun || (id == CK_HDF5_SHUFFLE && !count))
			return h5_fail_damaged(err, "list of filters");
		if (!id || (id > SCALE_OFFSET && id != CK_HDF5_LZF))
			return refuse_filter(id, (const char *)name, name_size, err);
		if (id >= SZIP && id <= SCALE_OFFSET)
			d->out->layout = CK_HDF5_SERVED;
		d->out->filters[i] = (ck_hdf5_filter){ (uint32_t)id, count ? ck_load32(values) : 0 };
	}
	return 0;
}

static int parse_chunked(dataset *d, bool old, ck_cursor in, ck_error *err)
{
	enum { PLAIN_EDGES = 1 };
	d->out->layout = CK_HDF5_CHUNKED;
	if (d->object->messages[FILTER_PIPELINE].at && parse_filters(d, d->object->messages[FILTER_PIPELINE], err) < 0)
		return -1;
	if (d->out->layout == CK_HDF5_SERVED) {
		d->out->offset = d->object->address;
		return 0;
	}
	uint64_t flags = old ? 0 : ck_take_uint(&in, 1), axes = ck_take_uint(&in, 1);
	ck_cursor old_index = in;
	ck_take(&in, old ? d->file->address_size : 0);
	size_t width = old ? 4 : ck_take_uint(&in, 1);
	if (axes != d->rank + 1 || !d->rank || width > 8)
		return h5_fail_damaged(err, "layout");
	h5_chunks chunks = {
		.file = d->file,
		.rank = d->rank,
		.shape = d->out->shape,
		.max_shape = d->max_shape,
		.chunk_shape = d->out->chunk_shape,
		.chunk_bytes = d->type->size,
		.filtered = d->out->filter_count,
		.plain_edges = flags & PLAIN_EDGES,
		.list = d->extra,
	};
	for (size_t i = 0; i < d->rank; i++) {
		d->out->chunk_shape[i] = ck_take_uint(&in, width);
		if (!ck_mul(chunks.chunk_bytes, d->out->chunk_shape[i], &chunks.chunk_bytes) || !chunks.chunk_bytes)
			return h5_fail_damaged(err, "layout");
	}
	if (ck_take_uint(&in, width) != d->type->size)
		return h5_fail_damaged(err, "layout");
	return h5_list_chunks(&chunks, old, old ? old_index : in, err);
}

static int parse_contiguous(dataset *d, ck_cursor in, ck_error *err)
{
	uint64_t address = h5_take_address(d->file, &in);
	if (ck_take_uint(&in, d->file->length_size) != d->bytes)
		return h5_fail_damaged(err, "layout");
	d->out->layout = address == UNDEFINED ? CK_HDF5_UNWRITTEN : CK_HDF5_CONTIGUOUS;
	d->out->offset = d->file->base + ck_min(address, INT64_MAX);
	return 0;
}

static int parse_layout(dataset *d, ck_cursor in, ck_error *err)
{
	uint64_t version = ck_take_uint(&in, 1), class = ck_take_uint(&in, 1);
	if (version < 3 || version > 5)
		return ck_fail_unreadable(err, "version %" PRIu64 " of HDF5's layout message is not supported",
		                          version);
	if (class == VIRTUAL || d->object->messages[EXTERNAL_FILES].at)
		return ck_fail_unreadable(err, "it %s, which ck does not follow",
		                          class == VIRTUAL ? "is a virtual dataset, made of others"
		                                           : "is stored in external files");
	if (!d->bytes)
		return 0;
	if (class == CHUNKED)
		return parse_chunked(d, version == 3, in, err);
	if (class == CONTIGUOUS)
		return parse_contiguous(d, in, err);
	if (class != COMPACT || ck_take_uint(&in, 2) != d->bytes || d->bytes > in.left)
		return h5_fail_damaged(err, "layout");
	d->out->layout = CK_HDF5_COMPACT;
	ck_put(d->extra, in.at, d->bytes);
	return 0;
}

int h5_describe(h5_file *file, const h5_object *object, const h5_type *type, ck_hdf5_dataset *out, ck_buffer *extra,
                ck_error *err)
{
	*out = (ck_hdf5_dataset){ .dtype = (uint64_t)type->dtype, .big_endian = type->big_endian };
	dataset d = { .file = file, .object = object, .type = type, .out = out, .extra = extra };
	int shaped = parse_dataspace(&d, object->messages[DATASPACE], err);
	if (shaped <= 0 || type->dtype == CK_OPAQUE)
		return shaped;
	if (parse_fill_value(&d, err) < 0 || parse_layout(&d, object->messages[LAYOUT], err) < 0 ||
	    ck_buffer_check(extra, err) < 0)
		return -1;
	out->extra = extra->size;
	return 1;
}
