/* Element types. */
#ifndef CK_DTYPE_H
#define CK_DTYPE_H

#include <stdbool.h>
#include <stddef.h>

#include "ck/error.h"

/* The numbers are stored in streams and never change. Below 128 they are ggml's. */
typedef enum ck_dtype {
	CK_NO_DTYPE = -1,
	CK_F32 = 0,
	CK_F16 = 1,
	CK_Q4_0 = 2,
	CK_Q4_1 = 3,
	CK_Q5_0 = 6,
	CK_Q5_1 = 7,
	CK_Q8_0 = 8,
	CK_Q8_1 = 9,
	CK_Q2_K = 10,
	CK_Q3_K = 11,
	CK_Q4_K = 12,
	CK_Q5_K = 13,
	CK_Q6_K = 14,
	CK_Q8_K = 15,
	CK_IQ2_XXS = 16,
	CK_IQ2_XS = 17,
	CK_IQ3_XXS = 18,
	CK_IQ1_S = 19,
	CK_IQ4_NL = 20,
	CK_IQ3_S = 21,
	CK_IQ2_S = 22,
	CK_IQ4_XS = 23,
	CK_I8 = 24,
	CK_I16 = 25,
	CK_I32 = 26,
	CK_I64 = 27,
	CK_F64 = 28,
	CK_IQ1_M = 29,
	CK_BF16 = 30,
	CK_TQ1_0 = 34,
	CK_TQ2_0 = 35,
	CK_MXFP4 = 39,
	CK_NVFP4 = 40,
	CK_Q1_0 = 41,
	CK_Q2_0 = 42,
	CK_U8 = 128,
	CK_U16 = 129,
	CK_U32 = 130,
	CK_U64 = 131,
	CK_BOOL = 132,
	CK_F8_E4M3 = 133, /* the "fn" variant: no infinities */
	CK_F8_E5M2 = 134,
	CK_C64 = 135,
	CK_E8M0 = 136, /* the power of two 2^(byte - 127), or NaN for 255: the scales of the MX formats */
	/* Stands for any type or layout that ck cannot read. The tensor has a name and a shape, but is never present.
	 */
	CK_OPAQUE = 137,
} ck_dtype;

typedef enum ck_dtype_kind {
	CK_KIND_NONE, /* not a dtype */
	CK_KIND_FLOAT,
	CK_KIND_SIGNED,
	CK_KIND_UNSIGNED,
	CK_KIND_BOOL,
	CK_KIND_COMPLEX,
	CK_KIND_BLOCK, /* quantized: a run of elements of one row shares its scales */
	CK_KIND_OPAQUE,
} ck_dtype_kind;

/* In lower case; NULL for a number that is no dtype. */
CK_API const char *ck_dtype_name(ck_dtype dtype);
/* Takes either case, and fp32, fp16 and fp8 (which is f8_e4m3); CK_NO_DTYPE for an unknown name. */
CK_API ck_dtype ck_dtype_parse(const char *name);
/* Every dtype in turn, then CK_NO_DTYPE. */
CK_API ck_dtype ck_dtype_at(size_t index);
CK_API ck_dtype_kind ck_dtype_kind_of(ck_dtype dtype);
/* A plain type's block is one element. Both are 0 for a number that is no dtype; CK_OPAQUE takes 0 bytes. */
CK_API size_t ck_dtype_block_elements(ck_dtype dtype);
CK_API size_t ck_dtype_block_bytes(ck_dtype dtype);
/* Whether ck_op_cast goes from one to the other. */
CK_API bool ck_dtype_can_cast(ck_dtype from, ck_dtype to);

#endif
