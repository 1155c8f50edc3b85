#include "codec/zip_writer.h"

#include "base/bytes.h"
#include "base/crc.h"
#include "codec/zip_layout.h"

enum {
	ALIGNMENT = 64,
	PLAIN_VERSION = 20,
	ZIP64_VERSION = 45,
	MADE_ON_UNIX = 3 << 8,
	REGULAR_FILE = 0100644,
	FIRST_DAY = 1 << 5 | 1, /* 1 January 1980 */
	EXTRA_PADDING = 0x4246, /* the id that PyTorch pads with */
	EXTRA_HEADER_BYTES = 4,
	ENTRY_CRC_AT = 16,
};

static bool is_large(uint64_t value)
{
	return value >= UINT32_MAX;
}

static void put_clamped(ck_buffer *out, uint64_t value, size_t width)
{
	ck_put_uint(out, ck_min(value, UINT64_MAX >> (64 - 8 * width)), width);
}

/* The fields that a local header and a directory entry share, with a CRC of 0. */
static void put_common(ck_buffer *out, bool zip64, uint64_t size, size_t name_size, size_t extra_size)
{
	ck_put_uint(out, zip64 ? ZIP64_VERSION : PLAIN_VERSION, 2);
	ck_put_uint(out, ZIP_FLAG_DESCRIPTOR | ZIP_FLAG_UTF8, 2);
	ck_put_uint(out, ZIP_STORED, 2);
	ck_put_uint(out, 0, 2);
	ck_put_uint(out, FIRST_DAY, 2);
	ck_put_uint(out, 0, 4);
	put_clamped(out, size, 4);
	put_clamped(out, size, 4);
	ck_put_uint(out, name_size, 2);
	ck_put_uint(out, extra_size, 2);
}

static void put_extra_header(ck_buffer *out, unsigned id, size_t size)
{
	ck_put_uint(out, id, 2);
	ck_put_uint(out, size, 2);
}

static void put_entry(ck_buffer *out, const char *name, uint64_t size, uint64_t offset)
{
	size_t wide_bytes = (is_large(size) ? 16U : 0U) + (is_large(offset) ? 8U : 0U);
	ck_put_uint(out, ZIP_ENTRY_MAGIC, 4);
	ck_put_uint(out, MADE_ON_UNIX | ZIP64_VERSION, 2);
	put_common(out, wide_bytes > 0, size, strlen(name), wide_bytes ? EXTRA_HEADER_BYTES + wide_bytes : 0);
	ck_put_uint(out, 0, 8); /* comment size, disk, internal attributes, DOS attributes */
	ck_put_uint(out, REGULAR_FILE, 2);
	put_clamped(out, offset, 4);
	ck_put_text(out, name);
	if (wide_bytes)
		put_extra_header(out, ZIP_EXTRA_ZIP64, wide_bytes);
	if (is_large(size))
		ck_put(out, (uint64_t[]){ size, size }, 16);
	if (is_large(offset))
		ck_put_uint(out, offset, 8);
}

/* The sizes are left to the descriptor; an empty zip64 field says that they take 8 bytes there. */
static void put_local_header(ck_buffer *out, const char *name, uint64_t size, uint64_t offset)
{
	size_t extra_size = (is_large(size) ? EXTRA_HEADER_BYTES + 16U : 0U) + EXTRA_HEADER_BYTES;
	size_t padding = ck_padding(offset + ZIP_LOCAL_BYTES + strlen(name) + extra_size, ALIGNMENT);
	ck_put_uint(out, ZIP_LOCAL_MAGIC, 4);
	put_common(out, is_large(size) || is_large(offset), is_large(size) ? size : 0, strlen(name),
	           extra_size + padding);
	ck_put_text(out, name);
	if (is_large(size)) {
		put_extra_header(out, ZIP_EXTRA_ZIP64, 16);
		ck_put_zeros(out, 16);
	}
	put_extra_header(out, EXTRA_PADDING, padding);
	ck_put_zeros(out, padding);
}

static int write_record(ck_zip_writer *zip, ck_error *err)
{
	int status = ck_sink_write_buffer(zip->sink, &zip->record, err);
	zip->record.size = 0;
	return status;
}

int ck_zip_begin_member(ck_zip_writer *zip, const char *name, uint64_t size, ck_error *err)
{
	uint64_t offset = ck_sink_offset(zip->sink);
	zip->count++;
	zip->entry = zip->directory.size;
	zip->size = size;
	put_entry(&zip->directory, name, size, offset);
	put_local_header(&zip->record, name, size, offset);
	return ck_buffer_check(&zip->directory, err) < 0 ? -1 : write_record(zip, err);
}

int ck_zip_end_member(ck_zip_writer *zip, uint32_t crc, ck_error *err)
{
	size_t width = is_large(zip->size) ? 8 : 4;
	ck_store(zip->directory.data + zip->entry + ENTRY_CRC_AT, crc, 4);
	ck_put_uint(&zip->record, ZIP_DESCRIPTOR_MAGIC, 4);
	ck_put_uint(&zip->record, crc, 4);
	ck_put_uint(&zip->record, zip->size, width);
	ck_put_uint(&zip->record, zip->size, width);
	return write_record(zip, err);
}

int ck_zip_add_member(ck_zip_writer *zip, const char *name, const void *data, size_t size, ck_error *err)
{
	if (ck_zip_begin_member(zip, name, size, err) < 0 || ck_sink_write(zip->sink, data, size, err) < 0)
		return -1;
	return ck_zip_end_member(zip, ck_crc(CK_CRC32, 0, data, size), err);
}

static void put_end64(ck_buffer *out, uint64_t count, uint64_t size, uint64_t offset)
{
	ck_put_uint(out, ZIP_END64_MAGIC, 4);
	ck_put_uint(out, ZIP_END64_BYTES - 12, 8);
	ck_put_uint(out, MADE_ON_UNIX | ZIP64_VERSION, 2);
	ck_put_uint(out, ZIP64_VERSION, 2);
	ck_put(out, (uint64_t[]){ 0, count, count, size, offset }, 40);
	ck_put_uint(out, ZIP_LOCATOR_MAGIC, 4);
	ck_put_uint(out, 0, 4);
	ck_put_uint(out, offset + size, 8);
	ck_put_uint(out, 1, 4); /* disks */
}

int ck_zip_write_directory(ck_zip_writer *zip, ck_error *err)
{
	ck_buffer *out = &zip->directory;
	uint64_t offset = ck_sink_offset(zip->sink), size = out->size;
	if (zip->count >= UINT16_MAX || is_large(offset + size))
		put_end64(out, zip->count, size, offset);
	ck_put_uint(out, ZIP_END_MAGIC, 4);
	ck_put_uint(out, 0, 4); /* disks */
	put_clamped(out, zip->count, 2);
	put_clamped(out, zip->count, 2);
	put_clamped(out, size, 4);
	put_clamped(out, offset, 4);
	ck_put_uint(out, 0, 2); /* comment size */
	return ck_sink_write_buffer(zip->sink, out, err);
}

void ck_zip_writer_free(ck_zip_writer *zip)
{
	ck_buffer_free(&zip->directory);
	ck_buffer_free(&zip->record);
}
