/* Operations: each describes a new tensor as a function of others, and moves no data. The result belongs to `model`
 * but is not in its list until it is added. Its dtype and shape never depend on values.
 *
 * Each returns NULL on failure. Given a NULL input, it returns NULL with the error as it stands, so that calls nest.
 * Only ck_op_cast and ck_op_map take an FP8 weight that needs a scale; they apply it. A block type's rows can be moved
 * whole, or cut between blocks. */
#ifndef CK_OPS_H
#define CK_OPS_H

#include "ck/model.h"

/* The caller's bytes, which must stay valid and unchanged until the model is closed. With NULL for `data`, the tensor
 * is not present: it only describes. */
CK_API const ck_tensor *ck_op_borrow(ck_model *model, ck_dtype dtype, size_t rank, const uint64_t *shape,
                                     const void *data, ck_error *err);
/* A copy of the caller's bytes. */
CK_API const ck_tensor *ck_op_copy(ck_model *model, ck_dtype dtype, size_t rank, const uint64_t *shape,
                                   const void *data, ck_error *err);
/* Bytes that `fill` makes on demand, in whole blocks, from any thread and in any order. */
typedef int ck_fill_fn(void *context, uint64_t offset, size_t size, void *out, ck_error *err);
CK_API const ck_tensor *ck_op_generate(ck_model *model, ck_dtype dtype, size_t rank, const uint64_t *shape,
                                       ck_fill_fn *fill, void *context, ck_error *err);

/* Converts, quantizes or dequantizes, rounding to nearest even. When the bytes are computed, a finite value that
 * would become infinite, or a NaN or infinity fed to a quantizer, is an error. */
CK_API const ck_tensor *ck_op_cast(ck_model *model, const ck_tensor *in, ck_dtype dtype, ck_error *err);
/* Quantizes with an importance matrix: `sets` runs of one weight per column, each run serving an equal share of the
 * rows (one expert's). Weights are from 0 to 1e20, and must stay valid until the model is closed. */
CK_API const ck_tensor *ck_op_quantize(ck_model *model, const ck_tensor *in, ck_dtype dtype, const float *importance,
                                       uint64_t sets, ck_error *err);
/* An f32 tensor: `in` widened, then changed in place by `change`, from any thread. `first` counts elements. */
typedef void ck_map_fn(void *context, uint64_t first, size_t count, float *values);
CK_API const ck_tensor *ck_op_map(ck_model *model, const ck_tensor *in, ck_map_fn *change, void *context,
                                  ck_error *err);

CK_API const ck_tensor *ck_op_reshape(ck_model *model, const ck_tensor *in, size_t rank, const uint64_t *shape,
                                      ck_error *err);
/* Axis i of the result is axis axes[i] of `in`. Unless long runs stay together, holds in memory one block of
 * the axes after those that stay in place: one matrix of a stack, or all of a plain transpose. */
CK_API const ck_tensor *ck_op_permute(ck_model *model, const ck_tensor *in, const size_t *axes, ck_error *err);
CK_API const ck_tensor *ck_op_slice(ck_model *model, const ck_tensor *in, size_t axis, uint64_t first, uint64_t count,
                                    ck_error *err);
/* The inputs agree in dtype, and in every other axis. To stack, reshape each to have an axis of 1 first. */
CK_API const ck_tensor *ck_op_concat(ck_model *model, const ck_tensor *const *in, size_t count, size_t axis,
                                     ck_error *err);

#endif
