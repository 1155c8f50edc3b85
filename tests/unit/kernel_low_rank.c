#include "kernel/low_rank.h"

#include "kernel_check.h"

enum { ROWS = 11, MAX_COLUMNS = 300, MAX_DEPTH = 9, GUARD = 64 };

static float left[ROWS * MAX_DEPTH], right[MAX_DEPTH * MAX_COLUMNS], panels[MAX_DEPTH * (MAX_COLUMNS + CK_PANEL)];

static void fill_floats(uint64_t *seed, float *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] = (float)(int32_t)test_random(seed) / 0x1p31f;
}

static float element(const ck_low_rank *product, size_t index)
{
	float sum = 0;
	for (size_t k = 0; k < product->depth; k++)
		sum += left[index / product->columns * product->depth + k] *
		       right[k * product->columns + index % product->columns];
	return sum * product->scale;
}

/* Any range of the product, into an unaligned buffer, against the definition. */
static void check_ranges(ck_low_rank_fn *add)
{
	static float want[ROWS * MAX_COLUMNS + GUARD];
	static char got[1 + sizeof want];
	uint64_t seed = 1;
	for (int round = 0; round < 500; round++) {
		size_t columns = 1 + test_random(&seed) % MAX_COLUMNS, depth = 1 + test_random(&seed) % MAX_DEPTH;
		size_t first = test_random(&seed) % (ROWS * columns);
		size_t count = 1 + test_random(&seed) % (ROWS * columns - first);
		ck_low_rank product = { left, panels, depth, columns, 1.7f };
		fill_floats(&seed, left, ROWS * depth);
		fill_floats(&seed, right, depth * columns);
		for (size_t k = 0; k < depth; k++)
			ck_low_rank_pack(panels, right + k * columns, k, depth, columns);
		fill_floats(&seed, want, count + GUARD);
		memcpy(got + 1, want, sizeof want);
		for (size_t i = 0; i < count; i++)
			want[i] += element(&product, first + i);
		add(&product, first, count, got + 1);
		EXPECT_THAT(memcmp(got + 1, (const char *)want, sizeof want) == 0,
		            "%zu from %zu, %zu columns, depth %zu", count, first, columns, depth);
	}
}

int main(void)
{
	for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa = next_isa(isa)) {
		check_ranges(ck_low_rank_kernel(isa));
		test_report(ck_isa_name(isa));
	}
	return test_status();
}
