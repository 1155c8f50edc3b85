/* What ck-read-hdf5 tells libck. The two are built together, so structs travel as they are.
 *
 *     ck-read-hdf5 VERSION OFFSET SIZE            describes the HDF5 file at that place in its standard input
 *     ck-read-hdf5 VERSION OFFSET SIZE ADDRESS    sends the values of the dataset at that address
 *
 * It writes records, of which the last is END or ERROR. */
#ifndef CK_FORMAT_HDF5_RECORDS_H
#define CK_FORMAT_HDF5_RECORDS_H

#include "ck/tensor.h"

#define CK_HDF5_HELPER "ck-read-hdf5"
#define CK_HDF5_SIGNATURE "\x89HDF\r\n\x1a\n"

/* The signature is at 0, or after a user block of 512 bytes times a power of two. */
static inline uint64_t ck_hdf5_next_start(uint64_t offset)
{
	return offset ? 2 * offset : 512;
}

typedef enum ck_hdf5_kind {
	CK_HDF5_END,
	CK_HDF5_ERROR,       /* a message */
	CK_HDF5_DATASET,     /* a name; after the record come a ck_hdf5_dataset and its `extra` bytes */
	CK_HDF5_NOT_NUMBERS, /* the name of a dataset that is left out */
	CK_HDF5_LINK,        /* the name of a link that is not followed */
	CK_HDF5_VALUES,      /* the next bytes of a dataset */
} ck_hdf5_kind;

typedef struct ck_hdf5_record {
	uint64_t kind, size; /* `size` bytes follow */
} ck_hdf5_record;

typedef enum ck_hdf5_layout {
	CK_HDF5_UNWRITTEN,  /* all is the fill value */
	CK_HDF5_CONTIGUOUS, /* at `offset` */
	CK_HDF5_COMPACT,    /* the extra bytes are the values */
	CK_HDF5_CHUNKED,    /* the extra bytes are ck_hdf5_chunk, in order */
	CK_HDF5_SERVED,     /* only libhdf5 has its filters; `offset` is the ADDRESS to ask for */
} ck_hdf5_layout;

/* The filters that libck undoes. The numbers are HDF5's. */
enum { CK_HDF5_DEFLATE = 1, CK_HDF5_SHUFFLE = 2, CK_HDF5_FLETCHER32 = 3, CK_HDF5_LZF = 32000 };
enum { CK_HDF5_MAX_FILTERS = 32 };

typedef struct ck_hdf5_filter {
	uint32_t id, parameter;
} ck_hdf5_filter;

/* If the dtype is CK_OPAQUE, only the shape counts, and the extra bytes say why ck cannot read the values. */
typedef struct ck_hdf5_dataset {
	uint64_t dtype, big_endian, rank, layout, offset, extra, filter_count;
	uint8_t fill[8]; /* one element, in the file's byte order */
	uint64_t shape[CK_MAX_RANK], chunk_shape[CK_MAX_RANK];
	ck_hdf5_filter filters[CK_HDF5_MAX_FILTERS]; /* in the order that they were applied */
} ck_hdf5_dataset;

typedef struct ck_hdf5_chunk {
	uint64_t index; /* row-major, in the grid of chunks that covers the shape */
	uint64_t offset;
	uint32_t size;
	uint32_t skipped; /* a bit for each filter that was not applied */
} ck_hdf5_chunk;

#endif
