/* The encoders of iq1, iq2 and iq3: ggml's bytes from the fixtures, and the same bytes on every instruction set. */
#include <math.h>
#include <pthread.h>

#include "base/bytes.h"
#include "kernel_check.h"

enum { ROWS = 11, ROW_LENGTH = 768, COUNT = ROWS * ROW_LENGTH, BLOCK = 256 };

typedef struct encoder {
	ck_dtype type;
	bool weighted;
} encoder;

static const encoder encoders[] = {
	{ CK_IQ1_S, true },  { CK_IQ1_M, true },    { CK_IQ2_XXS, true }, { CK_IQ2_XS, true },
	{ CK_IQ2_S, true },  { CK_IQ3_XXS, true },  { CK_IQ3_S, true },   { CK_IQ1_M, false },
	{ CK_IQ2_S, false }, { CK_IQ3_XXS, false }, { CK_IQ3_S, false },
};

static float rows[COUNT], importance[ROW_LENGTH];

static const char *variant(const encoder *e)
{
	return e->weighted ? "weighted" : "plain";
}

static void encode(ck_isa isa, const encoder *e, void *out, const float *in, size_t row_count, size_t row_length)
{
	kernels_for(isa)->search[e->type](e->type, out, in, row_count, row_length, e->weighted ? importance : NULL);
}

static void expect_ggml(const encoder *e, const uint8_t *got, const char *who)
{
	uint8_t want[COUNT];
	size_t size = ck_dtype_span(e->type, COUNT);
	read_fixture(want, size, "codebooks", variant(e), ck_dtype_name(e->type));
	EXPECT_THAT(memcmp(want, got, size) == 0, "%s differs from ggml on %s", who, ck_dtype_name(e->type));
}

typedef struct job {
	pthread_t thread;
	const encoder *encoder;
	uint8_t out[COUNT];
} job;

static void *run_job(void *context)
{
	job *j = context;
	encode(ck_isa_active(), j->encoder, j->out, rows, ROWS, ROW_LENGTH);
	return NULL;
}

/* Must come first, while the neighbour tables are still to be built. */
static void first_use_from_many_threads(void)
{
	static job jobs[2 * CK_COUNT(encoders)];
	kernels_for(ck_isa_active());
	for (size_t i = 0; i < CK_COUNT(jobs); i++) {
		jobs[i].encoder = &encoders[i / 2];
		if (pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]))
			abort();
	}
	for (size_t i = 0; i < CK_COUNT(jobs); i++) {
		pthread_join(jobs[i].thread, NULL);
		expect_ggml(jobs[i].encoder, jobs[i].out, "a thread");
	}
	test_report("first use from many threads");
}

/* Batches that are empty, part full and overfull. The input is allocated to size for the sanitizers to guard, and
 * nothing is aligned. */
static void any_count(ck_isa isa, const encoder *e)
{
	static const size_t counts[] = { 0, 1, 3, 9, 17 };
	uint8_t all[COUNT], want[COUNT], got[COUNT];
	encode(isa, e, all, rows, COUNT / BLOCK, BLOCK);
	for (size_t i = 0; i < CK_COUNT(counts); i++) {
		uint8_t *in = skewed_copy(rows, counts[i] * BLOCK * sizeof *rows, sizeof *rows);
		memset(want, 0xa5, sizeof want);
		memset(got, 0xa5, sizeof got);
		memcpy(want + 1, all, ck_dtype_span(e->type, counts[i] * BLOCK));
		encode(isa, e, got + 1, (float *)in + 1, counts[i], BLOCK);
		EXPECT_THAT(memcmp(want, got, sizeof want) == 0, "%s, %zu blocks", ck_isa_name(isa), counts[i]);
		free(in);
	}
}

/* Each block is drawn from one of the fixture's, then scaled. */
static void equals_scalar(const encoder *e)
{
	static float in[COUNT];
	uint8_t want[COUNT], got[COUNT];
	uint64_t seed = (uint64_t)e->type;
	for (int round = 0; round < 4; round++) {
		for (size_t block = 0; block < COUNT; block += BLOCK) {
			float scale = round % 2 ? 1 : ldexpf(-0.7F, (int)(test_random(&seed) % 12) - 8);
			for (size_t i = 0; i < BLOCK; i++)
				in[block + i] = scale * rows[block + i / 32 * 32 + test_random(&seed) % 32];
		}
		encode(CK_ISA_SCALAR, e, want, in, ROWS, ROW_LENGTH);
		for (ck_isa isa = next_isa(CK_ISA_SCALAR); isa < CK_ISA_COUNT; isa = next_isa(isa)) {
			encode(isa, e, got, in, ROWS, ROW_LENGTH);
			EXPECT_THAT(memcmp(want, got, ck_dtype_span(e->type, COUNT)) == 0,
			            "%s differs from scalar in round %d", ck_isa_name(isa), round);
		}
	}
}

/* Up to the greatest importance that ck-cast takes, where sums overflow and ggml may abort. */
static void refuses_overflow(ck_isa isa, const encoder *e)
{
	static const float importances[] = { 1, 1e10F, 1e20F };
	float in[BLOCK], weights[BLOCK];
	uint8_t out[BLOCK];
	for (size_t k = 0; k < CK_COUNT(importances); k++) {
		for (size_t i = 0; i < BLOCK; i++) {
			in[i] = sinf((float)i) * 0x1p29F;
			weights[i] = importances[k];
		}
		ck_convert_status status =
			ck_quantize_rows(kernels_for(isa), e->type, out, in, 1, BLOCK, e->weighted ? weights : NULL);
		EXPECT_THAT(status == CK_CONVERT_OVERFLOW, "%s, importance %g", ck_isa_name(isa), weights[0]);
	}
}

static double block_error(const encoder *e, const uint8_t *blocks, size_t start)
{
	float decoded[BLOCK];
	double sum = 0;
	kernels_for(CK_ISA_SCALAR)->decode[e->type](decoded, blocks + ck_dtype_span(e->type, start), BLOCK);
	for (size_t i = 0; i < BLOCK; i++)
		sum += (e->weighted ? importance[(start + i) % ROW_LENGTH] : 1) *
		       pow((double)decoded[i] - rows[start + i], 2);
	return sum;
}

static void best_is_better(const encoder *e)
{
	uint8_t usual[COUNT], want[COUNT], got[COUNT];
	for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa)) {
		uint8_t *out = isa == CK_ISA_SCALAR ? want : got;
		ck_convert_status status = ck_quantize_rows_best(kernels_for(isa), e->type, out, rows, ROWS, ROW_LENGTH,
		                                                 e->weighted ? importance : NULL);
		EXPECT_THAT(status == CK_CONVERTED && memcmp(want, out, ck_dtype_span(e->type, COUNT)) == 0,
		            "--best differs on %s", ck_isa_name(isa));
	}
	encode(ck_isa_active(), e, usual, rows, ROWS, ROW_LENGTH);
	int improved = 0;
	for (size_t start = 0; start < COUNT; start += BLOCK) {
		double before = block_error(e, usual, start), after = block_error(e, want, start);
		EXPECT_THAT(after <= before, "--best is worse at %zu", start);
		improved += after < 0.95 * before;
	}
	EXPECT_THAT(improved >= 8, "--best improves only %d blocks", improved);
}

int main(void)
{
	read_fixture(rows, sizeof rows, "codebooks", "rows", "f32");
	read_fixture(importance, sizeof importance, "codebooks", "importance", "f32");
	first_use_from_many_threads();
	for (const encoder *e = encoders; e < encoders + CK_COUNT(encoders); e++) {
		for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa)) {
			uint8_t got[COUNT];
			encode(isa, e, got, rows, ROWS, ROW_LENGTH);
			expect_ggml(e, got, ck_isa_name(isa));
			any_count(isa, e);
			refuses_overflow(isa, e);
		}
		equals_scalar(e);
		best_is_better(e);
		char name[40];
		snprintf(name, sizeof name, "%s %s", variant(e), ck_dtype_name(e->type));
		test_report(name);
	}
	return test_status();
}
