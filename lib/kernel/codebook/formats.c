#include "kernel/codebook/formats.h"

#include <float.h>

#include "kernel/blocks.h"
#include "kernel/codebook/neighbours.h"

/* clang-format off */
const ck_codebook_format ck_codebook_formats[CK_CODEBOOK_FORMATS] = {
	/* type       book          group run top power plain negligible stretch reach edges step second rounding   even signs */
	{ CK_IQ1_S,   CK_BOOK_IQ1,     32, 8,  7, 2, 0,     1e-12F,       1.125F,   0, 0, 0,    CK_ROUND_STAND_INS,  false },
	{ CK_IQ1_M,   CK_BOOK_IQ1,     16, 8,  7, 2, 0,     1e-7F,        1.1125F,  0, 0, 0,    CK_ROUND_STAND_INS,  false },
	{ CK_IQ2_XXS, CK_BOOK_IQ2_XXS, 32, 8, 15, 1, 0,     1e-15F,       1,        6, 1, 0.1F, CK_ROUND_ALL,        true },
	{ CK_IQ2_XS,  CK_BOOK_IQ2_XS,  16, 8, 15, 1, 0,     1e-15F,       1,        9, 1, 0.1F, CK_ROUND_STAND_INS,  true },
	{ CK_IQ2_S,   CK_BOOK_IQ2_S,   16, 8, 15, 2, 0.25F, 1e-8F,        0.9875F,  9, 1, 0.1F, CK_ROUND_STAND_INS,  false },
	{ CK_IQ3_XXS, CK_BOOK_IQ3_XXS, 32, 4, 15, 2, 0,     1e-8F,        1.0125F, 15, 3, 0.2F, CK_ROUND_STAND_INS,  true },
	{ CK_IQ3_S,   CK_BOOK_IQ3_S,   32, 4, 15, 2, 0,     FLT_TRUE_MIN, 1.033F,   9, 2, 0.2F, CK_ROUND_ALL_IF_ANY, false },
};
/* clang-format on */

static uint32_t index_of(const ck_codebook_block *b, size_t run)
{
	return (uint32_t)b->point[run * b->stride] >> CK_POINT_INDEX_SHIFT & CK_POINT_INDEX_MASK;
}

static uint32_t signs_of(const ck_codebook_block *b, size_t eight)
{
	return (uint32_t)b->signs[eight * b->stride];
}

static uint32_t multiplier_of(const ck_codebook_block *b, size_t group)
{
	return (uint32_t)b->multiplier[group * b->stride];
}

static void put_low_indices(uint8_t *out, const ck_codebook_block *b, size_t first, size_t count)
{
	for (size_t i = 0; i < count; i++)
		out[i] = (uint8_t)index_of(b, first + i);
}

/* What low bytes leave of `count` indices, `width` bits each. */
static uint32_t high_indices(const ck_codebook_block *b, size_t first, size_t count, size_t width)
{
	uint32_t bits = 0;
	for (size_t i = 0; i < count; i++)
		bits |= index_of(b, first + i) >> 8 << i * width;
	return bits;
}

static void put_multipliers(uint8_t *out, const ck_codebook_block *b, size_t groups)
{
	for (size_t i = 0; i < groups; i += 2)
		out[i / 2] = (uint8_t)(multiplier_of(b, i) | multiplier_of(b, i + 1) << 4);
}

/* Every eighth sign follows from the other seven. */
static uint32_t signs_and_multiplier(const ck_codebook_block *b, size_t group)
{
	uint32_t word = multiplier_of(b, group) << 28;
	for (size_t i = 0; i < 4; i++)
		word |= (signs_of(b, 4 * group + i) & 127) << 7 * i;
	return word;
}

static void pack_iq1_s(ck_block_iq1_s *out, const ck_codebook_block *b)
{
	out->scale = b->scale;
	put_low_indices(out->points, b, 0, 32);
	for (size_t g = 0; g < 8; g++)
		out->extra[g] =
			(uint16_t)(high_indices(b, 4 * g, 4, 3) | multiplier_of(b, g) << 12 | signs_of(b, 4 * g) << 15);
}

static void pack_iq1_m(ck_block_iq1_m *out, const ck_codebook_block *b)
{
	put_low_indices(out->points, b, 0, 32);
	for (size_t g = 0; g < 16; g++)
		out->extra[g] =
			(uint8_t)(high_indices(b, 2 * g, 2, 4) | signs_of(b, 2 * g) << 3 | signs_of(b, 2 * g + 1) << 7);
	for (size_t i = 0; i < 4; i++) {
		uint32_t word = (uint32_t)b->scale >> 4 * i << 12;
		for (size_t k = 0; k < 4; k++)
			word |= multiplier_of(b, 4 * i + k) << 3 * k;
		out->scales[i] = (uint16_t)word;
	}
}

static void pack_iq2_xxs(ck_block_iq2_xxs *out, const ck_codebook_block *b)
{
	out->scale = b->scale;
	for (size_t g = 0; g < 8; g++) {
		put_low_indices(out->parts[g].points, b, 4 * g, 4);
		out->parts[g].signs_and_scale = signs_and_multiplier(b, g);
	}
}

static void pack_iq2_xs(ck_block_iq2_xs *out, const ck_codebook_block *b)
{
	out->scale = b->scale;
	for (size_t i = 0; i < 32; i++)
		out->points_and_signs[i] = (uint16_t)(index_of(b, i) | signs_of(b, i) << 9);
	put_multipliers(out->scales, b, 16);
}

static void pack_iq2_s(ck_block_iq2_s *out, const ck_codebook_block *b)
{
	out->scale = b->scale;
	put_low_indices(out->points, b, 0, 32);
	for (size_t i = 0; i < 32; i++)
		out->signs[i] = (uint8_t)signs_of(b, i);
	for (size_t i = 0; i < 8; i++)
		out->points_high[i] = (uint8_t)high_indices(b, 4 * i, 4, 2);
	put_multipliers(out->scales, b, 16);
}

static void pack_iq3_xxs(ck_block_iq3_xxs *out, const ck_codebook_block *b)
{
	out->scale = b->scale;
	put_low_indices(out->points, b, 0, 64);
	for (size_t g = 0; g < 8; g++)
		out->signs_and_scale[g] = signs_and_multiplier(b, g);
}

/* ggml leaves no room for the points and signs of a group of zeros, so those of the groups after it move up. */
static void pack_iq3_s(ck_block_iq3_s *out, const ck_codebook_block *b)
{
	memset(out, 0, sizeof *out);
	out->scale = b->scale;
	for (size_t g = 0, place = 0; g < 8; g++) {
		if (b->skipped >> g & 1)
			continue;
		put_low_indices(out->points + 8 * place, b, 8 * g, 8);
		out->points_high[g] = (uint8_t)high_indices(b, 8 * g, 8, 1);
		for (size_t i = 0; i < 4; i++)
			out->signs[4 * place + i] = (uint8_t)signs_of(b, 4 * g + i);
		place++;
	}
	put_multipliers(out->scales, b, 8);
}

void ck_codebook_pack(const ck_codebook_format *format, void *out, const ck_codebook_block *block)
{
	switch (format->type) {
	case CK_IQ1_S:
		pack_iq1_s(out, block);
		break;
	case CK_IQ1_M:
		pack_iq1_m(out, block);
		break;
	case CK_IQ2_XXS:
		pack_iq2_xxs(out, block);
		break;
	case CK_IQ2_XS:
		pack_iq2_xs(out, block);
		break;
	case CK_IQ2_S:
		pack_iq2_s(out, block);
		break;
	case CK_IQ3_XXS:
		pack_iq3_xxs(out, block);
		break;
	default:
		pack_iq3_s(out, block);
	}
}

/* The searches take levels to be evenly spaced, which they are not quite, so this goes by what the block decodes to. */
void ck_codebook_pack_refitted(const ck_codebook_format *format, void *out, ck_codebook_block block, const float *in,
                               const float *importance)
{
	float decoded[256];
	block.scale = ck_f32_to_f16(1);
	ck_codebook_pack(format, out, &block);
	ck_kernels_active()->decode[format->type](decoded, out, CK_COUNT(decoded));
	double wxq = 0, wqq = 0;
	for (size_t i = 0; i < CK_COUNT(decoded); i++) {
		double wq = (double)importance[i] * decoded[i];
		wxq += wq * in[i];
		wqq += wq * decoded[i];
	}
	block.scale = wqq > 0 ? ck_f32_to_f16((float)(wxq / wqq)) : 0;
	ck_codebook_pack(format, out, &block);
}
