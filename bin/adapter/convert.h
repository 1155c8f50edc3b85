/* From a PEFT adapter to llama.cpp's, by the lines of the base's architecture file. */
#ifndef CK_ADAPTER_CONVERT_H
#define CK_ADAPTER_CONVERT_H

#include "llama/engine/rule.h"
#include "llama/lora/adapter.h"

#define EMBEDDING "token_embd.weight"

typedef struct conversion {
	hf_job *job;
	lora_adapter *lora;
	ck_buffer rules; /* pointers to all that the file offered, in order */
	ck_map changes;  /* from plain names to indexes */
	ck_map made;     /* the weights that have been given factors */
	bool *used;      /* for each change */
	double alpha;    /* llama.cpp multiplies each product by this, over its rank */
} conversion;

/* convert.c */

/* Fills `model`, which then borrows from the job and the adapter. */
int convert_adapter(hf_job *job, lora_adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;
/* The change to a rule's source, or to one tensor of it if it is numbered. NULL if there is none. */
const lora_change *change_to(conversion *state, const hf_side *source, uint64_t number);
/* Fails, saying why an adapter GGUF cannot have the change. */
void refuse_change(conversion *state, const lora_change *update, const char *why);

/* factors.c: adds the factors of each of the rule's targets. `first` is one of the changes to its sources. */
void convert_factors(conversion *state, const hf_rule *rule, const lora_change *first);

/* ignored.c: whether llama.cpp loads factors for this weight, and then computes without them. */
bool is_ignored(const char *architecture, const char *weight);

#endif
