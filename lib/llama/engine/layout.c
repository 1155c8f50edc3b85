/* Compiles a rule's shapes to libck's lazy operations. Each + in a shape cuts the tensor into *parts*, and a part is a
 * plain list of named axes. A part on one side becomes the first unused part on the other that has the same axes, by
 * permuting them; and those are joined again at the other side's + signs. */
#include "rule.h"

enum { MAX_AXES = 24, MAX_PARTS = 64 };

/* The axes of a tensor from outermost to innermost. Those before `plain` are known not to be products or sums. */
typedef struct axes {
	size_t count, plain;
	const hf_axis *at[MAX_AXES];
} axes;

typedef struct parts {
	hf_job *job;
	size_t count;
	struct part {
		axes axes;
		const ck_tensor *tensor; /* NULL once used */
	} at[MAX_PARTS];
} parts;

static axes axes_of(const hf_side *side)
{
	axes list = { .count = side->rank };
	memcpy((void *)list.at, (const void *)side->dimensions, side->rank * sizeof(hf_axis *));
	return list;
}

static uint64_t size_between(const axes *list, size_t first, size_t end)
{
	uint64_t size = 1;
	while (first < end)
		size *= list->at[first++]->size;
	return size;
}

/* Opens products, and leaves out literal 1s, up to the first sum. Returns that, or NULL if the axes are now plain. */
static const hf_axis *next_sum(hf_job *job, axes *list)
{
	while (list->plain < list->count && !job->failed) {
		const hf_axis *axis = list->at[list->plain];
		if (axis->kind == ARCH_SUM)
			return axis;
		if (axis->kind == ARCH_AXIS && strcmp(axis->text, "1") != 0) {
			list->plain++;
			continue;
		}
		size_t factors = 0, after = list->count - list->plain - 1;
		for (const hf_axis *factor = axis->first; factor; factor = factor->next)
			factors++;
		if ((list->count = list->plain + factors + after) > MAX_AXES) {
			hf_fault(job, "a shape has at most %d axes", MAX_AXES);
			break;
		}
		const hf_axis **place = list->at + list->plain;
		memmove((void *)(place + factors), (void *)(place + 1), after * sizeof(hf_axis *));
		for (const hf_axis *factor = axis->first; factor; factor = factor->next)
			*place++ = factor;
	}
	return NULL;
}

static const ck_tensor *reshape(hf_job *job, const ck_tensor *in, size_t rank, const uint64_t *shape)
{
	if (job->failed ||
	    (ck_tensor_rank(in) == rank && memcmp(ck_tensor_shape(in), shape, rank * sizeof *shape) == 0))
		return job->failed ? NULL : in;
	return hf_checked(job, ck_op_reshape(job->model, in, rank, shape, job->err));
}

/* Reshapes to [the axes before `place`, that axis, those after]. The last is left out if it is 1, so that rows stay
 * long. */
static const ck_tensor *around_axis(hf_job *job, const ck_tensor *in, const axes *list, size_t place)
{
	const uint64_t shape[] = { size_between(list, 0, place), list->at[place]->size,
		                   size_between(list, place + 1, list->count) };
	return reshape(job, in, shape[2] == 1 ? 2 : 3, shape);
}

static void cut(parts *found, const ck_tensor *in, axes list)
{
	hf_job *job = found->job;
	const hf_axis *sum = next_sum(job, &list);
	if (!sum && found->count == MAX_PARTS)
		hf_fault(job, "a line cuts its tensors into at most %d parts", MAX_PARTS);
	if (!sum && !job->failed)
		found->at[found->count++] = (struct part){ list, in };
	const ck_tensor *whole = sum ? around_axis(job, in, &list, list.plain) : NULL;
	uint64_t first = 0;
	for (const hf_axis *term = sum ? sum->first : NULL; term && !job->failed;
	     first += term->size, term = term->next) {
		list.at[list.plain] = term;
		if (term->size)
			cut(found, hf_checked(job, ck_op_slice(job->model, whole, 1, first, term->size, job->err)),
			    list);
	}
}

/* order[i] is where `from` has axis i of `to`. Axes of one name keep their order. */
static bool match(const axes *from, const axes *to, size_t *order)
{
	bool taken[MAX_AXES] = { false };
	for (size_t i = 0; i < to->count; i++) {
		size_t place = 0;
		while (place < from->count && (taken[place] || strcmp(from->at[place]->text, to->at[i]->text) != 0))
			place++;
		if (place == from->count)
			return false;
		taken[order[i] = place] = true;
	}
	return from->count == to->count;
}

/* Axes of size 1 are left out, and those that stay neighbours are merged, so that the runs moved are long. */
static const ck_tensor *permute(hf_job *job, const ck_tensor *in, const axes *from, const size_t *order)
{
	size_t starts[MAX_AXES], ends[MAX_AXES], moved[MAX_AXES], count = 0;
	for (size_t i = 0; i < from->count; i++) {
		if (from->at[order[i]]->size == 1)
			continue;
		if (!count || ends[count - 1] > order[i] || size_between(from, ends[count - 1], order[i]) != 1)
			starts[count++] = order[i];
		ends[count - 1] = order[i] + 1;
	}
	uint64_t shape[MAX_AXES];
	for (size_t run = 0; run < count; run++) {
		moved[run] = 0;
		for (size_t other = 0; other < count; other++)
			moved[run] += starts[other] < starts[run];
		shape[moved[run]] = size_between(from, starts[run], ends[run]);
	}
	return count < 2 ? in
	                 : hf_checked(job, ck_op_permute(job->model, reshape(job, in, count, shape), moved, job->err));
}

static const ck_tensor *take_part(parts *found, const axes *wanted)
{
	size_t order[MAX_AXES];
	for (struct part *part = found->at; part < found->at + found->count && !found->job->failed; part++) {
		const ck_tensor *tensor = part->tensor;
		if (!tensor || !match(&part->axes, wanted, order))
			continue;
		part->tensor = NULL;
		return permute(found->job, tensor, &part->axes, order);
	}
	hf_fault(found->job, "the two sides of the line do not have the same axes");
	return NULL;
}

const ck_tensor *hf_concat(hf_job *job, const ck_tensor **tensors, size_t count, size_t axis)
{
	bool mixed = false;
	for (size_t i = 0; i < count && !job->failed; i++)
		mixed |= ck_tensor_dtype(tensors[i]) != ck_tensor_dtype(tensors[0]);
	for (size_t i = 0; mixed && i < count; i++)
		tensors[i] = hf_to_f32(job, tensors[i]);
	return job->failed ? NULL : hf_checked(job, ck_op_concat(job->model, tensors, count, axis, job->err));
}

static const ck_tensor *assemble(parts *found, axes list)
{
	hf_job *job = found->job;
	const hf_axis *sum = next_sum(job, &list);
	if (!sum)
		return take_part(found, &list);
	const ck_tensor *terms[MAX_PARTS + 1]; /* each uses up a part, so one more fails */
	size_t count = 0;
	for (const hf_axis *term = sum->first; term && !job->failed; term = term->next) {
		list.at[list.plain] = term;
		if (term->size)
			terms[count++] = around_axis(job, assemble(found, list), &list, list.plain);
	}
	return hf_concat(job, terms, count, 1);
}

static bool same_rows(const hf_side *sides, size_t count, const hf_side *first)
{
	for (size_t i = 0; i < count; i++)
		if (!sides[i].rank || sides[i].dimensions[sides[i].rank - 1]->kind != ARCH_AXIS ||
		    strcmp(sides[i].dimensions[sides[i].rank - 1]->text, first->dimensions[first->rank - 1]->text) != 0)
			return false;
	return true;
}

static bool same_layout(const hf_side *a, const hf_side *b)
{
	for (size_t i = 0; a->rank == b->rank && i < a->rank; i++)
		if (strcmp(a->dimensions[i]->text, b->dimensions[i]->text) != 0)
			return false;
	return a->rank == b->rank;
}

bool hf_only_renames(const hf_rule *rule)
{
	return rule->source_count == 1 && rule->target_count == 1 && !rule->sources->name_end &&
	       same_layout(rule->sources, rule->targets);
}

void hf_rearrange(hf_job *job, const hf_side *from, size_t from_count, const ck_tensor *const *in, const hf_side *to,
                  size_t to_count, const ck_tensor **out)
{
	if (from_count == 1 && to_count == 1 && same_layout(from, to)) {
		*out = job->failed ? NULL : *in;
		return;
	}
	/* A block type's rows can only move whole. */
	bool rows_stay = same_rows(from, from_count, from) && same_rows(to, to_count, from);
	parts found = { .job = job };
	for (size_t i = 0; i < from_count && !job->failed; i++) {
		bool decode = !rows_stay && ck_dtype_kind_of(ck_tensor_dtype(in[i])) == CK_KIND_BLOCK;
		if (size_between((axes[]){ axes_of(&from[i]) }, 0, from[i].rank))
			cut(&found, decode ? hf_to_f32(job, in[i]) : in[i], axes_of(&from[i]));
	}
	hf_spend(job, found.count * 64);
	for (size_t i = 0; i < to_count; i++) {
		bool empty = !size_between((axes[]){ axes_of(&to[i]) }, 0, to[i].rank);
		out[i] = job->failed || empty
		                 ? NULL
		                 : reshape(job, assemble(&found, axes_of(&to[i])), to[i].rank, to[i].shape);
	}
	for (size_t i = 0; i < found.count; i++)
		if (found.at[i].tensor)
			hf_fault(job, "the two sides of the line do not have the same axes");
}
