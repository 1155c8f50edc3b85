/* Puts the encoders of this folder into the table of kernels. */
#ifndef CK_KERNEL_SEARCH_ENCODERS_H
#define CK_KERNEL_SEARCH_ENCODERS_H

#include "kernel/kernels.h"
#include "kernel/search/best.h"
#include "kernel/search/direct_blocks.h"
#include "kernel/search/large_blocks.h"
#include "kernel/search/small_blocks.h"

static const format formats[] = {
	{ CK_Q2_K, encode_large_affine, DEPTH, sizeof(ck_block_q2_k), false },
	{ CK_Q3_K, encode_q3_k, DEPTH, sizeof(ck_block_q3_k), false },
	{ CK_Q4_K, encode_large_affine, DEPTH, sizeof(ck_block_q4_k), false },
	{ CK_Q5_K, encode_large_affine, DEPTH, sizeof(ck_block_q5_k), false },
	{ CK_Q6_K, encode_q6_k, DEPTH, sizeof(ck_block_q6_k), false },
	{ CK_IQ4_XS, encode_iq4_xs, DEPTH, sizeof(ck_block_iq4_xs), false },
	{ CK_IQ4_NL, encode_iq4_nl, SMALL, sizeof(ck_block_iq4_nl), false },
	{ CK_Q4_0, encode_small_symmetric, SMALL, sizeof(ck_block_q4_0), true },
	{ CK_Q4_1, encode_small_affine, SMALL, sizeof(ck_block_q4_1), true },
	{ CK_Q5_0, encode_small_symmetric, SMALL, sizeof(ck_block_q5_0), true },
	{ CK_Q5_1, encode_small_affine, SMALL, sizeof(ck_block_q5_1), true },
};

static const format *format_of(ck_dtype type)
{
	const format *f = formats;
	while (f->type != type)
		f++;
	return f;
}

static void search(ck_dtype to, void *out, const float *in, size_t rows, size_t row_length, const float *importance)
{
	encode_rows(format_of(to), out, in, rows, row_length, importance);
}

static void search_best(ck_dtype to, void *out, const float *in, size_t rows, size_t row_length,
                        const float *importance)
{
	const format *usual = format_of(to), f = { to, encode_best, usual->elements, usual->bytes, false };
	encode_rows(&f, out, in, rows, row_length, importance);
}

#define DIRECT_ENCODER(name, type, elements)                                                                           \
	static void name##_encoder(void *out, const float *in, size_t count)                                           \
	{                                                                                                              \
		const format f = { type, encode_##name, elements, sizeof(ck_block_##name), false };                    \
		encode_rows(&f, out, in, 1, count, NULL);                                                              \
	}
DIRECT_ENCODER(tq1_0, CK_TQ1_0, DEPTH)
DIRECT_ENCODER(tq2_0, CK_TQ2_0, DEPTH)
DIRECT_ENCODER(q1_0, CK_Q1_0, 128)
DIRECT_ENCODER(q2_0, CK_Q2_0, 64)
DIRECT_ENCODER(nvfp4, CK_NVFP4, 64)

static void add_searches(ck_kernels *kernels)
{
	kernels->encode[CK_TQ1_0] = tq1_0_encoder;
	kernels->encode[CK_TQ2_0] = tq2_0_encoder;
	kernels->encode[CK_Q1_0] = q1_0_encoder;
	kernels->encode[CK_Q2_0] = q2_0_encoder;
	kernels->encode[CK_NVFP4] = nvfp4_encoder;
	for (size_t i = 0; i < CK_COUNT(formats); i++) {
		kernels->search[formats[i].type] = search;
		kernels->best[formats[i].type] = search_best;
	}
}

#endif
