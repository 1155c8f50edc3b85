/* The block types whose scale follows from a block's extremes, with no search. Each encode_TYPE matches ggml's
 * quantize_row_TYPE_ref byte for byte, and the vector kernels must match these. */
#include "kernel/scalar/quantizers.h"

#include <math.h>

#include "kernel/blocks.h"
#include "kernel/half.h"

enum { BLOCK = 32 };

#define EACH_BLOCK(name) for (ck_block_##name *block = out; count; count -= BLOCK, in += BLOCK, block++)

/* The first value of the greatest magnitude; +0 among zeros. */
static float signed_peak(const float *in)
{
	float peak = 0;
	for (size_t i = 0; i < BLOCK; i++)
		peak = fabsf(in[i]) > fabsf(peak) ? in[i] : peak;
	return peak;
}

static float inverse_of(float scale)
{
	return scale != 0 ? 1 / scale : 0;
}

/* A scale near zero has an infinite inverse. C leaves the cast undefined then, and ggml on x86 gets 0. */
static int truncate_code(float value)
{
	return fabsf(value) < 256 ? (int)value : 0;
}

static void pack_nibbles(uint8_t *out, const uint8_t *codes)
{
	for (size_t i = 0; i < BLOCK / 2; i++)
		out[i] = (uint8_t)((codes[i] & 15) | codes[i + BLOCK / 2] << 4);
}

static uint32_t fifth_bits(const uint8_t *codes)
{
	uint32_t bits = 0;
	for (size_t i = 0; i < BLOCK; i++)
		bits |= (uint32_t)(codes[i] >> 4) << i;
	return bits;
}

static void encode_q8_0(void *out, const float *in, size_t count)
{
	EACH_BLOCK(q8_0)
	{
		float scale = fabsf(signed_peak(in)) / 127, inverse = inverse_of(scale);
		block->scale = ck_f32_to_f16(scale);
		for (size_t i = 0; i < BLOCK; i++) {
			/* roundf, without the call: the addend is the float just below a half. */
			float scaled = in[i] * inverse;
			block->codes[i] = (int8_t)truncate_code(scaled + copysignf(0x1.fffffep-2F, scaled));
		}
	}
}

static void code_block(uint8_t *codes, const float *in, int levels, float origin, float scale, float bias)
{
	float inverse = inverse_of(scale);
	for (size_t i = 0; i < BLOCK; i++) {
		int code = truncate_code((in[i] - origin) * inverse + bias);
		codes[i] = (uint8_t)(code < levels ? code : levels - 1);
	}
}

/* q4_0 and q5_0: the value of greatest magnitude gets code 0, and zero the middle code. Returns the scale. */
static uint16_t code_to_peak(uint8_t *codes, const float *in, int levels)
{
	float middle = (float)levels / 2, scale = signed_peak(in) / -middle;
	code_block(codes, in, levels, 0, scale, middle + 0.5F);
	return ck_f32_to_f16(scale);
}

typedef struct scale_and_offset {
	uint16_t scale, offset;
} scale_and_offset;

/* q4_1 and q5_1: the least value gets code 0, and the greatest the last code. */
static scale_and_offset code_to_range(uint8_t *codes, const float *in, int levels)
{
	float least = in[0], greatest = in[0];
	for (size_t i = 1; i < BLOCK; i++) {
		least = in[i] < least ? in[i] : least;
		greatest = in[i] > greatest ? in[i] : greatest;
	}
	float scale = (greatest - least) / (float)(levels - 1);
	code_block(codes, in, levels, least, scale, 0.5F);
	return (scale_and_offset){ ck_f32_to_f16(scale), ck_f32_to_f16(least) };
}

static void encode_q4_0(void *out, const float *in, size_t count)
{
	EACH_BLOCK(q4_0)
	{
		uint8_t codes[BLOCK];
		block->scale = code_to_peak(codes, in, 16);
		pack_nibbles(block->nibbles, codes);
	}
}

static void encode_q5_0(void *out, const float *in, size_t count)
{
	EACH_BLOCK(q5_0)
	{
		uint8_t codes[BLOCK];
		block->scale = code_to_peak(codes, in, 32);
		block->high = fifth_bits(codes);
		pack_nibbles(block->nibbles, codes);
	}
}

static void encode_q4_1(void *out, const float *in, size_t count)
{
	EACH_BLOCK(q4_1)
	{
		uint8_t codes[BLOCK];
		scale_and_offset fit = code_to_range(codes, in, 16);
		*block = (ck_block_q4_1){ .scale = fit.scale, .offset = fit.offset };
		pack_nibbles(block->nibbles, codes);
	}
}

static void encode_q5_1(void *out, const float *in, size_t count)
{
	EACH_BLOCK(q5_1)
	{
		uint8_t codes[BLOCK];
		scale_and_offset fit = code_to_range(codes, in, 32);
		*block = (ck_block_q5_1){ .scale = fit.scale, .offset = fit.offset, .high = fifth_bits(codes) };
		pack_nibbles(block->nibbles, codes);
	}
}

/* floorf(log2f(size)), whatever the C library: just below a power of two, the logarithm rounds up to a whole number. */
static int floor_of_rounded_log2(float size)
{
	int exponent;
	double shortfall = 1 - (double)frexpf(size, &exponent);
	float logarithm = (float)(exponent - (shortfall + shortfall * shortfall / 2) * M_LOG2E);
	return logarithm == (float)exponent ? exponent : exponent - 1;
}

/* Matches ggml's best_index_mxfp4: of two levels equally near, the smaller. */
static uint8_t nearest_fp4(float value, float scale)
{
	uint8_t code = 0;
	for (uint8_t i = 1; i < 8; i++)
		if (fabsf((float)ck_fp4_levels[i] * scale - fabsf(value)) <
		    fabsf((float)ck_fp4_levels[code] * scale - fabsf(value)))
			code = i;
	return code && value < 0 ? code | 8 : code;
}

static void encode_mxfp4(void *out, const float *in, size_t count)
{
	EACH_BLOCK(mxfp4)
	{
		uint8_t codes[BLOCK];
		float peak = fabsf(signed_peak(in));
		/* Below 2^-125 the exponent wraps around, as in ggml on x86, and every code is zero. */
		block->exponent = peak > 0 ? (uint8_t)(floor_of_rounded_log2(peak) - 2 + 127) : 0;
		for (size_t i = 0; i < BLOCK; i++)
			codes[i] = nearest_fp4(in[i], ck_mxfp4_scale(block->exponent));
		pack_nibbles(block->nibbles, codes);
	}
}

void ck_kernels_add_scalar_quantizers(ck_kernels *kernels)
{
	kernels->encode[CK_Q8_0] = encode_q8_0;
	kernels->encode[CK_Q4_0] = encode_q4_0;
	kernels->encode[CK_Q4_1] = encode_q4_1;
	kernels->encode[CK_Q5_0] = encode_q5_0;
	kernels->encode[CK_Q5_1] = encode_q5_1;
	kernels->encode[CK_MXFP4] = encode_mxfp4;
}
