/* Turns the helper's description of a file into tensors. The helper parses untrusted bytes, so it is not trusted. */
#include "format/hdf5/hdf5.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/bytes.h"
#include "format/formats.h"
#include "os/io.h"

typedef struct listing {
	ck_reader *reader;
	ck_blob *file;
	ck_child helper;
	ck_tally others, links;
} listing;

typedef struct unwritten {
	ck_blob blob;
	uint8_t fill[8];
	size_t width;
} unwritten;

static int unwritten_read(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)scratch, (void)err;
	const unwritten *u = (unwritten *)blob;
	ck_hdf5_fill(u->fill, u->width, offset, size, out);
	return 0;
}

static ck_blob *unwritten_new(ck_scope *scope, const ck_tensor *tensor, const ck_hdf5_dataset *dataset, ck_error *err)
{
	static const ck_blob_ops ops = { .read = unwritten_read };
	unwritten *u = ck_blob_new(scope, sizeof *u, &ops, tensor->bytes, NULL, 0, err);
	if (!u)
		return NULL;
	memcpy(u->fill, dataset->fill, sizeof u->fill);
	u->width = ck_dtype_block_bytes(tensor->dtype);
	return &u->blob;
}

static int fail_garbled(ck_error *err)
{
	return ck_fail(err, CK_HDF5_HELPER " gave a garbled description; the file may be damaged");
}

/* What the chunks that exist hold, once decoded. The rest of the dataset is its fill value. */
static uint64_t written_bytes(const ck_tensor *tensor, const ck_hdf5_dataset *dataset)
{
	uint64_t bytes = dataset->extra / sizeof(ck_hdf5_chunk) * ck_dtype_block_bytes(tensor->dtype);
	for (size_t axis = 0; axis < tensor->rank; axis++)
		if (!ck_mul(bytes, dataset->chunk_shape[axis], &bytes))
			return UINT64_MAX;
	return bytes;
}

static ck_blob *stored_data(listing *l, const ck_tensor *tensor, const ck_hdf5_dataset *dataset, ck_error *err)
{
	ck_scope *scope = l->reader->scope;
	void *extra = dataset->extra ? ck_alloc(&scope->arena, dataset->extra, 1, err) : NULL;
	if (dataset->extra && (!extra || ck_hdf5_take(&l->helper, extra, dataset->extra, err) < 0))
		return NULL;
	switch (tensor->bytes ? dataset->layout : CK_HDF5_UNWRITTEN) {
	case CK_HDF5_UNWRITTEN:
		return ck_blob_limit_expansion(scope, unwritten_new(scope, tensor, dataset, err), 0, err);
	case CK_HDF5_CONTIGUOUS:
		return ck_blob_slice(scope, l->file, dataset->offset, tensor->bytes, err);
	case CK_HDF5_COMPACT:
		return ck_blob_slice(scope, ck_blob_memory(scope, extra, dataset->extra, err), 0, tensor->bytes, err);
	case CK_HDF5_CHUNKED:
		return ck_blob_limit_expansion(scope, ck_hdf5_chunked(scope, l->file, tensor, dataset, extra, err),
		                               written_bytes(tensor, dataset), err);
	case CK_HDF5_SERVED:
		return ck_hdf5_served(scope, l->file, dataset->offset, tensor->bytes, err);
	default:
		fail_garbled(err);
		return NULL;
	}
}

static int add_opaque(listing *l, const char *name, size_t name_size, const ck_hdf5_dataset *dataset, ck_error *err)
{
	char reason[sizeof err->message] = { 0 };
	if (dataset->extra >= sizeof reason)
		return fail_garbled(err);
	if (ck_hdf5_take(&l->helper, reason, dataset->extra, err) == 0)
		ck_fail_unreadable(err, "%s", reason);
	return ck_reader_add_opaque(l->reader, name, name_size, dataset->rank, dataset->shape, err);
}

static int add_dataset(listing *l, const char *name, size_t name_size, ck_error *err)
{
	ck_hdf5_dataset dataset;
	if (ck_hdf5_take(&l->helper, &dataset, sizeof dataset, err) < 0)
		return -1;
	ck_dtype dtype = ck_dtype_from_number(dataset.dtype);
	if (ck_dtype_block_elements(dtype) != 1 || dataset.rank > CK_MAX_RANK ||
	    dataset.extra > CK_MAX_MANIFEST_BYTES || dataset.filter_count > CK_HDF5_MAX_FILTERS)
		return fail_garbled(err);
	if (dtype == CK_OPAQUE)
		return add_opaque(l, name, name_size, &dataset, err);
	ck_tensor *tensor = ck_reader_add(l->reader, name, name_size, dtype, dataset.rank, dataset.shape, err);
	if (!tensor)
		return -1;
	tensor->data = stored_data(l, tensor, &dataset, err);
	if (dataset.big_endian)
		tensor->data = ck_from_big_endian(l->reader->scope, tensor->data, dtype, err);
	return tensor->data ? 0 : ck_context(err, "tensor '%s'", tensor->name);
}

static int read_records(listing *l, ck_error *err)
{
	char name[CK_MAX_NAME_BYTES];
	for (ck_hdf5_record record; ck_hdf5_next(&l->helper, &record, err) == 0;) {
		if (record.kind == CK_HDF5_END)
			return 0;
		if (record.size > sizeof name)
			return ck_fail(err, "a name of %" PRIu64 " bytes is over the limit of %zu", record.size,
			               sizeof name);
		if (ck_hdf5_take(&l->helper, name, record.size, err) < 0)
			return -1;
		if (record.kind != CK_HDF5_DATASET)
			ck_tally_add(record.kind == CK_HDF5_LINK ? &l->links : &l->others, name, record.size);
		else if (add_dataset(l, name, record.size, err) < 0)
			return -1;
	}
	return -1;
}

/* The helper needs a descriptor, which a deflated member lacks. */
static ck_blob *on_disk(ck_reader *reader, ck_blob *file, ck_error *err)
{
	if (ck_blob_locate(file, &(uint64_t){ 0 }) >= 0)
		return file;
	int fd = ck_open_spool(err);
	if (fd < 0)
		return NULL;
	ck_scratch scratch = { 0 };
	int status = ck_blob_spool(file, fd, &scratch, err);
	ck_scratch_free(&scratch);
	if (!status)
		return ck_blob_adopt(reader->scope, fd, reader->name, err);
	close(fd);
	return NULL;
}

int ck_hdf5_read(ck_reader *reader, ck_blob *file, ck_error *err)
{
	listing l = { .reader = reader, .file = on_disk(reader, file, err) };
	if (!l.file || ck_hdf5_start(&l.helper, l.file, NULL, err) < 0)
		return -1;
	int status = read_records(&l, err);
	ck_child_stop(&l.helper);
	if (status < 0)
		return -1;
	if (!reader->manifest->count && l.others.count)
		return ck_fail(err, "found no tensors, only datasets of strings, records or ragged rows: %s",
		               l.others.names);
	ck_reader_note_skipped(reader, &l.others, "dataset(s) of strings, records or other non-numbers");
	ck_reader_note_skipped(reader, &l.links, "soft or repeated link(s)");
	return 0;
}

static int read_hdf5(ck_reader *reader, ck_error *err)
{
	return ck_hdf5_read(reader, reader->file, err);
}

static bool recognises_hdf5(const ck_probe *probe)
{
	char bytes[sizeof CK_HDF5_SIGNATURE - 1];
	for (uint64_t at = 0; ck_fits(at, sizeof bytes, probe->file->size); at = ck_hdf5_next_start(at))
		ck_blob_prefetch(probe->file, at, sizeof bytes);
	for (uint64_t at = 0; ck_fits(at, sizeof bytes, probe->file->size); at = ck_hdf5_next_start(at))
		if (ck_blob_read(probe->file, at, sizeof bytes, bytes, NULL, &(ck_error){ 0 }) == 0 &&
		    !memcmp(bytes, CK_HDF5_SIGNATURE, sizeof bytes))
			return true;
	return false;
}

const ck_format ck_format_hdf5 = { .name = "hdf5", .recognises = recognises_hdf5, .read = read_hdf5 };
