#ifndef CK_EXPERIMENTAL_READ_H
#define CK_EXPERIMENTAL_READ_H

#include "ck/model.h"

#endif
