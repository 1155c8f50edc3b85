/* The directory of a zip archive. */
#include "codec/zip.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "blob/scanner.h"
#include "codec/zip_layout.h"

enum { MAX_COMMENT_BYTES = 65535, MAX_DIRECTORY_BYTES = 1 << 29 };

typedef struct directory {
	uint64_t offset, size, count;
	bool on_other_disks;
} directory;

bool ck_zip_recognises(const uint8_t *head, size_t size)
{
	return size >= 4 && (ck_load32(head) == ZIP_LOCAL_MAGIC || ck_load32(head) == ZIP_END_MAGIC);
}

static int damaged(ck_error *err, const char *what)
{
	return ck_fail(err, "the zip directory is damaged: %s", what);
}

static int fail_joined(uint64_t extra, ck_error *err)
{
	return ck_fail(
		err,
		"has %" PRIu64
		" bytes that its zip directory does not cover: it is damaged, or is several saves in one file (for a .distcp, give its folder)",
		extra);
}

/* The size in a local header's zip64 field, or 0. */
static uint64_t local_zip64_size(const uint8_t *extra, size_t size)
{
	return size >= 20 && ck_load16(extra) == ZIP_EXTRA_ZIP64 ? ck_load64(extra + 12) : 0;
}

/* Follows the local headers, as far as they give sizes, to tell how much is missing. */
static int explain_missing_end(ck_scanner *in, ck_error *err)
{
	uint64_t missing = 0;
	const uint8_t *at;
	for (in->offset = 0; !missing && (at = ck_scan(in, ZIP_LOCAL_BYTES, err));) {
		if (ck_load32(at) != ZIP_LOCAL_MAGIC || ck_load16(at + 6) & ZIP_FLAG_DESCRIPTOR)
			break;
		uint64_t size = ck_load32(at + 18);
		size_t name_size = ck_load16(at + 26), extra_size = ck_load16(at + 28);
		if (!(at = ck_scan(in, name_size + extra_size, err)))
			break;
		if (size == UINT32_MAX)
			size = local_zip64_size(at + name_size, extra_size);
		missing = size - ck_min(size, ck_scan_left(in));
		in->offset += size - missing;
	}
	if (missing)
		return ck_fail(err,
		               "truncated: the zip archive ends after %" PRIu64 " bytes, and at least %" PRIu64
		               " more are missing",
		               in->blob->size, missing);
	return ck_fail(err, "truncated: the zip archive ends after %" PRIu64 " bytes, without its central directory",
	               in->blob->size);
}

/* Searches the last `span` bytes. 1 if the record was found, and `in` is then at it. */
static int find_end(ck_scanner *in, uint64_t span, ck_error *err)
{
	uint64_t size = ck_min(in->blob->size, span), start = in->blob->size - size;
	if (size < ZIP_END_BYTES)
		return 0;
	in->offset = start;
	const uint8_t *tail = ck_scan(in, size, err);
	if (!tail)
		return -1;
	for (size_t i = size - ZIP_END_BYTES + 1; i-- > 0;) {
		if (ck_load32(tail + i) == ZIP_END_MAGIC && ck_load16(tail + i + 20) <= size - i - ZIP_END_BYTES) {
			in->offset = start + i;
			return 1;
		}
	}
	return 0;
}

/* Checks that the directory ends where the next record starts. If another archive came before this one, offsets would
 * lead into it, and with members of the same sizes nothing else would show that. */
static int check_adjacent(uint64_t offset, uint64_t size, uint64_t next, ck_error *err)
{
	if (!ck_fits(offset, size, next))
		return damaged(err, "it lies outside the file (are bytes missing from the middle?)");
	return offset + size < next ? fail_joined(next - offset - size, err) : 0;
}

/* If a zip64 locator comes before the end record, the record that it points to has the last word, and `end` moves. */
static int read_end64(ck_scanner *in, uint64_t *end, directory *dir, ck_error *err)
{
	if (*end < ZIP_LOCATOR_BYTES)
		return 0;
	in->offset = *end - ZIP_LOCATOR_BYTES;
	const uint8_t *at = ck_scan(in, ZIP_LOCATOR_BYTES, err);
	if (!at)
		return -1;
	if (ck_load32(at) != ZIP_LOCATOR_MAGIC)
		return 0;
	in->offset = ck_load64(at + 8);
	if (check_adjacent(in->offset, ZIP_END64_BYTES, *end - ZIP_LOCATOR_BYTES, err) < 0)
		return -1;
	*end = in->offset;
	if (!(at = ck_scan(in, ZIP_END64_BYTES, err)))
		return -1;
	if (ck_load32(at) != ZIP_END64_MAGIC)
		return damaged(err, "its zip64 record is not where it should be");
	*dir = (directory){ ck_load64(at + 48), ck_load64(at + 40), ck_load64(at + 32), ck_load32(at + 16) != 0 };
	return 0;
}

/* Padding may follow the archive, but not the start of another. */
static int check_tail(ck_scanner *in, ck_error *err)
{
	uint64_t left = ck_scan_left(in), magic = 0;
	if (left >= 4 && ck_scan_uint(in, 4, &magic, err) < 0)
		return -1;
	return magic == ZIP_LOCAL_MAGIC ? fail_joined(left, err) : 0;
}

static int locate_directory(ck_scanner *in, directory *dir, ck_error *err)
{
	int found = find_end(in, ZIP_END64_BYTES + ZIP_LOCATOR_BYTES + ZIP_END_BYTES, err);
	if (found == 0)
		found = find_end(in, ZIP_END_BYTES + MAX_COMMENT_BYTES, err);
	if (found <= 0)
		return found < 0 ? -1 : explain_missing_end(in, err);
	uint64_t end = in->offset;
	const uint8_t *at = ck_scan(in, ZIP_END_BYTES, err);
	if (!at)
		return -1;
	*dir = (directory){ ck_load32(at + 16), ck_load32(at + 12), ck_load16(at + 10), ck_load16(at + 4) != 0 };
	in->offset += ck_load16(at + 20);
	if (check_tail(in, err) < 0 || read_end64(in, &end, dir, err) < 0)
		return -1;
	if (dir->on_other_disks)
		return ck_fail(err, "this is one part of a split zip archive: join the parts first");
	if (check_adjacent(dir->offset, dir->size, end, err) < 0)
		return -1;
	if (dir->size > MAX_DIRECTORY_BYTES)
		return ck_fail(err, "the zip directory has %" PRIu64 " bytes, over the limit of %d", dir->size,
		               MAX_DIRECTORY_BYTES);
	return 0;
}

static bool widen_to_zip64(ck_zip_member *member, ck_cursor extra)
{
	while (extra.left >= 4) {
		uint64_t id = ck_take_uint(&extra, 2), size = ck_take_uint(&extra, 2);
		const uint8_t *data = ck_take(&extra, size);
		if (!data)
			break; /* some writers pad with bytes that are no field */
		if (id != ZIP_EXTRA_ZIP64)
			continue;
		ck_cursor field = ck_cursor_over(data, size);
		uint64_t *values[] = { &member->size, &member->packed_size, &member->header_offset };
		for (size_t i = 0; i < CK_COUNT(values); i++)
			if (*values[i] == UINT32_MAX)
				*values[i] = ck_take_uint(&field, 8);
		return !field.overrun;
	}
	return true;
}

static int read_entry(ck_zip *zip, ck_scanner *in, ck_zip_member *member, ck_error *err)
{
	const uint8_t *at = ck_scan(in, ZIP_ENTRY_BYTES, err);
	if (!at || ck_load32(at) != ZIP_ENTRY_MAGIC)
		return damaged(err, "an entry has the wrong signature");
	*member = (ck_zip_member){
		.flags = ck_load16(at + 8),
		.method = ck_load16(at + 10),
		.crc = ck_load32(at + 16),
		.packed_size = ck_load32(at + 20),
		.size = ck_load32(at + 24),
		.name_size = ck_load16(at + 28),
		.header_offset = ck_load32(at + 42),
	};
	size_t extra_size = ck_load16(at + 30), comment_size = ck_load16(at + 32);
	if (!(at = ck_scan(in, member->name_size + extra_size + comment_size, err)))
		return damaged(err, "an entry runs past the end of the file");
	if (!widen_to_zip64(member, ck_cursor_over(at + member->name_size, extra_size)))
		return damaged(err, "an entry's zip64 field is too short");
	member->name = ck_copy(&zip->arena, at, member->name_size, err);
	return member->name ? 0 : -1;
}

static int index_members(ck_zip *zip, ck_error *err)
{
	if (ck_map_reserve(&zip->names, zip->count, err) < 0)
		return -1;
	for (size_t i = 0, first; i < zip->count; i++) {
		ck_zip_member *member = &zip->members[i], *later = &zip->members[ck_min(i + 8, zip->count - 1)];
		ck_map_prefetch(&zip->names, later->name, later->name_size);
		int added = ck_map_add(&zip->names, member->name, member->name_size, i, err);
		if (added < 0)
			return -1;
		if (added == 0 && ck_map_get(&zip->names, member->name, member->name_size, &first))
			member->repeated = zip->members[first].repeated = true;
	}
	return 0;
}

static int read_directory(ck_zip *zip, ck_scanner *in, ck_error *err)
{
	directory dir = { 0 };
	if (locate_directory(in, &dir, err) < 0)
		return -1;
	zip->members = ck_alloc(&zip->arena, dir.size / ZIP_ENTRY_BYTES + 1, sizeof *zip->members, err);
	if (!zip->members)
		return -1;
	for (in->offset = dir.offset; in->offset < dir.offset + dir.size;)
		if (read_entry(zip, in, &zip->members[zip->count++], err) < 0)
			return -1;
	/* Writers without zip64 let the count wrap or stick at its largest value. */
	if (zip->count != dir.count && (zip->count <= UINT16_MAX || dir.count > UINT16_MAX))
		return damaged(err, "it does not have the stated number of entries");
	return index_members(zip, err);
}

int ck_zip_open(ck_zip *zip, ck_blob *file, ck_error *err)
{
	*zip = (ck_zip){ .file = file };
	ck_scanner in = { .blob = file };
	int status = read_directory(zip, &in, err);
	ck_scanner_free(&in);
	if (status < 0)
		ck_zip_close(zip);
	return status;
}

void ck_zip_close(ck_zip *zip)
{
	ck_map_free(&zip->names);
	ck_arena_free(&zip->arena);
	*zip = (ck_zip){ 0 };
}

const ck_zip_member *ck_zip_find(const ck_zip *zip, const char *name)
{
	size_t index;
	return ck_map_get(&zip->names, name, strlen(name), &index) ? &zip->members[index] : NULL;
}
