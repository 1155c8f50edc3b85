/* The operations of search/lanes.h in portable C, on whatever the compiler makes of short vectors. */
#ifndef CK_KERNEL_SCALAR_SEARCH_H
#define CK_KERNEL_SCALAR_SEARCH_H

#include <math.h>

#include "kernel/half.h"

#define LANES 4
#define HOT_UNROLL 1
#include "kernel/search/lanes.h"

INLINE unsigned lane_bits(vmask mask)
{
	vint bits = mask & (vint){ 1, 2, 4, 8 };
	return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
}

INLINE vfloat pick(vmask mask, vfloat yes, vfloat no)
{
	return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
}

INLINE vfloat lesser(vfloat a, vfloat b)
{
	return pick(a < b, a, b);
}

INLINE vfloat greater(vfloat a, vfloat b)
{
	return pick(a > b, a, b);
}

INLINE vint int_min(vint a, vint b)
{
	return b ^ ((a ^ b) & (a < b));
}

INLINE vint int_max(vint a, vint b)
{
	return b ^ ((a ^ b) & (a > b));
}

INLINE vfloat round_even(vfloat value)
{
	return value + ROUNDING_BIAS - ROUNDING_BIAS;
}

INLINE vfloat square_root(vfloat value)
{
	vfloat result = { 0 };
	for (int lane = 0; lane < LANES; lane++)
		result[lane] = sqrtf(value[lane]);
	return result;
}

INLINE vint to_half(vfloat value)
{
	vint result = { 0 };
	for (int lane = 0; lane < LANES; lane++)
		result[lane] = ck_f32_to_f16(value[lane]);
	return result;
}

INLINE vfloat from_half(vint half)
{
	vfloat result = { 0 };
	for (int lane = 0; lane < LANES; lane++)
		result[lane] = ck_f16_to_f32((uint16_t)half[lane]);
	return result;
}

INLINE vint look_up(const uint8_t table[16], vint index)
{
	return (vint){ table[index[0]], table[index[1]], table[index[2]], table[index[3]] };
}

INLINE void transpose(vfloat tile[LANES])
{
	vfloat a = tile[0], b = tile[1], c = tile[2], d = tile[3];
	UNROLLED
	for (int i = 0; i < LANES; i++)
		tile[i] = (vfloat){ a[i], b[i], c[i], d[i] };
}

#endif
