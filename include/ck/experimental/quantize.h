/* Quantizing beyond ck_op_cast and ck_op_quantize. */
#ifndef CK_EXPERIMENTAL_QUANTIZE_H
#define CK_EXPERIMENTAL_QUANTIZE_H

#include "ck/model.h"

/* Whether a block type can only be made with importance, as in ggml: iq1_s, iq2_xxs and iq2_xs. */
CK_API bool ck_dtype_needs_importance(ck_dtype dtype);
/* Whether ck_op_quantize, given importance, goes from one to the other. ck_dtype_can_cast answers for having none. */
CK_API bool ck_dtype_can_quantize(ck_dtype from, ck_dtype to);

/* As ck_op_quantize, with a longer search for the K-quants, the iq4 types and q4_0 to q5_1. No block has a larger sum
 * of importance times squared error than ck_op_quantize gives it. `importance` may be NULL: all columns then count
 * alike. The bytes are the same on every CPU, but may improve between releases. Other types get ck_op_quantize's bytes.
 */
CK_API const ck_tensor *ck_op_quantize_best(ck_model *model, const ck_tensor *in, ck_dtype dtype,
                                            const float *importance, uint64_t sets, ck_error *err);

#endif
