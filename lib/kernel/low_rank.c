#include "kernel/kernels.h"

/* Four lanes are what every 64-bit CPU has: the compiler makes SSE2 or NEON of them. */
#define LOW_RANK_LANES 4
#define LOW_RANK_ADD ck_low_rank_add_portable
#include "kernel/low_rank_body.h"

void ck_low_rank_pack(float *panels, const float *values, size_t row, size_t depth, size_t columns)
{
	for (size_t start = 0; start < columns; start += CK_PANEL) {
		float *place = panels + start * depth + row * CK_PANEL;
		memset(place, 0, CK_PANEL * sizeof(float));
		memcpy(place, values + start, ck_min(CK_PANEL, columns - start) * sizeof(float));
	}
}

void ck_low_rank_add(const ck_low_rank *product, size_t first, size_t count, void *values)
{
#ifdef __x86_64__
	if (ck_isa_active() == CK_ISA_AVX2) {
		ck_low_rank_add_avx2(product, first, count, values);
		return;
	}
#endif
	ck_low_rank_add_portable(product, first, count, values);
}
