/* A rule of ck-shape: the first byte picks the option, and the rest is its text. It is applied to a small model. */
#include <stdlib.h>

#include "shape/rule.h"

static int ignore(void *context, size_t index, uint64_t offset, const void *data, size_t size, ck_error *err)
{
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "a.0.w", "a.1.w", "a.2.w", "b.0.w", "q", "k", "v", "empty", "blocks" };
	static const uint64_t shapes[][3] = { { 2, 3, 4 }, { 2, 3, 4 }, { 2, 3, 4 }, { 6, 1, 1 }, { 4, 2, 2 },
		                              { 1, 2, 2 }, { 1, 2, 2 }, { 2, 0, 3 }, { 2, 1, 64 } };
	static const char values[256];
	if (!size || size > 256)
		return 0;
	ck_arena arena = { 0 };
	ck_error err;
	rule step;
	const char *text = ck_copy(&arena, data + 1, size - 1, &err);
	ck_model *model = ck_model_new(&err);
	if (!text || !model || ck_model_set(model, CK_SET_THREADS, 1, &err) < 0)
		abort();
	for (size_t i = 0; i < sizeof names / sizeof *names; i++)
		if (ck_model_add(model, names[i],
		                 ck_op_borrow(model, shapes[i][2] == 64 ? CK_Q8_0 : CK_F16, 3, shapes[i], values, &err),
		                 &err) < 0)
			abort();
	if (rule_parse(&step, &arena, (rule_kind)(data[0] % (STACK + 1)), text, &err) == 0 &&
	    rule_apply(&step, model, &err) == 0 && ck_model_visit(model, ignore, NULL, &err) < 0)
		abort(); /* a rule that was accepted must be readable */
	ck_model_close(model);
	ck_arena_free(&arena);
	return 0;
}
