#include "steps.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"

/* Parts of regular expressions that match the same text, and the spelling that ck's rules have. */
static const char *const synonyms[][2] = {
	{ "\r", "\\r" },
	{ "\n", "\\n" },
	{ "\t", "\\t" },
	{ "(?:\\r?\\n)+(?!\\r?\\n)", "(?:\\r?\\n)+" },
	{ "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])", CONTRACTION },
	{ "'(?i:[sdmt]|ll|ve|re)", CONTRACTION },
	{ "]?+\\p{L}+|", "]?\\p{L}+|" },
	{ "\\p{N}]++[\\r\\n]*", "\\p{N}]+[\\r\\n]*" },
	{ "|\\s*[\\r\\n]|", "|\\s*[\\r\\n]+|" },
	{ "\\p{N}{1}|", "\\p{N}|" },
};

/* Puts one character or one synonym, and returns what follows it. */
static const char *put_regex_part(ck_buffer *out, const char *regex)
{
	for (size_t i = 0; i < CK_COUNT(synonyms); i++) {
		if (tok_skip_step(&regex, synonyms[i][0])) {
			ck_put_text(out, synonyms[i][1]);
			return regex;
		}
	}
	char digits[5] = { 0 }, character[4];
	for (size_t i = 0; i < 4 && ck_starts_with(regex, "\\u") && isxdigit((unsigned char)regex[2 + i]); i++)
		digits[i] = regex[2 + i];
	uint32_t code = digits[3] ? (uint32_t)strtoul(digits, NULL, 16) : 0;
	if (code > 0x7f && (code < 0xd800 || code > 0xdfff)) {
		ck_put(out, character, ck_utf8_encode(code, character));
		return regex + strlen("\\uXXXX");
	}
	size_t size = ck_starts_with(regex, "\\\\") ? 2 : 1;
	ck_put(out, regex, size);
	return regex + size;
}

static void put_regex(ck_buffer *out, const char *regex)
{
	while (*regex)
		regex = put_regex_part(out, regex);
}

/* Format 2 wraps it in an object that names its dialect. */
static const char *regex_of(const ck_json *step)
{
	const ck_json *regex = ck_json_get(ck_json_get(step, "pattern"), "Regex");
	return hf_text(regex, "pattern", ck_json_string(regex, NULL));
}

static void put_pattern(ck_buffer *out, const ck_json *step)
{
	const char *regex = regex_of(step), *text = hf_text(ck_json_get(step, "pattern"), "String", "");
	if (!regex && strcmp(text, " ") != 0 && strcmp(text, TOK_SPACE_MARK) != 0)
		ck_put_text(out, "the text ");
	put_regex(out, regex ? regex : text);
}

static void describe_split(ck_buffer *out, const ck_json *step)
{
	const char *behavior = hf_text(step, "behavior", "Isolated"), *regex = regex_of(step);
	bool invert = hf_flag(step, "invert", false);
	/* Where each character is in some match, to keep only the matches is to isolate them. */
	bool matches_all = regex && strstr(regex, "| ?[^\\s\\p{L}") && ck_ends_with(regex, SPACES);
	ck_put_text(out, "Split(");
	put_pattern(out, step);
	if (strcmp(behavior, "Isolated") != 0 && !(matches_all && invert && strcmp(behavior, "Removed") == 0))
		ck_put_format(out, ",%s%s", behavior, invert ? ",invert" : "");
	ck_put_text(out, ") ");
}

static void describe_metaspace(ck_buffer *out, const ck_json *step)
{
	const char *mark = hf_text(step, "replacement", "");
	/* Format 2 has other names, and a step of its own for the split. */
	const char *prepend = hf_text(step, "prepend", NULL);
	if (strcmp(hf_text(step, "whitespace_match", "only_space"), "only_space") != 0)
		ck_put_text(out, "WhitespaceSplit ");
	if (hf_flag(step, "add_prefix_space", true) &&
	    strcmp(prepend ? prepend : hf_text(step, "prepend_scheme", ""), "never") != 0)
		ck_put_format(out, "Prepend(%s) ", mark);
	ck_put_format(out, "Replace( ,%s) ", mark);
	if (hf_flag(step, "split", !prepend))
		ck_put_format(out, "Split(%s,MergedWithNext) ", mark);
}

static const ck_json *parts_of(const ck_json *sequence)
{
	const ck_json *list = ck_json_get(sequence, "normalizers");
	return list ? list : ck_json_get(sequence, "pretokenizers");
}

static void describe(ck_buffer *out, const ck_json *step)
{
	if (tok_is(step, "Sequence")) {
		for (const ck_json *item = NULL; (item = ck_json_next(parts_of(step), item));)
			describe(out, item);
	} else if (tok_is(step, "Split")) {
		describe_split(out, step);
	} else if (tok_is(step, "Metaspace")) {
		describe_metaspace(out, step);
	} else if (tok_is(step, "ByteLevel")) {
		ck_put_text(out, hf_flag(step, "add_prefix_space", true) ? "add_prefix_space " : "");
		ck_put_text(out, hf_flag(step, "use_regex", true) ? SPLIT(GPT2_WORDS) BYTES : BYTES);
	} else if (tok_is(step, "Digits")) {
		ck_put_text(out, hf_flag(step, "individual_digits", false) ? SPLIT(DIGIT) : SPLIT(DIGIT "+"));
	} else if (tok_is(step, "PrefixSpace")) {
		ck_put_text(out, "add_prefix_space ");
	} else if (tok_is(step, "Punctuation")) {
		ck_put_format(out, "Punctuation(%s) ", hf_text(step, "behavior", "Isolated"));
	} else if (tok_is(step, "Prepend")) {
		ck_put_format(out, "Prepend(%s) ", hf_text(step, "prepend", ""));
	} else if (tok_is(step, "Replace")) {
		ck_put_text(out, "Replace(");
		put_pattern(out, step);
		ck_put_format(out, ",%s) ", hf_text(step, "content", ""));
	} else if (ck_json_type_of(step) > CK_JSON_NULL && !tok_is(step, "NFC")) {
		/* llama.cpp applies NFC only for Unigram, but nearly all text is in that form as it is typed. */
		ck_put_format(out, "%s ", hf_text(step, "type", "?"));
	}
}

void tok_describe_steps(ck_buffer *out, const ck_json *root)
{
	describe(out, ck_json_get(root, "normalizer"));
	describe(out, ck_json_get(root, "piece_normalizer"));
	describe(out, ck_json_get(root, "pre_tokenizer"));
	/* In format 2 it is a setting of the model. */
	if (hf_flag(ck_json_get(root, "model"), "byte_level", false))
		ck_put_text(out, BYTES);
}

void tok_describe_regex(ck_buffer *out, const char *regex)
{
	ck_put_text(out, "Split(");
	put_regex(out, regex);
	ck_put_text(out, ") " BYTES);
}

const ck_json *tok_find_step(const ck_json *step, const char *type)
{
	for (const ck_json *item = NULL; (item = ck_json_next(parts_of(step), item));) {
		const ck_json *found = tok_find_step(item, type);
		if (found)
			return found;
	}
	return tok_is(step, type) ? step : NULL;
}

bool tok_skip_step(const char **steps, const char *step)
{
	bool found = ck_starts_with(*steps, step);
	*steps += found ? strlen(step) : 0;
	return found;
}
