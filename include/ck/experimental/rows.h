/* ops.h says how operations behave. */
#ifndef CK_EXPERIMENTAL_ROWS_H
#define CK_EXPERIMENTAL_ROWS_H

#include "ck/ops.h"

/* ck_op_map, in which `change` is always given whole rows. */
CK_API const ck_tensor *ck_op_map_rows(ck_model *model, const ck_tensor *in, ck_map_fn *change, void *context,
                                       ck_error *err);

#endif
