#ifndef CK_FORMAT_TENSORFLOW_STATE_H
#define CK_FORMAT_TENSORFLOW_STATE_H

#include "base/arena.h"

/* The name, without a folder, of the .index file that a `checkpoint` file calls the latest. */
const char *ck_bundle_latest_index(ck_arena *arena, const char *state_path, ck_error *err);

#endif
