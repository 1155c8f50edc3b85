/* The files of a model's folder. */
#ifndef CK_HF_FOLDER_H
#define CK_HF_FOLDER_H

#include <stdbool.h>

#include "base/arena.h"

/* A broken link counts, so that a half-copied cache is an error and not a folder without that file. */
bool hf_has_file(const char *folder, const char *name);
/* The path of a file that is about to be read, now listed as an input. */
const char *hf_use_file(ck_arena *arena, const char *folder, const char *name, ck_error *err);

#endif
