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

ck_low_rank_fn *ck_low_rank_kernel(ck_isa isa)
{
#ifdef __x86_64__
	if (isa != CK_ISA_SCALAR)
		return isa == CK_ISA_AVX512 ? ck_low_rank_add_avx512 : ck_low_rank_add_avx2;
#endif
	(void)isa;
	return ck_low_rank_add_portable;
}
