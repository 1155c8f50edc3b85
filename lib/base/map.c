#include "base/map.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/bytes.h"

struct ck_map_slot {
	const void *key; /* NULL in a free slot */
	uint32_t size, hash;
	size_t value;
};

__extension__ typedef unsigned __int128 wide;

static uint64_t fold(uint64_t a, uint64_t b)
{
	wide product = (wide)a * b;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Seeded by where the library was loaded, so that a file cannot be built to collide. Nothing depends on the order. */
static uint32_t hash_of(const void *key, size_t size)
{
	const uint64_t odd = 0x9e3779b97f4a7c15, seed = fold((uintptr_t)&ck_map_free, odd);
	const char *at = key;
	uint64_t hash = seed ^ size;
	for (; size >= 8; size -= 8, at += 8)
		hash = fold(hash ^ ck_load64(at), odd) + seed;
	if (size)
		hash = fold(hash ^ ck_load(at, size), odd);
	return (uint32_t)fold(hash, odd);
}

static struct ck_map_slot *slot_for(const ck_map *map, const void *key, size_t size, uint32_t hash)
{
	for (size_t i = hash;; i++) {
		struct ck_map_slot *slot = &map->slots[i & (map->capacity - 1)];
		if (!slot->key ||
		    (slot->hash == hash && slot->size == size && (!size || !memcmp(slot->key, key, size))))
			return slot;
	}
}

int ck_map_reserve(ck_map *map, size_t count, ck_error *err)
{
	if (4 * count < 3 * map->capacity)
		return 0;
	ck_map larger = { .count = map->count, .capacity = 16 };
	while (4 * count >= 3 * larger.capacity)
		larger.capacity *= 2;
	larger.slots = ck_malloc_large(larger.capacity * sizeof *larger.slots);
	if (!larger.slots)
		return ck_fail_memory(err);
	/* Not calloc: its fresh pages would fault twice, at the probe and at the store. */
	for (size_t i = 0; i < larger.capacity; i++)
		larger.slots[i].key = NULL;
	for (size_t i = 0; i < map->capacity; i++) {
		const struct ck_map_slot *slot = &map->slots[i];
		if (slot->key)
			*slot_for(&larger, slot->key, slot->size, slot->hash) = *slot;
	}
	free(map->slots);
	*map = larger;
	return 0;
}

void ck_map_prefetch(const ck_map *map, const void *key, size_t size)
{
	if (map->capacity)
		__builtin_prefetch(&map->slots[hash_of(key, size) & (map->capacity - 1)]);
}

bool ck_map_get(const ck_map *map, const void *key, size_t size, size_t *value)
{
	if (!map->count)
		return false;
	const struct ck_map_slot *slot = slot_for(map, key, size, hash_of(key, size));
	if (slot->key && value)
		*value = slot->value;
	return slot->key != NULL;
}

int ck_map_add(ck_map *map, const void *key, size_t size, size_t value, ck_error *err)
{
	if (size > UINT32_MAX)
		return ck_fail(err, "a name of %zu bytes is too long", size);
	if (ck_map_reserve(map, map->count + 1, err) < 0)
		return -1;
	uint32_t hash = hash_of(key, size);
	struct ck_map_slot *slot = slot_for(map, key, size, hash);
	if (slot->key)
		return 0;
	*slot = (struct ck_map_slot){ key ? key : "", (uint32_t)size, hash, value };
	map->count++;
	return 1;
}

void ck_map_free(ck_map *map)
{
	free(map->slots);
	*map = (ck_map){ 0 };
}
