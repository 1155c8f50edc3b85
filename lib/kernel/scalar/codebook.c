/* The codebook encoders in portable C. */
#include "kernel/scalar/search.h"

#include "kernel/codebook/encoders.h"

INLINE int32_t least_lane(vint values)
{
	vint two = int_min(values, (vint){ values[2], values[3] });
	return two[0] < two[1] ? two[0] : two[1];
}

INLINE vfloat times_plus(vfloat a, vfloat b, vfloat c)
{
	return a * b + c;
}

INLINE vfloat level_value(vint levels, int run, float first, float step, float scale)
{
	return computed_level_value(levels, run, first, step, scale);
}

void ck_kernels_add_codebooks_scalar(ck_kernels *kernels)
{
	add_codebook_searches(kernels);
}
