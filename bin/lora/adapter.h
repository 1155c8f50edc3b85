/* A PEFT adapter, as changes to the tensors of a base model. */
#ifndef CK_LORA_ADAPTER_H
#define CK_LORA_ADAPTER_H

#include "base/map.h"
#include "ck/ck.h"
#include "config.h"

/* All that an adapter does to one tensor. */
typedef struct change {
	const char *name;          /* the tensor's, in the model that was trained */
	const char *module;        /* if it has factors or a bias */
	const ck_tensor *saved;    /* replaces the base's, before anything is added */
	const ck_tensor *original; /* what `saved` was before training */
	const ck_tensor *a, *b;
	const ck_tensor *bias; /* lora_B's, for a tensor that is a bias */
	bool is_embedding;
	float scale;
	size_t target; /* the index of the base's tensor, or NO_TARGET */
} change;

#define NO_TARGET SIZE_MAX

/* A zeroed one is empty. */
typedef struct adapter {
	const char *path; /* of its tensors */
	const char *folder;
	lora_config config;
	change *changes; /* with room for one more */
	size_t count;
	ck_map names; /* to indexes in `changes` */
	ck_arena arena;
} adapter;

/* `path` is the adapter's folder, or its file of tensors. Each scale is multiplied by `strength`. */
int adapter_load(adapter *lora, ck_model *model, const char *path, double strength, ck_error *err) CK_MUST_USE;
change *adapter_find(const adapter *lora, const char *name);
void adapter_free(adapter *lora);

bool same_shape(const ck_tensor *a, const ck_tensor *b);
/* 1 or 0, or -1 on failure. Only for tensors of the adapter, which is never a pipe. */
int same_bytes(const ck_tensor *a, const ck_tensor *b, ck_error *err) CK_MUST_USE;

/* match.c: sets each change's `target`. */
int match_names(adapter *lora, const ck_model *model, ck_error *err) CK_MUST_USE;

/* tying.c: where the base's embedding is also its head and the adapter changes either, decides whether they can stay
 * one tensor. If not, adds the head to the model, as the target of a change. */
int settle_tying(adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;

/* merge.c: edits the model. Every change is applied, or it is an error. */
int adapter_merge(adapter *lora, ck_model *model, ck_error *err) CK_MUST_USE;

#endif
