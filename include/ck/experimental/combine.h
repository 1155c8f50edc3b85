#ifndef CK_EXPERIMENTAL_COMBINE_H
#define CK_EXPERIMENTAL_COMBINE_H

#include "ck/model.h"

#endif
