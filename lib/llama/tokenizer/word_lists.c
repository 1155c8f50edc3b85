/* Tokenizers that are only lists: vocab.json with merges.txt, and vocab.txt. How they split text is not in the files,
 * but follows from the class that loads them. */
#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "state.h"

static bool is_roberta(const tok_state *state)
{
	return tok_is_class(state, "RobertaTokenizer", "roberta");
}

static int choose_pre_tokenizer(tok_state *state, ck_error *err)
{
	/* Qwen3.5 is published with Qwen2's class, so the architecture picks among the rows of a class. */
	static const struct {
		const char *architecture, *class, *pre;
	} families[] = {
		{ "qwen35", "Qwen3_5Tokenizer", "qwen35" },
		{ "qwen35", "Qwen2Tokenizer", "qwen35" },
		{ "qwen", "Qwen2Tokenizer", "qwen2" },
		{ "gpt2", "GPT2Tokenizer", "gpt-2" },
	};
	if (state->request->pre)
		return 0;
	if (hf_flag(state->settings, "add_prefix_space", false))
		return ck_fail(
			err, "add_prefix_space is set, which llama.cpp's BPE cannot do; --pre NAME goes on without it");
	if (is_roberta(state)) {
		state->pre = "gpt-2";
		return 0;
	}
	const char *class = hf_text(state->settings, "tokenizer_class", NULL), *by_class = NULL;
	for (size_t i = 0; i < CK_COUNT(families) && !state->pre; i++) {
		if (class && !ck_starts_with(class, families[i].class))
			continue;
		if (ck_starts_with(state->request->architecture, families[i].architecture))
			state->pre = families[i].pre;
		by_class = class ? families[i].pre : NULL;
	}
	if (state->pre)
		return 0;
	if (!by_class)
		return ck_fail(
			err,
			"without tokenizer.json the pre-tokenizer is unknown; give llama.cpp's name for it with --pre");
	cli_warn("%s: taking the pre-tokenizer to be '%s', from the class %s; --pre names another", state->source,
	         by_class, class);
	state->pre = by_class;
	return 0;
}

static int read_merges(tok_state *state, ck_error *err)
{
	tok_lines lines;
	if (tok_open_lines(state, &state->arena, "merges.txt", &lines, err) < 0)
		return -1;
	while (tok_next_line(&lines)) {
		if (!lines.size || (!state->merge_count && ck_starts_with(lines.text, "#version")))
			continue;
		if (!tok_put_merge_line(state, lines.text, lines.size))
			return ck_fail(err, "%s: line %zu is not two tokens with a space between",
			               tok_path(state, "merges.txt"), lines.number);
	}
	return state->merge_count ? 0 : ck_fail(err, "%s: it lists no merges", tok_path(state, "merges.txt"));
}

static int take_vocabulary(tok_state *state, const ck_json *root, ck_error *err)
{
	static const char *const markers[] = { "<s>", "</s>", "<pad>", "<unk>", "<mask>" };
	uint64_t ids[CK_COUNT(markers)];
	if (tok_put_all(state, root, err) < 0)
		return -1;
	if (!is_roberta(state))
		return 0;
	for (size_t i = 0; i < CK_COUNT(markers); i++) {
		if (!ck_json_uint(ck_json_get(root, markers[i]), &ids[i]) || ids[i] >= state->request->rows)
			return ck_fail(err, "it lacks RoBERTa's token %s", markers[i]);
		tok_mark_special(&state->tokens[ids[i]]);
	}
	tok_frame_as_roberta(state, ids[0], ids[1]);
	return 0;
}

int tok_read_vocab_json(tok_state *state, ck_error *err)
{
	state->kind = TOK_BYTE_LEVEL;
	if (tok_read_json(state, take_vocabulary, err) < 0 || read_merges(state, err) < 0)
		return -1;
	return choose_pre_tokenizer(state, err) < 0 ? ck_context(err, "%s", state->source) : 0;
}

static int check_wordpiece_class(tok_state *state, ck_error *err)
{
	static const char *const classes[] = { "BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer",
		                               "MobileBertTokenizer", "MPNetTokenizer" };
	const char *class = hf_text(state->settings, "tokenizer_class", classes[0]);
	for (size_t i = 0; i < CK_COUNT(classes); i++)
		if (ck_starts_with(class, classes[i]))
			return tok_take_bert_normalizer(state, NULL, err);
	return ck_fail(err, "it is for the class %s, and llama.cpp's WordPiece splits text only as BERT's does", class);
}

static int take_words(tok_state *state, tok_lines *lines, ck_error *err)
{
	if (check_wordpiece_class(state, err) < 0)
		return -1;
	/* An empty line has an id too. */
	while (tok_next_line(lines))
		if (lines->size && tok_put(state, lines->number - 1, lines->text, lines->size, TOK_NORMAL, err) < 0)
			return -1;
	return 0;
}

int tok_read_vocab_txt(tok_state *state, ck_error *err)
{
	tok_lines lines;
	state->kind = TOK_WORDPIECE;
	if (tok_open_lines(state, &state->arena, state->file, &lines, err) < 0)
		return -1;
	return take_words(state, &lines, err) < 0 ? ck_context(err, "%s", state->source) : 0;
}
