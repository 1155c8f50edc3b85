/* The layouts of ggml's block types. They are packed, so a block may lie at any address. Each uint16_t named `scale`,
 * `offset` or `min_scale` holds an f16.
 *
 * `nibbles` come in runs of 16 bytes (32 in q4_k and q5_k, 64 in q6_k, 8 in nvfp4): a run's low halves are consecutive
 * elements, and its high halves are the next ones. `pairs` hold 2 bits an element, in runs of 32 bytes, low bits first.
 */
#ifndef CK_KERNEL_BLOCKS_H
#define CK_KERNEL_BLOCKS_H

#include "kernel/half.h"

#define CK_BLOCK(name, bytes, ...)                                                                                     \
	typedef struct __attribute__((packed, may_alias)) ck_block_##name {                                            \
		__VA_ARGS__                                                                                            \
	} ck_block_##name;                                                                                             \
	_Static_assert(sizeof(ck_block_##name) == (bytes), "the size of a " #name " block")

/* 32 elements. Bit i of `high` is element i's fifth bit. */
CK_BLOCK(q4_0, 18, uint16_t scale; uint8_t nibbles[16];);
CK_BLOCK(q4_1, 20, uint16_t scale, offset; uint8_t nibbles[16];);
CK_BLOCK(q5_0, 22, uint16_t scale; uint32_t high; uint8_t nibbles[16];);
CK_BLOCK(q5_1, 24, uint16_t scale, offset; uint32_t high; uint8_t nibbles[16];);
CK_BLOCK(q8_0, 34, uint16_t scale; int8_t codes[32];);
CK_BLOCK(q8_1, 36, uint16_t scale, sum; int8_t codes[32];);
CK_BLOCK(iq4_nl, 18, uint16_t scale; uint8_t nibbles[16];);
CK_BLOCK(mxfp4, 17, uint8_t exponent; uint8_t nibbles[16];);

/* 64 and 128 elements. */
CK_BLOCK(nvfp4, 36, uint8_t scales[4]; uint8_t nibbles[32];);
CK_BLOCK(q2_0, 18, uint16_t scale; uint8_t fours[16];); /* four consecutive elements a byte, low bits first */
CK_BLOCK(q1_0, 18, uint16_t scale; uint8_t signs[16];);

/* 256 elements, in sub-blocks of 16 or 32 whose small `scales` multiply the block's. Bit j of high[i] belongs to
 * element 32 j + i. */
CK_BLOCK(q2_k, 84, uint8_t scales[16], pairs[64]; uint16_t scale, min_scale;);
CK_BLOCK(q3_k, 110, uint8_t high[32], pairs[64], scales[12]; uint16_t scale;);
CK_BLOCK(q4_k, 144, uint16_t scale, min_scale; uint8_t scales[12], nibbles[128];);
CK_BLOCK(q5_k, 176, uint16_t scale, min_scale; uint8_t scales[12], high[32], nibbles[128];);
CK_BLOCK(q6_k, 210, uint8_t nibbles[128], pairs[64]; int8_t scales[16]; uint16_t scale;);
CK_BLOCK(q8_k, 292, float scale; int8_t codes[256]; int16_t sums[16];);
CK_BLOCK(iq4_xs, 136, uint16_t scale, scales_high; uint8_t scales_low[4], nibbles[128];);
CK_BLOCK(tq1_0, 54, uint8_t fives[48], fours[4]; uint16_t scale;);
CK_BLOCK(tq2_0, 66, uint8_t pairs[64]; uint16_t scale;);

/* 256 elements. Each run of 4 or 8 is one point of a codebook, which ggml calls a grid. */
CK_BLOCK(iq1_s, 50, uint16_t scale; uint8_t points[32]; uint16_t extra[8];);
CK_BLOCK(iq1_m, 56, uint8_t points[32], extra[16]; uint16_t scales[4];);
CK_BLOCK(
	iq2_xxs, 66, uint16_t scale; struct {
		uint8_t points[4];
		uint32_t signs_and_scale;
	} __attribute__((packed)) parts[8];);
CK_BLOCK(iq2_xs, 74, uint16_t scale, points_and_signs[32]; uint8_t scales[8];);
CK_BLOCK(iq2_s, 82, uint16_t scale; uint8_t points[32], signs[32], points_high[8], scales[8];);
CK_BLOCK(iq3_xxs, 98, uint16_t scale; uint8_t points[64]; uint32_t signs_and_scale[8];);
CK_BLOCK(iq3_s, 110, uint16_t scale; uint8_t points[64], points_high[8], signs[32], scales[4];);

/* The f16 scale of iq1_m, which is split over the top nibbles of its four `scales`. */
static inline uint16_t ck_iq1_m_scale(const ck_block_iq1_m *block)
{
	unsigned scale = 0;
	for (unsigned i = 0; i < 4; i++)
		scale |= (unsigned)(block->scales[i] >> 12) << 4 * i;
	return (uint16_t)scale;
}

/* What a nibble of iq4_nl or iq4_xs stands for: ggml's kvalues_iq4nl (MIT licence). */
/* clang-format off */
#define CK_IQ4_LEVELS(X) \
	X(-127) X(-104) X(-83) X(-65) X(-49) X(-35) X(-22) X(-10) X(1) X(13) X(25) X(38) X(53) X(69) X(89) X(113)
/* clang-format on */
#define CK_LISTED(level) level,
static const int8_t ck_iq4_levels[16] = { CK_IQ4_LEVELS(CK_LISTED) };

/* What a nibble of mxfp4 or nvfp4 stands for: an e2m1 float, doubled to be whole. Their scales are halved to match. */
static const int8_t ck_fp4_levels[16] = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 };

/* Matches ggml_e8m0_to_fp32_half: 2^(exponent - 128), which is subnormal for exponents 0 and 1. */
static inline float ck_mxfp4_scale(uint8_t exponent)
{
	return ck_f32_from_bits(exponent < 2 ? 0x200000U << exponent : (exponent - 1U) << 23);
}

#endif
