/* What sets the seven codebook types apart: the constants of ggml's search for each, and the layout of its blocks.
 *
 * A block of 256 values has an f16 scale. Each group of 16 or 32 has a small multiplier of it, and each run of 4 or 8
 * is a point of the codebook. */
#ifndef CK_KERNEL_CODEBOOK_FORMATS_H
#define CK_KERNEL_CODEBOOK_FORMATS_H

#include "kernel/codebooks.h"
#include "kernel/kernels.h"

/* Which runs are rounded again, at the scale that the trials arrive at. */
typedef enum ck_second_rounding {
	CK_ROUND_STAND_INS,  /* those whose pattern was no point */
	CK_ROUND_ALL_IF_ANY, /* all, if there is such a run or no trial was of use */
	CK_ROUND_ALL,
} ck_second_rounding;

typedef struct ck_codebook_format {
	ck_dtype type;
	ck_book book;
	int group, run;
	int top_multiplier;
	float power_factor; /* times the block's mean square is what ggml calls sigma2 */
	float plain_share;  /* without importance, a value's weight is its square and this much of sigma2 */
	float negligible;   /* a group whose values are all smaller counts as zeros */
	float stretch;      /* the block's scale is stored this much greater */
	/* The rest is for iq2 and iq3. */
	int reach;  /* the trials on either side of the middle one */
	int edges;  /* the most levels that a value can rise by, over all trials */
	float step; /* from one trial's gain to the next */
	ck_second_rounding second_rounding;
	bool even_signs; /* of eight values, an even number are negative */
} ck_codebook_format;

enum { CK_CODEBOOK_FORMATS = 7 };
extern const ck_codebook_format ck_codebook_formats[CK_CODEBOOK_FORMATS];

/* What a search found for one block. The entries of each array lie `stride` apart. */
typedef struct ck_codebook_block {
	const int32_t *point;      /* for each run, as in neighbours.h */
	const int32_t *signs;      /* for each eight values: a bit for each negative one, or in iq1, 1 to shift down */
	const int32_t *multiplier; /* for each group */
	size_t stride;
	uint32_t skipped; /* a bit for each group that counts as zeros */
	uint16_t scale;
} ck_codebook_block;

void ck_codebook_pack(const ck_codebook_format *format, void *out, const ck_codebook_block *block);

/* For --best: packs a block with the scale that fits `in` best. */
void ck_codebook_pack_refitted(const ck_codebook_format *format, void *out, ck_codebook_block block, const float *in,
                               const float *importance);

void ck_kernels_add_codebooks_scalar(ck_kernels *kernels);
void ck_kernels_add_codebooks_avx2(ck_kernels *kernels);
void ck_kernels_add_codebooks_avx512(ck_kernels *kernels);
void ck_kernels_add_codebooks_neon(ck_kernels *kernels);

#endif
