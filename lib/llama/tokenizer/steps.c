#include "steps.h"

/* A line break is in a regular expression as itself or as an escape. */
static void put_pattern(ck_buffer *out, const ck_json *step)
{
	const ck_json *pattern = ck_json_get(step, "pattern");
	const char *regex = hf_text(pattern, "Regex", NULL), *text = regex ? regex : hf_text(pattern, "String", "");
	if (!regex && strcmp(text, " ") != 0)
		ck_put_text(out, "the text ");
	for (; *text; text++) {
		if (*text == '\r' || *text == '\n')
			ck_put_text(out, *text == '\r' ? "\\r" : "\\n");
		else
			ck_put(out, text, 1);
	}
}

static void describe_split(ck_buffer *out, const ck_json *step)
{
	const char *behavior = hf_text(step, "behavior", "");
	bool invert = hf_flag(step, "invert", false);
	/* Where each character is in some match, to keep only the matches is to isolate them. */
	bool matches_all = strstr(hf_text(ck_json_get(step, "pattern"), "Regex", ""), "| ?[^\\s\\p{L}") != NULL;
	ck_put_text(out, "Split(");
	put_pattern(out, step);
	if (strcmp(behavior, "Isolated") != 0 && !(matches_all && invert && strcmp(behavior, "Removed") == 0))
		ck_put_format(out, ",%s%s", behavior, invert ? ",invert" : "");
	ck_put_text(out, ") ");
}

static void describe_metaspace(ck_buffer *out, const ck_json *step)
{
	const char *mark = hf_text(step, "replacement", "");
	if (hf_flag(step, "add_prefix_space", true) && strcmp(hf_text(step, "prepend_scheme", ""), "never") != 0)
		ck_put_format(out, "Prepend(%s) ", mark);
	ck_put_format(out, "Replace( ,%s) ", mark);
	if (hf_flag(step, "split", true))
		ck_put_format(out, "Split(%s,MergedWithNext) ", mark);
}

static void describe(ck_buffer *out, const ck_json *step, const char *list_key)
{
	if (tok_is(step, "Sequence")) {
		const ck_json *list = ck_json_get(step, list_key);
		for (const ck_json *item = NULL; (item = ck_json_next(list, item));)
			describe(out, item, list_key);
	} else if (tok_is(step, "Split")) {
		describe_split(out, step);
	} else if (tok_is(step, "Metaspace")) {
		describe_metaspace(out, step);
	} else if (tok_is(step, "ByteLevel")) {
		ck_put_text(out, hf_flag(step, "add_prefix_space", true) ? "add_prefix_space " : "");
		ck_put_text(out, hf_flag(step, "use_regex", true) ? SPLIT(GPT2_WORDS) BYTES : BYTES);
	} else if (tok_is(step, "Digits")) {
		ck_put_text(out, hf_flag(step, "individual_digits", false) ? SPLIT(DIGIT) : SPLIT(DIGIT "+"));
	} else if (tok_is(step, "Prepend")) {
		ck_put_format(out, "Prepend(%s) ", hf_text(step, "prepend", ""));
	} else if (tok_is(step, "Replace")) {
		ck_put_text(out, "Replace(");
		put_pattern(out, step);
		ck_put_format(out, ",%s) ", hf_text(step, "content", ""));
	} else if (ck_json_type_of(step) > CK_JSON_NULL && !tok_is(step, "NFC")) {
		/* llama.cpp applies no NFC, but nearly all text is in that form as it is typed. */
		ck_put_format(out, "%s ", hf_text(step, "type", "?"));
	}
}

void tok_describe_steps(ck_buffer *out, const ck_json *root)
{
	describe(out, ck_json_get(root, "normalizer"), "normalizers");
	describe(out, ck_json_get(root, "pre_tokenizer"), "pretokenizers");
}
