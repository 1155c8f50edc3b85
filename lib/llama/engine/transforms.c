/* What can follow a | in a rule. */
#include <math.h>

#include "llama/hf/inputs.h"
#include "rule.h"

static const ck_tensor *cast(hf_job *job, const ck_tensor *in, ck_dtype dtype)
{
	if (job->failed || ck_tensor_dtype(in) == dtype)
		return job->failed ? NULL : in;
	return hf_checked(job, ck_op_cast(job->model, in, dtype, job->err));
}

const ck_tensor *hf_to_f32(hf_job *job, const ck_tensor *in)
{
	return cast(job, in, CK_F32);
}

static const ck_tensor *to_f32(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	(void)argument;
	return cast(job, in, CK_F32);
}

static const ck_tensor *to_f16(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	(void)argument;
	return cast(job, in, CK_F16);
}

/* One number for the whole tensor, or one for each of its rows. They are floats, which is how torch applies a Python
 * number to an f32 tensor. */
typedef struct operands {
	uint64_t run; /* the elements that each serves */
	float values[];
} operands;

static const ck_tensor *map(hf_job *job, const ck_tensor *in, ck_map_fn *change, const hf_value *argument, float unit)
{
	bool by_row = argument->kind == HF_LIST, changes = false;
	size_t count = by_row ? argument->count : 1;
	operands *given = hf_spend(job, count / 4) ? hf_alloc(job, 1, sizeof *given + count * sizeof(float)) : NULL;
	if (!given)
		return NULL;
	if (by_row && count != ck_tensor_rows(in))
		hf_reject(job, *argument, "a number, or one for each row");
	for (size_t i = 0; i < count && !job->failed; i++) {
		given->values[i] = (float)hf_as_number(job, by_row ? argument->items[i] : *argument);
		changes |= given->values[i] != unit;
	}
	given->run = by_row ? ck_tensor_row_length(in) : UINT64_MAX;
	return job->failed ? NULL : changes ? hf_checked(job, ck_op_map(job->model, in, change, given, job->err)) : in;
}

/* Defines a transform of each value, x, by the argument, a. With an argument of `unit` the tensor is left as it is. */
#define ELEMENTWISE(name, formula, unit)                                                                               \
	static void name##_values(void *context, uint64_t first, size_t count, float *values)                          \
	{                                                                                                              \
		const operands *given = context;                                                                       \
		for (size_t i = 0; i < count;) {                                                                       \
			const float a = given->values[(first + i) / given->run];                                       \
			(void)a;                                                                                       \
			for (size_t end = i + ck_min(count - i, given->run - (first + i) % given->run); i < end;       \
			     i++) {                                                                                    \
				const float x = values[i];                                                             \
				values[i] = (formula);                                                                 \
			}                                                                                              \
		}                                                                                                      \
	}                                                                                                              \
	static const ck_tensor *name(hf_job *job, const ck_tensor *in, const hf_value *argument)                       \
	{                                                                                                              \
		return map(job, in, name##_values, argument, unit);                                                    \
	}

ELEMENTWISE(add, x + a, 0)
ELEMENTWISE(subtract, x - a, 0)
ELEMENTWISE(multiply, (x * a), 1)
ELEMENTWISE(divide, x / a, 1)
/* In double precision, so that every C library rounds to the same float. */
ELEMENTWISE(negated_exp, (float)-exp((double)x), NAN)
ELEMENTWISE(softplus, x > 20 ? x : (float)log1p(exp((double)x)), NAN)
ELEMENTWISE(log_of_negated, (float)log(-(double)x), NAN)

/* For the small tensors that no operation of libck can make. NULL if it came without its bytes. */
static void *read_whole(hf_job *job, const ck_tensor *in)
{
	size_t size = job->failed || !ck_tensor_present(in) ? 0 : ck_tensor_bytes(in);
	void *bytes = size && hf_spend(job, size / 64) ? hf_alloc(job, size, 1) : NULL;
	if (bytes)
		hf_check(job, ck_tensor_read(in, 0, size, bytes, job->err));
	return job->failed ? NULL : bytes;
}

static const ck_tensor *to_i32(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	(void)argument;
	if (ck_tensor_dtype(in) != CK_I64)
		return cast(job, in, CK_I32);
	char *bytes = read_whole(job, in);
	for (uint64_t i = 0; bytes && i < ck_tensor_elements(in); i++) {
		int64_t value = (int64_t)ck_load64(bytes + 8 * i);
		if (value < INT32_MIN || value > INT32_MAX)
			hf_fail(job, hf_origin_of(job, in), "tensor '%s' holds a value too large for i32",
			        ck_tensor_name(in));
		memmove(bytes + 4 * i, bytes + 8 * i, 4);
	}
	return job->failed ? NULL
	                   : hf_checked(job, ck_op_borrow(job->model, CK_I32, ck_tensor_rank(in), ck_tensor_shape(in),
	                                                  bytes, job->err));
}

static const ck_tensor *product(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	(void)argument;
	if (ck_tensor_rank(in) != 2) {
		hf_fault(job, "product needs a matrix");
		return NULL;
	}
	const uint64_t *length = ck_tensor_shape(in) + 1;
	float *values = read_whole(job, hf_to_f32(job, in));
	for (uint64_t i = *length; values && i < ck_tensor_elements(in); i++)
		values[i % *length] *= values[i];
	return job->failed ? NULL : hf_checked(job, ck_op_borrow(job->model, CK_F32, 1, length, values, job->err));
}

static const ck_tensor *sum(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	(void)argument;
	if (ck_tensor_rank(in) < 2) {
		hf_fault(job, "sum needs two dimensions or more");
		return NULL;
	}
	const uint64_t *shape = ck_tensor_shape(in), part = ck_tensor_elements(in) / ck_max(shape[0], 1);
	float *values = read_whole(job, hf_to_f32(job, in));
	for (uint64_t i = part; values && i < ck_tensor_elements(in); i++)
		values[i % part] += values[i];
	return job->failed ? NULL
	                   : hf_checked(job, ck_op_borrow(job->model, CK_F32, ck_tensor_rank(in) - 1, shape + 1, values,
	                                                  job->err));
}

typedef struct diagonal {
	uint64_t blocks, rows, columns;
} diagonal;

static void clear_off_diagonal(void *context, uint64_t first, size_t count, float *values)
{
	const diagonal *size = context;
	for (size_t i = 0; i < count; i++) {
		uint64_t run = (first + i) / size->columns;
		if (run % size->blocks != run / size->blocks / size->rows % size->blocks)
			values[i] = 0;
	}
}

static const ck_tensor *block_diagonal(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	const ck_tensor *copies[64];
	const uint64_t *shape = ck_tensor_shape(in), blocks = hf_as_whole(job, *argument);
	diagonal *size = hf_alloc(job, 1, sizeof *size);
	if (!size || ck_tensor_rank(in) != 3 || !blocks || blocks > CK_COUNT(copies)) {
		hf_fault(job, "block_diagonal joins from 1 to %zu matrices of a stack", CK_COUNT(copies));
		return NULL;
	}
	*size = (diagonal){ blocks, shape[1], shape[2] };
	copies[0] = hf_checked(
		job, ck_op_reshape(job->model, in, 2, (uint64_t[]){ shape[0] * shape[1], shape[2] }, job->err));
	for (size_t i = 1; i < blocks; i++)
		copies[i] = copies[0];
	in = hf_concat(job, copies, blocks, 1);
	return job->failed ? NULL : hf_checked(job, ck_op_map(job->model, in, clear_off_diagonal, size, job->err));
}

static const ck_tensor *pad(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	const uint64_t count = hf_as_whole(job, *argument);
	if (!count || !hf_spend(job, count))
		return job->failed ? NULL : in;
	const ck_tensor **parts = (const ck_tensor **)hf_alloc(job, count + 1, sizeof *parts);
	const ck_tensor *first = hf_checked(job, ck_op_slice(job->model, in, 0, 0, 1, job->err));
	for (uint64_t i = 0; parts && i <= count; i++)
		parts[i] = i ? first : in;
	return hf_concat(job, parts, count + 1, 0);
}

static const ck_tensor *unpad(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	const uint64_t count = hf_as_whole(job, *argument), rows = ck_tensor_rank(in) ? ck_tensor_shape(in)[0] : 0;
	return count && count < rows ? hf_checked(job, ck_op_slice(job->model, in, 0, 0, rows - count, job->err)) : in;
}

/* Adds each element's index to it, or subtracts that. A sum must be below `limit`. */
static const ck_tensor *shift_by_place(hf_job *job, const ck_tensor *in, uint64_t limit, bool adds)
{
	if (ck_tensor_dtype(in) != CK_I64)
		hf_fail(job, hf_origin_of(job, in), "tensor '%s' is not i64", ck_tensor_name(in));
	uint64_t *values = read_whole(job, in);
	for (uint64_t i = 0; values && i < ck_tensor_elements(in); i++) {
		values[i] = adds ? values[i] + i : values[i] - i;
		if (adds && values[i] >= limit)
			hf_fail(job, hf_origin_of(job, in), "tensor '%s' points outside the vocabulary",
			        ck_tensor_name(in));
	}
	return job->failed ? NULL
	                   : hf_checked(job, ck_op_borrow(job->model, CK_I64, ck_tensor_rank(in), ck_tensor_shape(in),
	                                                  values, job->err));
}

static const ck_tensor *to_token_ids(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	return shift_by_place(job, in, hf_as_whole(job, *argument), true);
}

static const ck_tensor *to_offsets(hf_job *job, const ck_tensor *in, const hf_value *argument)
{
	(void)argument;
	return shift_by_place(job, in, 0, false);
}

static const hf_transform transforms[] = {
	{ .name = "f32", .forward = to_f32 },
	{ .name = "f16", .forward = to_f16, .sets_dtype = true },
	{ .name = "i32", .forward = to_i32, .sets_dtype = true },
	{ .name = "keep", .sets_dtype = true },
	{ .name = "again", .one_way = true }, /* a second use of a source, which another line takes back */
	{ .name = "add", .takes_argument = true, .forward = add, .backward = subtract },
	{ .name = "multiply", .takes_argument = true, .forward = multiply, .backward = divide },
	{ .name = "divide", .takes_argument = true, .forward = divide, .backward = multiply },
	{ .name = "negated_exp", .forward = negated_exp, .backward = log_of_negated },
	{ .name = "block_diagonal", .takes_argument = true, .forward = block_diagonal, .one_way = true },
	{ .name = "pad", .takes_argument = true, .forward = pad, .backward = unpad },
	{ .name = "token_ids",
	  .takes_argument = true,
	  .forward = to_token_ids,
	  .backward = to_offsets,
	  .sets_dtype = true },
	{ .name = "softplus", .forward = softplus, .one_way = true },
	{ .name = "sum", .forward = sum, .one_way = true },
	{ .name = "product", .forward = product, .one_way = true },
};

const hf_transform *hf_find_transform(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(transforms); i++)
		if (strcmp(transforms[i].name, name) == 0)
			return &transforms[i];
	return NULL;
}
