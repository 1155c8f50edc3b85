/* What is valid, and each expected value, is as RFC 8259 and Python's json have it. */
#include <math.h>

#include "base/bytes.h"
#include "check.h"
#include "codec/json.h"

static ck_arena arena;
static ck_error err;

static const ck_json *parse_sized(const char *text, size_t size, ck_json_dialect dialect)
{
	char *copy = ck_copy(&arena, text, size, &err);
	REQUIRE(copy, &err);
	return ck_json_parse(&arena, copy, size, dialect, &err);
}

static const ck_json *parse(const char *text)
{
	return parse_sized(text, strlen(text), CK_JSON_STRICT);
}

static void takes_json(void)
{
	static const char *const texts[] = {
		"0",
		"-0.5e+10",
		" true ",
		"null",
		"\"\"",
		"[]",
		"{}",
		"[[],{}]",
		"\r\n\t[1 , 2]\n",
		"{\"\":{\"a\":[null]},\"b\":1E2}",
	};
	for (size_t i = 0; i < CK_COUNT(texts); i++)
		EXPECT_THAT(parse(texts[i]), "%s: %s", texts[i], err.message);
}

static void refuses_what_is_not_json(void)
{
	static const char *const texts[] = {
		"",
		" ",
		"[",
		"]",
		"[1,]",
		"[,1]",
		"[1 2]",
		"[1,,2]",
		"[1:2]",
		"[\"a\":2]",
		"{\"a\"}",
		"{\"a\":}",
		"{\"a\" \"b\"}",
		"{\"a\":1,}",
		"{\"a\"::1}",
		"{\"a\":\"b\":\"c\"}",
		"{\"a\":1 \"b\":2}",
		"{1:2}",
		"{,}",
		"{}{}",
		"{},",
		"[]]",
		"[}",
		"01",
		"1.",
		".5",
		"-",
		"+1",
		"1e",
		"0x1",
		"1\"a\"",
		"tru",
		"nulll",
		"NaN",
		"[Infinity]",
		"-Infinity",
		"'a'",
		"\"a",
		"\"\\x\"",
		"\"\\u12\"",
		"\"\n\"",
		"\"\xff\"",
		"\"\xc0\x80\"",
		"\"\\ud800\"",
		"\"\\udc00\\ud800\"",
		"\"\\",
	};
	for (size_t i = 0; i < CK_COUNT(texts); i++)
		EXPECT_THAT(!parse(texts[i]), "took %s", texts[i]);
	EXPECT(!parse_sized("{}\0", 3, CK_JSON_STRICT));
	EXPECT_ERROR(!parse_sized("[1,\0 2]", 7, CK_JSON_STRICT), &err, "NUL");
}

static void says_where(void)
{
	EXPECT_ERROR(!parse("[\"\\n\",\n 1 2]"), &err, "line 2, column 4");
	EXPECT_ERROR(!parse("[\n\n  @]"), &err, "line 3, column 3");
	EXPECT_ERROR(!parse("{\"a\": [1"), &err, "truncated");
}

static void takes_pythons_numbers_on_request(void)
{
	const char *text = "[NaN, Infinity, -Infinity]";
	const ck_json *list = parse_sized(text, strlen(text), CK_JSON_PYTHON), *item = NULL;
	double value = 0;
	EXPECT(ck_json_float(item = ck_json_next(list, item), &value) && isnan(value));
	EXPECT(ck_json_float(item = ck_json_next(list, item), &value) && value == INFINITY);
	EXPECT(ck_json_float(ck_json_next(list, item), &value) && value == -INFINITY);
	EXPECT(!parse_sized("Null", 4, CK_JSON_PYTHON));
	EXPECT(!parse_sized("{NaN:1}", 7, CK_JSON_PYTHON));
}

static void looks_up(void)
{
	const ck_json *root =
		parse("{\"a\": 1, \"b\": [[1, {\"a\": 5}], false], \"a\": \"\\u0000\\t\\/\\u00e9\\uD83D\\ude00\"}");
	size_t size = 0;
	const char *text = ck_json_string(ck_json_get(root, "a"), &size);
	EXPECT(text && size == 9 && memcmp(text, "\0\t/é😀", 10) == 0);
	const ck_json *list = ck_json_get(root, "b"), *last = ck_json_next(list, ck_json_next(list, NULL));
	bool flag = true;
	EXPECT(ck_json_count(root) == 3 && ck_json_count(list) == 2 && strcmp(ck_json_key(list, NULL), "b") == 0);
	EXPECT(ck_json_bool(last, &flag) && !flag && !ck_json_next(list, last));
	EXPECT(ck_json_type_of(ck_json_get(ck_json_get(root, "c"), "d")) == CK_JSON_ABSENT);
}

static void reads_integers_exactly(void)
{
	uint64_t natural = 0;
	int64_t integer = 0;
	EXPECT(ck_json_uint(parse("18446744073709551615"), &natural) && natural == UINT64_MAX);
	EXPECT(ck_json_int(parse("-9223372036854775808"), &integer) && integer == INT64_MIN);
	EXPECT(!ck_json_uint(parse("18446744073709551616"), &natural) && !ck_json_uint(parse("-1"), &natural));
	EXPECT(!ck_json_int(parse("9223372036854775808"), &integer) && !ck_json_int(parse("1.0"), &integer));
}

static const ck_json *parse_nested(const char *opening, const char *closing, size_t depth)
{
	ck_buffer text = { 0 };
	for (size_t i = 0; i < 2 * depth + 1; i++)
		ck_put_text(&text, i < depth ? opening : i == depth ? "1" : closing);
	const ck_json *root = parse(ck_buffer_text(&text));
	ck_buffer_free(&text);
	return root;
}

static void bounds_nesting(void)
{
	EXPECT(parse_nested("{\"a\":", "}", 128));
	EXPECT_ERROR(!parse_nested("[", "]", 129), &err, "nested too deeply");
	EXPECT_ERROR(!parse_nested("[", "]", 1000000), &err, "nested too deeply");
}

static void parses_past_a_batch_of_tokens(void)
{
	ck_buffer text = { 0 };
	for (int i = 0; i < 5000; i++)
		ck_put_format(&text, "%c\"%d\":[%d,NaN]", i ? ',' : '{', i, i);
	ck_put_text(&text, "}");
	const ck_json *root = parse_sized(text.data, text.size, CK_JSON_PYTHON);
	uint64_t count = 0, number = 0;
	for (const ck_json *member = NULL; (member = ck_json_next(root, member)); count++)
		EXPECT(ck_json_uint(ck_json_next(member, NULL), &number) && number == count);
	EXPECT(count == 5000);
	ck_buffer_free(&text);
}

static void expect_text(ck_buffer *out, const char *want)
{
	EXPECT_THAT(strcmp(ck_buffer_text(out), want) == 0, "%s, not %s", ck_buffer_text(out), want);
	ck_buffer_free(out);
}

static void writes(void)
{
	static const struct {
		double value;
		bool single;
		const char *text;
	} floats[] = { { 0.1, false, "0.1" },       { 0.1, true, "0.1" },     { 0.1F, false, "0.10000000149011612" },
		       { 1e4, true, "10000.0" },    { -0.0, false, "-0.0" },  { 1e-5, true, "1e-05" },
		       { 5e-324, false, "5e-324" }, { 1e22, false, "1e+22" }, { 16777216, true, "16777216.0" },
		       { NAN, false, "null" } };
	ck_buffer out = { 0 };
	for (size_t i = 0; i < CK_COUNT(floats); i++) {
		ck_json_put_float(&out, floats[i].value, floats[i].single);
		expect_text(&out, floats[i].text);
	}
	ck_json_put_string(&out, "\"\\\n\0\x1b\x7fé\xff", 9);
	expect_text(&out, "\"\\\"\\\\\\n\\u0000\\u001b\\u007fé\\ufffd\"");
}

int main(void)
{
	RUN(takes_json);
	RUN(refuses_what_is_not_json);
	RUN(says_where);
	RUN(takes_pythons_numbers_on_request);
	RUN(looks_up);
	RUN(reads_integers_exactly);
	RUN(bounds_nesting);
	RUN(parses_past_a_batch_of_tokens);
	RUN(writes);
	ck_arena_free(&arena);
	return test_status();
}
