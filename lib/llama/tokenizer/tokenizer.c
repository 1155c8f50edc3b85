/* Reads whichever tokenizer the folder has, then writes it. */
#include <inttypes.h>

#include "cli/cli.h"
#include "state.h"

static int read_vocabulary(tok_state *state, ck_error *err)
{
	if (tok_has_file(state, "tokenizer.json"))
		return tok_read_tokenizer_json(state, err);
	if (tok_has_file(state, "tokenizer.model"))
		return tok_read_sentencepiece(state, err);
	if (tok_has_file(state, "vocab.json"))
		return tok_read_vocab_json(state, err);
	if (tok_has_file(state, "vocab.txt"))
		return tok_read_vocab_txt(state, err);
	if (tok_has_file(state, "tekken.json"))
		return ck_fail(
			err, "%s: tekken.json is not supported; add the tokenizer.json that transformers saves from it",
			state->request->folder);
	return ck_fail(err, "%s: no tokenizer: it has no tokenizer.json, tokenizer.model, vocab.json or vocab.txt",
	               state->request->folder);
}

static int take_users_pre(tok_state *state, ck_error *err)
{
	const char *pre = state->request->pre, *known;
	if (!pre)
		return 0;
	if (state->kind != TOK_BYTE_LEVEL)
		return ck_fail(err, "--pre is for byte-level BPE, and this is %s",
		               state->kind == TOK_WORDPIECE ? "WordPiece" : "SentencePiece");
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

/* A character that is no piece is spelled in bytes, and llama.cpp aborts at a byte that has no token. */
static void mark_bytes(tok_state *state)
{
	unsigned missing = 0;
	for (unsigned byte = 0; byte < 256; byte++) {
		char name[8], itself[2] = { (char)byte, 0 };
		snprintf(name, sizeof name, "<0x%02X>", byte);
		size_t id = tok_find(state, name);
		if (id != TOK_NO_ID)
			state->tokens[id].type = TOK_BYTE;
		else if (tok_find(state, itself) == TOK_NO_ID)
			missing++;
	}
	if (missing)
		cli_warn("%s: %u of the 256 bytes have no token, so llama.cpp will abort on characters outside the "
		         "vocabulary",
		         state->source, missing);
}

static int finish_sentencepiece(tok_state *state, ck_meta *meta, ck_error *err)
{
	if (state->has_pipeline && tok_refine_by_sentencepiece(state, err) < 0)
		return -1;
	mark_bytes(state);
	return ck_meta_set_uint(meta, "tokenizer.ggml.add_space_prefix", CK_VALUE_BOOL, state->space_prefix, err);
}

static int write_bert_keys(const tok_state *state, ck_meta *meta, ck_error *err)
{
	uint64_t count;
	if (!ck_json_uint(ck_json_get(state->request->config, "type_vocab_size"), &count))
		count = 2;
	if (ck_meta_set_uint(meta, "tokenizer.ggml.token_type_count", CK_VALUE_U32, count, err) < 0)
		return ck_context(err, "%s/config.json", state->request->folder);
	/* EOS is the separator already; with both, a reranker would get two between its texts. */
	return ck_meta_set_uint(meta, "tokenizer.ggml.add_sep_token", CK_VALUE_BOOL, false, err);
}

static int write_tokenizer(tok_state *state, ck_meta *meta, ck_error *err)
{
	static const char *const models[] = {
		[TOK_BYTE_LEVEL] = "gpt2",
		[TOK_SENTENCEPIECE] = "llama",
		[TOK_WORDPIECE] = "bert",
	};
	const char *model = models[state->kind], *pre = state->pre ? state->pre : "default";
	if (ck_meta_set_string(meta, "tokenizer.ggml.model", model, strlen(model), err) < 0 ||
	    ck_meta_set_string(meta, "tokenizer.ggml.pre", pre, strlen(pre), err) < 0)
		return -1;
	if (tok_apply_merges(state, meta, err) < 0)
		return ck_context(err, "%s", state->source);
	if (state->kind == TOK_SENTENCEPIECE && finish_sentencepiece(state, meta, err) < 0)
		return -1;
	if (strcmp(state->request->architecture, "bert") == 0 && write_bert_keys(state, meta, err) < 0)
		return -1;
	if (tok_write_special(state, meta, err) < 0 || tok_write_templates(state, meta, err) < 0)
		return -1;
	return tok_carry_stripping(state, meta, err) < 0 ? -1 : tok_write_vocabulary(state, meta, err);
}

int hf_add_tokenizer(ck_meta *meta, const hf_tokenizer_request *request, ck_error *err)
{
	tok_state state = { .request = request, .first_id = TOK_NO_ID, .last_id = TOK_NO_ID };
	int status = read_tokenizer(&state, err) < 0 ? -1 : write_tokenizer(&state, meta, err);
	ck_map_free(&state.ids);
	ck_map_free(&state.excess);
	ck_buffer_free(&state.excess_names);
	ck_buffer_free(&state.merges);
	ck_buffer_free(&state.idle_merges);
	ck_arena_free(&state.arena);
	return status;
}
