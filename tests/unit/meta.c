/* Metadata through the public API. */
#include "check.h"
#include "ck/ck.h"

static ck_error err;
static ck_meta *meta;

static void numbers_must_fit_their_type(void)
{
	int64_t number = 0;
	EXPECT(ck_meta_set_int(meta, "n", CK_VALUE_I8, -128, &err) == 0);
	EXPECT(ck_value_int(ck_meta_get(meta, "n"), &number) && number == -128);
	EXPECT(!ck_value_uint(ck_meta_get(meta, "n"), &(uint64_t){ 0 }));
	EXPECT_ERROR(ck_meta_set_int(meta, "n", CK_VALUE_I8, -129, &err) < 0, &err, "does not fit in i8");
	EXPECT_ERROR(ck_meta_set_int(meta, "n", CK_VALUE_I8, 128, &err) < 0, &err, "does not fit");
	EXPECT_ERROR(ck_meta_set_int(meta, "n", CK_VALUE_U64, -1, &err) < 0, &err, "does not fit");
	EXPECT_ERROR(ck_meta_set_uint(meta, "n", CK_VALUE_BOOL, 2, &err) < 0, &err, "does not fit");
	EXPECT_ERROR(ck_meta_set_float(meta, "n", CK_VALUE_F32, 1e39, &err) < 0, &err, "does not fit");
	EXPECT(ck_meta_set_uint(meta, "n", CK_VALUE_U64, UINT64_MAX, &err) == 0);
	EXPECT(!ck_value_int(ck_meta_get(meta, "n"), &number));
}

static void arrays_step_through_their_items(void)
{
	const char *words[] = { "one", "", "three" }, *text;
	size_t seen = 0, size;
	EXPECT(ck_meta_set_strings(meta, "words", words, NULL, 3, &err) == 0);
	ck_value array = ck_meta_get(meta, "words");
	for (ck_value item = { 0 }; seen < 3 && ck_value_next(array, &item); seen++)
		EXPECT(ck_value_string(item, &text, &size) && size == strlen(words[seen]) &&
		       !memcmp(text, words[seen], size));
	EXPECT(seen == 3 && ck_value_count(array) == 3 && ck_value_item_type(array) == CK_VALUE_STRING);
	array.size--;
	EXPECT_ERROR(ck_meta_set(meta, "cut", array, &err) < 0, &err, "past the end");
}

static void keys_keep_their_order(void)
{
	EXPECT(ck_meta_set_string(meta, "last", "x", 1, &err) == 0 &&
	       ck_meta_set_string(meta, "words", "y", 1, &err) == 0);
	EXPECT(ck_meta_remove(meta, "n") && !ck_meta_remove(meta, "n"));
	EXPECT(ck_meta_get(meta, "last").type == CK_VALUE_STRING &&
	       ck_meta_set_string(meta, "last", "z", 1, &err) == 0);
	EXPECT(ck_meta_count(meta) == 2 && !strcmp(ck_meta_key(meta, 0), "words") &&
	       !strcmp(ck_meta_key(meta, 1), "last"));
}

int main(void)
{
	ck_model *model = ck_model_new(&err);
	meta = ck_model_meta(model);
	RUN(numbers_must_fit_their_type);
	RUN(arrays_step_through_their_items);
	RUN(keys_keep_their_order);
	ck_model_close(model);
	return test_status();
}
