/* What a cast does with packed weights. Each is unpacked before types are chosen, and is then a weight like any other;
 * or else it is kept, and none of its tensors is touched. */
#ifndef CK_CAST_PACKED_H
#define CK_CAST_PACKED_H

#include "ck/experimental/packed.h"
#include "rules.h"

typedef struct packed_weights {
	bool *is_kept;   /* for each tensor of the edited model: it is part of a weight that stays packed */
	bool *rule_used; /* for each rule: it decided for a packed weight, by its stored or its plain name */
	ck_unpacked unpacked;
	const char *scheme; /* of the first that was unpacked */
	size_t opaque;      /* kept unasked, as no file says how to unpack them */
	const char *first_opaque;
} packed_weights;

/* Edits the model. `dtype` is TYPE, or KEEP. */
int unpack_weights(packed_weights *packed, ck_model *model, ck_dtype dtype, const rule_list *rules, ck_arena *arena,
                   ck_error *err) CK_MUST_USE;
/* Once nothing is left to fail. */
void report_packed(const packed_weights *packed);

#endif
