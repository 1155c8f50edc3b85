/* lib/base: CRCs, the map, text and errors. */
#include <zlib.h>

#include "base/arena.h"
#include "base/bytes.h"
#include "base/crc.h"
#include "base/map.h"
#include "base/text.h"
#include "check.h"

static ck_error err;

static uint32_t crc32c_bit_by_bit(const uint8_t *data, size_t size)
{
	uint32_t state = UINT32_MAX;
	for (size_t bit = 0; bit < 8 * size; bit++)
		state = state >> 1 ^ ((state ^ data[bit / 8] >> bit % 8) & 1 ? 0x82f63b78 : 0);
	return ~state;
}

static void crcs_match_their_definitions_at_every_length(void)
{
	uint8_t data[1200];
	test_fill(&(uint64_t){ 1 }, data, sizeof data);
	EXPECT(ck_crc(CK_CRC32C, 0, "123456789", 9) == 0xe3069283);
	for (size_t size = 0; size < sizeof data - 3; size++) {
		const uint8_t *at = data + size % 3;
		size_t cut = size / 3;
		uint32_t want[] = { crc32(0, at, size), crc32c_bit_by_bit(at, size) };
		for (ck_crc_kind kind = CK_CRC32; kind <= CK_CRC32C; kind++) {
			uint32_t head = ck_crc(kind, 0, at, cut), tail = ck_crc(kind, 0, at + cut, size - cut);
			EXPECT_THAT(ck_crc(kind, head, at + cut, size - cut) == want[kind], "%zu bytes", size);
			EXPECT_THAT(ck_crc_join(kind, head, tail, size - cut) == want[kind], "%zu bytes, joined", size);
		}
	}
	EXPECT(ck_crc_join(CK_CRC32, 1, 2, (uint64_t)5 << 32) == crc32_combine64(1, 2, (int64_t)5 << 32));
}

static void map_keeps_the_first_value_of_each_key(void)
{
	static char keys[5000][8];
	ck_map map = { 0 };
	size_t value = 0;
	for (size_t i = 0; i < CK_COUNT(keys); i++)
		EXPECT(ck_map_add(&map, keys[i], sprintf(keys[i], "%zu", i), i, &err) == 1);
	EXPECT(ck_map_add(&map, "17", 2, 0, &err) == 0);
	for (size_t i = 0; i < CK_COUNT(keys); i++)
		EXPECT(ck_map_get(&map, keys[i], strlen(keys[i]), &value) && value == i);
	EXPECT(!ck_map_get(&map, "", 0, NULL) && !ck_map_get(&map, "5000", 4, NULL));
	ck_map_free(&map);
}

static void utf8_refuses_overlong_forms_and_surrogates(void)
{
	const char *bad[] = { "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\x80", "\xe2\x82" };
	for (size_t i = 0; i < CK_COUNT(bad); i++)
		EXPECT_THAT(!ck_utf8_valid(bad[i], strlen(bad[i])), "case %zu", i);
	char bytes[4];
	EXPECT(ck_utf8_encode(0x1f600, bytes) == 4 && memcmp(bytes, "😀", 4) == 0 && ck_utf8_valid("aé权😀", 10));
}

static void printable_text_cannot_move_the_cursor(void)
{
	const char text[] = "é\t\n\033[2J\xc2\x9b\xff\xe2\x80\xa8";
	ck_buffer out = { 0 };
	ck_put_printable(&out, text, sizeof text - 1);
	EXPECT(strcmp(ck_buffer_text(&out), "é\\t\\n\\x1b[2J\\u009b\\xff\\u2028") == 0);
	ck_buffer_free(&out);
}

static void numbers_in_names_sort_by_value(void)
{
	const char *sorted[] = { "e", "e.02", "e.2", "e.2.a", "e.10", "e.10.b", "e.a", "f" };
	for (size_t i = 0; i < CK_COUNT(sorted); i++)
		for (size_t j = 0; j < CK_COUNT(sorted); j++)
			EXPECT_THAT((ck_compare_naturally(sorted[i], sorted[j]) < 0) == (i < j), "%s, %s", sorted[i],
			            sorted[j]);
}

static void a_long_message_keeps_the_file_and_the_cause(void)
{
	ck_fail(&err, "the cause");
	ck_context(&err, "tensor '%05000d'", 0);
	ck_context(&err, "file");
	EXPECT(ck_starts_with(err.message, "file: tensor '0") && ck_ends_with(err.message, "0': the cause"));
	ck_arena arena = { 0 };
	EXPECT_ERROR(!ck_alloc(&arena, SIZE_MAX / 2, 4, &err), &err, "out of memory");
}

int main(void)
{
	RUN(crcs_match_their_definitions_at_every_length);
	RUN(map_keeps_the_first_value_of_each_key);
	RUN(utf8_refuses_overlong_forms_and_surrogates);
	RUN(printable_text_cannot_move_the_cursor);
	RUN(numbers_in_names_sort_by_value);
	RUN(a_long_message_keeps_the_file_and_the_cause);
	return test_status();
}
