#include "tensor/manifest.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "tensor/group.h"

static void free_manifest(void *context)
{
	ck_manifest *manifest = context;
	ck_meta_free(&manifest->meta);
	ck_map_free(&manifest->names);
	free(manifest->tensors);
}

ck_manifest *ck_manifest_new(ck_arena *arena, ck_error *err)
{
	ck_manifest *manifest = ck_alloc(arena, 1, sizeof *manifest, err);
	if (!manifest || ck_arena_defer(arena, free_manifest, manifest, err) < 0)
		return NULL;
	manifest->arena = manifest->meta.arena = arena;
	return manifest;
}

int ck_manifest_append(ck_manifest *manifest, ck_tensor *tensor, ck_error *err)
{
	if (manifest->count == CK_MAX_TENSORS)
		return ck_fail(err, "has too many tensors: the limit is %d", CK_MAX_TENSORS);
	if (manifest->count == manifest->capacity) {
		size_t capacity = ck_max(2 * manifest->capacity, 16);
		ck_tensor **tensors = realloc(manifest->tensors, capacity * sizeof *tensors);
		if (!tensors)
			return ck_fail_memory(err);
		manifest->tensors = tensors;
		manifest->capacity = capacity;
	}
	manifest->tensors[manifest->count++] = tensor;
	manifest->indexed = false;
	return 0;
}

static int fail_repeated(const ck_tensor *first, const ck_tensor *second, ck_error *err)
{
	if (first->origin && second->origin && strcmp(first->origin, second->origin) != 0)
		return ck_fail(err, "tensor '%s' is in both %s and %s", first->name, first->origin, second->origin);
	return ck_fail(err, "the tensor name '%s' occurs twice", first->name);
}

int ck_manifest_index(ck_manifest *manifest, ck_error *err)
{
	if (manifest->indexed)
		return 0;
	ck_map_free(&manifest->names);
	if (ck_map_reserve(&manifest->names, manifest->count, err) < 0)
		return -1;
	uint64_t total = 0;
	for (size_t i = 0; i < manifest->count; i++) {
		const ck_tensor *tensor = manifest->tensors[i];
		const char *later = manifest->tensors[ck_min(i + 8, manifest->count - 1)]->name;
		ck_map_prefetch(&manifest->names, later, strlen(later));
		int added = ck_map_add(&manifest->names, tensor->name, strlen(tensor->name), i, err);
		if (added <= 0)
			return added < 0 ? -1 : fail_repeated(ck_manifest_find(manifest, tensor->name), tensor, err);
		total += tensor->bytes;
		if (total > CK_MAX_BYTES)
			return ck_fail(err, "the tensors are too large: their total size overflows");
	}
	manifest->indexed = true;
	return 0;
}

ck_tensor *ck_manifest_find(const ck_manifest *manifest, const char *name)
{
	size_t index = 0;
	return ck_map_get(&manifest->names, name, strlen(name), &index) ? manifest->tensors[index] : NULL;
}

int ck_manifest_places(const ck_manifest *manifest, ck_map *places, ck_error *err)
{
	bool linked = false; /* most models have no group, and so nothing to look up */
	for (size_t i = 0; i < manifest->count && !linked; i++)
		linked = manifest->tensors[i]->group;
	if (linked && ck_map_reserve(places, manifest->count, err) < 0)
		return -1;
	for (size_t i = 0; linked && i < manifest->count; i++)
		if (ck_map_add(places, &manifest->tensors[i]->identity, sizeof(ck_tensor *), i, err) < 0)
			return -1;
	return 0;
}

size_t ck_place_of(const ck_map *places, const ck_tensor *tensor)
{
	size_t place = CK_NO_PLACE;
	if (tensor)
		ck_map_get(places, &tensor->identity, sizeof(ck_tensor *), &place);
	return place;
}

/* Union-find, where CK_NO_PLACE marks a root. */
static size_t find_root(size_t *parents, size_t place)
{
	size_t root = place;
	while (parents[root] != CK_NO_PLACE)
		root = parents[root];
	for (size_t next; place != root; place = next) {
		next = parents[place];
		parents[place] = root;
	}
	return root;
}

/* The scale is the first member, and is joined last, so it becomes the root. */
static void join_group(size_t *parents, const ck_map *places, size_t codes, const ck_group *group)
{
	for (size_t i = group->member_count; i--;) {
		size_t member = ck_place_of(places, group->members[i].tensor), root = find_root(parents, codes);
		if (member != CK_NO_PLACE && find_root(parents, member) != root)
			parents[root] = find_root(parents, member);
	}
}

size_t *ck_manifest_scale_places(const ck_manifest *manifest, ck_error *err)
{
	size_t *parents = ck_alloc(manifest->arena, manifest->count, sizeof *parents, err);
	ck_map places = { 0 };
	if (parents && ck_manifest_places(manifest, &places, err) < 0)
		parents = NULL;
	for (size_t i = 0; parents && i < manifest->count; i++)
		parents[i] = CK_NO_PLACE;
	for (size_t i = 0; parents && i < manifest->count; i++)
		if (manifest->tensors[i]->group)
			join_group(parents, &places, i, manifest->tensors[i]->group);
	for (size_t i = 0; parents && i < manifest->count; i++)
		find_root(parents, i);
	ck_map_free(&places);
	return parents;
}
