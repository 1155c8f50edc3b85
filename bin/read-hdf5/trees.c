/* The chunk indexes that are B-trees: version 1 in the default format, and version 2 for datasets in the newer one
 * that can grow along several axes. */
#include "read-hdf5.h"

enum { MAX_DEPTH = 16, HEAD_BYTES = 6, CHECKSUM_BYTES = 4 };

/* Keys and children alternate. A leaf's key describes the chunk that is its child, by its first element. */
static int walk_old_node(h5_chunks *chunks, ck_arena *arena, uint64_t address, uint64_t parent_level, ck_error *err)
{
	h5_file *file = chunks->file;
	ck_cursor in;
	if (h5_load(file, arena, address, 8, &in, err) < 0)
		return -1;
	uint64_t level = in.at[5], count = ck_load16(in.at + 6), position[CK_MAX_RANK];
	if (memcmp(in.at, "TREE\1", 5) != 0 || level > MAX_DEPTH || (parent_level && level != parent_level - 1))
		return h5_fail_damaged(err, "chunk index");
	uint64_t entry_size = 8 + 8 * (chunks->rank + 1) + file->address_size;
	if (h5_load(file, arena, address + 8 + 2 * file->address_size, count * entry_size, &in, err) < 0)
		return -1;
	while (in.left) {
		uint64_t size = ck_take_uint(&in, 4), skipped = ck_take_uint(&in, 4);
		for (size_t i = 0; i < chunks->rank; i++) {
			uint64_t first = ck_take_uint(&in, 8);
			if (first % chunks->chunk_shape[i])
				return h5_fail_damaged(err, "chunk index");
			position[i] = first / chunks->chunk_shape[i];
		}
		ck_take(&in, 8);
		uint64_t child = h5_take_address(file, &in);
		if ((level ? walk_old_node(chunks, arena, child, level, err)
		           : h5_add_chunk(chunks, position, child, size, skipped, err)) < 0)
			return -1;
	}
	return 0;
}

int h5_walk_old_tree(h5_chunks *chunks, ck_arena *arena, uint64_t address, ck_error *err)
{
	return address == UNDEFINED ? 0 : walk_old_node(chunks, arena, address, 0, err);
}

typedef struct tree {
	h5_chunks *chunks;
	ck_arena *arena;
	size_t record_size;
	/* A pointer to a child is its address, its count of records, and the count in all its subtree. */
	size_t count_size, total_size[MAX_DEPTH + 1];
} tree;

static int take_record(const tree *t, ck_cursor *in, ck_error *err)
{
	size_t entry_size = t->record_size - 8 * t->chunks->rank;
	ck_cursor entry = *in;
	uint64_t position[CK_MAX_RANK];
	ck_take(in, entry_size);
	for (size_t i = 0; i < t->chunks->rank; i++)
		position[i] = ck_take_uint(in, 8);
	return h5_take_chunk(t->chunks, &entry, entry_size, position, err);
}

static size_t pointer_size(const tree *t, size_t depth)
{
	return depth ? t->chunks->file->address_size + t->count_size + t->total_size[depth - 1] : 0;
}

static int walk_node(const tree *t, uint64_t address, size_t depth, uint64_t count, ck_error *err)
{
	h5_file *file = t->chunks->file;
	uint64_t size = HEAD_BYTES + count * t->record_size + (count + 1) * pointer_size(t, depth);
	ck_cursor in;
	if (h5_load_checked(file, t->arena, address, size, depth ? "BTIN" : "BTLF", &in, err) < 0)
		return -1;
	ck_take(&in, 2);
	for (uint64_t i = 0; i < count; i++)
		if (take_record(t, &in, err) < 0)
			return -1;
	for (uint64_t i = 0; depth && i <= count; i++) {
		uint64_t child = h5_take_address(file, &in), records = ck_take_uint(&in, t->count_size);
		ck_take(&in, t->total_size[depth - 1]);
		if (walk_node(t, child, depth - 1, records, err) < 0)
			return -1;
	}
	return 0;
}

static size_t bytes_to_hold(uint64_t number)
{
	return (size_t)(63 - __builtin_clzll(number | 1)) / 8 + 1;
}

int h5_walk_tree(h5_chunks *chunks, ck_arena *arena, uint64_t address, ck_error *err)
{
	h5_file *file = chunks->file;
	ck_cursor in;
	if (h5_load_checked(file, arena, address, 18 + file->address_size + file->length_size, "BTHD", &in, err) < 0)
		return -1;
	ck_take(&in, 2);
	uint64_t node_size = ck_take_uint(&in, 4), record_size = ck_take_uint(&in, 2), depth = ck_take_uint(&in, 2);
	ck_take(&in, 2);
	uint64_t root = h5_take_address(file, &in), count = ck_take_uint(&in, 2);
	if (depth > MAX_DEPTH || record_size <= 8 * chunks->rank || node_size < 64)
		return h5_fail_damaged(err, "chunk index");
	/* The widths of the counts follow from how many records would fit. */
	uint64_t room = node_size - HEAD_BYTES - CHECKSUM_BYTES, total = room / record_size;
	tree t = { .chunks = chunks, .arena = arena, .record_size = record_size, .count_size = bytes_to_hold(total) };
	for (size_t level = 1; level <= depth; level++) {
		uint64_t most = (room - pointer_size(&t, level)) / (record_size + pointer_size(&t, level));
		total = (most + 1) * total + most;
		t.total_size[level] = bytes_to_hold(total);
	}
	return root == UNDEFINED ? 0 : walk_node(&t, root, depth, count, err);
}
