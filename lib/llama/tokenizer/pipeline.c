/* Tells which of llama.cpp's tokenizers does what a tokenizer.json describes. */
#include "base/bytes.h"
#include "base/text.h"
#include "steps.h"

#define LINES_AND_SPACES "|\\s*[\\r\\n]+" SPACES
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define DIGITS "\\p{N}{1,3}"
#define WORDS(digits) CONTRACTION "|" LEAD "\\p{L}+|" digits "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*" LINES_AND_SPACES
#define MARKED_WORDS CONTRACTION "|" LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*" LINES_AND_SPACES
#define CASED_WORDS(ending, digits)                                                                                    \
	LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" digits                                 \
		   "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*" LINES_AND_SPACES
#define SEED_WORDS CONTRACTION "|" LEAD "\\p{L}+|\\p{N}{1}| ?[^\\s\\p{L}\\p{N}\\r\\n]+" LINES_AND_SPACES
#define DEEPSEEK_CJK "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
#define DEEPSEEK_WORDS                                                                                                 \
	"[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"            \
	"| ?[\\p{P}\\p{S}]+[\\r\\n]*" LINES_AND_SPACES
#define CODER_CJK "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
#define CODER_SPLITS                                                                                                   \
	SPLIT("[\\r\\n]")                                                                                              \
	SPLIT("\\s?\\p{L}+")                                                                                           \
	SPLIT("\\s?\\p{P}+")                                                                                           \
	SPLIT(CODER_CJK)

/* With ignore_merges, a word that is in the vocabulary is taken whole. llama.cpp ties that to the name. */
static const struct byte_level {
	const char *name, *steps;
	bool ignore_merges;
} byte_levels[] = {
	{ "gpt-2", SPLIT(GPT2_WORDS) BYTES, false },
	{ "smollm", SPLIT(DIGIT) SPLIT(GPT2_WORDS) BYTES, false },
	{ "qwen2", SPLIT(WORDS(DIGIT)) BYTES, false },
	{ "qwen35", SPLIT(MARKED_WORDS) BYTES, false },
	{ "llama-bpe", SPLIT(WORDS(DIGITS)) BYTES, true },
	{ "dbrx", SPLIT(WORDS(DIGITS)) BYTES, false },
	{ "tekken", SPLIT(CASED_WORDS("", DIGIT)) BYTES, true },
	{ "gpt-4o", SPLIT(CASED_WORDS(CONTRACTION "?", DIGITS)) BYTES, false },
	/* OpenAI's vocabulary is published both ways, and llama.cpp has one name for it. */
	{ "gpt-4o", SPLIT(CASED_WORDS(CONTRACTION "?", DIGITS)) BYTES, true },
	{ "seed-coder", SPLIT(SEED_WORDS) BYTES, false },
	{ "deepseek-v3", SPLIT(DIGITS) SPLIT(DEEPSEEK_CJK) SPLIT(DEEPSEEK_WORDS) BYTES, false },
	{ "deepseek-coder", CODER_SPLITS SPLIT(DIGIT) BYTES, false },
};

static const struct sentencepiece {
	const char *steps;
	bool space_prefix;
} sentencepieces[] = {
	{ PREPEND MARK_SPACES, true },
	{ MARK_SPACES, false },
	/* Gemma splits at spaces once none is left. */
	{ MARK_SPACES "Split( ,MergedWithPrevious) ", false },
};

static const char *const wordpieces[] = {
	"BertNormalizer BertPreTokenizer ",
	"NFD Lowercase StripAccents BertPreTokenizer ",
	"NFD StripAccents Lowercase BertPreTokenizer ",
};

const char *hf_pre_tokenizer_name(size_t index)
{
	for (size_t i = 0; i < CK_COUNT(byte_levels); i++)
		if ((i == 0 || strcmp(byte_levels[i].name, byte_levels[i - 1].name) != 0) && index-- == 0)
			return byte_levels[i].name;
	return NULL;
}

static int identify_byte_level(tok_state *state, const ck_json *model, const char *steps, ck_error *err)
{
	state->kind = TOK_BYTE_LEVEL;
	if (state->request->pre)
		return 0;
	bool ignore_merges = hf_flag(model, "ignore_merges", false);
	const char *nearest = NULL;
	for (size_t i = 0; i < CK_COUNT(byte_levels); i++) {
		if (strcmp(steps, byte_levels[i].steps) != 0)
			continue;
		nearest = byte_levels[i].name;
		if (byte_levels[i].ignore_merges == ignore_merges) {
			state->pre = nearest;
			return 0;
		}
	}
	if (nearest)
		return ck_fail(
			err,
			"the pre-tokenizer is llama.cpp's '%s' but for ignore_merges being %s; --pre %s accepts that",
			nearest, ignore_merges ? "true" : "false", nearest);
	return ck_fail(err, "unknown pre-tokenizer [ %s]; if llama.cpp has a name for it, give that with --pre", steps);
}

/* Whether a piece crosses the start of a word, so that it matters if the text is split there first. */
static bool spans_words(const ck_json *vocabulary)
{
	for (const ck_json *entry = NULL; (entry = ck_json_next(vocabulary, entry));) {
		const char *text = ck_json_key(entry, NULL);
		if (*text && strstr(text + 1, TOK_SPACE_MARK))
			return true;
	}
	return false;
}

static int identify_sentencepiece(tok_state *state, const ck_json *model, const char *steps, ck_error *err)
{
	state->kind = TOK_SENTENCEPIECE;
	for (size_t i = 0; i < CK_COUNT(sentencepieces); i++) {
		if (!ck_starts_with(steps, sentencepieces[i].steps))
			continue;
		const char *rest = steps + strlen(sentencepieces[i].steps);
		if (*rest && (strcmp(rest, "Split(" TOK_SPACE_MARK ",MergedWithNext) ") != 0 ||
		              spans_words(ck_json_get(model, "vocab"))))
			continue;
		state->space_prefix = sentencepieces[i].space_prefix;
		if (ck_starts_with(hf_text(state->settings, "tokenizer_class", ""), "LlamaTokenizer"))
			state->space_prefix = hf_flag(state->settings, "add_prefix_space", state->space_prefix);
		return 0;
	}
	return ck_fail(err, "unknown pre-tokenizer [ %s], which is neither byte-level nor SentencePiece's", steps);
}

static int identify_bpe(tok_state *state, const ck_json *model, const char *steps, ck_error *err)
{
	static const char *const affixes[] = { "continuing_subword_prefix", "end_of_word_suffix" };
	for (size_t i = 0; i < CK_COUNT(affixes); i++)
		if (*hf_text(model, affixes[i], ""))
			return ck_fail(err, "llama.cpp has no BPE with %s '%s'", affixes[i],
			               hf_text(model, affixes[i], ""));
	if (strstr(steps, BYTES))
		return identify_byte_level(state, model, steps, err);
	const ck_json *vocabulary = ck_json_get(model, "vocab");
	if (ck_json_get(vocabulary, TOK_SPACE_MARK) || !ck_json_get(vocabulary, TOK_BYTE_SPACE))
		return identify_sentencepiece(state, model, steps, err);
	/* transformers 5 saves such a file if tokenizer_class names a SentencePiece class by mistake. */
	if (!state->request->pre)
		return ck_fail(err,
		               "the vocabulary is byte-level but the pre-tokenizer [ %s] is not; give the right one "
		               "with --pre",
		               steps);
	return identify_byte_level(state, model, steps, err);
}

int tok_check_bert_normalizer(const tok_state *state, const ck_json *normalizer, ck_error *err)
{
	static const struct {
		const char *setting, *field, *habit;
	} needs[] = {
		{ "do_lower_case", "lowercase",
		  "the model is cased, and llama.cpp's WordPiece puts all text in lower case" },
		{ "strip_accents", "strip_accents", "llama.cpp's WordPiece always strips accents" },
		{ "tokenize_chinese_chars", "handle_chinese_chars",
		  "llama.cpp's WordPiece always splits Chinese text" },
	};
	for (size_t i = 0; i < CK_COUNT(needs); i++)
		if (!hf_flag(state->settings, needs[i].setting, hf_flag(normalizer, needs[i].field, true)))
			return ck_fail(err, "%s is false: %s", needs[i].setting, needs[i].habit);
	return 0;
}

static const ck_json *bert_normalizer(const ck_json *step)
{
	const ck_json *list = ck_json_get(step, "normalizers");
	for (const ck_json *item = NULL; (item = ck_json_next(list, item));) {
		const ck_json *found = bert_normalizer(item);
		if (found)
			return found;
	}
	return tok_is(step, "BertNormalizer") ? step : NULL;
}

static int identify_wordpiece(tok_state *state, const ck_json *root, const char *steps, ck_error *err)
{
	state->kind = TOK_WORDPIECE;
	const char *prefix = hf_text(ck_json_get(root, "model"), "continuing_subword_prefix", "##");
	if (strcmp(prefix, "##") != 0)
		return ck_fail(err, "continuing_subword_prefix is '%s', and only '##' is supported", prefix);
	for (size_t i = 0; i < CK_COUNT(wordpieces); i++)
		if (strcmp(steps, wordpieces[i]) == 0)
			return tok_check_bert_normalizer(state, bert_normalizer(ck_json_get(root, "normalizer")), err);
	return ck_fail(err, "unknown pre-tokenizer [ %s]; llama.cpp's WordPiece has only that of uncased BERT", steps);
}

/* Old files, GPT-2's among them, do not name it. */
static const char *model_type(const ck_json *model)
{
	const char *guess = ck_json_get(model, "merges") ? "BPE" : NULL;
	return hf_text(model, "type", ck_json_get(model, "max_input_chars_per_word") ? "WordPiece" : guess);
}

static int identify(tok_state *state, const ck_json *root, const char *steps, ck_error *err)
{
	const ck_json *model = ck_json_get(root, "model");
	const char *type = model_type(model);
	if (!type)
		return ck_fail(err, "it describes no BPE or WordPiece model");
	if (strcmp(type, "BPE") == 0)
		return identify_bpe(state, model, steps, err);
	if (strcmp(type, "WordPiece") == 0)
		return identify_wordpiece(state, root, steps, err);
	return ck_fail(err, "%s tokenizers are not supported, only BPE and WordPiece", type);
}

int tok_identify(tok_state *state, const ck_json *root, ck_error *err)
{
	ck_buffer steps = { 0 };
	tok_describe_steps(&steps, root);
	const char *text = ck_buffer_text(&steps);
	int status = ck_buffer_check(&steps, err) < 0 ? -1 : identify(state, root, text, err);
	ck_buffer_free(&steps);
	return status;
}
