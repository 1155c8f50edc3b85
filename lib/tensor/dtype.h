#ifndef CK_TENSOR_DTYPE_H
#define CK_TENSOR_DTYPE_H

#include <stdint.h>

#include "ck/dtype.h"

enum {
	CK_GGML_DTYPE_LIMIT = 128, /* dtypes below this have ggml's numbers */
	CK_DTYPE_LIMIT = 136,      /* the size of a table indexed by dtype */
	CK_MAX_BLOCK_ELEMENTS = 256,
	CK_MAX_BLOCK_BYTES = 292,
};

/* For a number from a file: CK_NO_DTYPE unless it is one. */
ck_dtype ck_dtype_from_number(uint64_t number);
/* The bytes of `elements`, which are whole blocks and known not to overflow. */
uint64_t ck_dtype_span(ck_dtype dtype, uint64_t elements);
/* Whether `to` is another plain dtype that holds every value of `from` exactly. */
bool ck_dtype_widens(ck_dtype from, ck_dtype to);

#endif
