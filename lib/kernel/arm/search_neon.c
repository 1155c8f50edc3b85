#include "kernel/arm/search_neon.h"

#include "kernel/search/encoders.h"

void ck_kernels_add_search_neon(ck_kernels *kernels)
{
	add_searches(kernels);
}
