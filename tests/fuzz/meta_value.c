/* An argument of ck-meta --set, applied twice: the second time the key exists, and keeps its type. */
#include <stdlib.h>
#include <string.h>

#include "ck/ck.h"
#include "meta/value.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ck_arena arena = { 0 };
	ck_error err;
	assignment what;
	const char *arg = ck_copy(&arena, data, size, &err);
	ck_model *model = ck_model_new(&err);
	if (!arg || !model)
		abort();
	ck_meta *meta = ck_model_meta(model);
	if (assignment_parse(&what, &arena, arg, &err) == 0 &&
	    assignment_apply(what, meta, what.text, strlen(what.text), &err) == 0) {
		const ck_value first = ck_meta_get(meta, what.key);
		what.type = CK_VALUE_NONE;
		if (assignment_apply(what, meta, what.text, strlen(what.text), &err) < 0)
			abort();
		const ck_value second = ck_meta_get(meta, what.key);
		if (first.type != second.type || first.size != second.size ||
		    memcmp(first.data, second.data, first.size) != 0)
			abort();
	}
	ck_model_close(model);
	ck_arena_free(&arena);
	return 0;
}
