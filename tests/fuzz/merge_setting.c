/* An argument of ck-merge --weights or --density. */
#include <stdlib.h>

#include "merge/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	merge_request request = { .method = *merge_method_at(3), .inputs = 3 };
	ck_error err;
	const char *arg = ck_copy(&request.arena, data, size, &err);
	if (!arg)
		abort();
	if (merge_setting_add(&request.density, &request.arena, arg, &err) == 0 &&
	    merge_request_check(&request, &err) == 0) {
		const merge_rule *rule = merge_setting_find(&request.density, "model.layers.0.mlp.weight");
		if (rule && !(rule->numbers[rule->count - 1] >= 0 && rule->numbers[rule->count - 1] <= 1))
			abort();
	}
	ck_arena_free(&request.arena);
	return 0;
}
