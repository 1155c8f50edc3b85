#ifndef CK_EXPERIMENTAL_PACKED_H
#define CK_EXPERIMENTAL_PACKED_H

#include "ck/model.h"

#endif
