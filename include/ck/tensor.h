/* A tensor: a name, a dtype, a shape, and a way to get its bytes. Nothing is read or computed until it is asked for.
 * A tensor belongs to the model that made it, and stays valid until that is closed. */
#ifndef CK_TENSOR_H
#define CK_TENSOR_H

#include <stdint.h>

#include "ck/dtype.h"

#define CK_MAX_RANK 32

typedef struct ck_tensor ck_tensor;

CK_API const char *ck_tensor_name(const ck_tensor *tensor);
/* The file that it came from, for messages; NULL if it came from none. */
CK_API const char *ck_tensor_origin(const ck_tensor *tensor);
CK_API ck_dtype ck_tensor_dtype(const ck_tensor *tensor);
/* 0 for a scalar. */
CK_API size_t ck_tensor_rank(const ck_tensor *tensor);
/* Outermost first, in every format. */
CK_API const uint64_t *ck_tensor_shape(const ck_tensor *tensor);
CK_API uint64_t ck_tensor_elements(const ck_tensor *tensor);
CK_API uint64_t ck_tensor_bytes(const ck_tensor *tensor);
/* A row runs along the last axis. A scalar is one row of one element; a tensor without elements has no rows. */
CK_API uint64_t ck_tensor_rows(const ck_tensor *tensor);
CK_API uint64_t ck_tensor_row_length(const ck_tensor *tensor);
/* False for a tensor that a dry run or a part lists without its bytes. */
CK_API bool ck_tensor_present(const ck_tensor *tensor);
/* Whether this is an FP8 weight whose values mean nothing without a scale, and that scale (NULL if it was lost). */
CK_API bool ck_tensor_needs_scale(const ck_tensor *tensor);
CK_API const ck_tensor *ck_tensor_scale(const ck_tensor *tensor);

/* Reading, into the caller's buffer: little-endian, row-major, contiguous. Any number of threads may read at once,
 * in any order, so long as none edits or writes the model. What comes down a pipe is kept in a temporary file.
 * A tensor stored transposed is held in memory until all of it has been read. A checksum is checked once all that
 * it covers has been read, or else by ck_model_finish. */
CK_API int ck_tensor_read(const ck_tensor *tensor, uint64_t offset, size_t size, void *out, ck_error *err) CK_MUST_USE;
CK_API int ck_tensor_read_rows(const ck_tensor *tensor, uint64_t first, uint64_t count, void *out, ck_error *err)
	CK_MUST_USE;
/* Widens or dequantizes, and applies an FP8 weight's scale. `out` takes count times the row length. */
CK_API int ck_tensor_read_rows_f32(const ck_tensor *tensor, uint64_t first, uint64_t count, float *out, ck_error *err)
	CK_MUST_USE;

#endif
