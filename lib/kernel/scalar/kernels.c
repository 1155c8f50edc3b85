#include "kernel/kernels.h"

#include "kernel/scalar/quantizers.h"
#include "kernel/vector/codebook_decoders.h"
#include "kernel/vector/decoders.h"
#include "kernel/vector/fp8.h"

static uint32_t peak(const void *in, size_t count)
{
	uint64_t greatest = 0;
	for (size_t i = 0; i < count; i++)
		greatest = ck_max(greatest, ck_load32((const uint8_t *)in + 4 * i) & ~CK_F32_SIGN);
	return (uint32_t)greatest;
}

static void decode_f32(float *out, const void *in, size_t count)
{
	memcpy(out, in, 4 * count);
}

static void encode_f32(void *out, const float *in, size_t count)
{
	memcpy(out, in, 4 * count);
}

#define HALF(name)                                                                                                     \
	static void decode_##name(float *out, const void *in, size_t count)                                            \
	{                                                                                                              \
		for (size_t i = 0; i < count; i++)                                                                     \
			out[i] = ck_##name##_to_f32(ck_load16((const uint8_t *)in + 2 * i));                           \
	}                                                                                                              \
	static void encode_##name(void *out, const float *in, size_t count)                                            \
	{                                                                                                              \
		for (size_t i = 0; i < count; i++)                                                                     \
			ck_store((uint8_t *)out + 2 * i, ck_f32_to_##name(in[i]), 2);                                  \
	}
HALF(f16)
HALF(bf16)

/* An e8m0 is an f32's exponent alone, except that 0 is 2^-127 and 255 is NaN. */
static void decode_e8m0(float *out, const void *in, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t exponent = ((const uint8_t *)in)[i];
		out[i] = ck_f32_from_bits(exponent << 23 | (exponent == 0 || exponent == 255 ? 0x400000 : 0));
	}
}

void ck_kernels_add_scalar(ck_kernels *kernels)
{
	kernels->peak = peak;
	kernels->decode[CK_F32] = decode_f32;
	kernels->encode[CK_F32] = encode_f32;
	kernels->decode[CK_F16] = decode_f16;
	kernels->encode[CK_F16] = encode_f16;
	kernels->decode[CK_BF16] = decode_bf16;
	kernels->encode[CK_BF16] = encode_bf16;
	kernels->decode[CK_E8M0] = decode_e8m0;
	add_fp8(kernels);
	add_decoders(kernels);
	add_codebook_decoders(kernels);
	ck_kernels_add_scalar_quantizers(kernels);
}
