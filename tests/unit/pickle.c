/* Opcodes that today's picklers do not write, and pickles that none would. */
#include "codec/pickle.h"

#include "base/bytes.h"
#include "check.h"

static ck_error err;
static ck_pickles pickles;

static ck_py *parse(const char *data, size_t size)
{
	ck_scope scope = { 0 };
	ck_scanner in = { .blob = ck_blob_memory(&scope, data, size, &err) };
	REQUIRE(in.blob, &err);
	ck_pickles_free(&pickles);
	pickles.opcodes = 0;
	ck_py *root = ck_pickle_read(&pickles, &in, &err);
	ck_scanner_free(&in);
	ck_scope_free(&scope);
	return root;
}

#define PARSE(text) parse(text, sizeof(text) - 1)

static bool is_int(const ck_py *value, int64_t number)
{
	return value && value->kind == CK_PY_INT && value->integer == number;
}

static void integers_keep_their_sign(void)
{
	EXPECT(is_int(PARSE("J\xfe\xff\xff\xff."), -2));
	EXPECT(is_int(PARSE("M\xff\xff."), 65535));
	EXPECT(is_int(PARSE("\x8a\x00."), 0));
	EXPECT(is_int(PARSE("\x8a\x02\x00\x80."), -32768));
	EXPECT(is_int(PARSE("\x8b\x05\0\0\0\0\0\0\0\x01."), 1LL << 32));
	EXPECT(is_int(PARSE("L-12L\n."), -12));
	EXPECT(PARSE("I01\n.")->kind == CK_PY_BOOL);
	EXPECT(PARSE("L99999999999999999999L\n.")->kind == CK_PY_OPAQUE);
}

static void python_2_text_is_unescaped(void)
{
	EXPECT(ck_py_is_text(PARSE("S'a\\'\\n\\xc3\\xa9\\\\'\n."), "a'\n\xc3\xa9\\"));
	EXPECT(ck_py_is_text(PARSE("V\xe9\\u5c42\\U0001f600\\n\n."), "\xc3\xa9\xe5\xb1\x82\xf0\x9f\x98\x80\\n"));
	EXPECT(ck_py_is_text(PARSE("T\2\0\0\0ab."), "ab"));
}

static void python_2_ordered_dict_is_a_dict(void)
{
	EXPECT(is_int(ck_py_get(PARSE("ccollections\nOrderedDict\n]](U\1kK\7ea\x85R."), "k"), 7));
}

static void encoding_text_leaves_the_memo_alone(void)
{
	ck_py *pair = PARSE("c_codecs\nencode\nX\2\0\0\0\xc3\xa9q\0X\6\0\0\0latin1\x86Rh\0\x86.");
	REQUIRE(pair, &err);
	EXPECT(pair->items[0]->kind == CK_PY_BYTES && strcmp(pair->items[0]->text, "\xe9") == 0);
	EXPECT(ck_py_is_text(pair->items[1], "\xc3\xa9"));
}

static void old_style_instances_are_objects(void)
{
	const char *const forms[] = { "(K\1im\nC\n}b.", "(cm\nC\nK\1o}b." };
	for (size_t i = 0; i < CK_COUNT(forms); i++) {
		ck_py *object = parse(forms[i], strlen(forms[i]));
		REQUIRE(object && object->kind == CK_PY_OBJECT, &err);
		EXPECT(strcmp(object->items[CK_PY_CALLABLE]->text, "m.C") == 0);
		EXPECT(is_int(ck_py_at(object->items[CK_PY_ARGS], 0), 1));
		EXPECT(object->items[CK_PY_STATE]->kind == CK_PY_DICT);
	}
}

static void stack_opcodes_work(void)
{
	ck_py *pair = PARSE("K\0012(NN1(0N0\x82\0050\x86.");
	EXPECT(is_int(ck_py_at(pair, 0), 1) && is_int(ck_py_at(pair, 1), 1));
	ck_py *cycle = PARSE("]q\5h\5a.");
	EXPECT(cycle && ck_py_at(cycle, 0) == cycle);
}

static void bad_pickles_are_refused(void)
{
	EXPECT_ERROR(!PARSE("."), &err, "operands");
	EXPECT_ERROR(!PARSE("N(\x85."), &err, "operands");
	EXPECT_ERROR(!PARSE("(o."), &err, "operands");
	EXPECT_ERROR(!PARSE("Nt."), &err, "mark");
	EXPECT_ERROR(!PARSE("(Nd."), &err, "no value");
	EXPECT_ERROR(!PARSE("}Na."), &err, "cannot hold");
	EXPECT_ERROR(!PARSE("NNR."), &err, "not a tuple");
	EXPECT_ERROR(!PARSE("NNb."), &err, "cannot take");
	EXPECT_ERROR(!PARSE("h\1."), &err, "nothing is stored");
	EXPECT_ERROR(!PARSE("Nr\xff\xff\xff\x7f."), &err, "out of range");
	EXPECT_ERROR(!PARSE("\x80\6N."), &err, "version 6");
	EXPECT_ERROR(!PARSE("N\xff."), &err, "at byte 1: 0xff is not an opcode");
	EXPECT_ERROR(!PARSE("\x8e\xff\xff\xff\xff\xff\xff\xff\xff."), &err, "out of range");
	EXPECT_ERROR(!PARSE("cmodule\nname"), &err, "truncated");
}

static void limits_hold_across_pickles(void)
{
	ck_scope scope = { 0 };
	ck_scanner in = { .blob = ck_blob_memory(&scope, "N.N0N.N.", 8, &err) };
	pickles.opcodes = CK_PICKLE_MAX_OPCODES - 2;
	EXPECT(ck_pickle_read(&pickles, &in, &err));
	EXPECT_ERROR(!ck_pickle_read(&pickles, &in, &err), &err, "opcodes");
	pickles.opcodes = 0;
	pickles.arena.total = CK_PICKLE_MAX_MEMORY + 1;
	EXPECT_ERROR(!ck_pickle_read(&pickles, &in, &err), &err, "bytes of memory");
	ck_scanner_free(&in);
	ck_scope_free(&scope);
}

int main(void)
{
	RUN(integers_keep_their_sign);
	RUN(python_2_text_is_unescaped);
	RUN(python_2_ordered_dict_is_a_dict);
	RUN(encoding_text_leaves_the_memo_alone);
	RUN(old_style_instances_are_objects);
	RUN(stack_opcodes_work);
	RUN(bad_pickles_are_refused);
	RUN(limits_hold_across_pickles);
	ck_pickles_free(&pickles);
	return test_status();
}
