/* Reads whichever tokenizer the folder has, then writes it. */
#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "state.h"

static const tok_reader readers[] = {
	{ "tokenizer.json", tok_read_tokenizer_json },
	{ "tokenizer.model", tok_read_sentencepiece },
	{ "vocab.json", tok_read_vocab_json },
	{ "vocab.txt", tok_read_vocab_txt },
	{ "tekken.json", tok_read_tekken },
	{ "spiece.model", tok_read_sentencepiece },
	{ "sentencepiece.bpe.model", tok_read_sentencepiece },
	{ "tiktoken.model", tok_read_tiktoken },
	{ "qwen.tiktoken", tok_read_tiktoken },
	{ "hy.tiktoken", tok_read_tiktoken },
	/* Mistral's own folders */
	{ "tokenizer.model.v7m1", tok_read_sentencepiece },
	{ "tokenizer.model.v7", tok_read_sentencepiece },
	{ "tokenizer.model.v3", tok_read_sentencepiece },
	{ "tokenizer.model.v2", tok_read_sentencepiece },
	{ "tokenizer.model.v1", tok_read_sentencepiece },
};

static const struct kind {
	const char *model, *title;
} kinds[TOK_KIND_COUNT] = {
	[TOK_BYTE_LEVEL] = { "gpt2", "byte-level BPE" },
	[TOK_SENTENCEPIECE] = { "llama", "SentencePiece" },
	[TOK_WORDPIECE] = { "bert", "WordPiece" },
	[TOK_UNIGRAM] = { "t5", "Unigram" },
	[TOK_MARKED_BPE] = { "gpt2", "BPE with marked spaces" },
};

const tok_reader *tok_find_reader(const tok_state *state)
{
	for (size_t i = 0; i < CK_COUNT(readers); i++)
		if (tok_has_file(state, readers[i].file))
			return &readers[i];
	return NULL;
}

bool tok_is_family(const tok_state *state, const char *prefixes)
{
	const char *type = hf_text(state->request->config, "model_type", "");
	const char *outer = hf_text(state->request->wrapper, "model_type", "");
	for (size_t size; (size = strcspn(prefixes, " ")); prefixes += size + (prefixes[size] == ' '))
		if (strncmp(type, prefixes, size) == 0 || strncmp(outer, prefixes, size) == 0)
			return true;
	return false;
}

bool tok_is_class(const tok_state *state, const char *class, const char *families)
{
	const char *named = hf_text(state->settings, "tokenizer_class", NULL);
	return named ? ck_starts_with(named, class) : tok_is_family(state, families);
}

static int read_vocabulary(tok_state *state, ck_error *err)
{
	state->from = TOK_FROM_ADAPTER;
	const tok_reader *reader = tok_find_reader(state);
	state->from = TOK_FROM_EITHER;
	if (!reader && !(reader = tok_find_reader(state)))
		return ck_fail(err, "%s: no tokenizer: it has no tokenizer.json, tokenizer.model or other vocabulary",
		               state->request->folder);
	state->file = reader->file;
	state->source = tok_path(state, reader->file);
	return reader->read(state, err);
}

static int take_users_pre(tok_state *state, ck_error *err)
{
	const char *pre = state->request->pre, *known;
	if (!pre)
		return 0;
	if (state->kind != TOK_BYTE_LEVEL && state->kind != TOK_MARKED_BPE)
		return ck_fail(err, "--pre is for byte-level BPE, and this is %s", kinds[state->kind].title);
	state->pre = pre;
	for (size_t i = 0; (known = hf_pre_tokenizer_name(i)); i++)
		if (strcmp(pre, known) == 0)
			return 0;
	cli_note("ck does not know the pre-tokenizer '%s'; llama.cpp will refuse the file unless it does", pre);
	return 0;
}

static int read_tokenizer(tok_state *state, ck_error *err)
{
	uint64_t rows = state->request->rows;
	if (!rows || rows > TOK_MAX_ROWS)
		return ck_fail(err, "%s: the embedding has %" PRIu64 " rows, and a vocabulary has from 1 to %d tokens",
		               state->request->folder, rows, TOK_MAX_ROWS);
	state->tokens = ck_alloc(&state->arena, rows, sizeof *state->tokens, err);
	if (!state->tokens || tok_load_json(state, "tokenizer_config.json", &state->settings, err) < 0 ||
	    tok_load_json(state, "special_tokens_map.json", &state->special_names, err) < 0 ||
	    read_vocabulary(state, err) < 0)
		return -1;
	if (tok_check_rows(state, err) < 0 || take_users_pre(state, err) < 0)
		return ck_context(err, "%s", state->source);
	return tok_read_added(state, err) < 0 ? -1 : tok_index(state, err);
}

/* Marks the <0xNN> tokens. A character outside the vocabulary falls back to them, and llama.cpp aborts at a byte that
 * has none. */
static void mark_bytes(tok_state *state)
{
	unsigned missing = 0, marked = 0;
	for (unsigned byte = 0; byte < 256; byte++) {
		char name[8], itself[2] = { (char)byte, 0 };
		snprintf(name, sizeof name, "<0x%02X>", byte);
		size_t id = tok_find(state, name);
		if (id != TOK_NO_ID)
			state->tokens[id].type = TOK_BYTE;
		marked += id != TOK_NO_ID;
		missing += id == TOK_NO_ID && tok_find(state, itself) == TOK_NO_ID;
	}
	if (missing && state->kind == TOK_SENTENCEPIECE)
		cli_warn("%s: %u of the 256 bytes have no token, so llama.cpp will abort on characters outside the "
		         "vocabulary",
		         state->source, missing);
	if (marked == 256 && state->kind == TOK_UNIGRAM)
		cli_note(
			"%s: llama.cpp's Unigram gives a character outside the vocabulary the unknown token, not bytes",
			state->source);
}

static int finish_pieces(tok_state *state, ck_meta *meta, ck_error *err)
{
	if (state->kind == TOK_SENTENCEPIECE && state->has_pipeline && tok_refine_by_sentencepiece(state, err) < 0)
		return -1;
	if (state->kind == TOK_UNIGRAM && tok_write_unigram(state, meta, err) < 0)
		return ck_context(err, "%s", state->source);
	mark_bytes(state);
	const char *scheme = state->prepend_scheme;
	if (scheme &&
	    ck_meta_set_string(meta, "tokenizer.ggml.metaspace.prepend_scheme", scheme, strlen(scheme), err) < 0)
		return -1;
	return tok_set_flag(meta, "tokenizer.ggml.add_space_prefix", state->space_prefix, err);
}

static int finish_wordpiece(const tok_state *state, ck_meta *meta, ck_error *err)
{
	if (!state->lowercase || !state->strips_accents)
		cli_note("%s keeps %s, which takes a llama.cpp newer than b9222", state->source,
		         state->lowercase ? "accents" : "case");
	if (state->states_accents &&
	    tok_set_flag(meta, "tokenizer.ggml.normalizer.strip_accents", state->strips_accents, err) < 0)
		return -1;
	return tok_set_flag(meta, "tokenizer.ggml.normalizer.lowercase", state->lowercase, err);
}

static int write_settings(const tok_state *state, ck_meta *meta, ck_error *err)
{
	bool cleans;
	if (ck_json_bool(ck_json_get(state->settings, "clean_up_tokenization_spaces"), &cleans) &&
	    tok_set_flag(meta, "tokenizer.ggml.clean_spaces", cleans, err) < 0)
		return -1;
	if (state->nfc && tok_set_flag(meta, "tokenizer.ggml.normalizer.nfc", true, err) < 0)
		return -1;
	if (!hf_is_among(state->request->architecture,
	                 "bert nomic-bert nomic-bert-moe jina-bert-v2 jina-bert-v3 neo-bert"))
		return 0;
	uint64_t count;
	if (!ck_json_uint(ck_json_get(state->request->config, "type_vocab_size"), &count))
		count = tok_is_family(state, "distilbert neobert") ? 1 : 2;
	if (ck_meta_set_uint(meta, "tokenizer.ggml.token_type_count", CK_VALUE_U32, count, err) < 0)
		return ck_context(err, "%s/config.json", state->request->folder);
	return 0;
}

static int write_tokenizer(tok_state *state, ck_meta *meta, ck_error *err)
{
	const char *pre = state->pre ? state->pre : "default";
	const char *model =
		state->kind == TOK_MARKED_BPE && strcmp(pre, "gemma4") == 0 ? pre : kinds[state->kind].model;
	if (ck_meta_set_string(meta, "tokenizer.ggml.model", model, strlen(model), err) < 0 ||
	    ck_meta_set_string(meta, "tokenizer.ggml.pre", pre, strlen(pre), err) < 0)
		return -1;
	if (tok_apply_merges(state, meta, err) < 0)
		return ck_context(err, "%s", state->source);
	if (state->kind != TOK_BYTE_LEVEL &&
	    (state->kind == TOK_WORDPIECE ? finish_wordpiece(state, meta, err) : finish_pieces(state, meta, err)) < 0)
		return -1;
	if (write_settings(state, meta, err) < 0 || tok_write_special(state, meta, err) < 0 ||
	    tok_write_templates(state, meta, err) < 0)
		return -1;
	return tok_carry_stripping(state, meta, err) < 0 ? -1 : tok_write_vocabulary(state, meta, err);
}

int hf_add_tokenizer(ck_meta *meta, const hf_tokenizer_request *request, ck_error *err)
{
	tok_state state = { .request = request, .file = "", .first_id = TOK_NO_ID, .last_id = TOK_NO_ID };
	bool failed = tok_take_carried(&state, meta, err) < 0 || read_tokenizer(&state, err) < 0;
	int status = failed ? -1 : write_tokenizer(&state, meta, err);
	ck_map_free(&state.ids);
	ck_map_free(&state.excess);
	ck_buffer_free(&state.excess_names);
	ck_buffer_free(&state.character_map);
	ck_buffer_free(&state.role_names);
	ck_buffer_free(&state.merges);
	ck_buffer_free(&state.idle_merges);
	ck_arena_free(&state.arena);
	return status;
}
