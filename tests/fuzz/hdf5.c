/* Fuzzes ck's own share of reading HDF5: the helper's parser, then libck's chunk decoder. libhdf5, which would walk the
 * groups, is left out; whatever looks like an object header is taken for a dataset. */
#include "format/hdf5/hdf5.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/io.h"
#include "read-hdf5/read-hdf5.h"

static void read_chunks(ck_cursor input, const ck_hdf5_dataset *dataset, const ck_buffer *chunks, ck_error *err)
{
	static char out[1 << 16];
	ck_scope scope = { 0 };
	ck_tensor *tensor = ck_tensor_new(&scope.arena, (ck_dtype)dataset->dtype, dataset->rank, dataset->shape, err);
	ck_blob *file = ck_blob_memory(&scope, input.at, input.left, err), *blob = NULL;
	if (tensor && tensor->bytes && tensor->bytes < 64 << 20)
		blob = ck_hdf5_chunked(&scope, file, tensor, dataset, (ck_hdf5_chunk *)chunks->data, err);
	size_t size = blob ? ck_min(blob->size, sizeof out) : 0;
	if (blob && ck_blob_read(blob, blob->size - size, size, out, NULL, err) == 0)
		(void)!ck_blob_read(blob, 0, size, out, NULL, err);
	ck_scope_free(&scope);
}

static void read_dataset(ck_cursor input, h5_file *file, uint64_t address, ck_error *err)
{
	h5_object object;
	h5_type type;
	ck_hdf5_dataset dataset;
	ck_buffer extra = { 0 };
	if (h5_read_object(file, address, &object, err) == 0 &&
	    h5_parse_type(object.messages[DATATYPE], &type, err) == 0 && type.dtype != CK_NO_DTYPE &&
	    h5_describe(file, &object, &type, &dataset, &extra, err) > 0 && dataset.layout == CK_HDF5_CHUNKED)
		read_chunks(input, &dataset, &extra, err);
	ck_buffer_free(&extra);
	ck_arena_free(&object.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ck_error err;
	h5_file file = { .fd = memfd_create("input", 0), .size = size };
	if (ck_write_all(file.fd, 0, data, size, &err) < 0)
		abort();
	if (h5_open(&file, &err) == 0)
		for (size_t at = file.base, met = 0; at + 8 <= size && met < 32; at++)
			if (!memcmp(data + at, "OHDR", 4) || (ck_load64(data + at) & ~0xff0000ULL) == (1ULL << 32 | 1))
				read_dataset(ck_cursor_over(data, size), &file, at - file.base, &err), met++;
	close(file.fd);
	return 0;
}
