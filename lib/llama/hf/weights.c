/* Applies an architecture's rules to a checkpoint's tensors. */
#include <inttypes.h>
#include <stdio.h>

#include "inputs.h"

/* Longer than any name that the tables make. */
typedef struct name {
	char text[128];
} name;

static CK_PRINTF(1, 2) name name_of(const char *format, ...)
{
	name made;
	va_list args;
	va_start(args, format);
	(void)vsnprintf(made.text, sizeof made.text, format, args);
	va_end(args);
	return made;
}

static size_t rule_shape(const hf_job *job, const hf_rule *rule, uint64_t shape[static 3])
{
	size_t rank = 0;
	for (; rank < 3 && rule->shape[rank]; rank++)
		shape[rank] = job->size[rule->shape[rank]];
	return rank;
}

static void emit(hf_inputs *inputs, int layer, const char *to, const char *suffix, const ck_tensor *tensor)
{
	hf_job *job = inputs->job;
	name prefix = layer < 0 ? (name){ "" } : name_of("blk.%d.", layer);
	bool made = tensor && !job->failed;
	hf_emit(inputs, layer, made ? ck_print(&job->arena, job->err, "%s%s%s", prefix.text, to, suffix) : NULL,
	        tensor);
}

/* `shape` is the stack's. */
static const ck_tensor *stack_experts(hf_inputs *inputs, const char *prefix, const char *from, const uint64_t *shape)
{
	hf_job *job = inputs->job;
	const ck_tensor **experts = ck_alloc(&job->arena, shape[0], sizeof(const ck_tensor *), job->err);
	const uint64_t one[] = { 1, shape[1], shape[2] };
	bool mixed = false;
	for (uint64_t i = 0; experts && i < shape[0]; i++) {
		name stored = name_of("%smlp.experts.%" PRIu64 ".%s.weight", prefix, i, from);
		experts[i] =
			ck_op_reshape(job->model, hf_take_input(inputs, stored.text, 2, shape + 1), 3, one, job->err);
		if (!experts[i])
			return NULL;
		mixed |= ck_tensor_dtype(experts[i]) != ck_tensor_dtype(experts[0]);
	}
	for (uint64_t i = 0; mixed && i < shape[0]; i++)
		if (!(experts[i] = hf_to_f32(job, experts[i])))
			return NULL;
	return experts ? ck_op_concat(job->model, experts, shape[0], 0, job->err) : NULL;
}

static const ck_tensor *take_experts(hf_inputs *inputs, const char *prefix, const hf_rule *rule)
{
	hf_job *job = inputs->job;
	uint64_t rows = job->size[rule->shape[0]], shape[] = { job->size[HF_EXPERTS], rows, job->size[rule->shape[1]] };
	bool halves = !(rule->flags & HF_EXPERT_DOWN);
	name fused = name_of("%smlp.experts.%s", prefix, halves ? "gate_up_proj" : rule->from);
	if (!hf_find_input(inputs, fused.text))
		fused = name_of("%s.weight", fused.text);
	if (!hf_find_input(inputs, fused.text))
		return stack_experts(inputs, prefix, rule->from, shape);
	if (!halves)
		return hf_take_input(inputs, fused.text, 3, shape);
	shape[1] = 2 * rows;
	const ck_tensor *both = hf_take_input(inputs, fused.text, 3, shape);
	return ck_op_slice(job->model, both, 1, rule->flags & HF_EXPERT_UP ? rows : 0, rows, job->err);
}

static const ck_tensor *take(hf_inputs *inputs, const hf_rule *rule, const char *from, size_t rank,
                             const uint64_t *shape)
{
	hf_job *job = inputs->job;
	const ck_tensor *tensor = hf_take_input(inputs, from, rank, shape);
	if (rank == 1 || rule->flags & HF_F32)
		tensor = hf_to_f32(job, tensor);
	if (rule->flags & HF_NORM && job->architecture->norms_less_one)
		tensor = hf_add_one(job, tensor);
	return rule->transform ? rule->transform(job, tensor) : tensor;
}

static bool has_bias(const hf_job *job, const hf_rule *rule)
{
	return rule->flags & HF_BIAS ||
	       (rule->flags & HF_BIAS_IF_ATTN && hf_is_true(hf_class_setting(job, "attention_bias"))) ||
	       (rule->flags & HF_BIAS_IF_MLP && hf_is_true(hf_class_setting(job, "mlp_bias")));
}

static void apply_rule(hf_inputs *inputs, int layer, const hf_rule *rule)
{
	hf_job *job = inputs->job;
	name prefix = layer < 0 ? (name){ "" } : name_of("%s.%d.", job->architecture->layer_prefix, layer);
	if (rule->flags & (HF_EXPERT_GATE | HF_EXPERT_UP | HF_EXPERT_DOWN)) {
		emit(inputs, layer, rule->to, ".weight", take_experts(inputs, prefix.text, rule));
		return;
	}
	const char *suffix = rule->flags & HF_BARE ? "" : ".weight";
	uint64_t shape[3];
	size_t rank = rule_shape(job, rule, shape);
	name from = name_of("%s%s%s", prefix.text, rule->from, suffix);
	const ck_tensor *weight = take(inputs, rule, from.text, rank, shape);
	emit(inputs, layer, rule->to, suffix, weight);
	if (!weight || !has_bias(job, rule))
		return;
	from = name_of("%s%s.bias", prefix.text, rule->from);
	emit(inputs, layer, rule->to, ".bias", take(inputs, rule, from.text, 1, ck_tensor_shape(weight)));
}

static void apply_rules(hf_inputs *inputs, int layer, const hf_rule *rules)
{
	for (; rules && rules->from && !inputs->job->failed; rules++)
		apply_rule(inputs, layer, rules);
}

void hf_map_weights(hf_job *job)
{
	const hf_architecture *architecture = job->architecture;
	hf_inputs *inputs = job->inputs;
	apply_rules(inputs, -1, architecture->top);
	for (int layer = 0; layer < (int)job->size[HF_LAYERS]; layer++) {
		for (const hf_rule *const *rules = architecture->layer; *rules; rules++)
			apply_rules(inputs, layer, *rules);
		if (job->period)
			apply_rules(inputs, layer,
			            (uint64_t)(layer + 1) % job->period ? architecture->linear : architecture->full);
	}
	hf_account_for_inputs(inputs);
}
