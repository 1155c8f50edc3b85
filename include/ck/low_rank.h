/* The operation behind LoRA. ops.h says how operations behave. */
#ifndef CK_LOW_RANK_H
#define CK_LOW_RANK_H

#include "ck/model.h"

/* An f32 tensor: base + scale * (left times right), where `left` is [m, r] and `right` is [r, n]. `base` has m * n
 * elements, in any shape. The factors are held in memory, as f32, while the result is being written; one that is not
 * finite is then an error. The bytes are the same on every CPU. */
CK_API const ck_tensor *ck_op_add_low_rank(ck_model *model, const ck_tensor *base, const ck_tensor *left,
                                           const ck_tensor *right, float scale, ck_error *err);

#endif
