#include "ck/low_rank.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "kernel/low_rank.h"
#include "op/model.h"

enum { BASE, LEFT, RIGHT, INPUTS };

typedef struct low_rank_blob {
	ck_blob blob; /* its inputs are f32 */
	ck_low_rank product;
	const ck_tensor *left, *right;
	pthread_mutex_t lock;
	float *factors; /* NULL until the first read, and after release */
} low_rank_blob;

static int read_finite(const ck_tensor *factor, uint64_t first, size_t count, float *out, ck_scratch *scratch,
                       ck_error *err)
{
	enum { STEP = 1 << 16 };
	for (size_t done = 0; done < count; done += STEP)
		if (ck_blob_read(factor->data, (first + done) * sizeof(float),
		                 ck_min(STEP, count - done) * sizeof(float), out + done, scratch, err) < 0)
			return -1;
	for (size_t i = 0; i < count; i++)
		if (!isfinite(out[i])) {
			ck_op_refuse(factor, err, "holds a NaN or an infinity");
			return -1;
		}
	return 0;
}

static int load_factors(low_rank_blob *self, ck_scratch *scratch, ck_error *err)
{
	ck_low_rank *product = &self->product;
	size_t columns = product->columns, left_count = self->left->elements;
	size_t panel_count = (columns + ck_padding(columns, CK_PANEL)) * product->depth;
	size_t bytes = (panel_count + left_count + columns) * sizeof(float);
	float *panels = aligned_alloc(64, bytes + ck_padding(bytes, 64));
	if (!panels)
		return ck_fail_memory(err);
	float *left = panels + panel_count, *row = left + left_count;
	int status = read_finite(self->left, 0, left_count, left, scratch, err);
	for (size_t k = 0; k < product->depth && status == 0; k++)
		if ((status = read_finite(self->right, k * columns, columns, row, scratch, err)) == 0)
			ck_low_rank_pack(panels, row, k, product->depth, columns);
	if (status < 0) {
		free(panels);
		return -1;
	}
	product->left = left;
	product->panels = self->factors = panels;
	return 0;
}

static int read_sum(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	low_rank_blob *self = (low_rank_blob *)blob;
	if (ck_blob_read(blob->inputs[BASE], offset, size, out, scratch, err) < 0)
		return -1;
	pthread_mutex_lock(&self->lock);
	int status = self->factors ? 0 : load_factors(self, scratch, err);
	pthread_mutex_unlock(&self->lock);
	if (status == 0)
		ck_low_rank_kernel(ck_isa_active())(&self->product, offset / sizeof(float), size / sizeof(float), out);
	return status;
}

static void release_factors(ck_blob *blob)
{
	low_rank_blob *self = (low_rank_blob *)blob;
	free(self->factors);
	self->factors = NULL;
}

static void destroy(void *blob)
{
	release_factors(blob);
	pthread_mutex_destroy(&((low_rank_blob *)blob)->lock);
}

static bool shapes_agree(const ck_tensor *base, const ck_tensor *left, const ck_tensor *right)
{
	uint64_t elements;
	return left->rank == 2 && right->rank == 2 && left->shape[1] == right->shape[0] &&
	       ck_mul(left->shape[0], right->shape[1], &elements) && elements == base->elements;
}

const ck_tensor *ck_op_add_low_rank(ck_model *model, const ck_tensor *base, const ck_tensor *left,
                                    const ck_tensor *right, float scale, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_sum, .release = release_factors };
	if (!base || !left || !right)
		return NULL;
	if (!shapes_agree(base, left, right))
		return ck_op_refuse(
			base, err, "%s is not the product of %s and %s", ck_shape_text(base->rank, base->shape).text,
			ck_shape_text(left->rank, left->shape).text, ck_shape_text(right->rank, right->shape).text);
	if (!isfinite(scale))
		return ck_op_refuse(base, err, "the scale of its low-rank update is not finite");
	const ck_tensor *wide[INPUTS] = { base, left, right };
	ck_blob *inputs[INPUTS];
	bool present = true;
	for (size_t i = 0; i < INPUTS; i++) {
		if (!(wide[i] = ck_op_cast(model, wide[i], CK_F32, err)))
			return NULL;
		present &= (inputs[i] = wide[i]->data) != NULL;
	}
	if (!present && inputs[BASE])
		return ck_op_refuse(base, err, "the bytes of its low-rank update are not in the input");
	ck_tensor *result = ck_op_result(model, base, CK_F32, base->rank, base->shape, err);
	if (!result || !present)
		return result;

	low_rank_blob *self = ck_blob_new(model->scope, sizeof *self, &ops, result->bytes, inputs, INPUTS, err);
	if (!self)
		return NULL;
	self->product = (ck_low_rank){ .depth = left->shape[1], .columns = right->shape[1], .scale = scale };
	self->left = wide[LEFT];
	self->right = wide[RIGHT];
	self->blob.grain = ck_lcm(inputs[BASE]->grain, sizeof(float));
	self->blob.ordered_inputs = 1;
	pthread_mutex_init(&self->lock, NULL);
	return ck_arena_defer(&model->scope->arena, destroy, self, err) < 0 ? NULL : ck_op_attach(result, &self->blob);
}
