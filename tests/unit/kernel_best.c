/* The longer search: never worse than the default for a block, better on the whole, and the same everywhere. */
#include <math.h>

#include "base/bytes.h"
#include "kernel_check.h"

enum { ROWS = 4, ROW_LENGTH = 1536, COUNT = ROWS * ROW_LENGTH };

static const ck_dtype types[] = { CK_Q2_K,   CK_Q3_K, CK_Q4_K, CK_Q5_K, CK_Q6_K, CK_IQ4_XS,
	                          CK_IQ4_NL, CK_Q4_0, CK_Q4_1, CK_Q5_0, CK_Q5_1 };
static float awkward[COUNT], bell[COUNT], importance[ROW_LENGTH];

static double error_of(ck_dtype type, const uint8_t *blocks, const float *in, const float *weights, size_t first)
{
	float decoded[CK_MAX_BLOCK_ELEMENTS];
	size_t count = ck_dtype_block_elements(type);
	EXPECT(ck_convert(CK_F32, decoded, type, blocks + ck_dtype_span(type, first), count) == CK_CONVERTED);
	double sum = 0;
	for (size_t i = first; i < first + count; i++)
		sum += (weights ? weights[i % ROW_LENGTH] : 1) * pow((double)decoded[i - first] - in[i], 2);
	return sum;
}

/* Returns the whole error, over the default's. */
static double check(ck_dtype type, const float *in, const float *weights)
{
	const ck_kernels *scalar = kernels_for(CK_ISA_SCALAR);
	uint8_t usual[COUNT], best[COUNT], again[COUNT];
	EXPECT(ck_quantize_rows(scalar, type, usual, in, ROWS, ROW_LENGTH, weights) == CK_CONVERTED);
	EXPECT(ck_quantize_rows_best(scalar, type, best, in, ROWS, ROW_LENGTH, weights) == CK_CONVERTED);
	/* A row at a time, so that blocks get other lanes and neighbours. */
	for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa)) {
		for (size_t at = 0; at < COUNT; at += ROW_LENGTH)
			EXPECT(ck_quantize_rows_best(kernels_for(isa), type, again + ck_dtype_span(type, at), in + at,
			                             1, ROW_LENGTH, weights) == CK_CONVERTED);
		EXPECT_THAT(memcmp(best, again, ck_dtype_span(type, COUNT)) == 0, "%s differs", ck_isa_name(isa));
	}
	double usual_sum = 0, best_sum = 0;
	for (size_t at = 0; at < COUNT; at += ck_dtype_block_elements(type)) {
		double before = error_of(type, usual, in, weights, at), after = error_of(type, best, in, weights, at);
		EXPECT_THAT(after <= before, "the block at %zu went from %g to %g", at, before, after);
		usual_sum += before;
		best_sum += after;
	}
	return best_sum / usual_sum;
}

static void other_types_keep_their_bytes(void)
{
	uint8_t usual[2 * COUNT] = { 0 }, best[2 * COUNT] = { 0 };
	EXPECT(ck_convert(CK_Q8_0, usual, CK_F32, bell, COUNT) == CK_CONVERTED);
	EXPECT(ck_quantize_rows_best(ck_kernels_active(), CK_Q8_0, best, bell, ROWS, ROW_LENGTH, importance) ==
	       CK_CONVERTED);
	EXPECT(memcmp(usual, best, sizeof best) == 0);
}

static void refuses_what_the_default_does(void)
{
	float in[256] = { [7] = NAN };
	uint8_t out[256];
	EXPECT(ck_quantize_rows_best(ck_kernels_active(), CK_Q4_K, out, in, 1, 256, NULL) == CK_CONVERT_NOT_FINITE);
	in[7] = 1e30F;
	EXPECT(ck_quantize_rows_best(ck_kernels_active(), CK_Q4_K, out, in, 1, 256, importance) == CK_CONVERT_OVERFLOW);
}

int main(void)
{
	read_fixture(awkward, sizeof awkward, "search", "rows", "f32");
	read_fixture(importance, sizeof importance, "search", "importance", "f32");
	uint64_t seed = 1;
	for (size_t i = 0; i < 12 * COUNT; i++)
		bell[i / 12] += ldexpf((float)(int32_t)test_random(&seed), -37);
	for (size_t t = 0; t < CK_COUNT(types); t++) {
		for (int weighted = 0; weighted < 2; weighted++) {
			check(types[t], awkward, weighted ? importance : NULL);
			double ratio = check(types[t], bell, weighted ? importance : NULL);
			EXPECT_THAT(ratio < 0.97, "the error is %g of the default's", ratio);
		}
		test_report(ck_dtype_name(types[t]));
	}
	RUN(other_types_keep_their_bytes);
	RUN(refuses_what_the_default_does);
	return test_status();
}
