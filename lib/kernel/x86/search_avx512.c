#include "kernel/x86/search_avx512.h"

#include "kernel/search/encoders.h"

void ck_kernels_add_search_avx512(ck_kernels *kernels)
{
	add_searches(kernels);
}
