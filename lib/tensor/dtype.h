#ifndef CK_TENSOR_DTYPE_H
#define CK_TENSOR_DTYPE_H

#include <stdint.h>

#include "ck/dtype.h"

enum {
	CK_DTYPE_LIMIT = 138, /* the size of a table indexed by dtype */
	CK_MAX_BLOCK_ELEMENTS = 256,
	CK_MAX_BLOCK_BYTES = 292,
};

/* For a number from a file: CK_NO_DTYPE unless it is one. */
ck_dtype ck_dtype_from_number(uint64_t number);
/* ggml's `enum ggml_type`, as GGUF stores it: CK_NO_DTYPE and -1 for a type that the other side lacks. */
ck_dtype ck_dtype_from_ggml(uint64_t number);
int ck_dtype_ggml_number(ck_dtype dtype);
/* The bytes of `elements`, which are whole blocks and known not to overflow. */
uint64_t ck_dtype_span(ck_dtype dtype, uint64_t elements);
/* Whether `to` is another plain dtype that holds every value of `from` exactly. */
bool ck_dtype_widens(ck_dtype from, ck_dtype to);

#endif
