/* One elementwise operation over several tensors. ops.h says how operations behave. */
#ifndef CK_EXPERIMENTAL_COMBINE_H
#define CK_EXPERIMENTAL_COMBINE_H

#include "ck/model.h"

/* values[i] holds `count` elements of input i, from element `first`; the result is to be left in values[0]. Each array
 * is aligned to 64 bytes and padded with zeros to a multiple of that, and all may be overwritten. */
typedef int ck_combine_fn(void *context, uint64_t first, size_t count, float *const *values, ck_error *err);
/* For a result that depends on whole inputs, as on a norm: called before each ck_combine_fn, and may read any part of
 * the inputs with ck_tensor_read. An input that comes down a pipe then goes through a temporary file. */
typedef int ck_prepare_fn(void *context, ck_error *err);

/* An f32 tensor: `count` inputs of one shape, widened to f32, then combined piece by piece, from any thread. It is
 * present if the first input is, and then all must be. `prepare` may be NULL. */
CK_API const ck_tensor *ck_op_combine(ck_model *model, const ck_tensor *const *in, size_t count, ck_combine_fn *combine,
                                      ck_prepare_fn *prepare, void *context, ck_error *err);

#endif
