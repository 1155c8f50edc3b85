#ifndef CK_KERNEL_SCALAR_QUANTIZERS_H
#define CK_KERNEL_SCALAR_QUANTIZERS_H

#include "kernel/kernels.h"

void ck_kernels_add_scalar_quantizers(ck_kernels *kernels);

#endif
