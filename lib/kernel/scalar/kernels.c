#include "kernel/kernels.h"

#include <math.h>

#include "kernel/blocks.h"
#include "kernel/half.h"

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

static void encode_f32(void *out, const float *in, size_t count, const float *importance)
{
	(void)importance;
	memcpy(out, in, 4 * count);
}

#define HALF(name)                                                                                                     \
	static void decode_##name(float *out, const void *in, size_t count)                                            \
	{                                                                                                              \
		for (size_t i = 0; i < count; i++)                                                                     \
			out[i] = ck_##name##_to_f32(ck_load16((const uint8_t *)in + 2 * i));                           \
	}                                                                                                              \
	static void encode_##name(void *out, const float *in, size_t count, const float *importance)                   \
	{                                                                                                              \
		(void)importance;                                                                                      \
		for (size_t i = 0; i < count; i++)                                                                     \
			ck_store((uint8_t *)out + 2 * i, ck_f32_to_##name(in[i]), 2);                                  \
	}
HALF(f16)
HALF(bf16)

static void decode_q8_0(float *out, const void *in, size_t count)
{
	const ck_block_q8_0 *blocks = in;
	for (size_t i = 0; i < count; i++)
		out[i] = (float)blocks[i / 32].codes[i % 32] * ck_f16_to_f32(blocks[i / 32].scale);
}

static void encode_q8_0(void *out, const float *in, size_t count, const float *importance)
{
	(void)importance;
	for (ck_block_q8_0 *block = out; count; count -= 32, in += 32, block++) {
		float scale = ck_f32_from_bits(peak(in, 32)) / 127, inverse = scale > 0x1p-128F ? 1 / scale : 0;
		block->scale = ck_f32_to_f16(scale);
		for (size_t i = 0; i < 32; i++)
			block->codes[i] = (int8_t)roundf(in[i] * inverse);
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
	kernels->decode[CK_Q8_0] = decode_q8_0;
	kernels->encode[CK_Q8_0] = encode_q8_0;
}
