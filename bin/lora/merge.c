#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "ck/low_rank.h"
#include "cli/cli.h"
#include "merge.h"

/* Whether a layer's weight is [out, in], as nn.Linear has it, or [in, out], as GPT-2's Conv1D does. */
typedef enum layout { UNKNOWN, OUT_IN, IN_OUT } layout;

typedef struct merger {
	lora_adapter *lora;
	ck_model *model;
	layout gpt2_layers; /* of those named c_attn, c_proj and so on */
} merger;

static layout find_gpt2_layout(const ck_model *model)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const ck_tensor *tensor = ck_model_tensor(model, i);
		const uint64_t *shape = ck_tensor_shape(tensor);
		if (ck_ends_with(ck_tensor_name(tensor), ".c_attn.weight") && ck_tensor_rank(tensor) == 2 &&
		    shape[0] != shape[1])
			return shape[0] > shape[1] ? OUT_IN : IN_OUT;
	}
	return UNKNOWN;
}

/* PEFT goes by each layer's class, and saves the fan_in_fan_out of whichever it wrapped last. So the setting is the
 * last resort, for a square weight. */
static bool is_transposed(const merger *merge, const lora_change *update, const ck_tensor *base)
{
	const uint64_t *shape = ck_tensor_shape(base);
	if (update->is_embedding || update->is_parameter || merge->lora->is_for_images || ck_tensor_rank(base) != 2)
		return update->is_embedding;
	if (shape[0] != shape[1])
		return shape[0] != ck_tensor_shape(update->b)[0];
	if (merge->gpt2_layers == UNKNOWN)
		return merge->lora->config.fan_in_fan_out;
	return merge->gpt2_layers == IN_OUT &&
	       (ck_ends_with(update->module, "c_proj") || ck_ends_with(update->module, "c_fc") ||
	        ck_ends_with(update->module, "q_attn"));
}

/* A convolution of 1 by 1 is a matrix, and image models have either for the same layer. */
static size_t rank_without_kernel(const ck_tensor *tensor)
{
	const uint64_t *shape = ck_tensor_shape(tensor);
	return ck_tensor_rank(tensor) > 2 && shape[0] * shape[1] == ck_tensor_elements(tensor) ? 2
	                                                                                       : ck_tensor_rank(tensor);
}

/* A convolution's A is [rank, in, kernel...] and its B is [out, rank, 1...]. */
static bool factors_fit(const lora_change *update, const ck_tensor *base, bool transposed)
{
	size_t rank = rank_without_kernel(base);
	const uint64_t *a = ck_tensor_shape(update->a), *b = ck_tensor_shape(update->b), *shape = ck_tensor_shape(base);
	if (rank != rank_without_kernel(update->a) || !ck_tensor_elements(update->a) || b[1] != a[0] ||
	    ck_tensor_elements(update->b) != b[0] * b[1])
		return false;
	if (transposed)
		return rank == 2 && shape[0] == a[1] && shape[1] == b[0];
	return shape[0] == b[0] && memcmp(shape + 1, a + 1, (rank - 1) * sizeof *a) == 0;
}

static const ck_tensor *as_matrix(ck_model *model, const ck_tensor *tensor, uint64_t rows, bool transposed,
                                  ck_error *err)
{
	const uint64_t shape[] = { rows, rows ? ck_tensor_elements(tensor) / rows : 0 };
	const ck_tensor *matrix = ck_op_reshape(model, tensor, 2, shape, err);
	return transposed ? ck_op_permute(model, matrix, (const size_t[]){ 1, 0 }, err) : matrix;
}

static const ck_tensor *add_product(const merger *merge, const lora_change *update, const ck_tensor *base,
                                    ck_error *err)
{
	bool transposed = is_transposed(merge, update, base);
	const uint64_t *a = ck_tensor_shape(update->a), *b = ck_tensor_shape(update->b);
	if (!factors_fit(update, base, transposed)) {
		ck_error_set(err, CK_ERROR_FAILED,
		             "its factors, for %" PRIu64 " inputs and %" PRIu64
		             " outputs, do not fit the base's weight (is the adapter for another model?)",
		             a[1], b[0]);
		return NULL;
	}
	const ck_tensor *down = as_matrix(merge->model, update->a, a[0], transposed, err);
	const ck_tensor *up = down ? as_matrix(merge->model, update->b, b[0], transposed, err) : NULL;
	const ck_tensor *sum = ck_op_add_low_rank(merge->model, base, transposed ? down : up, transposed ? up : down,
	                                          update->scale, err);
	return sum && update->magnitude ? set_magnitudes(merge->lora, merge->model, update, sum, transposed, err) : sum;
}

/* B gets rows of zeros for the other two thirds. */
static const ck_tensor *add_to_third(const merger *merge, const lora_change *update, const ck_tensor *base,
                                     ck_error *err)
{
	const ck_tensor *b = update->b, *thirds[3];
	const void *zeros = ck_alloc(&merge->lora->arena, ck_tensor_bytes(b), 1, err);
	for (size_t i = 0; zeros && i < CK_COUNT(thirds); i++)
		thirds[i] = i + 1 == update->third ? b
		                                   : ck_op_borrow(merge->model, ck_tensor_dtype(b), ck_tensor_rank(b),
		                                                  ck_tensor_shape(b), zeros, err);
	lora_change whole = *update;
	whole.b = zeros ? ck_op_concat(merge->model, thirds, CK_COUNT(thirds), 0, err) : NULL;
	return whole.b ? add_product(merge, &whole, base, err) : NULL;
}

static const ck_tensor *add_to_stack(const merger *merge, const lora_change *stack, const ck_tensor *base,
                                     ck_error *err)
{
	ck_model *model = merge->model;
	const uint64_t *shape = ck_tensor_shape(base);
	if (ck_tensor_rank(base) != 3 || shape[0] != stack->experts) {
		ck_error_set(err, CK_ERROR_FAILED, "the base's is not a stack of %" PRIu64 " experts", stack->experts);
		return NULL;
	}
	const ck_tensor **sums = ck_alloc(&merge->lora->arena, stack->experts, sizeof(const ck_tensor *), err);
	for (uint64_t expert = 0; sums && expert < stack->experts; expert++) {
		lora_change one = *stack;
		const ck_tensor *matrix =
			ck_op_reshape(model, ck_op_slice(model, base, 0, expert, 1, err), 2, shape + 1, err);
		if (!matrix || lora_expert_factors(merge->lora, model, stack, expert, &one.a, &one.b, err) < 0 ||
		    !(sums[expert] = add_product(merge, &one, matrix, err)))
			return NULL;
	}
	return sums ? ck_op_reshape(model, ck_op_concat(model, sums, stack->experts, 0, err), 3, shape, err) : NULL;
}

/* A scaled vector is the product of [[1]] and one row. */
static const ck_tensor *add_bias(ck_model *model, const lora_change *update, const ck_tensor *base, ck_error *err)
{
	static const float one = 1;
	const ck_tensor *unit = ck_op_borrow(model, CK_F32, 2, (const uint64_t[]){ 1, 1 }, &one, err);
	const ck_tensor *row = unit ? as_matrix(model, update->bias, 1, false, err) : NULL;
	return ck_op_add_low_rank(model, base, unit, row, update->scale, err);
}

/* Fine-tuning may add tokens or classes, but nothing else changes a shape. */
static int check_replacement(const lora_change *update, const ck_tensor *base, ck_error *err)
{
	size_t rank = ck_tensor_rank(base);
	const uint64_t *old = ck_tensor_shape(base), *saved = ck_tensor_shape(update->saved);
	if (rank != ck_tensor_rank(update->saved) ||
	    (rank && memcmp(old + 1, saved + 1, (rank - 1) * sizeof *old) != 0))
		return ck_fail(err, "its saved shape is not the base's (is the adapter for another model?)");
	if (rank && old[0] != saved[0])
		cli_note("the adapter resizes '%s' from %" PRIu64 " to %" PRIu64 " rows; config.json must follow",
		         ck_tensor_name(base), old[0], saved[0]);
	return 0;
}

static int change_tensor(const merger *merge, const lora_change *update, ck_error *err)
{
	const ck_tensor *base = ck_model_tensor(merge->model, update->target);
	const ck_tensor *result = update->saved ? update->saved : base;
	ck_dtype dtype = ck_tensor_dtype(base);
	bool only_copied =
		!update->module && !update->rows && ck_tensor_dtype(result) == dtype && !ck_tensor_needs_scale(base);
	if (!only_copied && dtype != CK_F32 && dtype != CK_F16 && dtype != CK_BF16)
		return ck_fail(err,
		               "the base's is %s, and ck-lora merges only into f32, f16 and bf16: use ck-cast first",
		               ck_dtype_name(dtype));
	if (update->saved && check_replacement(update, base, err) < 0)
		return -1;
	if (update->rows && update->a)
		return ck_fail(
			err, "cannot merge both factors and retrained rows (trainable_token_indices) into one weight");
	if (update->rows)
		result = replace_rows(merge->lora, merge->model, update, result, err);
	else if (update->a && update->third)
		result = add_to_third(merge, update, result, err);
	else if (update->experts)
		result = add_to_stack(merge, update, result, err);
	else if (update->a)
		result = add_product(merge, update, result, err);
	else if (update->bias)
		result = add_bias(merge->model, update, result, err);
	return ck_model_replace(merge->model, update->target,
	                        only_copied ? result : ck_op_cast(merge->model, result, dtype, err), err);
}

/* `changed` has a bit for each third of each tensor. */
static int apply(const merger *merge, const lora_change *update, uint8_t *changed, ck_error *err)
{
	if (update->target == LORA_NO_TARGET) {
		if (update->module || update->rows || !lora_config_saves(&merge->lora->config, update->name))
			return ck_fail(err, "the base has no such tensor (is the adapter for another model?)");
		cli_note("the adapter adds '%s'", update->name);
		return ck_model_add(merge->model, update->name, update->saved, err);
	}
	const uint8_t thirds = (uint8_t)(update->third ? 1 << (update->third - 1) : 7);
	if (changed[update->target] & thirds)
		return ck_fail(err, "the adapter changes it under two names");
	changed[update->target] |= thirds;
	return change_tensor(merge, update, err);
}

/* A saved tensor has its bytes whether or not the one that it replaces has. */
static int match_presence(const lora_adapter *lora, ck_model *model, size_t present, size_t count, ck_error *err)
{
	if (present == count)
		return 0;
	if (!present)
		return ck_model_drop_data(model, err);
	for (size_t i = 0; i < lora->count; i++)
		if (lora->changes[i].saved)
			return ck_fail(
				err,
				"%s: holds whole tensors, which would be in every part: give --part to ck-lora itself",
				lora->path);
	return 0;
}

int merge_adapter(lora_adapter *lora, ck_model *model, ck_error *err)
{
	if ((lora->is_for_images ? match_image_names : match_names)(lora, model, err) < 0 ||
	    decode_base(lora, model, err) < 0)
		return -1;
	merger merge = { lora, model, find_gpt2_layout(model) };
	size_t count = ck_model_count(model), present = 0;
	for (size_t i = 0; i < count; i++)
		present += ck_tensor_present(ck_model_tensor(model, i));
	if (!lora->is_for_images && settle_tying(lora, model, err) < 0)
		return -1;
	uint8_t *changed = ck_alloc(&lora->arena, ck_model_count(model), sizeof *changed, err);
	if (!changed)
		return -1;
	for (size_t i = 0; i < lora->count; i++)
		if (apply(&merge, &lora->changes[i], changed, err) < 0)
			return ck_context(err, "%s: '%s'", lora->path, lora->changes[i].name);
	return match_presence(lora, model, present, count, err);
}
