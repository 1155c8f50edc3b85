/* ck-cast --scales: a model's linear layers as scaled FP8, under the names that vLLM and transformers read. */
#ifndef CK_CAST_FP8_H
#define CK_CAST_FP8_H

#include "packed.h"

typedef struct fp8_request {
	bool wanted;
	ck_fp8_scales kind;
	packed_weights packed; /* of the input; for report_packed */
} fp8_request;

/* `name` is "tensor", "row" or "tile". */
int fp8_take_scales(fp8_request *request, const char *name, ck_error *err) CK_MUST_USE;
/* Edits the model. A rule decides for the tensors that it matches: f8_e4m3 scales them, and other types are left to a
 * cast with the TYPE "keep", which is to follow. */
int fp8_scale_weights(fp8_request *request, ck_model *model, const rule_list *rules, ck_arena *arena, ck_error *err)
	CK_MUST_USE;

#endif
