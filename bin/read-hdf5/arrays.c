/* The chunk indexes of datasets that can grow along no axis (a fixed array) or one (an extensible array). */
#include "read-hdf5.h"

enum { HEAD_BYTES = 6, CHECKSUM_BYTES = 4 }; /* a head is a signature, a version and a kind */

typedef struct array {
	h5_chunks *chunks;
	h5_file *file;
	ck_arena *arena;
	size_t entry_size;
	uint64_t page_entries;
	size_t prefix; /* the bytes of a data or secondary block before its contents */
} array;

/* Which pages of a data block have been written: bits from `first` on, the highest of each byte first. */
typedef struct page_map {
	const uint8_t *bits;
	uint64_t first;
} page_map;

static int load_block(array *a, uint64_t address, uint64_t size, const char *signature, ck_cursor *in, ck_error *err)
{
	if (h5_load_checked(a->file, a->arena, address, a->prefix + size, signature, in, err) < 0)
		return -1;
	ck_take(in, a->prefix - strlen(signature));
	return 0;
}

static int take_entries(array *a, ck_cursor *in, uint64_t first, uint64_t count, ck_error *err)
{
	for (uint64_t number = first, position[CK_MAX_RANK]; number - first < count; number++) {
		h5_array_position(a->chunks, number, position);
		if (h5_take_chunk(a->chunks, in, a->entry_size, position, err) < 0)
			return -1;
	}
	return 0;
}

/* 0 for a block that is small enough to hold its entries itself. */
static uint64_t count_pages(const array *a, uint64_t entries)
{
	return entries > a->page_entries ? (entries - 1) / a->page_entries + 1 : 0;
}

static int walk_pages(array *a, uint64_t address, page_map map, uint64_t first, uint64_t count, ck_error *err)
{
	for (uint64_t done = 0, bit = map.first, entries; done < count; done += entries, bit++) {
		entries = ck_min(a->page_entries, count - done);
		ck_cursor in;
		if (map.bits[bit / 8] << bit % 8 & 0x80 &&
		    (h5_load_checked(a->file, a->arena, address, entries * a->entry_size, "", &in, err) < 0 ||
		     take_entries(a, &in, first + done, entries, err) < 0))
			return -1;
		address += entries * a->entry_size + CHECKSUM_BYTES;
	}
	return 0;
}

int h5_walk_fixed_array(h5_chunks *chunks, ck_arena *arena, uint64_t address, ck_error *err)
{
	h5_file *file = chunks->file;
	array a = { .chunks = chunks, .file = file, .arena = arena, .prefix = HEAD_BYTES };
	ck_cursor in;
	if (load_block(&a, address, 2 + file->length_size + file->address_size, "FAHD", &in, err) < 0)
		return -1;
	a.entry_size = ck_take_uint(&in, 1);
	uint64_t page_bits = ck_take_uint(&in, 1), count = h5_take_length(file, &in),
		 block = h5_take_address(file, &in);
	if (page_bits > 32 || count >> 48)
		return h5_fail_damaged(err, "chunk index");
	if (block == UNDEFINED)
		return 0;
	a.page_entries = (uint64_t)1 << page_bits;
	a.prefix += file->address_size;
	uint64_t map_size = (count_pages(&a, count) + 7) / 8;
	if (load_block(&a, block, map_size ? map_size : count * a.entry_size, "FADB", &in, err) < 0)
		return -1;
	if (!map_size)
		return take_entries(&a, &in, 0, count, err);
	return walk_pages(&a, block + a.prefix + map_size + CHECKSUM_BYTES, (page_map){ in.at, 0 }, 0, count, err);
}

/* `blocks` data blocks of `entries` each, whose addresses are next in `in`. */
static int walk_data_blocks(array *a, ck_cursor *in, const uint8_t *map, uint64_t first, uint64_t blocks,
                            uint64_t entries, ck_error *err)
{
	uint64_t pages = count_pages(a, entries);
	if (pages && !map)
		return h5_fail_damaged(err, "chunk index");
	for (uint64_t i = 0; i < blocks; i++, first += entries) {
		uint64_t address = h5_take_address(a->file, in);
		ck_cursor block;
		if (address == UNDEFINED)
			continue;
		if (load_block(a, address, pages ? 0 : entries * a->entry_size, "EADB", &block, err) < 0)
			return -1;
		address += a->prefix + CHECKSUM_BYTES;
		if ((pages ? walk_pages(a, address, (page_map){ map, i * pages }, first, entries, err)
		           : take_entries(a, &block, first, entries, err)) < 0)
			return -1;
	}
	return 0;
}

static int walk_secondary_block(array *a, uint64_t address, uint64_t first, uint64_t blocks, uint64_t entries,
                                ck_error *err)
{
	if (address == UNDEFINED)
		return 0;
	uint64_t map_size = blocks * ((count_pages(a, entries) + 7) / 8);
	ck_cursor in;
	if (load_block(a, address, map_size + blocks * a->file->address_size, "EASB", &in, err) < 0)
		return -1;
	return walk_data_blocks(a, &in, ck_take(&in, map_size), first, blocks, entries, err);
}

/* After a few entries of its own, the index block leads to levels of data blocks. Each level has twice the blocks, or
 * blocks twice the size, of the one before. The first levels are listed directly, the rest in secondary blocks. */
int h5_walk_extensible_array(h5_chunks *chunks, ck_arena *arena, uint64_t address, ck_error *err)
{
	h5_file *file = chunks->file;
	array a = { .chunks = chunks, .file = file, .arena = arena, .prefix = HEAD_BYTES };
	size_t statistics = 6 * file->length_size;
	ck_cursor in;
	if (load_block(&a, address, 6 + statistics + file->address_size, "EAHD", &in, err) < 0)
		return -1;
	a.entry_size = ck_take_uint(&in, 1);
	uint64_t bits = ck_take_uint(&in, 1), first = ck_take_uint(&in, 1), least_entries = ck_take_uint(&in, 1);
	uint64_t least_blocks = ck_take_uint(&in, 1), page_bits = ck_take_uint(&in, 1);
	ck_take(&in, statistics);
	address = h5_take_address(file, &in);
	if (bits < 22 || bits > 48 || page_bits > 32 || __builtin_popcountll(least_entries) != 1 ||
	    __builtin_popcountll(least_blocks) != 1)
		return h5_fail_damaged(err, "chunk index");
	if (address == UNDEFINED)
		return 0;
	uint64_t levels = 1 + bits - (uint64_t)__builtin_ctzll(least_entries);
	uint64_t direct = 2 * (uint64_t)__builtin_ctzll(least_blocks),
		 pointers = 2 * (least_blocks - 1) + levels - direct;
	a.page_entries = (uint64_t)1 << page_bits;
	a.prefix += file->address_size;
	if (load_block(&a, address, first * a.entry_size + pointers * file->address_size, "EAIB", &in, err) < 0 ||
	    take_entries(&a, &in, 0, first, err) < 0)
		return -1;
	a.prefix += (bits + 7) / 8;
	for (uint64_t level = 0; level < levels; level++) {
		uint64_t blocks = (uint64_t)1 << level / 2, entries = least_entries << (level + 1) / 2;
		if ((level < direct
		             ? walk_data_blocks(&a, &in, NULL, first, blocks, entries, err)
		             : walk_secondary_block(&a, h5_take_address(file, &in), first, blocks, entries, err)) < 0)
			return -1;
		first += blocks * entries;
	}
	return 0;
}
