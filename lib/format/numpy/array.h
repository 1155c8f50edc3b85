/* From what is stored to a tensor's data, for an array in a file of its own or in a pickle. */
#ifndef CK_FORMAT_NUMPY_ARRAY_H
#define CK_FORMAT_NUMPY_ARRAY_H

#include "format/numpy/header.h"
#include "format/reader.h"

bool npy_is_tensor(const npy_header *header);
/* Gives an NPY_UNTYPED array the dtype that the user stated, or fails as unreadable. */
int npy_settle_type(npy_header *header, ck_dtype given, ck_error *err) CK_MUST_USE;
/* Row-major and little-endian. */
ck_blob *npy_in_standard_order(ck_scope *scope, ck_blob *stored, const npy_header *header, ck_error *err);

#endif
