/* API that ck's own programs use, and that a later release may change or remove. ck.h does not include it. */
#ifndef CK_EXPERIMENTAL_H
#define CK_EXPERIMENTAL_H

#include "ck/experimental/combine.h"
#include "ck/experimental/packed.h"
#include "ck/experimental/quantize.h"
#include "ck/experimental/remote.h"
#include "ck/experimental/rows.h"
#include "ck/experimental/write.h"

#endif
