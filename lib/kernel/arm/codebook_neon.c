/* The codebook encoders on NEON. */
#include "kernel/arm/search_neon.h"

#include "kernel/codebook/encoders.h"

INLINE vint permute(vint values, vint from)
{
	return (vint)vqtbl1q_u8((uint8x16_t)values, (uint8x16_t)((from & 3) * 0x04040404 + 0x03020100));
}

INLINE int32_t least_lane(vint values)
{
	return vminvq_s32(values);
}

INLINE int compress(int32_t *out, vint values, vmask chosen)
{
	int count = 0;
	UNROLLED
	for (int lane = 0; lane < LANES; lane++) {
		out[count] = values[lane];
		count -= chosen[lane];
	}
	return count;
}

INLINE vfloat times_plus(vfloat a, vfloat b, vfloat c)
{
	return vfmaq_f32(c, a, b);
}

INLINE vfloat level_value(vint levels, int run, float first, float step, float scale)
{
	return computed_level_value(levels, run, first, step, scale);
}

void ck_kernels_add_codebooks_neon(ck_kernels *kernels)
{
	add_codebook_searches(kernels);
}
