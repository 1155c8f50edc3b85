#include "kernel/scalar/search.h"

#include "kernel/search/encoders.h"

void ck_kernels_add_search_scalar(ck_kernels *kernels)
{
	add_searches(kernels);
}
