/* The arithmetic. It follows mergekit's linear_merge, slerp, sparsify and GeneralizedTaskArithmeticMerge. */
#include <math.h>

#include "base/bytes.h"
#include "lanes.h"
#include "merge.h"

static bool is_finite(const float *values, size_t count)
{
	const int32_t greatest_finite = 0x7f7fffff;
	ints beyond = { 0 };
#pragma GCC unroll 4
	for (size_t i = 0; i < vectors_in(count); i++)
		beyond |= magnitude_bits(((const floats *)values)[i]) > greatest_finite;
	return !any_lane(beyond);
}

static int blame(const merge_input *input, const char *fault, ck_error *err)
{
	const char *origin = ck_tensor_origin(input->tensor);
	return ck_fail(err, "%s: tensor '%s': %s", origin ? origin : "input", ck_tensor_name(input->tensor), fault);
}

/* One NaN or infinity would spoil a whole norm, or be dropped unseen. */
static int require_finite(const merged_tensor *merged, size_t count, float *const *values, ck_error *err)
{
	for (size_t i = 0; i < merged->count; i++)
		if (!is_finite(values[i], count))
			return blame(&merged->inputs[i], "holds a NaN or an infinity; to copy it unmerged, use --keep",
			             err);
	return 0;
}

bool merge_is_thinned(const merge_input *input)
{
	return input->density > 0 && input->density < 1;
}

static void drop_smallest(const merge_input *input, uint64_t first, size_t count, floats *delta)
{
	const int32_t threshold = input->threshold;
	/* A piece has far fewer than 2^31 elements. */
	const int32_t equal_end = (int32_t)ck_min(input->equal_end - ck_min(first, input->equal_end), count);
	ints place = { 0, 1, 2, 3 };
	for (size_t i = 0; i < vectors_in(count); i++, place += LANES)
		delta[i] = where(magnitude_bits(delta[i]) > threshold + (place < equal_end), delta[i]);
}

/* SplitMix64, whose output at any position can be had directly, so the draws do not depend on how work is divided. */
static uint64_t draw_pair(uint64_t seed, uint64_t position)
{
	uint64_t bits = seed + position * 0x9e3779b97f4a7c15U;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
	return bits ^ bits >> 31;
}

static void drop_at_random(const merge_input *input, uint64_t first, size_t count, floats *delta)
{
	enum { BATCH = 256 };
	const int32_t limit = (int32_t)(input->density * 0x1p31);
	uint64_t pairs[BATCH / 2 + 1];
	for (size_t done = 0; done < count; done += BATCH) {
		for (size_t i = 0; i < CK_COUNT(pairs); i++)
			pairs[i] = draw_pair(input->seed, (first + done) / 2 + i);
		for (size_t i = 0; i < ck_min(BATCH, count - done); i += LANES) {
			ints draws;
			memcpy(&draws, (char *)pairs + (first % 2 + i) * sizeof(int32_t), sizeof draws);
			delta[(done + i) / LANES] = where((draws & INT32_MAX) < limit, delta[(done + i) / LANES]);
		}
	}
}

static void subtract(floats *model, const floats *base, size_t count)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < vectors_in(count); i++)
		model[i] -= base[i];
}

static void thin(const merge_method *method, const merge_input *input, uint64_t first, size_t count, floats *delta)
{
	if (input->density == 0)
		memset(delta, 0, count * sizeof(float));
	else if (merge_is_thinned(input))
		(method->drops == DROP_SMALLEST ? drop_smallest : drop_at_random)(input, first, count, delta);
}

static void add_weighted(const merged_tensor *merged, size_t count, float *const *values)
{
	floats *sum = (floats *)values[0];
	float own_weight = merged->inputs[0].weight, total = own_weight;
	for (size_t input = 1; input < merged->count; input++, own_weight = 1) {
		const floats *term = (floats *)values[input];
		const float weight = merged->inputs[input].weight;
#pragma GCC unroll 4
		for (size_t i = 0; i < vectors_in(count); i++)
			sum[i] = sum[i] * own_weight + term[i] * weight;
		total += weight;
	}
	const float divisor = merged->method->normalizes ? total : 1;
	for (size_t i = 0; (own_weight != 1 || divisor != 1) && i < vectors_in(count); i++)
		sum[i] = sum[i] * own_weight / divisor;
}

static void add_deltas(const merged_tensor *merged, size_t count, float *const *values)
{
	float total = 0;
	for (size_t input = 1; input < merged->count; input++)
		total += merged->inputs[input].weight;
	const float divisor = merged->method->normalizes && fabsf(total) >= 1e-8F ? total : 1, lambda = merged->lambda;
	for (size_t i = 0; i < vectors_in(count); i++) {
		floats sum = { 0 };
		for (size_t input = 1; input < merged->count; input++)
			sum += ((floats *)values[input])[i] * merged->inputs[input].weight;
		((floats *)values[0])[i] += sum / divisor * lambda;
	}
}

/* TIES's sign election: only the deltas that have the sign of the weighted sum are added. */
static void add_agreeing_deltas(const merged_tensor *merged, size_t count, float *const *values)
{
	const floats zero = { 0 }, one = zero + 1;
	const ints normalizes = (ints){ 0 } - (int32_t)merged->method->normalizes;
	const float lambda = merged->lambda;
	for (size_t i = 0; i < vectors_in(count); i++) {
		floats sum = zero, up = zero, down = zero, up_weight = zero, down_weight = zero;
		for (size_t input = 1; input < merged->count; input++) {
			const floats weight = one * merged->inputs[input].weight;
			const floats delta = ((floats *)values[input])[i] * merged->inputs[input].rescale * weight;
			sum += delta;
			up += where(delta > 0, delta);
			up_weight += where(delta > 0, weight);
			down += where(delta < 0, delta);
			down_weight += where(delta < 0, weight);
		}
		const ints rises = sum >= 0;
		floats divisor = where(rises & normalizes, up_weight) + where(~rises & normalizes, down_weight);
		divisor += where(divisor == 0, one);
		((floats *)values[0])[i] += (where(rises, up) + where(~rises, down)) / divisor * lambda;
	}
}

int merge_piece(void *context, uint64_t first, size_t count, float *const *values, ck_error *err)
{
	const merged_tensor *merged = context;
	const merge_method *method = merged->method;
	if (require_finite(merged, count, values, err) < 0)
		return -1;
	for (size_t i = 1; method->of_deltas && i < merged->count; i++) {
		subtract((floats *)values[i], (floats *)values[0], count);
		thin(method, &merged->inputs[i], first, count, (floats *)values[i]);
	}
	(method->elects_sign ? add_agreeing_deltas
	 : method->of_deltas ? add_deltas
	                     : add_weighted)(merged, count, values);
	return is_finite(values[0], count) ? 0 : blame(merged->inputs, "its merge is too large for f32", err);
}

/* Each chunk has its own sums, which are added in order at the end, so that the threads' timing cannot change them. */
static int plan_sums(merged_tensor *merged, const survey_pass *pass, ck_error *err)
{
	const uint64_t chunks = merged->elements / CHUNK_ELEMENTS + 1;
	merged->survey.findings = ck_alloc(&merged->survey.memory, chunks, 2 * merged->count * sizeof(double), err);
	survey_plan(merged, pass, 0, merged->elements);
	return merged->survey.findings ? 0 : -1;
}

static double *sums_at(const merged_tensor *merged, uint64_t first)
{
	return (double *)merged->survey.findings + first / CHUNK_ELEMENTS * 2 * merged->count;
}

static double total_of(const merged_tensor *merged, size_t which)
{
	double total = 0;
	for (uint64_t first = 0; first < merged->elements; first += CHUNK_ELEMENTS)
		total += sums_at(merged, first)[which];
	return total;
}

static doubles half_of(floats values, size_t half)
{
	return (doubles){ values[2 * half], values[2 * half + 1] };
}

static double l1_norm(const floats *values, size_t count)
{
	doubles low = { 0 }, high = { 0 };
	for (size_t i = 0; i < vectors_in(count); i++) {
		low += half_of((floats)magnitude_bits(values[i]), 0);
		high += half_of((floats)magnitude_bits(values[i]), 1);
	}
	return (low + high)[0] + (low + high)[1];
}

static int scan_norms(merged_tensor *merged, uint64_t first, size_t count, float *const *values, void *tally,
                      ck_error *err)
{
	(void)tally;
	if (require_finite(merged, count, values, err) < 0)
		return -1;
	for (size_t i = 1; i < merged->count; i++) {
		floats *delta = (floats *)values[i];
		subtract(delta, (floats *)values[0], count);
		sums_at(merged, first)[2 * i] = l1_norm(delta, count);
		thin(merged->method, &merged->inputs[i], first, count, delta);
		sums_at(merged, first)[2 * i + 1] = l1_norm(delta, count);
	}
	return 0;
}

/* What is left of a delta is scaled to the L1 norm of the whole, and not by 1 / density as in the DARE paper. */
static int set_rescales(merged_tensor *merged, ck_error *err)
{
	(void)err;
	for (size_t i = 1; i < merged->count; i++) {
		const double before = total_of(merged, 2 * i), after = total_of(merged, 2 * i + 1);
		merged->inputs[i].rescale = after < 1e-7 ? 1 : (float)(before / after);
	}
	return 0;
}

int merge_find_rescales(merged_tensor *merged, ck_error *err)
{
	static const survey_pass pass = { .scan = scan_norms, .then = set_rescales };
	return merged->method->rescales ? plan_sums(merged, &pass, err) : 0;
}

enum { A_DOT_A, B_DOT_B, A_DOT_B, PRODUCTS };

static int scan_products(merged_tensor *merged, uint64_t first, size_t count, float *const *values, void *tally,
                         ck_error *err)
{
	(void)tally;
	doubles products[PRODUCTS] = { 0 };
	for (size_t i = 0; i < vectors_in(count); i++) {
		const floats a = ((floats *)values[0])[i], b = ((floats *)values[1])[i];
		const doubles a0 = half_of(a, 0), a1 = half_of(a, 1), b0 = half_of(b, 0), b1 = half_of(b, 1);
		products[A_DOT_A] += a0 * a0 + a1 * a1;
		products[B_DOT_B] += b0 * b0 + b1 * b1;
		products[A_DOT_B] += a0 * b0 + a1 * b1;
	}
	double *sums = sums_at(merged, first);
	for (size_t i = 0; i < PRODUCTS; i++)
		sums[i] = products[i][0] + products[i][1];
	return isfinite(sums[A_DOT_A] + sums[B_DOT_B]) ? 0 : require_finite(merged, count, values, err);
}

/* SLERP's weights. Tensors that are nearly parallel, or opposite, are interpolated linearly. */
static int set_arc_weights(merged_tensor *merged, ck_error *err)
{
	(void)err;
	const double a = sqrt(total_of(merged, A_DOT_A)), b = sqrt(total_of(merged, B_DOT_B));
	const double cosine = total_of(merged, A_DOT_B) / (a > 1e-8 ? a : 1) / (b > 1e-8 ? b : 1);
	const double t = merged->inputs[1].weight, angle = fabs(cosine) > 0.9995 ? 0 : acos(cosine);
	merged->inputs[0].weight = (float)(angle > 0 ? sin((1 - t) * angle) / sin(angle) : 1 - t);
	merged->inputs[1].weight = (float)(angle > 0 ? sin(t * angle) / sin(angle) : t);
	return 0;
}

static int find_angle(merged_tensor *merged, ck_error *err)
{
	static const survey_pass pass = { .scan = scan_products, .then = set_arc_weights };
	return plan_sums(merged, &pass, err);
}

survey_step *merge_first_step(const merged_tensor *merged)
{
	const merge_method *method = merged->method;
	if (method->on_sphere)
		return find_angle;
	for (size_t i = 1; i < merged->count; i++)
		if (merge_is_thinned(&merged->inputs[i]))
			return method->drops == DROP_SMALLEST ? merge_find_thresholds
			       : method->rescales             ? merge_find_rescales
			                                      : NULL;
	return NULL;
}
