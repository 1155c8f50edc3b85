/* The checkpoint's tensors, under names that do not depend on what wrapped or saved the model. */
#ifndef CK_HF_INPUTS_H
#define CK_HF_INPUTS_H

#include "base/map.h"
#include "job.h"

typedef struct hf_inputs {
	hf_job *job;
	ck_map places;
	struct hf_input *list;
	size_t count;
	unsigned respelled; /* a bit for each old spelling that the checkpoint uses */
	size_t latest;      /* the highest place taken since it was last cleared */
} hf_inputs;

/* NULL if there is none. */
const ck_tensor *hf_find_input(const hf_inputs *inputs, const char *name);
/* Marks it used, and gives it in a dtype that llama.cpp runs. Fails unless it is there with that shape. */
const ck_tensor *hf_take_input(hf_inputs *inputs, const char *name, size_t rank, const uint64_t *shape);
/* Adds an output that is made of the inputs taken since the last. */
void hf_emit(hf_inputs *inputs, int layer, const char *name, const ck_tensor *tensor);
/* Fails on an unused tensor that is not known to be needless, and notes the parts of the model left out. */
void hf_account_for_inputs(hf_inputs *inputs);

#endif
