/* The operations of vector/lanes.h in plain C. */
#ifndef CK_KERNEL_SCALAR_LANES_H
#define CK_KERNEL_SCALAR_LANES_H

INLINE float from_f16(uint16_t half)
{
	return ck_f16_to_f32(half);
}

INLINE i8x16 look_up(i8x16 table, i8x16 indices)
{
	i8x16 found = { 0 };
	for (size_t i = 0; i < 16; i++)
		found[i] = table[indices[i]];
	return found;
}

INLINE void widen_bytes(i32v *out, i8x16 bytes)
{
	int8_t narrow[16];
	int32_t wide[16];
	memcpy(narrow, &bytes, sizeof narrow);
	for (size_t i = 0; i < 16; i++)
		wide[i] = (int32_t)narrow[i];
	memcpy(out, wide, sizeof wide);
}

INLINE void narrow_to_bytes(i8x16 out[2], const i32v *in)
{
	int32_t wide[32];
	int8_t narrow[32];
	memcpy(wide, in, sizeof wide);
	for (size_t i = 0; i < 32; i++)
		narrow[i] = (int8_t)wide[i];
	memcpy(out, narrow, sizeof narrow);
}

#endif
