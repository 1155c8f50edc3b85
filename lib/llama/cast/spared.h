/* Which tensors of a llama.cpp model are *spared*, that is, never quantized; and which may not go below eight bits. */
#ifndef CK_CAST_SPARED_H
#define CK_CAST_SPARED_H

#include "ck/ck.h"

/* Whether the tables here were written with this general.architecture in view. */
bool architecture_is_known(const char *architecture);
/* Whether it is too small or too sensitive to quantize, or is used by an operation that takes only floats. */
bool tensor_is_spared(ck_model *model, const char *architecture, const ck_tensor *tensor);
/* Whether every recipe gives it q8_0. */
bool tensor_needs_eight_bits(const char *architecture, const char *name);

#endif
