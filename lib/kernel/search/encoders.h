/* The searching encoders, as kernels. */
#ifndef CK_KERNEL_SEARCH_ENCODERS_H
#define CK_KERNEL_SEARCH_ENCODERS_H

#include "kernel/kernels.h"
#include "kernel/search/large_blocks.h"
#include "kernel/search/small_blocks.h"

#define WEIGHTED_KERNEL(type, elements, needs_row_power)                                                               \
	static void weighted_##type(void *out, const float *in, size_t rows, size_t row_length,                        \
	                            const float *importance)                                                           \
	{                                                                                                              \
		format f = { encode_##type, elements, sizeof(ck_block_##type), needs_row_power };                      \
		encode_rows(&f, out, in, rows, row_length, importance);                                                \
	}

#define BOTH_KERNELS(type, elements)                                                                                   \
	WEIGHTED_KERNEL(type, elements, false)                                                                         \
	static void plain_##type(void *out, const float *in, size_t count)                                             \
	{                                                                                                              \
		weighted_##type(out, in, 1, count, NULL);                                                              \
	}

BOTH_KERNELS(q2_k, DEPTH)
BOTH_KERNELS(q3_k, DEPTH)
BOTH_KERNELS(q4_k, DEPTH)
BOTH_KERNELS(q5_k, DEPTH)
BOTH_KERNELS(q6_k, DEPTH)
BOTH_KERNELS(iq4_xs, DEPTH)
BOTH_KERNELS(iq4_nl, SMALL)
/* Without importance these types do not search. */
WEIGHTED_KERNEL(q4_0, SMALL, true)
WEIGHTED_KERNEL(q4_1, SMALL, true)
WEIGHTED_KERNEL(q5_0, SMALL, true)
WEIGHTED_KERNEL(q5_1, SMALL, true)

static void add_searches(ck_kernels *k)
{
	k->encode[CK_Q2_K] = plain_q2_k;
	k->encode[CK_Q3_K] = plain_q3_k;
	k->encode[CK_Q4_K] = plain_q4_k;
	k->encode[CK_Q5_K] = plain_q5_k;
	k->encode[CK_Q6_K] = plain_q6_k;
	k->encode[CK_IQ4_XS] = plain_iq4_xs;
	k->encode[CK_IQ4_NL] = plain_iq4_nl;
	k->encode_weighted[CK_Q2_K] = weighted_q2_k;
	k->encode_weighted[CK_Q3_K] = weighted_q3_k;
	k->encode_weighted[CK_Q4_K] = weighted_q4_k;
	k->encode_weighted[CK_Q5_K] = weighted_q5_k;
	k->encode_weighted[CK_Q6_K] = weighted_q6_k;
	k->encode_weighted[CK_IQ4_XS] = weighted_iq4_xs;
	k->encode_weighted[CK_IQ4_NL] = weighted_iq4_nl;
	k->encode_weighted[CK_Q4_0] = weighted_q4_0;
	k->encode_weighted[CK_Q4_1] = weighted_q4_1;
	k->encode_weighted[CK_Q5_0] = weighted_q5_0;
	k->encode_weighted[CK_Q5_1] = weighted_q5_1;
}

#endif
