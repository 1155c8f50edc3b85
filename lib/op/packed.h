/* Packed weights, for the other operations. These allocate from `scope` alone. */
#ifndef CK_OP_PACKED_H
#define CK_OP_PACKED_H

#include "op/model.h"

/* What a cast to `dtype` starts from: `in` itself, or the weight that it packs. Takes NULL too. */
const ck_tensor *ck_cast_input(ck_scope *scope, const ck_tensor *in, ck_dtype dtype, ck_error *err);

#endif
