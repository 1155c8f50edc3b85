#ifndef CK_OP_STORABLE_H
#define CK_OP_STORABLE_H

#include "format/packer.h"
#include "op/model.h"

/* An indexed copy of the model's manifest that `writer` can hold, with dtypes widened where it needs that. */
ck_manifest *ck_make_storable(ck_model *model, const ck_writer *writer, ck_error *err);

#endif
