/* The parts of the HDF5 reader. A helper program, which links libhdf5, says where each dataset's bytes lie. They are
 * read here, so that contiguous ones are spliced, and chunks are decompressed by all threads. */
#ifndef CK_FORMAT_HDF5_HDF5_H
#define CK_FORMAT_HDF5_HDF5_H

#include "format/hdf5/records.h"
#include "format/reader.h"
#include "os/spawn.h"

/* hdf5.c: reads the HDF5 file `file`, which is reader->file or a member of it. */
int ck_hdf5_read(ck_reader *reader, ck_blob *file, ck_error *err) CK_MUST_USE;

/* helper.c. `file` is one that ck_blob_locate finds. `address` is NULL to have it described. */
int ck_hdf5_start(ck_child *helper, const ck_blob *file, const uint64_t *address, ck_error *err) CK_MUST_USE;
/* An ERROR record is a failure. The caller takes the bytes of any other. */
int ck_hdf5_next(ck_child *helper, ck_hdf5_record *record, ck_error *err) CK_MUST_USE;
int ck_hdf5_take(ck_child *helper, void *out, size_t size, ck_error *err) CK_MUST_USE;
/* The `size` bytes of a dataset that the helper decodes. */
ck_blob *ck_hdf5_served(ck_scope *scope, ck_blob *file, uint64_t address, uint64_t size, ck_error *err);

/* chunked.c. Borrows `chunks`. */
ck_blob *ck_hdf5_chunked(ck_scope *scope, ck_blob *file, const ck_tensor *tensor, const ck_hdf5_dataset *dataset,
                         const ck_hdf5_chunk *chunks, ck_error *err);

/* filters.c */
typedef struct ck_hdf5_pipeline {
	const ck_hdf5_filter *filters;
	size_t count;
	uint64_t chunk_bytes;
} ck_hdf5_pipeline;

/* The room that each of the two buffers needs. */
size_t ck_hdf5_room(const ck_hdf5_pipeline *pipeline);
/* Undoes the filters on the chunk in `data`. Returns the buffer that holds the result. */
const uint8_t *ck_hdf5_unfilter(const ck_hdf5_pipeline *pipeline, const ck_hdf5_chunk *chunk, uint8_t *data,
                                uint8_t *spare, ck_error *err);
/* Fills `out` with the bytes from `offset` on of an element repeated without end. */
void ck_hdf5_fill(const uint8_t *element, size_t width, uint64_t offset, size_t size, uint8_t *out);

#endif
