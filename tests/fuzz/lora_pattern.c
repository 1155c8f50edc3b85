/* The regular expressions in an adapter's alpha_pattern, given as that JSON object. */
#include "llama/lora/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ck_arena arena = { 0 };
	ck_error err;
	patterned number = { 0 };
	char *text = ck_copy(&arena, data, size, &err);
	const ck_json *object = text ? ck_json_parse(&arena, text, size, CK_JSON_PYTHON, &err) : NULL;
	if (object && patterned_read(&number, &arena, object, &err) == 0)
		patterned_value(&number, "model.layers.10.self_attn.q_proj");
	ck_arena_free(&arena);
	return 0;
}
