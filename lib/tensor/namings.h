/* A *naming* is how one quantizing tool names the tensors of a packed weight: a shared stem, and an ending for each,
 * such as .qweight, .qzeros and .scales. */
#ifndef CK_TENSOR_NAMINGS_H
#define CK_TENSOR_NAMINGS_H

#include "base/buffer.h"
#include "tensor/group.h"

/* A family is the namings whose scheme is worked out from settings and dtypes by the same code. */
typedef enum ck_family {
	CK_FAMILY_FP8,
	CK_FAMILY_QWEIGHT,
	CK_FAMILY_WEIGHT_PACKED,
	CK_FAMILY_WEIGHT_SCALE,
	CK_FAMILY_BNB_4BIT,
	CK_FAMILY_BNB_INT8,
	CK_FAMILY_MLX,
	CK_FAMILY_GPT_OSS,
	CK_FAMILY_FOREIGN, /* known by name alone, so that no member is cast */
} ck_family;

typedef struct ck_naming {
	ck_family family;
	const char *codes;
	const char *plain; /* the ending once unpacked, if that differs */
	const char *tools; /* that write it, for messages; NULL if too many do */
	/* The scale's name proves that the weight is packed, and a checkpoint with one such scale has one for every FP8
	 * weight. */
	bool telling;
	const char *members[CK_ROLES];
} ck_naming;

/* Each in turn, then NULL. */
const ck_naming *ck_naming_at(size_t index);
/* Whether the name and dtype could be those of its codes. */
bool ck_naming_fits(const ck_naming *naming, const ck_tensor *codes);
/* The first by which the name of `codes` changes when they are unpacked, or NULL. */
const ck_naming *ck_naming_that_renames(const ck_tensor *codes);
/* `name` with `to` in place of its ending `from`, valid until `room` is next used. */
const char *ck_swap_ending(ck_buffer *room, const char *name, const char *from, const char *to);

/* Whether it is the scale of a telling FP8 naming. */
bool ck_is_named_as_fp8_scale(const char *name);
/* Whether it is a member of any telling naming. */
bool ck_is_named_as_member(const char *name);

/* A tensor that an inference engine needs only while a weight is packed, such as input_scale: the ending of its name,
 * and that of the plain weight's. */
typedef struct ck_activation_scale {
	const char *own, *weight;
} ck_activation_scale;
const ck_activation_scale *ck_activation_scale_at(size_t index);
/* Whether it is such a tensor for the whole model: a scale of the KV cache, or ComfyUI's mark of a scaled
 * checkpoint. */
bool ck_serves_whole_model(const ck_tensor *tensor);

#endif
