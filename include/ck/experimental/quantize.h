#ifndef CK_EXPERIMENTAL_QUANTIZE_H
#define CK_EXPERIMENTAL_QUANTIZE_H

#include "ck/model.h"

#endif
