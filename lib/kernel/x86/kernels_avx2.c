#define CK_LANES_AVX2
#include "kernel/vector/all.h"

void ck_kernels_add_avx2(ck_kernels *kernels)
{
	add_all(kernels);
}
