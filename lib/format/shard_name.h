/* The "-00002-of-00005" in the name of one file of several. */
#ifndef CK_FORMAT_SHARD_NAME_H
#define CK_FORMAT_SHARD_NAME_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

typedef struct ck_shard_name {
	const char *path;
	size_t start, digits; /* of the file's number, within `path` */
	const char *rest;     /* after the count */
	uint32_t number, count;
} ck_shard_name;

/* Looks in the last component of `path` only. */
bool ck_shard_name_parse(const char *path, ck_shard_name *name);
/* The path of the file with another number. */
const char *ck_shard_sibling(ck_arena *arena, const ck_shard_name *name, uint32_t number, ck_error *err);

#endif
