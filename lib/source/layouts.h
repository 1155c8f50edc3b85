/* Folders that a framework lays out in its own way, so that no one file's name says "the weights". */
#ifndef CK_SOURCE_LAYOUTS_H
#define CK_SOURCE_LAYOUTS_H

#include <stdbool.h>

#include "base/arena.h"

/* What the names in a folder show. A zeroed one shows nothing. */
typedef struct ck_layout_signs {
	bool tensorflow_state, tensorflow_index;
	bool distributed, pickle, storages;
	bool deepspeed_root, zero3;
	size_t model_states;
} ck_layout_signs;

void ck_layout_notice(ck_layout_signs *signs, const char *name, bool is_folder);
/* Sets `entry` to the path of the file to read, or to NULL if the folder is in no such layout. Fails on one that ck
 * cannot read. `prefix` is the folder's path, with a slash at its end. */
int ck_layout_entry(ck_arena *arena, const char *prefix, const ck_layout_signs *signs, bool has_checkpoint,
                    const char **entry, ck_error *err) CK_MUST_USE;

#endif
