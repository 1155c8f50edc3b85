/* The operations of vector/lanes.h in NEON. */
#ifndef CK_KERNEL_ARM_LANES_H
#define CK_KERNEL_ARM_LANES_H

#include <arm_neon.h>

INLINE float from_f16(uint16_t half)
{
	return vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(half))), 0);
}

INLINE i8x16 look_up(i8x16 table, i8x16 indices)
{
	return (i8x16)vqtbl1q_s8((int8x16_t)table, (uint8x16_t)indices);
}

INLINE void widen_bytes(i32v *out, i8x16 bytes)
{
	int16x8_t low = vmovl_s8(vget_low_s8((int8x16_t)bytes)), high = vmovl_high_s8((int8x16_t)bytes);
	out[0] = (i32v)vmovl_s16(vget_low_s16(low));
	out[1] = (i32v)vmovl_high_s16(low);
	out[2] = (i32v)vmovl_s16(vget_low_s16(high));
	out[3] = (i32v)vmovl_high_s16(high);
}

INLINE i8x16 low_bytes(const i32v in[4])
{
	return (i8x16)vuzp1q_s8((int8x16_t)vuzp1q_s16((int16x8_t)in[0], (int16x8_t)in[1]),
	                        (int8x16_t)vuzp1q_s16((int16x8_t)in[2], (int16x8_t)in[3]));
}

INLINE void narrow_to_bytes(i8x16 out[2], const i32v *in)
{
	out[0] = low_bytes(in);
	out[1] = low_bytes(in + 4);
}

INLINE i32v pick(extreme which, size_t width, i32v a, i32v b)
{
	if (which == SIGNED_MAX)
		return width == 2 ? (i32v)vmaxq_s16((int16x8_t)a, (int16x8_t)b)
		                  : (i32v)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
	if (which == SIGNED_MIN)
		return width == 2 ? (i32v)vminq_s16((int16x8_t)a, (int16x8_t)b)
		                  : (i32v)vminq_s32((int32x4_t)a, (int32x4_t)b);
	return width == 2 ? (i32v)vmaxq_u16((uint16x8_t)a, (uint16x8_t)b)
	                  : (i32v)vmaxq_u32((uint32x4_t)a, (uint32x4_t)b);
}

/* The minimum or maximum of each pair of neighbouring lanes: those of a, then those of b. */
INLINE i32v pick_pairs(extreme which, size_t width, i32v a, i32v b)
{
	return pick(which, width, (i32v)vuzp1q_s32((int32x4_t)a, (int32x4_t)b),
	            (i32v)vuzp2q_s32((int32x4_t)a, (int32x4_t)b));
}

INLINE i32v pick_across(extreme which, size_t width, const i32v in[LANES])
{
	return pick_pairs(which, width, pick_pairs(which, width, in[0], in[1]), pick_pairs(which, width, in[2], in[3]));
}

INLINE bool any(i32v mask)
{
	return vmaxvq_u32((uint32x4_t)mask) != 0;
}

INLINE uint32_t sign_bits(i8x16 bytes)
{
	uint8x16_t bits = (uint8x16_t)((u64x2)(bytes < 0) & 0x8040201008040201);
	return vaddv_u8(vget_low_u8(bits)) | (uint32_t)vaddv_u8(vget_high_u8(bits)) << 8;
}

INLINE i32v round_away(f32v values)
{
	return (i32v)vcvtaq_s32_f32((float32x4_t)values);
}

INLINE f32v load_f16(const void *in)
{
	return (f32v)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(in)));
}

INLINE f32v load_bf16(const void *in)
{
	return (f32v)vshll_n_u16(vreinterpret_u16_u8(vld1_u8(in)), 16);
}

INLINE void store_f16(void *out, f32v values)
{
	vst1_u8(out, vreinterpret_u8_f16(vcvt_f16_f32((float32x4_t)values)));
}

INLINE void store_top_halves(void *out, u32v first, u32v second)
{
	store_bytes(out, (i8x16)vuzp2q_u16((uint16x8_t)first, (uint16x8_t)second));
}

#endif
