/* The measuring kernels: every instruction set against plain loops, and against each other bit for bit. */
#include <float.h>
#include <math.h>

#include "check.h"
#include "kernel/half.h"
#include "kernel/measure/measure.h"

enum { LONGEST = 2 * CK_SWEEP_LIMIT + 3 * CK_SWEEP_STEP, TRIALS = 120 };

static const ck_sweeps *sweeps, *scalar;
static uint64_t seed;
static float first[LONGEST], second[LONGEST];

static double uniform(void)
{
	return (double)(test_random(&seed) >> 11) * 0x1p-52 - 1;
}

/* Each trial has its own scale and mean. Most have values on bins' edges, and some have those that are not finite. */
static void fill(float *values, size_t count, int trial)
{
	static const float planted[] = { 0, -0.0F, -FLT_TRUE_MIN, FLT_TRUE_MIN, NAN, -NAN, INFINITY, -INFINITY };
	static const double scales[] = { 1, 0.02, 3e38, 1e-42, 2e-37, 1e20 }, means[] = { 0, 0, 3e6, -5, 1 };
	const double scale = scales[trial % 6], mean = scale > 1e30 ? 0 : means[trial % 5] * scale;
	for (size_t i = 0; i < count; i++)
		values[i] = (float)(mean + scale * (i % 7 ? uniform() : round(uniform() * 8) / 8));
	for (size_t i = 0; count && i < (size_t)(trial % 4 == 1 ? 4 : trial % 4 == 2 ? 8 : 0); i++)
		values[test_random(&seed) % count] = planted[i];
}

static size_t length_of(int trial)
{
	return trial < 40 ? (size_t)trial * 3 : LONGEST - test_random(&seed) % (LONGEST / 2);
}

/* No kernel may assume alignment. `slot` is 0 or 1. */
static const char *misaligned(const float *values, int slot)
{
	static char copies[2][1 + sizeof first];
	return memcpy(copies[slot] + 1, values, sizeof first);
}

static bool near(long double got, long double want, long double size)
{
	return fabsl(got - want) <= size * 1e-12L;
}

static void expect_summary(const ck_summary *got, const float *values, size_t count, int trial)
{
	ck_summary want = { .min = INFINITY, .max = -INFINITY };
	for (size_t i = 0; i < count; i++) {
		want.nans += isnan(values[i]) != 0;
		want.infinities += isinf(values[i]) != 0;
		if (!isfinite(values[i]))
			continue;
		want.finite++;
		want.zeros += values[i] == 0;
		want.min = fminl(want.min, values[i]);
		want.max = fmaxl(want.max, values[i]);
		want.sum += values[i];
	}
	EXPECT_THAT(got->finite == want.finite && got->zeros == want.zeros && got->nans == want.nans &&
	                    got->infinities == want.infinities,
	            "counts of trial %d", trial);
	if (!want.finite)
		return;
	const long double mean = want.sum / (long double)want.finite;
	for (size_t i = 0; i < count; i++) {
		if (!isfinite(values[i]))
			continue;
		want.spread += (values[i] - mean) * (values[i] - mean);
		size_t bin = 0;
		while (bin < CK_BINS - 1 && values[i] >= got->bin_start + (long double)(bin + 1) * got->bin_width)
			bin++;
		want.bins[bin]++;
	}
	EXPECT_THAT(got->min == want.min && got->max == want.max, "range of trial %d", trial);
	EXPECT_THAT(near(got->origin + got->sum / (long double)got->finite, mean, want.max - want.min + fabsl(mean)) &&
	                    near(got->spread, want.spread, 100 * want.spread), /* a stray zero costs digits */
	            "moments of trial %d", trial);
	EXPECT_THAT(memcmp(got->bins, want.bins, sizeof want.bins) == 0 && want.bins[0] &&
	                    want.max < got->bin_start + CK_BINS * got->bin_width &&
	                    (want.min == want.max || want.max >= got->bin_start + CK_BINS / 2.0 * got->bin_width),
	            "bins of trial %d", trial);
}

static void summaries_are_right_whole_and_merged(void)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		const size_t count = length_of(trial), cut = count / 3;
		fill(first, cut, trial % 9 ? trial : trial + 1); /* now and then the range grows by a lot */
		fill(first + cut, count - cut, trial);
		const char *values = misaligned(first, 0);
		ck_summary whole = { 0 }, by_scalar = { 0 }, head = { 0 }, tail = { 0 };
		ck_summary_add(sweeps, &whole, CK_F32, values, count);
		expect_summary(&whole, first, count, trial);
		ck_summary_add(scalar, &by_scalar, CK_F32, values, count);
		EXPECT_THAT(whole.sum == by_scalar.sum && whole.spread == by_scalar.spread, "trial %d", trial);
		ck_summary_add(sweeps, &head, CK_F32, values, cut);
		ck_summary_add(sweeps, &tail, CK_F32, values + cut * sizeof(float), count - cut);
		ck_summary_merge(&head, &tail);
		expect_summary(&head, first, count, trial);
	}
}

static void a_bin_can_take_a_whole_sweep(void)
{
	for (size_t i = 0; i < CK_SWEEP_LIMIT; i++)
		first[i] = i ? 1 : 0;
	ck_summary summary = { 0 };
	ck_summary_add(sweeps, &summary, CK_F32, first, CK_SWEEP_LIMIT);
	expect_summary(&summary, first, CK_SWEEP_LIMIT, 0);
}

static ck_distance plain_distance(const float *a, const float *b, size_t count)
{
	ck_distance sums = { 0 };
	for (size_t i = 0; i < count; i++) {
		const long double x = a[i], y = b[i];
		const bool differs = x != y && !(isnan(x) && isnan(y));
		sums.differing += differs;
		if (!isfinite(x) || !isfinite(y)) {
			sums.unmatched += differs;
			continue;
		}
		sums.peak_squared_error = fmaxl(sums.peak_squared_error, (x - y) * (x - y));
		sums.squared_error += (x - y) * (x - y);
		sums.a_squared += x * x;
		sums.b_squared += y * y;
		sums.product += x * y;
	}
	return sums;
}

static bool distances_agree(const ck_distance *got, const ck_distance *want, long double slack)
{
	return got->differing == want->differing && got->unmatched == want->unmatched &&
	       near(got->peak_squared_error, want->peak_squared_error, slack * want->peak_squared_error) &&
	       near(got->squared_error, want->squared_error, slack * want->squared_error) &&
	       near(got->a_squared, want->a_squared, slack * want->a_squared) &&
	       near(got->b_squared, want->b_squared, slack * want->b_squared) &&
	       near(got->product, want->product, slack * (want->a_squared + want->b_squared));
}

static void distances_are_right(void)
{
	for (int trial = 0; trial < TRIALS; trial++) {
		const size_t count = length_of(trial);
		fill(first, count, trial);
		fill(second, count, trial);
		memcpy(second, first, count / (size_t)(1 + trial % 7) * sizeof(float));
		const char *a = misaligned(first, 0), *b = misaligned(second, 1);
		ck_distance got = { 0 }, by_scalar = { 0 }, want = plain_distance(first, second, count);
		ck_distance_add(sweeps, &got, CK_F32, a, CK_F32, b, count);
		ck_distance_add(scalar, &by_scalar, CK_F32, a, CK_F32, b, count);
		EXPECT_THAT(distances_agree(&got, &want, 1), "trial %d", trial);
		EXPECT_THAT(distances_agree(&got, &by_scalar, 0), "trial %d, against scalar", trial);
	}
}

static void wide_integers_keep_their_last_bit(void)
{
	const uint64_t a[] = { UINT64_MAX, UINT64_MAX - 2 }, b[] = { UINT64_MAX - 1, UINT64_MAX - 2 };
	ck_distance distance = { 0 };
	ck_distance_add(sweeps, &distance, CK_U64, a, CK_U64, b, 2);
	EXPECT(distance.differing == 1 && distance.squared_error == 1);
	ck_summary summary = { 0 };
	ck_summary_add(sweeps, &summary, CK_U64, a, 2);
	EXPECT((uint64_t)summary.min == UINT64_MAX - 2 && summary.spread == 2 && summary.bins[2] == 1);
}

static void one_fault_is_found_at_any_place(void)
{
	static const struct {
		ck_dtype dtype;
		uint64_t largest, fault;
		bool is_nan;
	} types[] = {
		{ CK_F8_E4M3, 0xfe, 0x7f, true },
		{ CK_F8_E5M2, 0xfb, 0xfc, false },
		{ CK_F16, 0xfbff, 0x7c01, true },
		{ CK_BF16, 0xff7f, 0x7f80, false },
		{ CK_F32, 0xff7fffff, 0xff800001, true },
		{ CK_C64, 0xff7fffffff7fffff, 0x7f80000000000000, false },
		{ CK_F64, 0xffefffffffffffff, 0xfff0000000000000, false },
	};
	enum { COUNT = CK_SWEEP_LIMIT + CK_SWEEP_STEP + 5 };
	static char bytes[1 + 8 * COUNT];
	for (size_t t = 0; t < CK_COUNT(types); t++) {
		const size_t width = ck_dtype_block_bytes(types[t].dtype);
		for (size_t i = 0; i < COUNT; i++)
			ck_store(bytes + 1 + i * width, types[t].largest, width);
		for (size_t at = 0; at < COUNT; at += at == 40 ? CK_SWEEP_LIMIT - 50 : 1) {
			ck_faults faults = { 0 }, later = { 0 };
			ck_faults_add(sweeps, &faults, types[t].dtype, bytes + 1, COUNT);
			ck_store(bytes + 1 + at * width, types[t].fault, width);
			ck_faults_add(sweeps, &later, types[t].dtype, bytes + 1, COUNT);
			ck_store(bytes + 1 + at * width, types[t].largest, width);
			ck_faults_merge(&faults, &later);
			EXPECT_THAT(faults.nans == types[t].is_nan && faults.infinities == !types[t].is_nan &&
			                    faults.first == COUNT + at,
			            "%s at %zu", ck_dtype_name(types[t].dtype), at);
		}
	}
}

/* Left out: q8_1 has a sum that decoding ignores, and q8_k and mxfp4 have finite scales that overflow f32. */
static void a_block_is_bad_if_it_decodes_to_no_finite_value(void)
{
	for (size_t t = 0; ck_dtype_at(t) != CK_NO_DTYPE; t++) {
		const ck_dtype dtype = ck_dtype_at(t);
		if (ck_dtype_kind_of(dtype) != CK_KIND_BLOCK || dtype == CK_Q8_1 || dtype == CK_Q8_K ||
		    dtype == CK_MXFP4)
			continue;
		for (int trial = 0; trial < 400; trial++) {
			char block[CK_MAX_BLOCK_BYTES];
			test_fill(&seed, block, sizeof block);
			ck_faults faults = { 0 };
			ck_summary summary = { 0 };
			ck_faults_add(sweeps, &faults, dtype, block, ck_dtype_block_elements(dtype));
			ck_summary_add(sweeps, &summary, dtype, block, ck_dtype_block_elements(dtype));
			EXPECT_THAT(summary.finite == (faults.blocks ? 0 : faults.seen), "%s", ck_dtype_name(dtype));
		}
	}
}

#define CASE(function)                                                                                                 \
	{                                                                                                              \
#function, function                                                                                    \
	}

int main(void)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(summaries_are_right_whole_and_merged),
		CASE(a_bin_can_take_a_whole_sweep),
		CASE(distances_are_right),
		CASE(wide_integers_keep_their_last_bit),
		CASE(one_fault_is_found_at_any_place),
		CASE(a_block_is_bad_if_it_decodes_to_no_finite_value),
	};
	scalar = ck_sweeps_for(CK_ISA_SCALAR);
	for (ck_isa isa = 0; isa < CK_ISA_COUNT; isa++) {
		for (size_t i = 0; ck_isa_available(isa) && i < CK_COUNT(cases); i++) {
			char name[100];
			snprintf(name, sizeof name, "%s on %s", cases[i].name, ck_isa_name(isa));
			sweeps = ck_sweeps_for(isa);
			cases[i].run();
			test_report(name);
		}
	}
	return test_status();
}
