/* The operations of search/lanes.h in NEON. */
#ifndef CK_KERNEL_ARM_SEARCH_NEON_H
#define CK_KERNEL_ARM_SEARCH_NEON_H

#include <arm_neon.h>

#define LANES 4
#define HOT_UNROLL 4
#include "kernel/search/lanes.h"

INLINE unsigned lane_bits(vmask mask)
{
	return vaddvq_u32((vuint)mask & (vuint){ 1, 2, 4, 8 });
}

INLINE vfloat pick(vmask mask, vfloat yes, vfloat no)
{
	return vbslq_f32((uint32x4_t)mask, yes, no);
}

/* NEON's own minimum treats NaN and the sign of zero differently. */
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
	return vminq_s32(a, b);
}

INLINE vint int_max(vint a, vint b)
{
	return vmaxq_s32(a, b);
}

INLINE vfloat round_even(vfloat value)
{
	return vrndnq_f32(value);
}

INLINE vfloat square_root(vfloat value)
{
	return vsqrtq_f32(value);
}

INLINE vint to_half(vfloat value)
{
	return (vint)vmovl_u16(vreinterpret_u16_f16(vcvt_f16_f32(value)));
}

INLINE vfloat from_half(vint half)
{
	return vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32((uint32x4_t)half)));
}

INLINE vint look_up(const uint8_t table[16], vint index)
{
	return (vint)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)index);
}

INLINE void transpose(vfloat tile[LANES])
{
	float32x4x2_t even = vzipq_f32(tile[0], tile[2]), odd = vzipq_f32(tile[1], tile[3]);
	UNROLLED
	for (int i = 0; i < 2; i++) {
		tile[2 * i] = vzip1q_f32(even.val[i], odd.val[i]);
		tile[2 * i + 1] = vzip2q_f32(even.val[i], odd.val[i]);
	}
}

#endif
