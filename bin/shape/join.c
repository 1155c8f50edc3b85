/* Concatenating and stacking: the matches that spell the same new name are the parts of one tensor. */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "rule.h"

typedef struct member {
	const char *whole;
	uint64_t place; /* in the list, or the number in its name */
	size_t index;   /* in the model */
	const ck_tensor *tensor;
} member;

typedef struct joining {
	const rule *step;
	ck_model *model;
	ck_arena arena;
	ck_buffer name;
	member *members;
	size_t member_count;
	member *results;          /* by index in the model; no `tensor` where a part has been taken out */
	const ck_tensor **inputs; /* room for one group */
} joining;

static int by_whole_and_place(const void *left, const void *right)
{
	const member *a = left, *b = right;
	int order = strcmp(a->whole, b->whole);
	if (order || a->place != b->place)
		return order ? order : a->place < b->place ? -1 : 1;
	return a->index < b->index ? -1 : a->index > b->index;
}

static int gather(joining *job, const ck_tensor *const *old, size_t count, ck_error *err)
{
	const pattern *from = &job->step->from;
	for (size_t i = 0; i < count; i++) {
		pattern_match match;
		if (!pattern_find(from, ck_tensor_name(old[i]), &match)) {
			job->results[i] = (member){ .whole = ck_tensor_name(old[i]), .tensor = old[i] };
			continue;
		}
		const char *whole = pattern_spell(job->step->to.parts->glob, &match, 0, &job->name);
		if (ck_buffer_check(&job->name, err) < 0 || !(whole = ck_copy(&job->arena, whole, job->name.size, err)))
			return -1;
		job->members[job->member_count++] =
			(member){ whole, from->listed ? match.part : match.number, i, old[i] };
	}
	qsort(job->members, job->member_count, sizeof *job->members, by_whole_and_place);
	return 0;
}

static int fail_lacking(joining *job, const member *group, size_t place, ck_error *err)
{
	const pattern *from = &job->step->from;
	pattern_match match;
	pattern_find(from, ck_tensor_name(group->tensor), &match);
	return ck_fail(err, "'%s' needs a tensor '%s', and there is none", group->whole,
	               pattern_spell(from->parts[from->listed ? place : 0].glob, &match, place, &job->name));
}

static int check_group(joining *job, const member *group, size_t count, ck_error *err)
{
	for (size_t i = 0; i < count; i++) {
		if (group[i].place < i)
			return ck_fail(err, "'%s' and '%s' would both be part %zu of '%s'",
			               ck_tensor_name(group[i - 1].tensor), ck_tensor_name(group[i].tensor), i - 1,
			               group->whole);
		if (group[i].place > i)
			return fail_lacking(job, group, i, err);
	}
	return count < job->step->from.count ? fail_lacking(job, group, count, err) : 0;
}

static const ck_tensor *with_axis(ck_model *model, const ck_tensor *in, size_t axis, ck_error *err)
{
	uint64_t shape[CK_MAX_RANK + 1];
	for (size_t i = 0; i <= ck_tensor_rank(in); i++)
		shape[i] = i == axis ? 1 : ck_tensor_shape(in)[i - (i > axis)];
	return ck_op_reshape(model, in, ck_tensor_rank(in) + 1, shape, err);
}

static int join_group(joining *job, const member *group, size_t count, ck_error *err)
{
	bool stacks = job->step->kind == STACK;
	size_t axis = 0, earliest = group->index;
	if (check_group(job, group, count, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		const ck_tensor *in = group[i].tensor;
		if (resolve_axis(in, job->step->axis, ck_tensor_rank(in) + stacks, &axis, err) < 0 ||
		    !(job->inputs[i] = stacks ? with_axis(job->model, in, axis, err) : in))
			return -1;
		earliest = group[i].index < earliest ? group[i].index : earliest;
	}
	job->results[earliest] =
		(member){ .whole = group->whole, .tensor = ck_op_concat(job->model, job->inputs, count, axis, err) };
	return job->results[earliest].tensor ? 0 : -1;
}

static int join_groups(joining *job, ck_error *err)
{
	size_t first_count = 0;
	bool warned = false;
	for (const member *group = job->members, *end = group + job->member_count, *next; group < end; group = next) {
		for (next = group + 1; next < end && strcmp(next->whole, group->whole) == 0;)
			next++;
		size_t count = (size_t)(next - group);
		if (join_group(job, group, count, err) < 0)
			return -1;
		/* A missing last part leaves no gap in the numbers; a count unlike the first tensor's is the only
		 * sign. */
		first_count = first_count ? first_count : count;
		if (count != first_count && !warned)
			cli_warn("'%s' has %zu parts, but '%s' has %zu", job->members->whole, first_count, group->whole,
			         count);
		warned |= count != first_count;
	}
	return 0;
}

int rule_add_joined(const rule *step, ck_model *model, const ck_tensor *const *old, size_t count, ck_error *err)
{
	joining job = { .step = step, .model = model };
	job.members = ck_alloc(&job.arena, count, sizeof *job.members, err);
	job.results = ck_alloc(&job.arena, count, sizeof *job.results, err);
	job.inputs = ck_alloc(&job.arena, count, sizeof *job.inputs, err);
	int status = job.members && job.results && job.inputs && gather(&job, old, count, err) == 0
	                     ? join_groups(&job, err)
	                     : -1;
	for (size_t i = 0; i < count && status == 0; i++)
		if (job.results[i].tensor)
			status = ck_model_add(model, job.results[i].whole, job.results[i].tensor, err);
	ck_buffer_free(&job.name);
	ck_arena_free(&job.arena);
	return status;
}
