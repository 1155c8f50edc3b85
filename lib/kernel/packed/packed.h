/* Kernels for packed weights: codes become floats, and then their scales are applied in place. Every instruction set
 * gives the same bytes. Nothing needs alignment. */
#ifndef CK_KERNEL_PACKED_PACKED_H
#define CK_KERNEL_PACKED_PACKED_H

#include "kernel/kernels.h"

typedef float ck_loose_float __attribute__((aligned(1), may_alias));

/* `unpack` may load this many bytes past the last code. */
enum { CK_UNPACK_SLACK = 8 };

/* A code stands for levels[code] if there are levels, and else for (code ^ flip) - offset. */
typedef struct ck_code_format {
	unsigned bits;       /* from 1 to 8 */
	bool high_first;     /* for 4 bits: a byte's first code is its high half */
	const float *levels; /* for 4 bits; or NULL */
	int32_t flip, offset;
} ck_code_format;

/* A value becomes (value - zero) * scale + bias. `zeros` and `biases` may be NULL. */
typedef struct ck_factors {
	const float *scales, *zeros, *biases;
} ck_factors;

typedef struct ck_packed_kernels {
	/* From a stream of bits, lowest first. */
	void (*unpack)(ck_loose_float *out, const uint8_t *in, size_t count, const ck_code_format *format);
	/* The 4 bits at `shift` in each 32-bit word. `levels` may be NULL. */
	void (*pick)(ck_loose_float *out, const uint8_t *words, size_t count, unsigned shift, const float *levels);
	/* Factor i serves the i-th `run` of values. */
	void (*scale_runs)(ck_loose_float *values, size_t runs, size_t run, ck_factors factors);
	/* Factor order[i] serves value i. There are no biases. */
	void (*scale_in_order)(ck_loose_float *values, size_t count, const int32_t *order, ck_factors factors);
} ck_packed_kernels;

/* The scalar kernels define the bytes, and do the others' tails. */
extern const ck_packed_kernels ck_packed_scalar, ck_packed_avx2;
/* For any available instruction set. */
const ck_packed_kernels *ck_packed_kernels_for(ck_isa isa);

/* The factors from `first` on. */
static inline ck_factors ck_factors_from(ck_factors all, size_t first)
{
	return (ck_factors){ all.scales + first, all.zeros ? all.zeros + first : NULL,
		             all.biases ? all.biases + first : NULL };
}

/* ggml's blocks, from FP4 codes that lie low half first, and a byte of scale for each 32 (mxfp4) or 16 (nvfp4). */
void ck_repack_fp4(ck_dtype to, uint8_t *out, const uint8_t *codes, const uint8_t *scales, size_t blocks);

#endif
