#include <math.h>

#include "base/bytes.h"
#include "kernel_check.h"
#include "op/packed/layout.h"

enum { MOST = 75, GUARD = 16 };

static float random_float(uint64_t *seed)
{
	return (float)(int32_t)test_random(seed) / 0x1p28f;
}

/* Every width and tail, into unaligned buffers whose ends must stay as they were. */
static void kernels_match_scalar(const ck_packed_kernels *simd)
{
	uint64_t seed = 1;
	for (int round = 0; round < 4000; round++) {
		uint8_t codes[4 * MOST + CK_UNPACK_SLACK];
		float floats[3][MOST], start[MOST * 40 + GUARD];
		int32_t order[MOST];
		char results[2][1 + sizeof start];
		for (size_t i = 0; i < sizeof codes; i++)
			codes[i] = (uint8_t)test_random(&seed);
		for (size_t i = 0; i < 3 * MOST; i++)
			floats[i % 3][i / 3] = random_float(&seed);
		for (size_t i = 0; i < MOST; i++)
			order[i] = (int32_t)(test_random(&seed) % MOST);
		for (size_t i = 0; i < sizeof start / sizeof *start; i++)
			start[i] = i % 7 ? (float)(i % 16) : -0.0f;
		const size_t count = test_random(&seed) % MOST, run = round % 3 ? 1 + test_random(&seed) % 40 : 1;
		const unsigned choice = (unsigned)test_random(&seed), bits = choice & 1 ? 4 : 1 + choice / 64 % 8;
		const float *levels = bits == 4 && choice & 2 ? floats[0] : NULL;
		const ck_code_format format = { bits, levels && choice & 4, levels, choice & 8 ? 128 : 0, 3 };
		const ck_factors factors = { floats[0], choice & 16 ? floats[1] : NULL,
			                     choice & 32 ? floats[2] : NULL };
		for (int side = 0; side < 2; side++) {
			const ck_packed_kernels *kernels = side ? simd : &ck_packed_scalar;
			ck_loose_float *out = memcpy(results[side] + 1, start, sizeof start);
			if (round % 4 == 0)
				kernels->unpack(out, codes, count, &format);
			else if (round % 4 == 1)
				kernels->pick(out, codes, count, choice / 64 % 8 * 4, levels);
			else if (round % 4 == 2)
				kernels->scale_runs(out, count, run, factors);
			else
				kernels->scale_in_order(out, count, order, factors);
		}
		EXPECT_THAT(memcmp(results[0] + 1, results[1] + 1, sizeof start) == 0, "round %d", round);
	}
}

static const ck_tensor *open_codes(ck_model **model, const char *scheme, ck_error *err)
{
	char path[128];
	snprintf(path, sizeof path, "tests/fixtures/packed/%s", scheme);
	*model = ck_open(path, err);
	for (size_t i = 0; *model && i < ck_model_count(*model); i++)
		if (ck_tensor_scheme(ck_model_tensor(*model, i)))
			return ck_model_tensor(*model, i);
	return NULL;
}

/* packed.bats holds the whole of each against its writer. */
static void any_range_reads_as_the_whole_does(void)
{
	static char whole[1 << 15], part[sizeof whole];
	char scheme[64];
	uint64_t seed = 1;
	size_t schemes = 0;
	FILE *table = fopen("tests/fixtures/packed/expected.tsv", "r");
	for (; table && fscanf(table, "%63s%*[^\n]", scheme) == 1; schemes++) {
		ck_error err = { 0 };
		ck_model *model;
		const ck_tensor *codes = open_codes(&model, scheme, &err), *plain = ck_op_unpack(model, codes, &err);
		bool same = plain && ck_tensor_read(plain, 0, plain->bytes, whole, &err) == 0;
		for (int round = 0; same && round < 100; round++) {
			size_t first = test_random(&seed) % plain->bytes;
			size_t size = test_random(&seed) %
			              (round % 2 ? plain->bytes - first : ck_min(300, plain->bytes - first));
			same = ck_tensor_read(plain, first, size, part, &err) == 0 &&
			       memcmp(whole + first, part, size) == 0;
		}
		EXPECT_THAT(same, "%s: %s", scheme, err.message);
		ck_model_close(model);
	}
	EXPECT(schemes > 30);
	if (table)
		fclose(table);
}

static void rows_of_codes_are_decoded_or_refused(void)
{
	float direct[2 * 99], unpacked[2 * 99];
	ck_error err;
	ck_model *model;
	const ck_tensor *codes = open_codes(&model, "bnb-int8", &err);
	EXPECT(ck_tensor_read_rows_f32(codes, 3, 2, direct, &err) == 0);
	EXPECT(ck_tensor_read_rows_f32(ck_op_unpack(model, codes, &err), 3, 2, unpacked, &err) == 0);
	EXPECT(memcmp((const char *)direct, (const char *)unpacked, sizeof direct) == 0);
	ck_model_close(model);
	codes = open_codes(&model, "bnb-as-bf16", &err);
	EXPECT(ck_tensor_read_rows_f32(codes, 0, 1, direct, &err) < 0 && strstr(err.message, "unpack it first"));
	ck_model_close(model);
}

static void gpt_oss_repacks_transposed(void)
{
	static float plain[2 * 96 * 32], repacked[2 * 32 * 96];
	ck_error err;
	ck_model *model;
	const ck_tensor *codes = open_codes(&model, "gpt-oss", &err), *factor;
	const ck_tensor *blocks = ck_op_repack(model, codes, &factor, &err);
	EXPECT(blocks && blocks->dtype == CK_MXFP4 && blocks->shape[1] == 32 && !factor);
	EXPECT(ck_tensor_read_rows_f32(blocks, 0, 2 * 32, repacked, &err) == 0);
	EXPECT(ck_tensor_read_rows_f32(ck_op_unpack(model, codes, &err), 0, 2 * 96, plain, &err) == 0);
	size_t differing = 0;
	for (size_t i = 0; i < 2 * 32 * 96; i++)
		differing += repacked[i] != plain[i / (32 * 96) * (32 * 96) + i % 96 * 32 + i / 96 % 32];
	EXPECT(differing == 0);
	ck_model_close(model);
}

/* The fixtures' rows of 96 are no whole blocks of 64, so each two are taken as one. */
static void nvfp4_repacks_with_its_factor(void)
{
	static float plain[32 * 96], repacked[32 * 96];
	for (int divides = 0; divides < 2; divides++) {
		ck_error err;
		ck_model *model;
		const ck_tensor *codes = open_codes(&model, divides ? "ct-nvfp4" : "modelopt-nvfp4", &err), *factor;
		EXPECT(ck_tensor_repacks_to(codes) == CK_NO_DTYPE);
		EXPECT(ck_tensor_read_rows_f32(ck_op_unpack(model, codes, &err), 0, 32, plain, &err) == 0);
		codes->group->shape = (uint64_t[]){ 16, 192 };
		const ck_tensor *blocks = ck_op_repack(model, codes, &factor, &err);
		float global = 0;
		EXPECT(blocks && ck_tensor_read_rows_f32(blocks, 0, 16, repacked, &err) == 0);
		EXPECT(ck_tensor_read(factor, 0, sizeof global, &global, &err) == 0);
		size_t differing = 0;
		for (size_t i = 0; i < 32 * 96; i++)
			differing += !(fabsf(repacked[i] * global - plain[i]) <= fabsf(plain[i]) * 3e-7f);
		EXPECT(differing == 0);
		ck_model_close(model);
	}
}

/* Two matrices of three bands each, the last of them narrow. */
static void bands_transpose(void)
{
	enum { ROWS = 50000, COLUMNS = 65, COUNT = 2 * ROWS * COLUMNS, STEP = 70001 };
	static uint32_t stored[COUNT], got[STEP];
	ck_error err;
	ck_scope scope = { 0 };
	for (uint32_t i = 0; i < COUNT; i++)
		stored[i] = i;
	ck_blob *blob =
		ck_blob_transposed(&scope, ck_blob_memory(&scope, stored, sizeof stored, &err), 4, ROWS, COLUMNS, &err);
	size_t differing = 0;
	for (size_t first = 0; first < COUNT; first += STEP) {
		const size_t count = ck_min(STEP, COUNT - first);
		EXPECT(ck_blob_read(blob, 4 * first, 4 * count, got, NULL, &err) == 0);
		for (size_t at = first; at < first + count; at++)
			differing += got[at - first] !=
			             at - at % (ROWS * COLUMNS) + at % ROWS * COLUMNS + at / ROWS % COLUMNS;
	}
	EXPECT(differing == 0);
	ck_scope_free(&scope);
}

int main(void)
{
	for (ck_isa isa = next_isa(CK_ISA_SCALAR); isa < CK_ISA_COUNT; isa = next_isa(isa)) {
		kernels_match_scalar(ck_packed_kernels_for(isa));
		test_report(ck_isa_name(isa));
	}
	RUN(any_range_reads_as_the_whole_does);
	RUN(rows_of_codes_are_decoded_or_refused);
	RUN(gpt_oss_repacks_transposed);
	RUN(nvfp4_repacks_with_its_factor);
	RUN(bands_transpose);
	return test_status();
}
