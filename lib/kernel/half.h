/* f16 and bf16, one value at a time. Rounding is to nearest even. A NaN keeps its sign and the top of its payload, and
 * becomes quiet, as in hardware; only bf16 to f32, a mere shift, leaves it as it is. */
#ifndef CK_KERNEL_HALF_H
#define CK_KERNEL_HALF_H

#include "base/bytes.h"

#define CK_F32_SIGN 0x80000000U
#define CK_F32_INFINITY 0x7f800000U
#define CK_F16_INFINITY 0x7c00U
/* The bits of the least f32 that each type cannot hold even by rounding. */
#define CK_F16_OVERFLOW 0x477ff000U
#define CK_BF16_OVERFLOW 0x7f7f8000U
#define CK_E4M3_OVERFLOW 0x43e80001U
#define CK_E5M2_OVERFLOW 0x47700000U

static inline uint32_t ck_f32_bits(float value)
{
	return ck_load32(&value);
}

static inline float ck_f32_from_bits(uint32_t bits)
{
	float value;
	memcpy(&value, &bits, sizeof value);
	return value;
}

static inline float ck_bf16_to_f32(uint16_t half)
{
	return ck_f32_from_bits((uint32_t)half << 16);
}

static inline uint16_t ck_f32_to_bf16(float value)
{
	uint32_t bits = ck_f32_bits(value);
	if ((bits & ~CK_F32_SIGN) > CK_F32_INFINITY)
		return (uint16_t)(bits >> 16 | 0x40);
	return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float ck_f16_to_f32(uint16_t half)
{
	uint32_t sign = (uint32_t)(half & 0x8000) << 16, size = half & 0x7fffU;
	if (size < 0x400)
		return ck_f32_from_bits(sign | ck_f32_bits((float)size * 0x1p-24F));
	if (size < CK_F16_INFINITY)
		return ck_f32_from_bits(sign | ((size << 13) + ((127 - 15) << 23)));
	return ck_f32_from_bits(sign | CK_F32_INFINITY | size << 13 | (size > CK_F16_INFINITY ? 0x400000 : 0));
}

static inline uint16_t ck_f32_to_f16(float value)
{
	uint32_t bits = ck_f32_bits(value), sign = bits >> 16 & 0x8000, size = bits & ~CK_F32_SIGN;
	if (size > CK_F32_INFINITY)
		return (uint16_t)(sign | 0x7e00 | (size >> 13 & 0x3ff));
	if (size >= ck_f32_bits(0x1p16F))
		return (uint16_t)(sign | CK_F16_INFINITY);
	if (size < ck_f32_bits(0x1p-14F)) /* 0.5's last place is that of a subnormal f16, so adding 0.5 rounds */
		return (uint16_t)(sign | (ck_f32_bits(ck_f32_from_bits(size) + 0.5F) - ck_f32_bits(0.5F)));
	return (uint16_t)(sign | (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13);
}

#endif
