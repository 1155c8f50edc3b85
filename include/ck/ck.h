/* libck: reads, edits and writes model checkpoints. Start with model.h. */
#ifndef CK_CK_H
#define CK_CK_H

#include "ck/dtype.h"
#include "ck/error.h"
#include "ck/fit.h"
#include "ck/low_rank.h"
#include "ck/measure.h"
#include "ck/meta.h"
#include "ck/model.h"
#include "ck/ops.h"
#include "ck/tensor.h"
#include "ck/write.h"

#endif
