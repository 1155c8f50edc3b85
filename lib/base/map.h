/* A hash map from byte strings to numbers. It borrows its keys. A zeroed map is empty. */
#ifndef CK_BASE_MAP_H
#define CK_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>

#include "ck/error.h"

typedef struct ck_map {
	struct ck_map_slot *slots;
	size_t count, capacity;
} ck_map;

/* `value` may be NULL. */
bool ck_map_get(const ck_map *map, const void *key, size_t size, size_t *value);
/* 1 if the key was added; 0 if it was there, and keeps its value; -1 on failure. */
int ck_map_add(ck_map *map, const void *key, size_t size, size_t value, ck_error *err) CK_MUST_USE;
/* Starts fetching the place of a key that will soon be added, as a large map is not in the cache. */
void ck_map_prefetch(const ck_map *map, const void *key, size_t size);
/* Makes room for `count` keys in all. */
int ck_map_reserve(ck_map *map, size_t count, ck_error *err) CK_MUST_USE;
void ck_map_free(ck_map *map);

#endif
