/* transformers 5 holds a layer's experts as *stacks*, such as gate_up_proj [experts, 2 * width, inputs], and PEFT
 * trains factors for those. The checkpoint may store the stacks, or a tensor for each expert and projection. */
#include <inttypes.h>

#include "base/bytes.h"
#include "ck/experimental/packed.h"
#include "merge.h"

typedef struct projection {
	const char *stack, *names[2];
	uint64_t share, shares; /* which of the equal runs of the stack's rows it is */
} projection;

static const projection projections[] = {
	{ "gate_up_proj", { "gate_proj", "w1" }, 0, 2 }, { "gate_up_proj", { "up_proj", "w3" }, 1, 2 },
	{ "gate_proj", { "gate_proj", "w1" }, 0, 1 },    { "up_proj", { "up_proj", "w3" }, 0, 1 },
	{ "down_proj", { "down_proj", "w2" }, 0, 1 },
};

/* The stack's next projection after `part`, from NULL. */
static const projection *next_projection(const lora_change *stack, const projection *part)
{
	for (part = part ? part + 1 : projections; part < projections + CK_COUNT(projections); part++)
		if (strcmp(part->stack, strrchr(stack->name, '.') + 1) == 0)
			return part;
	return NULL;
}

static const char *expert_name(ck_buffer *text, const lora_change *stack, uint64_t expert, const char *field)
{
	text->size = 0;
	ck_put(text, stack->name, (size_t)(strrchr(stack->name, '.') - stack->name));
	ck_put_format(text, ".%" PRIu64 ".%s.weight", expert, field);
	return ck_buffer_text(text);
}

const char *first_expert_name(matcher *match, const lora_change *stack)
{
	const projection *part = next_projection(stack, NULL);
	return part ? expert_name(&match->expert, stack, 0, part->names[0]) : stack->name;
}

static size_t find_expert(matcher *match, const lora_change *stack, uint64_t expert, const projection *part)
{
	size_t index = LORA_NO_TARGET;
	for (size_t i = 0; part && i < CK_COUNT(part->names) && index == LORA_NO_TARGET; i++)
		index = find_in_base(match, expert_name(&match->expert, stack, expert, part->names[i]));
	return index;
}

/* The rows and columns of one matrix of the stack; false if the base has none. */
static bool matrix_shape(matcher *match, ck_model *model, const lora_change *stack, uint64_t *shape, ck_error *err)
{
	const projection *part = stack->target == LORA_NO_TARGET ? next_projection(stack, NULL) : NULL;
	size_t index = part ? find_expert(match, stack, 0, part) : stack->target;
	const ck_tensor *tensor = index == LORA_NO_TARGET ? NULL : ck_model_tensor(model, index);
	if (tensor && ck_tensor_scheme(tensor))
		tensor = ck_op_unpack(model, tensor, err);
	if (!tensor || ck_tensor_rank(tensor) != (part ? 2 : 3))
		return false;
	shape[0] = part ? ck_tensor_shape(tensor)[0] * part->shares : ck_tensor_shape(tensor)[1];
	shape[1] = ck_tensor_row_length(tensor);
	return true;
}

static int orient_stacks(matcher *match, lora_adapter *lora, ck_model *model, ck_error *err)
{
	const lora_change *square = NULL;
	uint64_t shape[2];
	for (const lora_change *stack = lora->changes; stack < lora->changes + lora->count; stack++) {
		if (!stack->experts || !matrix_shape(match, model, stack, shape, err))
			continue;
		if (lora_orient_stacks(lora, stack, shape[0], shape[1]))
			return 0;
		square = stack;
	}
	return square ? ck_fail(err, "'%s': " LORA_ONLY_SQUARE_STACKS, square->name) : 0;
}

static int part_stack(matcher *match, const lora_adapter *lora, ck_model *model, const lora_change *stack,
                      ck_buffer *list, ck_error *err)
{
	for (const projection *part = NULL; (part = next_projection(stack, part));) {
		if (find_expert(match, stack, stack->experts - 1, part) == LORA_NO_TARGET ||
		    find_expert(match, stack, stack->experts, part) != LORA_NO_TARGET)
			return ck_fail(err, "is for %" PRIu64 " experts, and the base has another number",
			               stack->experts);
		for (uint64_t expert = 0; expert < stack->experts; expert++) {
			lora_change one = *stack;
			one.experts = 0;
			if ((one.target = find_expert(match, stack, expert, part)) == LORA_NO_TARGET)
				return ck_fail(err, "the base lacks expert %" PRIu64, expert);
			if (lora_expert_factors(lora, model, stack, expert, &one.a, &one.b, err) < 0)
				return -1;
			uint64_t rows = ck_tensor_shape(one.b)[0] / part->shares;
			if (rows * part->shares != ck_tensor_shape(one.b)[0])
				return ck_fail(err, "has an odd number of outputs");
			if (!(one.b = ck_op_slice(model, one.b, 0, part->share * rows, rows, err)))
				return -1;
			ck_put(list, &one, sizeof one);
		}
	}
	return 0;
}

static int list_changes(matcher *match, lora_adapter *lora, ck_model *model, ck_buffer *list, ck_error *err)
{
	for (const lora_change *update = lora->changes; update < lora->changes + lora->count; update++) {
		bool apart = update->experts && update->target == LORA_NO_TARGET &&
		             find_expert(match, update, 0, next_projection(update, NULL)) != LORA_NO_TARGET;
		if (!apart)
			ck_put(list, update, sizeof *update);
		else if (part_stack(match, lora, model, update, list, err) < 0)
			return ck_context(err, "'%s'", update->name);
	}
	lora->count = list->size / sizeof *lora->changes;
	ck_map_free(&lora->names);
	if (ck_buffer_check(list, err) < 0 ||
	    !(lora->changes = ck_alloc(&lora->arena, lora->count + 1, sizeof *lora->changes, err)))
		return -1;
	memcpy(lora->changes, ck_buffer_text(list), list->size);
	return 0;
}

int match_experts(matcher *match, lora_adapter *lora, ck_model *model, ck_error *err)
{
	ck_buffer list = { 0 };
	int status = orient_stacks(match, lora, model, err) < 0 ? -1 : list_changes(match, lora, model, &list, err);
	ck_buffer_free(&list);
	return status < 0 ? ck_context(err, "%s", lora->path) : 0;
}
