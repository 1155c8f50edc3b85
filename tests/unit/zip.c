#include "codec/zip.h"

#include <unistd.h>
#include <zlib.h>

#include "base/bytes.h"
#include "check.h"
#include "codec/inflate.h"
#include "codec/zip_layout.h"
#include "codec/zip_writer.h"

static ck_error err;
static ck_scope scope;

/* Member i is named i % distinct, and holds its own name. */
static ck_blob *write_archive(size_t count, size_t distinct)
{
	int fd = ck_open_spool(&err);
	ck_zip_writer zip = { .sink = fd < 0 ? NULL : ck_sink_on(fd, "archive", &err) };
	REQUIRE(zip.sink, &err);
	for (size_t i = 0; i < count; i++) {
		char name[24];
		snprintf(name, sizeof name, "%zu", i % distinct);
		REQUIRE(ck_zip_add_member(&zip, name, name, strlen(name), &err) == 0, &err);
	}
	REQUIRE(ck_zip_write_directory(&zip, &err) == 0 && ck_sink_commit(zip.sink, &err) == 0, &err);
	size_t size = ck_sink_offset(zip.sink);
	void *data = ck_alloc(&scope.arena, 1, size, &err);
	REQUIRE(data && ck_read_upto(fd, 0, data, size, &err) == (ssize_t)size, &err);
	ck_sink_free(zip.sink);
	ck_zip_writer_free(&zip);
	close(fd);
	return ck_blob_memory(&scope, data, size, &err);
}

static bool holds_its_name(const ck_zip *zip, const char *name)
{
	const ck_zip_member *member = ck_zip_find(zip, name);
	ck_buffer text = { 0 };
	bool same =
		member && ck_zip_read(zip, member, 100, &text, &err) == 0 && strcmp(ck_buffer_text(&text), name) == 0;
	ck_buffer_free(&text);
	return same;
}

static void counts_around_the_zip64_threshold_read_back(void)
{
	const size_t counts[] = { 0, 2, 65534, 65535, 65537 };
	for (size_t i = 0; i < CK_COUNT(counts); i++) {
		ck_zip zip;
		REQUIRE(ck_zip_open(&zip, write_archive(counts[i], SIZE_MAX), &err) == 0, &err);
		EXPECT(zip.count == counts[i]);
		EXPECT(!zip.count || holds_its_name(&zip, zip.members[zip.count - 1].name));
		EXPECT(!ck_zip_find(&zip, "absent"));
		ck_zip_close(&zip);
	}
}

static void a_repeated_name_is_not_read(void)
{
	ck_zip zip;
	REQUIRE(ck_zip_open(&zip, write_archive(3, 2), &err) == 0, &err);
	EXPECT(holds_its_name(&zip, "1"));
	EXPECT_ERROR(!holds_its_name(&zip, "0"), &err, "more than one member");
	ck_zip_close(&zip);
}

static void a_damaged_entry_is_refused(void)
{
	ck_zip zip;
	REQUIRE(ck_zip_open(&zip, write_archive(4, 4), &err) == 0, &err);
	zip.members[0].crc = 0;
	EXPECT_ERROR(!holds_its_name(&zip, "0"), &err, "CRC");
	zip.crc_optional = true;
	EXPECT(holds_its_name(&zip, "0"));
	zip.members[1].header_offset = 0;
	EXPECT_ERROR(!holds_its_name(&zip, "1"), &err, "its header is not at");
	zip.members[2].flags |= ZIP_FLAG_ENCRYPTED;
	EXPECT_ERROR(!holds_its_name(&zip, "2"), &err, "encrypted");
	zip.members[3].size++;
	EXPECT_ERROR(!holds_its_name(&zip, "3"), &err, "two sizes");
	ck_zip_close(&zip);
}

static void inflating_takes_any_offset(void)
{
	enum { SIZE = 400000, ZLIB_HEADER = 2 };
	static uint8_t plain[SIZE], packed[2 * SIZE], got[SIZE + 1];
	uint64_t seed = 1;
	test_fill(&seed, plain, SIZE / 2);
	uLongf packed_size = sizeof packed;
	REQUIRE(compress(packed, &packed_size, plain, SIZE) == Z_OK, &err);
	ck_blob *raw = ck_blob_memory(&scope, packed + ZLIB_HEADER, packed_size - ZLIB_HEADER, &err);
	ck_blob *blob = ck_blob_inflated(&scope, raw, SIZE, &err);
	REQUIRE(blob, &err);
	for (int i = 0; i < 50; i++) {
		size_t offset = test_random(&seed) % SIZE,
		       size = i % 5 ? test_random(&seed) % (SIZE - offset) : SIZE - offset;
		EXPECT(ck_blob_read(blob, offset, size, got, NULL, &err) == 0 &&
		       memcmp(got, plain + offset, size) == 0);
	}
	ck_blob *longer = ck_blob_inflated(&scope, raw, SIZE + 1, &err);
	EXPECT_ERROR(ck_blob_read(longer, 0, SIZE + 1, got, NULL, &err) < 0, &err, "ends after 400000 of 400001");
	ck_blob *cut = ck_blob_inflated(&scope, ck_blob_slice(&scope, raw, 0, 5000, &err), SIZE, &err);
	EXPECT_ERROR(ck_blob_read(cut, 0, SIZE, got, NULL, &err) < 0, &err, "ends after");
	EXPECT_ERROR(!ck_blob_inflated(&scope, raw, 1ULL << 40, &err), &err, "cannot hold");
}

int main(void)
{
	RUN(counts_around_the_zip64_threshold_read_back);
	RUN(a_repeated_name_is_not_read);
	RUN(a_damaged_entry_is_refused);
	RUN(inflating_takes_any_offset);
	ck_scope_free(&scope);
	return test_status();
}
