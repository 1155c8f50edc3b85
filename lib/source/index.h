/* What folder.c needs of shard indexes, beyond what source.h declares. */
#ifndef CK_SOURCE_INDEX_H
#define CK_SOURCE_INDEX_H

#include "source/source.h"

/* Whether `path`, which has a slash, is a sound index, and not one of its shards exists. */
bool ck_index_is_orphan(const char *path);

#endif
