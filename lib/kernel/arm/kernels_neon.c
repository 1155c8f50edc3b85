#define CK_LANES_NEON
#include "kernel/vector/all.h"

void ck_kernels_add_neon(ck_kernels *kernels)
{
	add_all(kernels);
}
