/* Works out the names and sizes of a tensor rule. */
#include "rule.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

#define MAX_ELEMENTS ((uint64_t)1 << 48)

/* What the memory for an axis or a tensor costs, in steps. */
enum { AXIS_STEPS = 2, SIDE_STEPS = 64 };

const char *hf_prefixed(hf_job *job, const char *prefix, const char *name)
{
	hf_spend(job, (strlen(prefix) + strlen(name)) / 8);
	return *name == '/' ? name + 1 : hf_print(job, "%s%s", prefix, name);
}

const char *hf_side_name(const hf_side *side, uint64_t index, ck_buffer *text)
{
	if (!side->name_end)
		return side->name;
	text->size = 0;
	ck_put_format(text, "%s%" PRIu64 "%s", side->name, index, side->name_end);
	return ck_buffer_text(text);
}

static hf_axis *resolve_axis(hf_job *job, const arch_node *node)
{
	hf_axis *axis = hf_spend(job, AXIS_STEPS) ? hf_alloc(job, 1, sizeof *axis) : NULL;
	if (!axis)
		return NULL;
	*axis = (hf_axis){ .kind = node->kind, .text = node->text, .size = node->kind == ARCH_PRODUCT };
	if (node->kind == ARCH_AXIS) {
		axis->size = hf_as_whole(job, hf_evaluate(job, node->first));
		return axis;
	}
	const hf_axis **tail = &axis->first;
	for (const arch_node *child = node->first; child && !job->failed; child = child->next) {
		hf_axis *part = resolve_axis(job, child);
		if (!part)
			return NULL;
		if (!(node->kind == ARCH_SUM ? ck_add : ck_mul)(axis->size, part->size, &axis->size) ||
		    axis->size > MAX_ELEMENTS)
			hf_fault(job, "the sizes in a shape are too large");
		*tail = part;
		tail = &part->next;
	}
	return axis;
}

static void add_dimension(hf_job *job, hf_side *side, const hf_axis *axis)
{
	uint64_t elements = axis ? axis->size : 0;
	for (size_t i = 0; i < side->rank; i++)
		if (!ck_mul(elements, side->shape[i], &elements) || elements > MAX_ELEMENTS)
			hf_fault(job, "the sizes in a shape are too large");
	if (side->rank == HF_MAX_RANK)
		hf_fault(job, "a shape has at most %d dimensions", HF_MAX_RANK);
	if (axis && !axis->size && side->name)
		hf_fault(job, "tensor '%s' would be empty, as %s is 0", side->name, axis->text);
	if (job->failed || !axis)
		return;
	side->dimensions[side->rank] = axis;
	side->shape[side->rank++] = axis->size;
}

static void resolve_name(hf_job *job, const arch_node *word, const char *prefix, hf_side *side)
{
	const char *name = "", **end = &name;
	const arch_node *stack = NULL;
	for (const arch_node *piece = word->kind == ARCH_JOIN ? word->first : word; piece && !job->failed;
	     piece = word->kind == ARCH_JOIN ? piece->next : NULL) {
		if (piece->kind == ARCH_STACK && !stack) {
			stack = piece->first;
			*(end = &side->name_end) = "";
			continue;
		}
		*end = hf_prefixed(job, "", hf_print(job, "/%s%s", *end, hf_show(job, hf_evaluate(job, piece))));
	}
	if (strcmp(name, "_") == 0 && !stack)
		return;
	if (!side->quoted && !ck_ends_with(*end, ".bias") && !ck_ends_with(*end, ".weight"))
		*end = hf_print(job, "%s.weight", *end);
	side->name = hf_prefixed(job, prefix, name);
	if (stack)
		add_dimension(job, side, resolve_axis(job, stack));
}

/* A tensor without a shape has that of `like`. */
static void resolve_side(hf_job *job, const arch_node *tensor, const char *prefix, const hf_side *like, hf_side *side)
{
	const arch_node *shape = tensor->first->next;
	side->quoted = tensor->number != 0;
	resolve_name(job, tensor->first, prefix, side);
	for (const arch_node *node = shape ? shape->first : NULL; node && !job->failed; node = node->next)
		add_dimension(job, side, resolve_axis(job, node));
	for (size_t i = 0; !shape && like && i < like->rank; i++)
		add_dimension(job, side, like->dimensions[i]);
}

static hf_side *resolve_sides(hf_job *job, const arch_node *tensor, const hf_side *source, size_t *count)
{
	const hf_scope *scope = job->scope;
	if ((*count = arch_count(tensor)) > HF_MAX_SIDES)
		hf_fault(job, "a line has at most %d tensors on each side", HF_MAX_SIDES);
	hf_side *sides = hf_spend(job, *count * SIDE_STEPS) ? hf_alloc(job, *count, sizeof *sides) : NULL;
	for (hf_side *side = sides; sides && tensor && !job->failed; tensor = tensor->next, side++) {
		resolve_side(job, tensor, source ? scope->target_prefix : scope->source_prefix, source, side);
		if (source ? side->name_end != NULL : !side->name)
			hf_fault(job, "_ belongs after the =, and {:STACKS} before it");
	}
	return sides;
}

bool hf_is_made(const hf_job *job, const char *target)
{
	return target && ck_map_get(&job->made, target, strlen(target), NULL);
}

static void mark_made(hf_job *job, const char *target)
{
	if (target && !job->failed)
		hf_check(job, ck_map_add(&job->made, target, strlen(target), 0, job->err));
}

void hf_offer_rule(hf_job *job, const hf_rule *rule)
{
	for (size_t i = 0; i < rule->target_count && !job->failed && !rule->is_copy; i++)
		if (hf_is_made(job, rule->targets[i].name))
			return;
	if (job->failed || !job->apply(job, rule) || rule->is_copy)
		return;
	for (size_t i = 0; i < rule->target_count; i++)
		mark_made(job, rule->targets[i].name);
}

/* A bias has its weight's output dimension: the first, unless the line transposes. */
static hf_side *bias_sides(hf_job *job, const hf_side *weights, size_t count, const hf_side *target)
{
	hf_side *biases = hf_alloc(job, count, sizeof *biases);
	for (size_t i = 0; biases && i < count && !job->failed; i++) {
		const hf_side *weight = &weights[i];
		if (!weight->rank || weight->name_end || (weight->name && !ck_ends_with(weight->name, ".weight"))) {
			hf_fault(job,
			         "| bias is for a tensor whose name ends in .weight; give this bias a line of its own");
			break;
		}
		const char *input = target && target->rank == 2 ? target->dimensions[1]->text : NULL;
		bool transposed = input && weight->rank == 2 && strcmp(weight->dimensions[0]->text, input) == 0 &&
		                  strcmp(weight->dimensions[1]->text, input) != 0;
		if (weight->name)
			biases[i].name =
				hf_print(job, "%.*sbias", (int)(strlen(weight->name) - strlen("weight")), weight->name);
		add_dimension(job, &biases[i], weight->dimensions[transposed]);
	}
	return biases;
}

static void offer_bias(hf_job *job, const hf_rule *weight)
{
	hf_rule *rule = hf_alloc(job, 1, sizeof *rule);
	if (!rule)
		return;
	*rule = *weight;
	rule->transform_count = 0;
	rule->sources = bias_sides(job, weight->sources, weight->source_count, weight->targets);
	rule->targets = bias_sides(job, weight->targets, weight->target_count, NULL);
	hf_offer_rule(job, rule);
}

/* Returns whether there is a bias. */
static bool resolve_transforms(hf_job *job, const arch_node *call, hf_rule *rule)
{
	bool has_bias = false;
	rule->transforms =
		hf_spend(job, 4 * arch_count(call)) ? hf_alloc(job, arch_count(call), sizeof(hf_transform_use)) : NULL;
	for (; rule->transforms && call && !job->failed; call = call->next) {
		hf_value argument = call->first ? hf_evaluate(job, call->first) : hf_bool(true);
		const hf_transform *transform = hf_find_transform(call->text);
		if (transform)
			rule->transforms[rule->transform_count++] = (hf_transform_use){ transform, argument };
		else if (strcmp(call->text, "bias") == 0)
			has_bias = hf_truth(argument);
		else
			hf_fault(job, "there is no such transform as %s", call->text);
	}
	return has_bias;
}

void hf_run_rule(hf_job *job, const arch_line *line)
{
	hf_rule *rule = hf_alloc(job, 1, sizeof *rule);
	if (!rule)
		return;
	*rule = (hf_rule){ .line = line, .optional = line->name, .is_copy = line->name && *line->name == 'c' };
	rule->sources = resolve_sides(job, line->items, NULL, &rule->source_count);
	rule->targets = job->failed ? NULL : resolve_sides(job, line->targets, rule->sources, &rule->target_count);
	bool has_bias = resolve_transforms(job, line->transforms, rule);
	hf_offer_rule(job, rule);
	if (has_bias)
		offer_bias(job, rule);
}

static float *listed_values(hf_job *job, hf_side *side, hf_value list)
{
	uint64_t elements = 1;
	if (!side->rank)
		side->shape[side->rank++] = list.count;
	for (size_t i = 0; i < side->rank; i++)
		elements *= side->shape[i];
	if (elements != list.count)
		hf_reject(job, list, hf_print(job, "a list of %" PRIu64 " numbers", elements));
	float *values = hf_spend(job, list.count) ? hf_alloc(job, list.count, sizeof *values) : NULL;
	for (uint32_t i = 0; values && i < list.count; i++)
		values[i] = (float)hf_as_number(job, list.items[i]);
	return values;
}

/* Whisper's table of positions, which is too large for a list. A row has its sines and then its cosines. */
static float *sinusoids(hf_job *job, const hf_side *side)
{
	if (side->rank != 2 || side->shape[1] < 4 || side->shape[1] % 2) {
		hf_fault(job, "sinusoids need a matrix with an even number of columns, at least 4");
		return NULL;
	}
	const uint64_t rows = side->shape[0], half = side->shape[1] / 2;
	float *values = hf_spend(job, rows * half) ? hf_alloc(job, rows * half, 2 * sizeof *values) : NULL;
	for (uint64_t i = 0; values && rows && i < half; i++) {
		const double frequency = pow(1e4, -(double)i / (double)(half - 1));
		for (uint64_t row = 0; row < rows; row++) {
			values[2 * half * row + i] = (float)sin((double)row * frequency);
			values[2 * half * row + half + i] = (float)cos((double)row * frequency);
		}
	}
	return values;
}

void hf_run_make(hf_job *job, const arch_line *line)
{
	hf_side side = { 0 };
	resolve_side(job, line->items, job->scope->target_prefix, NULL, &side);
	hf_value value = hf_evaluate(job, line->value);
	if (!side.name || side.name_end)
		hf_fault(job, "make needs a plain name");
	bool is_table = value.kind == HF_TEXT && strcmp(value.text, "sinusoids") == 0;
	float *values = is_table ? sinusoids(job, &side) : listed_values(job, &side, hf_as_list(job, value));
	if (job->failed || hf_is_made(job, side.name))
		return;
	mark_made(job, side.name);
	hf_explain(job, "tensor", "-", side.name, line);
	if (job->converts)
		hf_add_output(job, side.name, ck_op_borrow(job->model, CK_F32, side.rank, side.shape, values, job->err),
		              0);
}
