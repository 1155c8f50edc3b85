/* The decoders and the encoders that do not search: ggml's bytes from the fixtures, on every instruction set, at every
 * length and off alignment. Whole buffers are compared, so that a stray store shows. */
#include <math.h>

#include "kernel/half.h"
#include "kernel_check.h"

enum { BLOCK = 32, VALUES = 5120, DECODED = 512, GUARD = 64, FILLER = 0xa5 };

static const ck_dtype encoded_types[] = { CK_Q8_0,  CK_Q4_0,  CK_Q4_1, CK_Q5_0, CK_Q5_1, CK_MXFP4,
	                                  CK_TQ1_0, CK_TQ2_0, CK_Q1_0, CK_Q2_0, CK_NVFP4 };
static const ck_dtype sources[] = { CK_F32, CK_F16, CK_BF16 };
static float values[VALUES];

static void decodes_as_ggml(ck_isa isa, ck_dtype type)
{
	uint8_t fixture[2 * DECODED * sizeof(float)];
	float want[1 + DECODED + GUARD], got[1 + DECODED + GUARD];
	size_t stored = ck_dtype_span(type, DECODED);
	read_fixture(fixture, stored + DECODED * sizeof(float), "kernels", "decoded", ck_dtype_name(type));
	for (size_t count = 0; count <= DECODED; count += ck_dtype_block_elements(type)) {
		uint8_t *in = skewed_copy(fixture, ck_dtype_span(type, count), 1);
		memset(want, FILLER, sizeof want);
		memset(got, FILLER, sizeof got);
		memcpy(want + 1, fixture + stored, count * sizeof(float));
		kernels_for(isa)->decode[type](got + 1, in + 1, count);
		EXPECT_THAT(memcmp((char *)want, (char *)got, sizeof want) == 0, "%s, %s, %zu elements",
		            ck_isa_name(isa), ck_dtype_name(type), count);
		free(in);
	}
}

static void every_block_type_decodes_as_ggml(void)
{
	for (int type = 0; type < CK_DTYPE_LIMIT; type++) {
		/* ggml has no decoder for q8_1, its type for activations. */
		if (ck_dtype_kind_of(type) != CK_KIND_BLOCK || type == CK_Q8_1)
			continue;
		for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa))
			decodes_as_ggml(isa, type);
	}
}

static void expect_encoding(ck_dtype to, const uint8_t *blocks, ck_dtype from, const void *data, size_t count)
{
	static uint8_t want[1 + 2 * VALUES], got[sizeof want];
	size_t size = ck_dtype_span(to, count), watched = 1 + size + GUARD;
	uint8_t *in = skewed_copy(data, ck_dtype_span(from, count), 1);
	memset(want, FILLER, watched);
	memcpy(want + 1, blocks, size);
	for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa)) {
		memset(got, FILLER, watched);
		EXPECT(ck_convert_on(kernels_for(isa), to, got + 1, from, in + 1, count) == CK_CONVERTED);
		EXPECT_THAT(memcmp(want, got, watched) == 0, "%s, %s to %s, %zu elements", ck_isa_name(isa),
		            ck_dtype_name(from), ck_dtype_name(to), count);
	}
	free(in);
}

/* The fixture has eight blocks of each awkward kind in a row. A shortcut hands over at the first that it cannot do, so
 * each kind gets a call that starts with it. */
static void encodes_as_ggml(void)
{
	static uint8_t want[2 * VALUES];
	for (size_t t = 0; t < CK_COUNT(encoded_types); t++) {
		ck_dtype to = encoded_types[t];
		read_fixture(want, ck_dtype_span(to, VALUES), "kernels", "values", ck_dtype_name(to));
		for (size_t first = 0; first < VALUES; first += 8 * BLOCK)
			expect_encoding(to, want + ck_dtype_span(to, first), CK_F32, values + first, VALUES - first);
	}
}

/* Mostly ordinary blocks, with ties, and now and then one of the fixture's. */
static void fill_mixed(uint64_t *seed, float *out, size_t count)
{
	for (size_t at = 0; at < count; at += BLOCK) {
		for (size_t i = 0; i < BLOCK; i++)
			out[at + i] = ldexpf((float)(int32_t)test_random(seed), -31);
		for (size_t i = 0; at % (3 * BLOCK) == 0 && i < BLOCK; i++)
			out[at + i] = rintf(16 * out[at + i]);
		if (test_random(seed) % 8 == 0)
			memcpy(out + at, values + test_random(seed) % (VALUES / BLOCK) * BLOCK, BLOCK * sizeof *out);
	}
}

static void shortcuts_equal_the_scalar_encoders(void)
{
	enum { MOST = 35 * BLOCK }; /* past several of the widest groups, so that every tail occurs */
	const ck_kernels *scalar = kernels_for(CK_ISA_SCALAR);
	float floats[MOST];
	uint8_t stored[sizeof floats], want[2 * MOST];
	uint64_t seed = 1;
	for (size_t count = 0; count <= MOST; count += BLOCK)
		for (size_t s = 0; s < CK_COUNT(sources); s++) {
			fill_mixed(&seed, floats, count);
			scalar->encode[sources[s]](stored, floats, count);
			scalar->decode[sources[s]](floats, stored, count);
			for (size_t t = 0; t < CK_COUNT(encoded_types); t++) {
				if (count % ck_dtype_block_elements(encoded_types[t]))
					continue;
				scalar->encode[encoded_types[t]](want, floats, count);
				expect_encoding(encoded_types[t], want, sources[s], stored, count);
			}
		}
}

static void expect_refusal(ck_dtype to, ck_dtype from, float wild, ck_convert_status status)
{
	enum { COUNT = 768 };
	float floats[COUNT];
	uint8_t stored[sizeof floats], out[2 * COUNT];
	for (size_t at = 0; at < COUNT; at += 59) {
		for (size_t i = 0; i < COUNT; i++)
			floats[i] = i == at ? wild : (float)(i % 7);
		kernels_for(CK_ISA_SCALAR)->encode[from](stored, floats, COUNT);
		for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa))
			EXPECT_THAT(ck_convert_on(kernels_for(isa), to, out, from, stored, COUNT) == status,
			            "%s, %s to %s, %g at %zu", ck_isa_name(isa), ck_dtype_name(from), ck_dtype_name(to),
			            wild, at);
	}
}

static void every_block_encoder_refuses_what_it_cannot_hold(void)
{
	for (int to = 0; to < CK_DTYPE_LIMIT; to++) {
		if (ck_dtype_kind_of(to) != CK_KIND_BLOCK || !ck_dtype_can_cast(CK_F32, to))
			continue;
		for (size_t s = 0; s < CK_COUNT(sources); s++) {
			expect_refusal(to, sources[s], NAN, CK_CONVERT_NOT_FINITE);
			expect_refusal(to, sources[s], -INFINITY, CK_CONVERT_NOT_FINITE);
			if (to != CK_MXFP4 && sources[s] != CK_F16)
				expect_refusal(to, sources[s], -1e30F, CK_CONVERT_OVERFLOW);
		}
	}
}

static void peak_is_found_anywhere(void)
{
	float floats[70];
	for (size_t count = 1; count <= CK_COUNT(floats); count++)
		for (size_t at = 0; at < count; at++) {
			for (size_t i = 0; i < CK_COUNT(floats); i++)
				floats[i] = i == at ? -3.0F : i < count ? 2.0F : 4.0F;
			for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa))
				EXPECT(kernels_for(isa)->peak(floats, count) == ck_f32_bits(3));
		}
}

int main(void)
{
	read_fixture(values, sizeof values, "kernels", "values", "f32");
	RUN(every_block_type_decodes_as_ggml);
	RUN(encodes_as_ggml);
	RUN(shortcuts_equal_the_scalar_encoders);
	RUN(every_block_encoder_refuses_what_it_cannot_hold);
	RUN(peak_is_found_anywhere);
	return test_status();
}
