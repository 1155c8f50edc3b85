/* Packed weights: FP8 with scales, GPTQ, AWQ, bitsandbytes and the like. Such a weight is a group of tensors: its
 * *codes*, and the *members* that decode them (scales, zero points, a column order). Loading links each group, and the
 * link survives renaming, streams and parts.
 *
 * Codes are never cast as numbers. ck_op_cast and ck_tensor_read_rows_f32 decode those that have the weight's own shape
 * (FP8, int8), and refuse the others, which are to be unpacked first. */
#ifndef CK_EXPERIMENTAL_PACKED_H
#define CK_EXPERIMENTAL_PACKED_H

#include "ck/model.h"

/* For the codes of a packed weight: "fp8", "gptq" and so on, or "unknown". NULL for any other tensor. */
CK_API const char *ck_tensor_scheme(const ck_tensor *tensor);
/* Whether ck decodes some weights of a quantization_config's `quant_method`. */
CK_API bool ck_packed_method_is_known(const char *method);
/* The name that the weight has unpacked: "X.weight" for "X.qweight". Any other tensor's is its own. */
CK_API const char *ck_tensor_plain_name(ck_model *model, const ck_tensor *tensor, ck_error *err);

/* The weight as f32, with its plain name and shape. Fails if the scheme is unknown, or a member is missing or
 * misshapen. When the bytes are computed, a scale that is not finite, or an index out of range, is an error. */
CK_API const ck_tensor *ck_op_unpack(ck_model *model, const ck_tensor *codes, ck_error *err);
/* The codes that `tensor` was unpacked from; NULL if it was not, or has been through another operation since. */
CK_API const ck_tensor *ck_tensor_codes(const ck_tensor *tensor);

typedef struct ck_unpacked {
	size_t weights, activation_scales;
	const char *first_weight, *first_activation_scale; /* their names */
} ck_unpacked;

/* Puts ck_op_unpack of each packed weight in the place of its codes. Drops its members, and the scales for a run-time's
 * activations and key-value cache. `chosen` has a flag for each tensor, or is NULL for all; `done` may be NULL. */
CK_API int ck_model_unpack(ck_model *model, const bool *chosen, ck_unpacked *done, ck_error *err) CK_MUST_USE;

/* For codes, or a tensor unpacked from them: CK_MXFP4 or CK_NVFP4 if ck_op_repack takes it, else CK_NO_DTYPE. */
CK_API ck_dtype ck_tensor_repacks_to(const ck_tensor *tensor);
/* The same codes and scales as ggml's blocks. Those run along the stored rows, so gpt-oss's experts are [E, O, I],
 * where ck_op_unpack gives [E, I, O]. NVFP4's blocks are all to be multiplied by `*factor`, which is f32 [1]; for MXFP4
 * that is set to NULL. ck_op_cast of an unpacked tensor to mxfp4 repacks by itself, where the shape allows. */
CK_API const ck_tensor *ck_op_repack(ck_model *model, const ck_tensor *tensor, const ck_tensor **factor, ck_error *err);

typedef enum ck_fp8_scales { CK_FP8_PER_TENSOR, CK_FP8_PER_ROW, CK_FP8_PER_TILE /* of 128 by 128 */ } ck_fp8_scales;

/* The other direction: f8_e4m3 codes, linked to f32 scales, which are each the greatest magnitude that they serve over
 * 448. Each matrix of a stack has its own. The caller adds both to the list. `in` is read twice. */
CK_API const ck_tensor *ck_op_scale_fp8(ck_model *model, const ck_tensor *in, ck_fp8_scales kind,
                                        const ck_tensor **scale, ck_error *err);

typedef enum ck_packed_role {
	CK_PACKED_NOT,
	CK_PACKED_CODES,
	CK_PACKED_OPAQUE, /* evidently codes, but no file states their scheme, so they cannot be unpacked */
	CK_PACKED_MEMBER, /* or an activation scale of a packed weight */
	CK_PACKED_STRAY,  /* named as a member, but no codes in the list claim it */
} ck_packed_role;

/* One for each tensor in the list; valid until the model is closed. */
CK_API const ck_packed_role *ck_model_packed_roles(ck_model *model, ck_error *err);

#endif
