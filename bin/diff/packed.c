/* Two sides that pack a weight alike are compared tensor by tensor. Otherwise it is compared as the weight that it
 * stands for, under its plain name. */
#include <string.h>

#include "base/arena.h"
#include "base/map.h"
#include "ck/experimental/packed.h"
#include "diff.h"

static int map_plain_names(ck_model *model, ck_map *names, ck_error *err)
{
	for (size_t i = 0; i < ck_model_count(model); i++) {
		const char *name = ck_tensor_plain_name(model, ck_model_tensor(model, i), err);
		if (!name || ck_map_add(names, name, strlen(name), i, err) < 0)
			return -1;
	}
	return 0;
}

static bool packed_alike(const ck_tensor *a, const ck_tensor *b)
{
	return ck_tensor_scheme(b) && strcmp(ck_tensor_scheme(a), ck_tensor_scheme(b)) == 0 &&
	       strcmp(ck_tensor_name(a), ck_tensor_name(b)) == 0 && diff_same_shape(a, b);
}

/* Codes that cannot be unpacked are compared as they are stored, if the other side has a tensor of their name. */
static int choose(ck_model *model, ck_model *other, bool *chosen, ck_error *err)
{
	ck_map names = { 0 };
	int status = 0;
	for (size_t i = 0, place; status == 0 && i < ck_model_count(model); i++) {
		const ck_tensor *codes = ck_model_tensor(model, i);
		if (!ck_tensor_scheme(codes))
			continue;
		const char *name = ck_tensor_plain_name(model, codes, err);
		if (!name || (!names.count && map_plain_names(other, &names, err) < 0))
			status = -1;
		else if (ck_map_get(&names, name, strlen(name), &place) &&
		         !packed_alike(codes, ck_model_tensor(other, place)))
			chosen[i] = !ck_model_find(other, ck_tensor_name(codes)) ||
			            ck_op_unpack(model, codes, &(ck_error){ 0 });
	}
	ck_map_free(&names);
	return status;
}

int diff_unpack(const diff_job *job, ck_error *err)
{
	ck_arena arena = { 0 };
	bool *in_a = ck_alloc(&arena, ck_model_count(job->a), sizeof *in_a, err);
	bool *in_b = ck_alloc(&arena, ck_model_count(job->b), sizeof *in_b, err);
	bool failed = !in_a || !in_b || choose(job->a, job->b, in_a, err) < 0 ||
	              choose(job->b, job->a, in_b, err) < 0 || ck_model_unpack(job->a, in_a, NULL, err) < 0 ||
	              ck_model_unpack(job->b, in_b, NULL, err) < 0;
	ck_arena_free(&arena);
	return failed ? -1 : 0;
}
