/* The decoders of iq1, iq2 and iq3, whose blocks index the points of a codebook (ggml's grid). Each matches ggml's
 * dequantize_row_TYPE. */
#ifndef CK_KERNEL_VECTOR_CODEBOOK_DECODERS_H
#define CK_KERNEL_VECTOR_CODEBOOK_DECODERS_H

#include "kernel/codebooks.h"
#include "kernel/vector/decoders.h"

INLINE i8x16 two_points(const uint64_t *book, size_t first, size_t second)
{
	return (i8x16)(u64x2){ book[first], book[second] };
}

/* Looks up four points of iq3's codebook. Bit i of `ninth_bits` is the high bit of index i. */
INLINE i8x16 four_points(const uint32_t *book, const uint8_t *indices, uint32_t ninth_bits)
{
	return (i8x16)(u32x4){ book[indices[0] | (ninth_bits & 1) << 8], book[indices[1] | (ninth_bits & 2) << 7],
		               book[indices[2] | (ninth_bits & 4) << 6], book[indices[3] | (ninth_bits & 8) << 5] };
}

INLINE i8x16 negate_where(i8x16 mask, i8x16 codes)
{
	return (codes ^ mask) - mask;
}

INLINE i8x16 two_sign_sets(const ck_codebooks *books, uint32_t first, uint32_t second)
{
	return two_points(books->even_signs, first & 127, second & 127);
}

/* A sub-block's scale s stands for 2 s + 1 times the block's. */
INLINE float odd_multiple(float scale, uint32_t small)
{
	return scale * (float)(int)(2 * small + 1);
}

/* Adds ggml's IQ1S_DELTA, which is 1 since the points are held in eighths. A group whose flag is set subtracts it. */
INLINE i8x16 nudge(i8x16 codes, bool first_down, bool second_down)
{
	return codes + ((i8x16)(u64x2){ -(uint64_t)first_down, -(uint64_t)second_down } | 1);
}

static void decode_iq1_s(float *out, const void *in, size_t count)
{
	const uint64_t *book = ck_codebooks_get()->iq1;
	EACH_BLOCK(iq1_s, 256)
	{
		float scale = from_f16(block->scale) / 8;
		for (size_t part = 0; part < 16; part++) {
			const uint8_t *low = block->points + 2 * part;
			uint32_t extra = block->extra[part / 2], high = extra >> part % 2 * 6;
			i8x16 codes = two_points(book, low[0] | (high & 7) << 8, low[1] | (high & 070) << 5);
			put(out + 16 * part, nudge(codes, extra >> 15, extra >> 15),
			    odd_multiple(scale, extra >> 12 & 7));
		}
	}
}

/* iq1_m's f16 scale is split over the top nibbles of the four words of `scales`, each of which also holds four 3-bit
 * sub-block scales. */
INLINE float iq1_m_scale(const ck_block_iq1_m *block)
{
	return from_f16((uint16_t)(block->scales[0] >> 12 | (block->scales[1] >> 12) << 4 |
	                           (block->scales[2] >> 12) << 8 | (block->scales[3] >> 12) << 12));
}

static void decode_iq1_m(float *out, const void *in, size_t count)
{
	const uint64_t *book = ck_codebooks_get()->iq1;
	EACH_BLOCK(iq1_m, 256)
	{
		float scale = iq1_m_scale(block) / 8;
		for (size_t part = 0; part < 16; part++) {
			const uint8_t *low = block->points + 2 * part;
			uint32_t extra = block->extra[part], small = block->scales[part / 4] >> part % 4 * 3 & 7;
			i8x16 codes = two_points(book, low[0] | (extra & 7) << 8, low[1] | (extra & 0x70) << 4);
			put(out + 16 * part, nudge(codes, extra & 8, extra & 0x80), odd_multiple(scale, small));
		}
	}
}

/* A sub-block of iq2_xxs or iq3_xxs: 32 elements, whose word has four sets of 7 sign bits under a 4-bit scale. */
INLINE void put_xxs(float *out, const ck_codebooks *books, i8x16 first, i8x16 second, uint32_t word, float scale)
{
	scale = odd_multiple(scale, word >> 28);
	put(out, negate_where(two_sign_sets(books, word, word >> 7), first), scale);
	put(out + 16, negate_where(two_sign_sets(books, word >> 14, word >> 21), second), scale);
}

static void decode_iq2_xxs(float *out, const void *in, size_t count)
{
	const ck_codebooks *books = ck_codebooks_get();
	EACH_BLOCK(iq2_xxs, 256)
	{
		float scale = from_f16(block->scale) / 8;
		for (size_t part = 0; part < 8; part++) {
			const uint8_t *at = block->parts[part].points;
			put_xxs(out + 32 * part, books, two_points(books->iq2_xxs, at[0], at[1]),
			        two_points(books->iq2_xxs, at[2], at[3]), block->parts[part].signs_and_scale, scale);
		}
	}
}

static void decode_iq2_xs(float *out, const void *in, size_t count)
{
	const ck_codebooks *books = ck_codebooks_get();
	EACH_BLOCK(iq2_xs, 256)
	{
		float scale = from_f16(block->scale) / 8;
		for (size_t part = 0; part < 16; part++) {
			uint32_t first = block->points_and_signs[2 * part],
				 second = block->points_and_signs[2 * part + 1];
			i8x16 codes = two_points(books->iq2_xs, first & 511, second & 511);
			put(out + 16 * part, negate_where(two_sign_sets(books, first >> 9, second >> 9), codes),
			    odd_multiple(scale, nibble_at(block->scales, part)));
		}
	}
}

static void decode_iq2_s(float *out, const void *in, size_t count)
{
	const uint64_t *book = ck_codebooks_get()->iq2_s;
	EACH_BLOCK(iq2_s, 256)
	{
		float scale = from_f16(block->scale) / 8;
		for (size_t part = 0; part < 16; part++) {
			const uint8_t *low = block->points + 2 * part;
			uint32_t high = nibble_at(block->points_high, part);
			i8x16 codes = two_points(book, low[0] | (high & 3) << 8, low[1] | (high & 12) << 6);
			put(out + 16 * part, negate_where(spread_bits(ck_load16(block->signs + 2 * part)), codes),
			    odd_multiple(scale, nibble_at(block->scales, part)));
		}
	}
}

static void decode_iq3_xxs(float *out, const void *in, size_t count)
{
	const ck_codebooks *books = ck_codebooks_get();
	EACH_BLOCK(iq3_xxs, 256)
	{
		float scale = from_f16(block->scale) / 4;
		for (size_t part = 0; part < 8; part++) {
			const uint8_t *at = block->points + 8 * part;
			put_xxs(out + 32 * part, books, four_points(books->iq3_xxs, at, 0),
			        four_points(books->iq3_xxs, at + 4, 0), block->signs_and_scale[part], scale);
		}
	}
}

static void decode_iq3_s(float *out, const void *in, size_t count)
{
	const uint32_t *book = ck_codebooks_get()->iq3_s;
	EACH_BLOCK(iq3_s, 256)
	{
		float scale = from_f16(block->scale);
		for (size_t part = 0; part < 16; part++) {
			i8x16 codes = four_points(book, block->points + 4 * part, nibble_at(block->points_high, part));
			put(out + 16 * part, negate_where(spread_bits(ck_load16(block->signs + 2 * part)), codes),
			    odd_multiple(scale, nibble_at(block->scales, part / 2)));
		}
	}
}

static void add_codebook_decoders(ck_kernels *kernels)
{
	kernels->decode[CK_IQ1_S] = decode_iq1_s;
	kernels->decode[CK_IQ1_M] = decode_iq1_m;
	kernels->decode[CK_IQ2_XXS] = decode_iq2_xxs;
	kernels->decode[CK_IQ2_XS] = decode_iq2_xs;
	kernels->decode[CK_IQ2_S] = decode_iq2_s;
	kernels->decode[CK_IQ3_XXS] = decode_iq3_xxs;
	kernels->decode[CK_IQ3_S] = decode_iq3_s;
}

#endif
