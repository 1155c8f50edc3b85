/* ck-read-hdf5: describes the datasets of an HDF5 file to libck. format/hdf5/records.h has its interface.
 *
 * libhdf5 walks the groups, reads attributes, and decodes the filters that only it has. A dataset's own header and
 * chunk index are parsed here: libhdf5 before 2.0 cannot open those that 2.0 writes, and before 1.14 it takes
 * quadratic time to list chunks. Structures are those of the HDF5 File Format Specification. */
#ifndef CK_READ_HDF5_H
#define CK_READ_HDF5_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "format/hdf5/records.h"
#include "format/unreadable.h"

#define UNDEFINED UINT64_MAX /* an address that leads nowhere, or a dimension without limit */

typedef struct h5_file {
	int fd;
	uint64_t start, size; /* within fd */
	uint64_t base;        /* addresses count from here */
	size_t address_size, length_size;
	uint64_t root;
	uint64_t budget; /* bytes of structures that may yet be read, which ends cycles */
} h5_file;

typedef enum h5_message_type {
	DATASPACE = 1,
	LINK_INFO = 2,
	DATATYPE = 3,
	OLD_FILL_VALUE = 4,
	FILL_VALUE = 5,
	EXTERNAL_FILES = 7,
	LAYOUT = 8,
	FILTER_PIPELINE = 11,
	CONTINUATION = 16,
	SYMBOL_TABLE = 17,
	MESSAGE_TYPES,
} h5_message_type;

/* The first message of each type in an object's header; `at` is NULL where there is none. */
typedef struct h5_object {
	uint64_t address;
	ck_cursor messages[MESSAGE_TYPES];
	ck_arena arena;
} h5_object;

typedef struct h5_type {
	ck_dtype dtype; /* CK_NO_DTYPE for what is not numbers */
	bool big_endian, opaque;
	uint64_t size;
	size_t rank; /* of an element that is an array */
	uint64_t shape[CK_MAX_RANK];
} h5_type;

/* A dataset's chunks, while they are found. */
typedef struct h5_chunks {
	h5_file *file;
	size_t rank;
	const uint64_t *shape, *max_shape, *chunk_shape;
	uint64_t chunk_bytes;
	bool filtered, plain_edges;
	ck_buffer *list; /* of ck_hdf5_chunk */
} h5_chunks;

/* file.c */
/* Reads the superblock. `fd`, `start` and `size` are set. */
int h5_open(h5_file *file, ck_error *err) CK_MUST_USE;
/* These give UNDEFINED for all ones. */
uint64_t h5_take_address(const h5_file *file, ck_cursor *in);
uint64_t h5_take_length(const h5_file *file, ck_cursor *in);
int h5_load(h5_file *file, ck_arena *arena, uint64_t address, uint64_t size, ck_cursor *out, ck_error *err) CK_MUST_USE;
/* The same for `size` bytes that start with `signature`, which is skipped, and are followed by their checksum. */
int h5_load_checked(h5_file *file, ck_arena *arena, uint64_t address, uint64_t size, const char *signature,
                    ck_cursor *out, ck_error *err) CK_MUST_USE;
#define h5_fail_damaged(err, what) ck_fail(err, "its " what " is damaged")

/* object.c. The caller frees object->arena, after a failure too. */
int h5_read_object(h5_file *file, uint64_t address, h5_object *object, ck_error *err) CK_MUST_USE;

/* datatype.c. Fails as unreadable for numbers that ck has no dtype for. */
int h5_parse_type(ck_cursor message, h5_type *type, ck_error *err) CK_MUST_USE;

/* dataset.c: 1, or 0 for a dataset without a dataspace, or -1. Appends to `extra`. Of a CK_OPAQUE type it gives only
 * the shape. */
int h5_describe(h5_file *file, const h5_object *object, const h5_type *type, ck_hdf5_dataset *out, ck_buffer *extra,
                ck_error *err) CK_MUST_USE;

/* chunks.c */
/* Lists the chunks in order. `layout` is at the index's address in version 3 of its message, or else at its type. */
int h5_list_chunks(h5_chunks *chunks, bool old_layout, ck_cursor layout, ck_error *err) CK_MUST_USE;
/* Takes one entry of an index, of `size` bytes, off `in`. `position` counts chunks along each axis. */
int h5_take_chunk(h5_chunks *chunks, ck_cursor *in, size_t size, const uint64_t *position, ck_error *err) CK_MUST_USE;
/* The position of entry `number` in an array of all the chunks that the dataset could ever have. */
void h5_array_position(const h5_chunks *chunks, uint64_t number, uint64_t *position);
int h5_add_chunk(h5_chunks *chunks, const uint64_t *position, uint64_t address, uint64_t size, uint64_t skipped,
                 ck_error *err) CK_MUST_USE;

/* arrays.c and trees.c: the kinds of chunk index. */
int h5_walk_fixed_array(h5_chunks *chunks, ck_arena *arena, uint64_t address, ck_error *err) CK_MUST_USE;
int h5_walk_extensible_array(h5_chunks *chunks, ck_arena *arena, uint64_t address, ck_error *err) CK_MUST_USE;
int h5_walk_old_tree(h5_chunks *chunks, ck_arena *arena, uint64_t address, ck_error *err) CK_MUST_USE;
int h5_walk_tree(h5_chunks *chunks, ck_arena *arena, uint64_t address, ck_error *err) CK_MUST_USE;

#endif
