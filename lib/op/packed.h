/* Packed weights, for the other operations. These allocate from `scope` alone. */
#ifndef CK_OP_PACKED_H
#define CK_OP_PACKED_H

#include "ck/experimental/packed.h"
#include "op/model.h"
#include "tensor/group.h"

/* What a cast to `dtype` starts from: `in` itself, the weight that it packs, or its codes as blocks of that dtype.
 * The shape is that of `in`. Takes NULL too. */
const ck_tensor *ck_cast_input(ck_scope *scope, const ck_tensor *in, ck_dtype dtype, ck_error *err);
/* ck_op_unpack, under the name of the codes. If `lenient`, a scale that is not finite just gives such values. */
const ck_tensor *ck_unpack_within(ck_scope *scope, const ck_tensor *codes, bool lenient, ck_error *err);

#endif
