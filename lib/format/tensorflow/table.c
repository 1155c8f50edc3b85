/* LevelDB's sorted table: blocks of rows, an index block that lists them, and a footer that points to that. */
#include <inttypes.h>

#include "codec/expand.h"
#include "codec/protobuf.h"
#include "format/tensorflow/bundle.h"

enum { FOOTER_BYTES = 48, TRAILER_BYTES = 5, STORED = 0, SNAPPY = 1, MAX_SNAPPY_RATIO = 22 };

static bool read_footer(ck_blob *file, uint8_t footer[FOOTER_BYTES])
{
	return file->size >= FOOTER_BYTES &&
	       ck_blob_read(file, file->size - FOOTER_BYTES, FOOTER_BYTES, footer, NULL, &(ck_error){ 0 }) == 0 &&
	       ck_load64(footer + FOOTER_BYTES - 8) == 0xdb4775248b80fb57;
}

bool ck_table_has_footer(ck_blob *file)
{
	uint8_t footer[FOOTER_BYTES];
	return read_footer(file, footer);
}

static int fail_malformed(ck_error *err)
{
	return ck_fail(err, "the checkpoint's index is malformed");
}

static void *take_memory(ck_arena *arena, uint64_t size, ck_error *err)
{
	if (ck_fits(arena->total, size, CK_MAX_MANIFEST_BYTES))
		return ck_alloc(arena, size + 1, 1, err);
	ck_fail(err, "the checkpoint's index is over the limit of %d bytes", CK_MAX_MANIFEST_BYTES);
	return NULL;
}

static int expand_block(ck_arena *arena, ck_cursor *block, ck_error *err)
{
	uint64_t size = ck_pb_varint(block);
	if (block->overrun || size > block->left * MAX_SNAPPY_RATIO)
		return fail_malformed(err);
	uint8_t *plain = take_memory(arena, size, err);
	if (!plain)
		return -1;
	if (ck_expand_snappy(*block, plain, size) != (int64_t)size)
		return fail_malformed(err);
	*block = ck_cursor_over(plain, size);
	return 0;
}

/* `handle` holds the block's offset and size. */
static int read_block(ck_blob *file, ck_arena *arena, ck_cursor handle, ck_cursor *block, ck_error *err)
{
	uint64_t offset = ck_pb_varint(&handle), size = ck_pb_varint(&handle);
	if (handle.overrun || !ck_fits(offset, size, file->size - FOOTER_BYTES))
		return fail_malformed(err);
	uint8_t *bytes = take_memory(arena, size + TRAILER_BYTES, err);
	if (!bytes || ck_blob_read(file, offset, size + TRAILER_BYTES, bytes, NULL, err) < 0)
		return -1;
#ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
	if (ck_crc(CK_CRC32C, 0, bytes, size + 1) != ck_bundle_unmask(ck_load32(bytes + size + 1)))
		return ck_fail(err, "the index block at offset %" PRIu64 " is damaged: its CRC is wrong", offset);
#endif
	*block = ck_cursor_over(bytes, size);
	if (bytes[size] == SNAPPY)
		return expand_block(arena, block, err);
	return bytes[size] == STORED ? 0 : ck_fail(err, "unknown compression %d in the index", bytes[size]);
}

/* Each key shares a prefix with the one before. The block ends with a list of places to start from, and its count. */
static int read_rows(ck_blob *file, ck_arena *arena, ck_cursor handle, size_t limit, ck_buffer *rows, ck_error *err)
{
	ck_cursor block;
	if (read_block(file, arena, handle, &block, err) < 0)
		return -1;
	uint64_t tail = block.left < 4 ? 4 : 4 + 4 * (uint64_t)ck_load32(block.at + block.left - 4);
	if (tail > block.left)
		return fail_malformed(err);
	block.left -= tail;
	for (ck_table_row row = { .key = "" }; block.left && rows->size / sizeof row < limit;) {
		uint64_t shared = ck_pb_varint(&block), own = ck_pb_varint(&block), value_size = ck_pb_varint(&block);
		const uint8_t *suffix = ck_take(&block, own), *value = ck_take(&block, value_size);
		if (block.overrun || shared > row.key_size)
			return fail_malformed(err);
		char *key = take_memory(arena, shared + own, err);
		if (!key)
			return -1;
		memcpy(key, row.key, shared);
		memcpy(key + shared, suffix, own);
		row = (ck_table_row){ key, shared + own, ck_cursor_over(value, value_size) };
		ck_put(rows, &row, sizeof row);
	}
	return ck_buffer_check(rows, err);
}

int ck_table_read(ck_blob *file, ck_arena *arena, size_t limit, ck_buffer *rows, ck_error *err)
{
	uint8_t footer[FOOTER_BYTES];
	if (!read_footer(file, footer))
		return ck_fail(err, "the checkpoint's index ends without its footer (truncated?)");
	ck_cursor handles = ck_cursor_over(footer, sizeof footer);
	ck_pb_varint(&handles); /* the offset and size of a block that TensorFlow leaves empty */
	ck_pb_varint(&handles);
	ck_buffer blocks = { 0 };
	int status = read_rows(file, arena, handles, SIZE_MAX, &blocks, err);
	for (size_t i = 0; !status && i < blocks.size / sizeof(ck_table_row); i++)
		if (rows->size / sizeof(ck_table_row) < limit)
			status = read_rows(file, arena, ((ck_table_row *)blocks.data)[i].value, limit, rows, err);
	ck_buffer_free(&blocks);
	return status;
}
