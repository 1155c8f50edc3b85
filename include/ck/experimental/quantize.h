/* Quantizing beyond ck_op_cast and ck_op_quantize. */
#ifndef CK_EXPERIMENTAL_QUANTIZE_H
#define CK_EXPERIMENTAL_QUANTIZE_H

#include "ck/model.h"

/* Whether a block type can only be made with importance, as in ggml: iq1_s, iq2_xxs and iq2_xs. */
CK_API bool ck_dtype_needs_importance(ck_dtype dtype);
/* Whether ck_op_quantize, given importance, goes from one to the other. ck_dtype_can_cast answers for having none. */
CK_API bool ck_dtype_can_quantize(ck_dtype from, ck_dtype to);

#endif
