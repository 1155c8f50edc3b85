#include <stdlib.h>

#include "rule.h"

/* Each entry of a list must match something too: one that does not is usually a typo. */
static int check_matches(const pattern *from, const ck_model *model, ck_error *err)
{
	for (size_t part = 0; part < from->count; part++) {
		const pattern alone = { .parts = &from->parts[part], .count = 1 };
		pattern_match match;
		size_t i = 0;
		while (i < ck_model_count(model) &&
		       !pattern_find(&alone, ck_tensor_name(ck_model_tensor(model, i)), &match))
			i++;
		if (i == ck_model_count(model))
			return ck_fail(err, "no tensor name matches '%s'", alone.parts->glob);
	}
	return 0;
}

static int add_each(const rule *step, ck_model *model, const ck_tensor *const *old, size_t count, ck_error *err)
{
	int status = 0;
	for (size_t i = 0; i < count && status == 0; i++) {
		pattern_match match;
		if (!pattern_find(&step->from, ck_tensor_name(old[i]), &match))
			status = ck_model_add(model, ck_tensor_name(old[i]), old[i], err);
		else if (step->kind == SPLIT || step->kind == UNSTACK)
			status = rule_add_pieces(step, model, old[i], &match, err);
		else
			status = rule_add_rearranged(step, model, old[i], err);
	}
	return status;
}

int rule_apply(const rule *step, ck_model *model, ck_error *err)
{
	if (check_matches(&step->from, model, err) < 0)
		return -1;
	size_t count = ck_model_count(model);
	const ck_tensor **old = calloc(count, sizeof *old);
	if (!old)
		return ck_fail_memory(err);
	for (size_t i = 0; i < count; i++)
		old[i] = ck_model_tensor(model, i);
	ck_model_keep(model, NULL);
	int status = (step->kind == CONCAT || step->kind == STACK ? rule_add_joined : add_each)(step, model, old, count,
	                                                                                        err);
	free(old);
	return status;
}
