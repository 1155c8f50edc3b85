/* What the kinds of chunk index share, and the two that need no structure. */
#include <stdlib.h>

#include "read-hdf5.h"

enum { SINGLE = 1, IMPLICIT, FIXED_ARRAY, EXTENSIBLE_ARRAY, TREE };
enum { MAX_CHUNKS = 1 << 24 };

/* Neither is 0. */
static uint64_t chunks_along(uint64_t length, uint64_t chunk)
{
	return (length - 1) / chunk + 1;
}

int h5_add_chunk(h5_chunks *chunks, const uint64_t *position, uint64_t address, uint64_t size, uint64_t skipped,
                 ck_error *err)
{
	uint64_t index = 0;
	for (size_t i = 0; i < chunks->rank; i++) {
		uint64_t grid = chunks_along(chunks->shape[i], chunks->chunk_shape[i]);
		if (address == UNDEFINED || position[i] >= grid)
			return 0;
		if (chunks->plain_edges && position[i] >= chunks->shape[i] / chunks->chunk_shape[i])
			skipped = UINT32_MAX;
		index = index * grid + position[i];
	}
	if (size > UINT32_MAX)
		return ck_fail(err, "a chunk is over the limit of 4 GiB");
	if (chunks->list->size / sizeof(ck_hdf5_chunk) == MAX_CHUNKS)
		return ck_fail(err, "has more chunks than the limit of %d", MAX_CHUNKS);
	ck_hdf5_chunk chunk = { index, chunks->file->base + ck_min(address, INT64_MAX), (uint32_t)size,
		                (uint32_t)skipped };
	ck_put(chunks->list, &chunk, sizeof chunk);
	return ck_buffer_check(chunks->list, err);
}

/* The width of the size is what is left of the entry. That is all that layout versions 4 and 5 differ in. */
int h5_take_chunk(h5_chunks *chunks, ck_cursor *in, size_t size, const uint64_t *position, ck_error *err)
{
	size_t rest = size - chunks->file->address_size;
	if (chunks->filtered ? rest < 5 || rest > 12 : rest)
		return h5_fail_damaged(err, "chunk index");
	uint64_t address = h5_take_address(chunks->file, in);
	uint64_t stored = rest ? ck_take_uint(in, rest - 4) : chunks->chunk_bytes,
		 skipped = rest ? ck_take_uint(in, 4) : 0;
	if (in->overrun)
		return h5_fail_damaged(err, "chunk index");
	return h5_add_chunk(chunks, position, address, stored, skipped, err);
}

/* The axis without a limit, if there is one, is the outermost. */
void h5_array_position(const h5_chunks *chunks, uint64_t number, uint64_t *position)
{
	size_t outer = 0;
	for (size_t i = 0; i < chunks->rank; i++)
		outer = chunks->max_shape[i] == UNDEFINED ? i : outer;
	for (size_t i = chunks->rank; i--;) {
		if (i == outer)
			continue;
		uint64_t grid = chunks_along(chunks->max_shape[i], chunks->chunk_shape[i]);
		position[i] = number % grid;
		number /= grid;
	}
	position[outer] = number;
}

/* All the chunks lie end to end. */
static int walk_implicit(h5_chunks *chunks, uint64_t address, ck_error *err)
{
	uint64_t bytes = chunks->chunk_bytes, position[CK_MAX_RANK];
	for (size_t i = 0; i < chunks->rank; i++)
		if (!ck_mul(bytes, chunks_along(chunks->max_shape[i], chunks->chunk_shape[i]), &bytes))
			return h5_fail_damaged(err, "layout");
	if (!ck_fits(address, bytes, chunks->file->size) || bytes > chunks->file->budget)
		return h5_fail_damaged(err, "layout");
	chunks->file->budget -= bytes;
	for (uint64_t number = 0; number < bytes / chunks->chunk_bytes; number++) {
		h5_array_position(chunks, number, position);
		if (h5_add_chunk(chunks, position, address + number * chunks->chunk_bytes, chunks->chunk_bytes, 0,
		                 err) < 0)
			return -1;
	}
	return 0;
}

static int walk_index(h5_chunks *chunks, ck_arena *arena, ck_cursor in, ck_error *err)
{
	static const uint8_t parameter_bytes[] = { [FIXED_ARRAY] = 1, [EXTENSIBLE_ARRAY] = 5, [TREE] = 6 };
	static const uint64_t origin[CK_MAX_RANK];
	uint64_t kind = ck_take_uint(&in, 1), size = chunks->chunk_bytes, skipped = 0;
	if (kind < SINGLE || kind > TREE)
		return ck_fail(err, "unknown kind of chunk index, %d", (int)kind);
	ck_take(&in, parameter_bytes[kind]);
	if (kind == SINGLE && chunks->filtered) {
		size = h5_take_length(chunks->file, &in);
		skipped = ck_take_uint(&in, 4);
	}
	uint64_t address = h5_take_address(chunks->file, &in);
	if (in.overrun)
		return h5_fail_damaged(err, "layout");
	if (address == UNDEFINED)
		return 0;
	switch (kind) {
	case SINGLE:
		return h5_add_chunk(chunks, origin, address, size, skipped, err);
	case IMPLICIT:
		return walk_implicit(chunks, address, err);
	case FIXED_ARRAY:
		return h5_walk_fixed_array(chunks, arena, address, err);
	case EXTENSIBLE_ARRAY:
		return h5_walk_extensible_array(chunks, arena, address, err);
	default:
		return h5_walk_tree(chunks, arena, address, err);
	}
}

static int compare_chunks(const void *a, const void *b)
{
	uint64_t first = ((const ck_hdf5_chunk *)a)->index, second = ((const ck_hdf5_chunk *)b)->index;
	return (first > second) - (first < second);
}

int h5_list_chunks(h5_chunks *chunks, bool old_layout, ck_cursor layout, ck_error *err)
{
	ck_arena arena = { 0 };
	int status = old_layout ? h5_walk_old_tree(chunks, &arena, h5_take_address(chunks->file, &layout), err)
	                        : walk_index(chunks, &arena, layout, err);
	ck_arena_free(&arena);
	if (!status && chunks->list->size)
		qsort(chunks->list->data, chunks->list->size / sizeof(ck_hdf5_chunk), sizeof(ck_hdf5_chunk),
		      compare_chunks);
	return status;
}
