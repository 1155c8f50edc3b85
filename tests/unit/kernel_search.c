/* The searching encoders: ggml's bytes from the fixtures, and the same bytes on every instruction set. */
#include <math.h>

#include "kernel_check.h"

enum { ROWS = 4, ROW_LENGTH = 1536, COUNT = ROWS * ROW_LENGTH, BLOCK = 256 };

typedef struct encoder {
	ck_dtype type;
	bool weighted;
} encoder;

static const encoder encoders[] = {
	{ CK_Q2_K, false },   { CK_Q3_K, false },   { CK_Q4_K, false },  { CK_Q5_K, false },  { CK_Q6_K, false },
	{ CK_IQ4_NL, false }, { CK_IQ4_XS, false }, { CK_Q2_K, true },   { CK_Q3_K, true },   { CK_Q4_K, true },
	{ CK_Q5_K, true },    { CK_Q6_K, true },    { CK_IQ4_NL, true }, { CK_IQ4_XS, true }, { CK_Q4_0, true },
	{ CK_Q4_1, true },    { CK_Q5_0, true },    { CK_Q5_1, true },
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

static void equals_ggml(ck_isa isa, const encoder *e)
{
	uint8_t want[COUNT], got[COUNT];
	size_t size = ck_dtype_span(e->type, COUNT);
	read_fixture(want, size, "search", variant(e), ck_dtype_name(e->type));
	encode(isa, e, got, rows, ROWS, ROW_LENGTH);
	EXPECT_THAT(memcmp(want, got, size) == 0, "%s differs from ggml", ck_isa_name(isa));
}

/* Rows of one block, so that every tail of a batch occurs. The input is allocated to size for the sanitizers to guard,
 * and nothing is aligned. */
static void ignores_neighbours(ck_isa isa, const encoder *e)
{
	enum { MOST = 4096 + BLOCK };
	size_t length = ck_dtype_block_elements(e->type);
	uint8_t alone[MOST], want[MOST], got[MOST];
	for (size_t done = 0; done < MOST; done += length)
		encode(isa, e, alone + ck_dtype_span(e->type, done), rows + done, 1, length);
	for (size_t count = 0; count <= MOST; count += length == BLOCK ? length : 9 * length) {
		float *in = malloc((1 + count) * sizeof *in);
		memcpy(in + 1, rows, count * sizeof *in);
		memset(want, 0xa5, sizeof want);
		memset(got, 0xa5, sizeof got);
		memcpy(want + 1, alone, ck_dtype_span(e->type, count));
		encode(isa, e, got + 1, in + 1, count / length, length);
		EXPECT_THAT(memcmp(want, got, sizeof want) == 0, "%s, %zu elements", ck_isa_name(isa), count);
		free(in);
	}
}

/* Each block is drawn from one of the fixture's, then scaled. */
static void equals_scalar(ck_isa isa, const encoder *e)
{
	static float in[COUNT];
	uint8_t want[COUNT], got[COUNT];
	uint64_t seed = (uint64_t)e->type;
	for (int round = 0; round < 8; round++) {
		for (size_t block = 0; block < COUNT; block += BLOCK) {
			float scale = round % 2 ? 1 : ldexpf(-0.7F, (int)(test_random(&seed) % 12) - 8);
			for (size_t i = 0; i < BLOCK; i++)
				in[block + i] = scale * rows[block + i / 32 * 32 + test_random(&seed) % 32];
		}
		encode(CK_ISA_SCALAR, e, want, in, ROWS, ROW_LENGTH);
		encode(isa, e, got, in, ROWS, ROW_LENGTH);
		EXPECT_THAT(memcmp(want, got, ck_dtype_span(e->type, COUNT)) == 0, "%s differs from scalar in round %d",
		            ck_isa_name(isa), round);
	}
}

int main(void)
{
	read_fixture(rows, sizeof rows, "search", "rows", "f32");
	read_fixture(importance, sizeof importance, "search", "importance", "f32");
	for (const encoder *e = encoders; e < encoders + sizeof encoders / sizeof *e; e++) {
		for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa)) {
			equals_ggml(isa, e);
			ignores_neighbours(isa, e);
			if (isa != CK_ISA_SCALAR)
				equals_scalar(isa, e);
		}
		char name[40];
		snprintf(name, sizeof name, "%s %s", variant(e), ck_dtype_name(e->type));
		test_report(name);
	}
	return test_status();
}
