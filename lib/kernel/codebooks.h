/* The codebooks of iq1, iq2 and iq3, which ggml calls grids (iq2xxs_grid and so on). A point is 8 or 4 signed bytes. */
#ifndef CK_KERNEL_CODEBOOKS_H
#define CK_KERNEL_CODEBOOKS_H

#include <stdint.h>

typedef struct ck_codebooks {
	uint64_t iq1[2048]; /* in eighths */
	uint64_t iq2_xxs[256], iq2_xs[512], iq2_s[1024];
	uint32_t iq3_xxs[256], iq3_s[512];
	/* ggml's ksigns_iq2xs, a byte for each bit: byte i is -1 if bit i of the index is set, and the last byte makes
	 * their number even. */
	uint64_t even_signs[128];
} ck_codebooks;

/* Unpacks them on first use. */
const ck_codebooks *ck_codebooks_get(void);

typedef enum ck_book {
	CK_BOOK_IQ1,
	CK_BOOK_IQ2_XXS,
	CK_BOOK_IQ2_XS,
	CK_BOOK_IQ2_S,
	CK_BOOK_IQ3_XXS,
	CK_BOOK_IQ3_S,
	CK_BOOK_COUNT
} ck_book;

/* A point's 16 bits are shared equally by its `run` coordinates, each the number of a level, counted from the least. */
typedef struct ck_packed_codebook {
	const uint16_t *points;
	unsigned count, run;
} ck_packed_codebook;

ck_packed_codebook ck_codebook_packed(ck_book book);

#endif
