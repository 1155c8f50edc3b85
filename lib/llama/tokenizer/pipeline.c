/* Tells which of llama.cpp's tokenizers does what a tokenizer.json describes. */
#include "base/bytes.h"
#include "base/text.h"
#include "steps.h"

/* llama.cpp's pre-tokenizer names for BPE that uses a list of merges, over text whose spaces are U+2581. */
#define MARKED_RULES "gemma4 granite-embed-multi-311m sarvam-moe domyn-small mmbert soprano"
#define MMBERT_STEPS MARK_SPACES PREPEND MARK_SPACES SPLIT_AT_MARKS

static const struct sentencepiece {
	const char *steps;
	bool space_prefix;
} sentencepieces[] = {
	{ PREPEND MARK_SPACES, true },
	{ MARK_SPACES, false },
	/* Gemma's file splits at spaces after they were all replaced, which does nothing. */
	{ MARK_SPACES "Split( ,MergedWithPrevious) ", false },
};

static const char *const wordpieces[] = {
	"BertNormalizer BertPreTokenizer ",
	"NFD Lowercase StripAccents BertPreTokenizer ",
	"NFD StripAccents Lowercase BertPreTokenizer ",
};

static int identify_byte_level(tok_state *state, const ck_json *model, const char *steps, ck_error *err)
{
	state->kind = TOK_BYTE_LEVEL;
	return tok_choose_rule(state, steps, hf_flag(model, "ignore_merges", false), err);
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
	const char *pre = state->request->pre, *architecture = state->request->architecture;
	state->kind = TOK_MARKED_BPE;
	if (pre && hf_is_among(pre, MARKED_RULES))
		return 0;
	if (strcmp(steps, MMBERT_STEPS) == 0) {
		state->pre = "mmbert";
		return 0;
	}
	/* Gemma 3's files have the same steps as Gemma 4's, but llama.cpp runs the two differently. */
	if (ck_starts_with(steps, MARK_SPACES) &&
	    (strstr(architecture, "gemma4") || strcmp(architecture, "gemma-embedding2") == 0))
		state->pre = "gemma4";
	else
		state->kind = TOK_SENTENCEPIECE;
	for (size_t i = 0; i < CK_COUNT(sentencepieces); i++) {
		if (!ck_starts_with(steps, sentencepieces[i].steps))
			continue;
		const char *rest = steps + strlen(sentencepieces[i].steps);
		if (*rest && (strcmp(rest, SPLIT_AT_MARKS) != 0 || spans_words(ck_json_get(model, "vocab"))))
			continue;
		state->space_prefix = sentencepieces[i].space_prefix;
		if (!state->pre && tok_is_class(state, "LlamaTokenizer", ""))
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

static bool is_flag(const ck_json *object, const char *key)
{
	return hf_flag(object, key, true) == hf_flag(object, key, false);
}

int tok_take_bert_normalizer(tok_state *state, const ck_json *normalizer, ck_error *err)
{
	const ck_json *settings = state->settings;
	if (!hf_flag(settings, "tokenize_chinese_chars", hf_flag(normalizer, "handle_chinese_chars", true)))
		return ck_fail(err,
		               "tokenize_chinese_chars is false: llama.cpp's WordPiece always splits Chinese text");
	state->lowercase = hf_flag(settings, "do_lower_case", hf_flag(normalizer, "lowercase", true));
	state->strips_accents =
		hf_flag(settings, "strip_accents", hf_flag(normalizer, "strip_accents", state->lowercase));
	state->states_accents |= is_flag(settings, "strip_accents") || is_flag(normalizer, "strip_accents");
	return 0;
}

static int identify_wordpiece(tok_state *state, const ck_json *root, const char *steps, ck_error *err)
{
	state->kind = TOK_WORDPIECE;
	const char *prefix = hf_text(ck_json_get(root, "model"), "continuing_subword_prefix", "##");
	if (strcmp(prefix, "##") != 0)
		return ck_fail(err, "continuing_subword_prefix is '%s', and only '##' is supported", prefix);
	state->states_accents = strstr(steps, "StripAccents") != NULL;
	const ck_json *normalizer = tok_find_step(ck_json_get(root, "normalizer"), "BertNormalizer");
	for (size_t i = 0; i < CK_COUNT(wordpieces); i++)
		if (strcmp(steps, wordpieces[i]) == 0)
			return tok_take_bert_normalizer(state, normalizer, err);
	return ck_fail(err, "unknown pre-tokenizer [ %s]; llama.cpp's WordPiece has only that of BERT", steps);
}

/* Old files, GPT-2's among them, do not name it. */
static const char *model_type(const ck_json *model)
{
	const char *guess = ck_json_get(model, "merges") ? "BPE" : ck_json_get(model, "unk_id") ? "Unigram" : NULL;
	return hf_text(model, "type", ck_json_get(model, "max_input_chars_per_word") ? "WordPiece" : guess);
}

static int identify(tok_state *state, const ck_json *root, const char *steps, ck_error *err)
{
	const ck_json *model = ck_json_get(root, "model");
	const char *type = model_type(model);
	if (!type)
		return ck_fail(err, "it describes no BPE, WordPiece or Unigram model");
	if (strcmp(type, "BPE") == 0)
		return identify_bpe(state, model, steps, err);
	if (strcmp(type, "WordPiece") == 0)
		return identify_wordpiece(state, root, steps, err);
	if (strcmp(type, "Unigram") == 0)
		return tok_identify_unigram(state, root, steps, err);
	return ck_fail(err, "%s tokenizers are not supported, only BPE, WordPiece and Unigram", type);
}

/* NULL unless the file states one that agrees with `space_prefix`. */
static const char *prepend_scheme(const tok_state *state, const ck_json *root)
{
	static const char *const schemes[] = { "never", "first", "always" };
	const char *stated = hf_text(tok_find_step(ck_json_get(root, "pre_tokenizer"), "Metaspace"), "prepend_scheme",
	                             hf_text(ck_json_get(root, "piece_normalizer"), "prepend", ""));
	for (size_t i = 0; i < CK_COUNT(schemes); i++)
		if (strcmp(stated, schemes[i]) == 0 && (i > 0) == state->space_prefix)
			return schemes[i];
	return NULL;
}

int tok_identify(tok_state *state, const ck_json *root, ck_error *err)
{
	ck_buffer steps = { 0 };
	tok_describe_steps(&steps, root);
	const char *text = ck_buffer_text(&steps);
	int status = ck_buffer_check(&steps, err) < 0 ? -1 : identify(state, root, text, err);
	ck_buffer_free(&steps);
	state->nfc = tok_find_step(ck_json_get(root, "normalizer"), "NFC") != NULL;
	if (state->kind == TOK_SENTENCEPIECE || state->kind == TOK_UNIGRAM)
		state->prepend_scheme = prepend_scheme(state, root);
	return status;
}
