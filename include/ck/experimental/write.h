#ifndef CK_EXPERIMENTAL_WRITE_H
#define CK_EXPERIMENTAL_WRITE_H

#include "ck/model.h"

#endif
