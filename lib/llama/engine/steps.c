/* What does not fit the language is a C function, which a file runs with `call NAME`. */
#include "engine.h"
#include "llama/hf/embedders.h"

static const struct {
	const char *name;
	hf_step *run;
} steps[] = {
	{ "dense_modules", hf_load_dense_modules },
	{ "pooling", hf_carry_pooling },
	{ "target", hf_open_target },
};

hf_step *hf_find_step(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(steps); i++)
		if (strcmp(steps[i].name, name) == 0)
			return steps[i].run;
	return NULL;
}
