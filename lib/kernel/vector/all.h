/* All that an instruction set adds to the table, given its lanes.h. */
#ifndef CK_KERNEL_VECTOR_ALL_H
#define CK_KERNEL_VECTOR_ALL_H

#include "kernel/vector/codebook_decoders.h"
#include "kernel/vector/decoders.h"
#include "kernel/vector/floats.h"
#include "kernel/vector/fp8.h"
#include "kernel/vector/quantizers.h"

static void add_all(ck_kernels *kernels)
{
	add_floats(kernels);
	add_fp8(kernels);
	add_quantizers(kernels);
	add_decoders(kernels);
	add_codebook_decoders(kernels);
}

#endif
