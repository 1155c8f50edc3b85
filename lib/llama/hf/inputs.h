/* The checkpoint's tensors. A name is looked up in its *plain* form, after every `respell` and `strip`, so that it does
 * not matter what wrapped or saved the model. */
#ifndef CK_HF_INPUTS_H
#define CK_HF_INPUTS_H

#include "job.h"

typedef struct hf_input {
	const ck_tensor *tensor;
	const char *name; /* plain */
	bool used;
} hf_input;

void hf_open_inputs(hf_job *job);
/* A tensor from a file beside the checkpoint. Earlier results of hf_find_input are then stale. */
void hf_add_input(hf_job *job, const ck_tensor *tensor);
/* Without `now`, `old` is a prefix to strip. */
void hf_respell(hf_job *job, const char *old, const char *now);
/* Tensors that match, or lie under a name that does, need no line. If `what` is set, a note says that they are left. */
void hf_set_aside(hf_job *job, const char *glob, const char *what);

/* `name` after every `respell` and `strip` so far. */
const char *hf_plain_name(hf_job *job, const char *name);
/* NULL if there is none. */
hf_input *hf_find_input(hf_job *job, const char *name);
/* The same, for a name in a rule: one in quotes may have gained ".weight". */
hf_input *hf_find_source(hf_job *job, const char *name, bool quoted);
/* Its place in the checkpoint. */
size_t hf_input_place(const hf_job *job, const hf_input *input);
/* `result` is what becomes of it, for --explain. */
void hf_use_input(hf_job *job, hf_input *input, const char *result);
/* The file to name in a message. */
const char *hf_origin_of(const hf_job *job, const ck_tensor *tensor);
void hf_fail_missing(hf_job *job, const char *name);
/* Fails on an unused tensor that is not set aside, and notes the parts of the model left out. */
void hf_account_for_inputs(hf_job *job);

#endif
