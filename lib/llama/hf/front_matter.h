/* The YAML at the top of a model card, as far as cards use it for names, licences and tags. */
#ifndef CK_HF_FRONT_MATTER_H
#define CK_HF_FRONT_MATTER_H

#include "base/arena.h"

/* The value of a top-level field, or the items of its list. There are none if it is absent or of another form.
 * Returns 1 if it passed over some that it cannot read. */
int hf_front_matter(ck_arena *arena, const char *card, const char *field, const char *const **items, size_t *count,
                    ck_error *err) CK_MUST_USE;

#endif
