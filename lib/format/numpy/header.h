/* The header of an .npy file: a magic, a version, a length, and a Python dict that gives the type, order and shape. */
#ifndef CK_FORMAT_NUMPY_HEADER_H
#define CK_FORMAT_NUMPY_HEADER_H

#include "base/buffer.h"
#include "tensor/tensor.h"

enum { NPY_PREAMBLE_BYTES = 12, NPY_MAX_HEADER_BYTES = 1 << 20 };

typedef enum npy_content {
	NPY_NUMBERS,
	NPY_UNTYPED, /* of one or two bytes, as ml_dtypes saves bfloat16 and fp8 */
	NPY_OBJECTS, /* a pickle */
	NPY_RECORDS,
	NPY_OTHER, /* strings and dates */
} npy_content;

typedef struct npy_header {
	npy_content content;
	ck_dtype dtype; /* of NPY_NUMBERS */
	size_t width;
	bool big_endian, fortran_order;
	size_t rank;
	uint64_t shape[CK_MAX_RANK];
} npy_header;

bool npy_has_magic(const void *head, size_t size);
/* The size of the whole header, from the first NPY_PREAMBLE_BYTES of a file, or all of a shorter one. */
int npy_header_size(const void *head, size_t size, size_t *header_size, ck_error *err) CK_MUST_USE;
/* Sets the content and type from a description such as "<f4". Fails as unreadable on one that ck lacks. */
int npy_read_type(const char *descr, npy_header *header, ck_error *err) CK_MUST_USE;
/* `size` is what npy_header_size gave. If this fails as unreadable, the shape is set. */
int npy_parse_header(const void *data, size_t size, npy_header *header, ck_error *err) CK_MUST_USE;

bool npy_holds(ck_dtype dtype);
/* Appends a version 1.0 header, padded so that the data is aligned. */
void npy_put_header(ck_buffer *out, const ck_tensor *tensor);

#endif
