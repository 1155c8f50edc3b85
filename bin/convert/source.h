/* What ck-convert must know of an input, local or remote, to choose a pipeline and to name its outputs. */
#ifndef CK_CONVERT_SOURCE_H
#define CK_CONVERT_SOURCE_H

#include "base/arena.h"

typedef enum source_kind { SOURCE_HF_FOLDER, SOURCE_GGUF, SOURCE_OTHER, SOURCE_PIPE } source_kind;

typedef struct source {
	source_kind kind;
	const char *path; /* for the stages: it cannot be taken for an option, and on a hub it names a commit */
	const char *name; /* the model's, without a suffix or a type; it has no slash, and is empty for a pipe */
} source;

int examine_source(source *found, const char *path, ck_arena *arena, ck_error *err) CK_MUST_USE;

#endif
