/* A rule moves a weight's outputs among the outputs, and its inputs among the inputs. So B, with the rank in place of
 * the inputs, and A, with the rank in place of the outputs, go through the same rule. Where the rule joins several
 * weights, their ranks are laid end to end, and each B is zero in the others' columns. */
#include <math.h>

#include "convert.h"

/* ggml's limit. */
enum { MAX_NAME_BYTES = 63 };

typedef struct factoring {
	conversion *state;
	hf_job *job;
	const hf_rule *rule;
	uint64_t experts;                  /* 1 if the weights are not stacks */
	size_t input_at[HF_MAX_SIDES];     /* which dimension of each source has the inputs */
	uint64_t starts[HF_MAX_SIDES + 1]; /* where each source's share of the rank begins */
	hf_axis rank;
} factoring;

/* How many plain axes are in `axis`; with `text`, only those of that name. */
static size_t count_axes(const hf_axis *axis, const char *text)
{
	size_t count = axis->kind == ARCH_AXIS && (!text || strcmp(axis->text, text) == 0);
	for (const hf_axis *part = axis->first; part; part = part->next)
		count += count_axes(part, text);
	return count;
}

/* How many of the plain axes in `axis` are also in `other`. */
static size_t count_shared(const hf_axis *axis, const hf_axis *other)
{
	size_t count = axis->kind == ARCH_AXIS && count_axes(other, axis->text);
	for (const hf_axis *part = axis->first; part; part = part->next)
		count += count_shared(part, other);
	return count;
}

static bool same_axes(const hf_axis *a, const hf_axis *b)
{
	return a->size == b->size && count_shared(a, b) == count_axes(a, NULL) &&
	       count_shared(b, a) == count_axes(b, NULL);
}

static bool is_like(const hf_side *side, const hf_side *first)
{
	return side->rank == first->rank &&
	       (side->rank == 2 ||
	        (side->rank == 3 && strcmp(side->dimensions[0]->text, first->dimensions[0]->text) == 0));
}

/* False unless the rule keeps inputs, outputs and experts apart. */
static bool find_inputs(factoring *work)
{
	const hf_rule *rule = work->rule;
	const size_t last = rule->targets->rank - 1;
	for (const hf_side *target = rule->targets; target < rule->targets + rule->target_count; target++)
		if (!is_like(target, rule->targets) ||
		    !same_axes(target->dimensions[last], rule->targets->dimensions[last]))
			return false;
	const hf_axis *inputs = rule->targets->dimensions[last];
	for (size_t i = 0; i < rule->source_count; i++) {
		const hf_axis *const *dimensions = rule->sources[i].dimensions;
		if (!is_like(&rule->sources[i], rule->targets))
			return false;
		work->input_at[i] = count_shared(dimensions[last], inputs) ? last : last - 1;
		const hf_axis *own = dimensions[work->input_at[i]];
		if (!same_axes(own, inputs) ||
		    strcmp(own->text, rule->sources->dimensions[work->input_at[0]]->text) != 0)
			return false;
	}
	work->experts = last == 2 ? rule->targets->shape[0] : 1;
	return true;
}

static const hf_axis *outputs_of(const factoring *work, size_t source)
{
	const hf_side *side = &work->rule->sources[source];
	return side->dimensions[2 * side->rank - 3 - work->input_at[source]];
}

static void sum_ranks(factoring *work)
{
	for (size_t i = 0; i < work->rule->source_count; i++) {
		const hf_side *source = &work->rule->sources[i];
		uint64_t most = 0;
		for (uint64_t expert = 0; expert < (source->name_end ? work->experts : 1); expert++) {
			const lora_change *update = change_to(work->state, source, expert);
			most = ck_max(most, update ? ck_tensor_shape(update->a)[update->experts != 0] : 0);
		}
		work->starts[i + 1] = work->starts[i] + most;
	}
	work->rank = (hf_axis){ .kind = ARCH_AXIS, .text = "the rank", .size = work->starts[work->rule->source_count] };
}

static int fill_zeros(void *context, uint64_t offset, size_t size, void *out, ck_error *err)
{
	(void)context, (void)offset, (void)err;
	memset(out, 0, size);
	return 0;
}

static const ck_tensor *zeros(hf_job *job, uint64_t rows, uint64_t columns)
{
	const uint64_t shape[] = { rows, columns };
	return job->failed ? NULL
	                   : hf_checked(job, ck_op_generate(job->model, CK_F32, 2, shape, fill_zeros, NULL, job->err));
}

/* A matrix with zeros around it along one axis, from `start` of `size`. */
static const ck_tensor *pad(hf_job *job, const ck_tensor *in, size_t axis, uint64_t start, uint64_t size)
{
	if (job->failed)
		return NULL;
	const uint64_t *shape = ck_tensor_shape(in), gaps[] = { start, 0, size - start - shape[axis] };
	const ck_tensor *parts[3];
	size_t count = 0;
	for (size_t i = 0; i < 3; i++)
		if (i == 1 || gaps[i])
			parts[count++] = i == 1 ? in : zeros(job, axis ? shape[0] : gaps[i], axis ? gaps[i] : shape[1]);
	return count == 1 ? in : hf_concat(job, parts, count, axis);
}

static const ck_tensor *transpose(hf_job *job, const ck_tensor *in)
{
	return job->failed ? NULL : hf_checked(job, ck_op_permute(job->model, in, (const size_t[]){ 1, 0 }, job->err));
}

/* Sets `a` to [rank, inputs] and `b` to [outputs, rank], in f32. An embedding's "outputs" are its tokens. */
static void take_factors(const factoring *work, size_t source, const lora_change *update, uint64_t expert,
                         const ck_tensor **a, const ck_tensor **b)
{
	hf_job *job = work->job;
	const hf_side *side = &work->rule->sources[source];
	*a = update->a;
	*b = update->b;
	bool fits = update->experts == (side->rank == 3 && !side->name_end ? work->experts : 0);
	if (fits && update->experts)
		hf_check(job, lora_expert_factors(work->state->lora, job->model, update, expert, a, b, job->err));
	fits = fits && !job->failed && ck_tensor_rank(*a) == 2 && ck_tensor_rank(*b) == 2;
	/* A layer's factors go by its inputs and outputs, and a bare parameter's by how it is stored. */
	if (fits && (update->is_embedding || (update->is_parameter && work->input_at[source] != side->rank - 1))) {
		const ck_tensor *new_a = transpose(job, *b);
		*b = transpose(job, *a);
		*a = new_a;
	}
	if (job->failed)
		return;
	if (!fits || ck_tensor_shape(*a)[1] != side->shape[work->input_at[source]] ||
	    ck_tensor_shape(*b)[0] != outputs_of(work, source)->size ||
	    ck_tensor_shape(*a)[0] != ck_tensor_shape(*b)[1])
		hf_fail(job, work->state->lora->path,
		        "the factors of '%s' do not fit the shape that %s implies (is the adapter for another model, or were "
		        "tokens added?)",
		        update->name, job->config_path);
	*a = hf_to_f32(job, *a);
	*b = hf_to_f32(job, *b);
	work->state->used[update - work->state->lora->changes] = true;
}

/* llama.cpp has one alpha, so what a module's own scale differs by goes into its B. */
static const ck_tensor *carry_scale(const factoring *work, const lora_change *update, const ck_tensor *b)
{
	const double factor = (double)update->scale * (double)work->rank.size / work->state->alpha;
	const hf_value argument = hf_number(factor);
	return fabs(factor - 1) < 2e-7 ? b : hf_find_transform("multiply")->forward(work->job, b, &argument);
}

/* `side`, with its last two dimensions replaced. */
static hf_side with_matrix(const hf_side *side, const hf_axis *rows, const hf_axis *columns)
{
	hf_side made = *side;
	made.shape[side->rank - 2] = (made.dimensions[side->rank - 2] = rows)->size;
	made.shape[side->rank - 1] = (made.dimensions[side->rank - 1] = columns)->size;
	return made;
}

static const ck_tensor *join(hf_job *job, const ck_tensor **matrices, size_t count, const hf_side *side)
{
	const ck_tensor *rows = hf_concat(job, matrices, count, 0);
	return job->failed ? NULL : hf_checked(job, ck_op_reshape(job->model, rows, side->rank, side->shape, job->err));
}

/* Returns one source's B. Its A goes into `all_a`, which has a row of sources for each expert. */
static const ck_tensor *gather(const factoring *work, size_t source, const hf_side *b_side, const ck_tensor **all_a)
{
	hf_job *job = work->job;
	const hf_side *side = &work->rule->sources[source];
	const uint64_t start = work->starts[source], share = work->starts[source + 1] - start;
	const ck_tensor **all_b = hf_alloc(job, work->experts, sizeof(const ck_tensor *));
	for (uint64_t expert = 0; expert < work->experts && !job->failed; expert++) {
		const lora_change *update = change_to(work->state, side, expert);
		const ck_tensor **a = &all_a[expert * work->rule->source_count + source], **b = &all_b[expert];
		if (update) {
			take_factors(work, source, update, expert, a, b);
			*a = pad(job, *a, 0, 0, share);
			*b = pad(job, job->failed ? NULL : carry_scale(work, update, *b), 1, start, work->rank.size);
		} else {
			*a = zeros(job, share, side->shape[work->input_at[source]]);
			*b = zeros(job, outputs_of(work, source)->size, work->rank.size);
		}
	}
	return join(job, all_b, work->experts, b_side);
}

/* What scales a weight's rows scales its B, and a constant that is added to the weight changes neither factor. */
static const ck_tensor *transform(const factoring *work, const lora_change *first, const ck_tensor *b)
{
	static const char *const needless[] = { "f32", "f16", "keep", "again", "add" };
	const hf_rule *rule = work->rule;
	for (const hf_transform_use *use = rule->transforms; use < rule->transforms + rule->transform_count; use++) {
		const char *name = use->transform->name;
		bool scales = strcmp(name, "multiply") == 0 || strcmp(name, "divide") == 0, known = scales;
		for (size_t i = 0; i < CK_COUNT(needless); i++)
			known |= strcmp(name, needless[i]) == 0;
		if (!known)
			refuse_change(work->state, first,
			              hf_print(work->job, "goes through %s, which factors cannot", name));
		if (scales && !work->job->failed)
			b = use->transform->forward(work->job, b, &use->argument);
	}
	return b;
}

/* llama.cpp looks a token's row up in the embedding's lora_a, so there the two change places. */
static void emit(hf_job *job, const char *weight, const ck_tensor *a, const ck_tensor *b)
{
	const bool is_embedding = strcmp(weight, EMBEDDING) == 0;
	if (strlen(weight) + strlen(".lora_a") > MAX_NAME_BYTES)
		hf_fault(job, "llama.cpp cannot load '%s.lora_a': a name has at most %d bytes", weight, MAX_NAME_BYTES);
	hf_add_output(job, hf_print(job, "%s.lora_a", weight), is_embedding ? b : a, 0);
	hf_add_output(job, hf_print(job, "%s.lora_b", weight), is_embedding ? transpose(job, a) : b, 0);
}

/* A layer with one output may be stored as a vector, and its factors are still those of a matrix. */
static const hf_rule *as_matrices(hf_job *job, const hf_rule *rule)
{
	const hf_side *source = rule->sources;
	if (rule->source_count != 1 || rule->target_count != 1 || source->rank != 2 || source->shape[0] != 1 ||
	    rule->targets->rank != 1 || strcmp(source->dimensions[1]->text, rule->targets->dimensions[0]->text) != 0)
		return rule;
	hf_rule *copy = hf_alloc(job, 1, sizeof *copy);
	hf_side *target = hf_alloc(job, 1, sizeof *target);
	if (!copy || !target)
		return rule;
	*target = *source;
	target->name = rule->targets->name;
	*copy = *rule;
	copy->targets = target;
	return copy;
}

void convert_factors(conversion *state, const hf_rule *rule, const lora_change *first)
{
	hf_job *job = state->job;
	rule = as_matrices(job, rule);
	factoring work = { .state = state, .job = job, .rule = rule };
	if (!find_inputs(&work)) {
		refuse_change(state, first, "is laid out anew for llama.cpp, in a way that its factors cannot follow");
		return;
	}
	sum_ranks(&work);
	const size_t last = rule->targets->rank - 1, a_count = work.experts * rule->source_count;
	const ck_tensor **all_a = hf_alloc(job, a_count, sizeof(const ck_tensor *)), *b[HF_MAX_SIDES],
			*new_b[HF_MAX_SIDES];
	hf_side from[HF_MAX_SIDES], to[HF_MAX_SIDES];
	for (size_t i = 0; i < rule->source_count; i++) {
		from[i] = with_matrix(&rule->sources[i], outputs_of(&work, i), &work.rank);
		b[i] = gather(&work, i, &from[i], all_a);
	}
	for (size_t i = 0; i < rule->target_count; i++)
		to[i] = with_matrix(&rule->targets[i], rule->targets[i].dimensions[last - 1], &work.rank);
	hf_rearrange(job, from, rule->source_count, b, to, rule->target_count, new_b);

	const hf_side a_from = with_matrix(rule->sources, &work.rank, rule->sources->dimensions[work.input_at[0]]);
	const ck_tensor *a = join(job, all_a, a_count, &a_from), *new_a;
	for (size_t i = 0; i < rule->target_count && !job->failed; i++) {
		if (!rule->targets[i].name)
			continue;
		const hf_side a_to = with_matrix(&rule->targets[i], &work.rank, rule->targets[i].dimensions[last]);
		hf_rearrange(job, &a_from, 1, &a, &a_to, 1, &new_a);
		emit(job, rule->targets[i].name, new_a, transform(&work, first, new_b[i]));
	}
}
