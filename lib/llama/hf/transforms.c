/* The few ways in which llama.cpp's tensors differ from transformers'. Shapes have been checked by now. */
#include <math.h>

#include "job.h"

const ck_tensor *hf_to_f32(hf_job *job, const ck_tensor *in)
{
	return in && ck_tensor_dtype(in) != CK_F32 ? ck_op_cast(job->model, in, CK_F32, job->err) : in;
}

/* Sees `in` as [outer, a, b, the rest], and swaps a with b. The shape stays as it was. */
static const ck_tensor *swap_middle(hf_job *job, const ck_tensor *in, uint64_t outer, uint64_t a, uint64_t b)
{
	if (!in || a == 1 || b == 1)
		return in;
	const uint64_t shape[] = { outer, a, b, ck_tensor_elements(in) / (outer * a * b) };
	const ck_tensor *split = ck_op_reshape(job->model, in, 4, shape, job->err);
	const ck_tensor *swapped = ck_op_permute(job->model, split, (const size_t[]){ 0, 2, 1, 3 }, job->err);
	return ck_op_reshape(job->model, swapped, ck_tensor_rank(in), ck_tensor_shape(in), job->err);
}

/* transformers rotates row j of a head with row j + d/2, and llama.cpp rotates neighbours. */
const ck_tensor *hf_pair_rotary_rows(hf_job *job, const ck_tensor *in)
{
	uint64_t head = job->size[HF_HEAD];
	return in ? swap_middle(job, in, ck_tensor_shape(in)[0] / head, 2, head / 2) : NULL;
}

/* Short runs are reordered in memory, so `change` gets a band along `axis` at a time, and gives rows of the result. */
static const ck_tensor *in_bands(hf_job *job, const ck_tensor *in, size_t axis, hf_transform *change)
{
	enum { MAX_BANDS = 64, BAND_BYTES = 4 << 20 };
	const ck_tensor *bands[MAX_BANDS];
	if (!in)
		return NULL;
	uint64_t length = ck_tensor_shape(in)[axis], wanted = ck_min(ck_tensor_bytes(in) / BAND_BYTES + 2, MAX_BANDS);
	uint64_t step = (length + wanted - 1) / wanted;
	size_t count = 0;
	for (uint64_t first = 0; first < length; first += step) {
		const ck_tensor *band =
			ck_op_slice(job->model, in, axis, first, ck_min(step, length - first), job->err);
		if (!band || !(bands[count++] = change(job, band)))
			return NULL;
	}
	return ck_op_concat(job->model, bands, count, 0, job->err);
}

static const ck_tensor *transpose_band(hf_job *job, const ck_tensor *band)
{
	return ck_op_permute(job->model, band, (const size_t[]){ 1, 0 }, job->err);
}

const ck_tensor *hf_transpose(hf_job *job, const ck_tensor *in)
{
	return in && ck_tensor_rank(in) == 2 ? in_bands(job, in, 1, transpose_band) : in;
}

/* Drops the axis before the last, which is of length 1. */
const ck_tensor *hf_squeeze(hf_job *job, const ck_tensor *in)
{
	if (!in)
		return NULL;
	const uint64_t shape[] = { ck_tensor_rows(in), ck_tensor_row_length(in) };
	size_t rank = ck_tensor_rank(in) - 1;
	return ck_op_reshape(job->model, in, rank, shape + 2 - rank, job->err);
}

static void add_one(void *context, uint64_t first, size_t count, float *values)
{
	(void)context, (void)first;
	for (size_t i = 0; i < count; i++)
		values[i] += 1;
}

const ck_tensor *hf_add_one(hf_job *job, const ck_tensor *in)
{
	return ck_op_map(job->model, in, add_one, NULL, job->err);
}

/* In linear attention several value heads share a key head. transformers keeps those together, and llama.cpp deals
 * them out in turn. */
static const ck_tensor *regroup(hf_job *job, const ck_tensor *in, uint64_t outer)
{
	uint64_t key_heads = job->size[HF_LINEAR_K_HEADS];
	return swap_middle(job, in, outer, key_heads, job->size[HF_LINEAR_V_HEADS] / key_heads);
}

const ck_tensor *hf_regroup_rows(hf_job *job, const ck_tensor *in)
{
	return regroup(job, in, 1);
}

static const ck_tensor *regroup_band(hf_job *job, const ck_tensor *band)
{
	return regroup(job, band, ck_tensor_rows(band));
}

const ck_tensor *hf_regroup_columns(hf_job *job, const ck_tensor *in)
{
	return in_bands(job, in, 0, regroup_band);
}

const ck_tensor *hf_regroup_qkv(hf_job *job, const ck_tensor *in)
{
	uint64_t values = job->size[HF_LINEAR_V], before = job->size[HF_LINEAR_QKV] - values;
	const ck_tensor *qk = ck_op_slice(job->model, in, 0, 0, before, job->err);
	const ck_tensor *v = qk ? regroup(job, ck_op_slice(job->model, in, 0, before, values, job->err), 1) : NULL;
	return v ? ck_op_concat(job->model, (const ck_tensor *[]){ qk, v }, 2, 0, job->err) : NULL;
}

const ck_tensor *hf_regroup_kernel(hf_job *job, const ck_tensor *in)
{
	return hf_regroup_qkv(job, hf_squeeze(job, in));
}

/* In double precision, so that every C library rounds to the same float. */
static void negate_exponential(void *context, uint64_t first, size_t count, float *values)
{
	(void)context, (void)first;
	for (size_t i = 0; i < count; i++)
		values[i] = (float)-exp((double)values[i]);
}

const ck_tensor *hf_regroup_decay(hf_job *job, const ck_tensor *in)
{
	return ck_op_map(job->model, regroup(job, in, 1), negate_exponential, NULL, job->err);
}
