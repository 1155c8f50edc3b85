/* The table of kernels. Scalar C fills it, then an instruction set overwrites the slots that it speeds up; the bytes
 * are the same either way. Counts are of elements, in whole blocks. Floats are aligned as floats; stored values need no
 * alignment. */
#ifndef CK_KERNEL_KERNELS_H
#define CK_KERNEL_KERNELS_H

#include "kernel/convert.h"

/* An encoder of a block type may assume that its input is finite. */
typedef void ck_encoder(void *out, const float *in, size_t count);
/* An encoder that finds its scales by trial, like ggml's quantize_row_*_impl. `importance` has one weight for each
 * column; it may be NULL for a type that has no plain encoder, unless ck_dtype_needs_importance. */
typedef void ck_search(ck_dtype to, void *out, const float *in, size_t rows, size_t row_length,
                       const float *importance);
typedef void ck_decoder(float *out, const void *in, size_t count);
/* A *shortcut* is the fast path for one pair of dtypes. It converts in one pass for as long as the values are
 * *ordinary*, that is, need no check for NaN, infinity or overflow, and returns how many it did. It may leave a tail,
 * and may have written past what it returns. */
typedef size_t ck_shortcut(void *out, const void *in, size_t count);

typedef struct ck_shortcuts {
	ck_shortcut *from_f32, *from_f16, *from_bf16;
} ck_shortcuts;

/* A slot is NULL where there is no such kernel. */
typedef struct ck_kernels {
	ck_encoder *encode[CK_DTYPE_LIMIT];
	ck_search *search[CK_DTYPE_LIMIT];
	ck_search *best[CK_DTYPE_LIMIT]; /* longer searches, for the least sum of importance times squared error */
	ck_decoder *decode[CK_DTYPE_LIMIT];
	ck_shortcuts shortcut[CK_DTYPE_LIMIT]; /* by the type that they make */
	/* The bits of the greatest magnitude among f32 values. A NaN's are above infinity's. */
	uint32_t (*peak)(const void *in, size_t count);
} ck_kernels;

typedef enum ck_isa { CK_ISA_SCALAR, CK_ISA_AVX2, CK_ISA_AVX512, CK_ISA_NEON, CK_ISA_COUNT } ck_isa;

const char *ck_isa_name(ck_isa isa);
/* Whether both this build and this CPU have it. */
bool ck_isa_available(ck_isa isa);
/* The best available, unless CK_ISA names another. A bad CK_ISA gives scalar, and ck_kernels_check reports it. */
ck_isa ck_isa_active(void);

/* The table for the active instruction set. */
const ck_kernels *ck_kernels_active(void);
/* The table for any available one. */
void ck_kernels_build(ck_kernels *kernels, ck_isa isa);
/* ck_convert, on a given table. */
ck_convert_status ck_convert_on(const ck_kernels *kernels, ck_dtype to, void *out, ck_dtype from, const void *in,
                                size_t count);
/* Whole rows of `row_length`, each with the same `importance`, one weight per column; as ggml_quantize_chunk does. */
ck_convert_status ck_quantize_rows(const ck_kernels *kernels, ck_dtype to, void *out, const float *in, size_t rows,
                                   size_t row_length, const float *importance);
/* The same, but each block comes from the type's longer search, if it has one and that lessens the block's error. */
ck_convert_status ck_quantize_rows_best(const ck_kernels *kernels, ck_dtype to, void *out, const float *in, size_t rows,
                                        size_t row_length, const float *importance);

void ck_kernels_add_scalar(ck_kernels *kernels);
void ck_kernels_add_avx2(ck_kernels *kernels);
void ck_kernels_add_neon(ck_kernels *kernels);
void ck_kernels_add_search_scalar(ck_kernels *kernels);
void ck_kernels_add_search_avx2(ck_kernels *kernels);
void ck_kernels_add_search_avx512(ck_kernels *kernels);
void ck_kernels_add_search_neon(ck_kernels *kernels);

#endif
