/* The table of tokens: one for each row of the embedding, no two alike. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "cli/cli.h"
#include "state.h"

enum { MAX_NAMED = 5, MAX_TOKEN_BYTES = 1 << 16, MARK_SIZE = sizeof TOK_SPACE_MARK - 1 };

/* Below any real score, so that llama.cpp makes such a piece last if at all. */
static const float no_score = -1e9F;
/* What llama.cpp's converter gives each of Gemma 4's tokens, where merges decide. */
static const float unread_score = -1000;

/* Published folders list these past their last row: Gemma 3's text-only models, and Llamas that were given a padding
 * token but no row for it. Neither reaches the embedding. */
static bool needs_no_row(const tok_state *state, const char *text)
{
	const char *padding = tok_special_name(state, "pad_token");
	return hf_is_among(text, "<image_soft_token> <pad>") || (padding && strcmp(text, padding) == 0);
}

static int put_excess(tok_state *state, uint64_t id, const char *text, size_t size, ck_error *err)
{
	if (state->excess.count < MAX_NAMED && needs_no_row(state, text)) {
		if (!state->spare_token || strcmp(text, state->spare_token) != 0)
			cli_note("left out token '%s', which has no row in the embedding", text);
		state->spare_token = text;
		return 0;
	}
	int added = ck_map_add(&state->excess, text, size, 0, err);
	if (added > 0 && state->excess.count <= MAX_NAMED)
		ck_put_format(&state->excess_names, "%s'%.80s' (%" PRIu64 ")", state->excess.count > 1 ? ", " : "",
		              text, id);
	return added < 0 ? -1 : 0;
}

int tok_put(tok_state *state, uint64_t id, const char *text, size_t size, tok_type type, ck_error *err)
{
	if (size > MAX_TOKEN_BYTES)
		return ck_fail(err, "token %" PRIu64 " has %zu bytes, and the limit is %d", id, size, MAX_TOKEN_BYTES);
	const char *copy = ck_copy(&state->arena, text, size, err);
	if (!copy)
		return -1;
	if (id >= state->request->rows)
		return put_excess(state, id, copy, size, err);
	state->tokens[id] = (tok_token){ .text = copy, .size = (uint32_t)size, .score = no_score, .type = type };
	return 0;
}

int tok_put_all(tok_state *state, const ck_json *vocabulary, ck_error *err)
{
	if (ck_json_type_of(vocabulary) != CK_JSON_OBJECT || !ck_json_count(vocabulary))
		return ck_fail(err, "the vocabulary is not an object of tokens and their ids");
	for (const ck_json *entry = NULL; (entry = ck_json_next(vocabulary, entry));) {
		size_t size;
		const char *text = ck_json_key(entry, &size);
		uint64_t id;
		if (!ck_json_uint(entry, &id))
			return ck_fail(err, "the id of token '%s' is not a whole number", text);
		if (id < state->request->rows && state->tokens[id].text &&
		    !tok_has_text(&state->tokens[id], text, size))
			return ck_fail(err, "tokens '%s' and '%s' both have id %" PRIu64, state->tokens[id].text, text,
			               id);
		if (tok_put(state, id, text, size, TOK_NORMAL, err) < 0)
			return -1;
	}
	return 0;
}

int tok_check_rows(tok_state *state, ck_error *err)
{
	size_t count = state->excess.count;
	if (count)
		return ck_fail(err, "the embedding has %" PRIu64 " rows, which leaves none for %zu token%s: %s%s",
		               state->request->rows, count, ck_plural(count), ck_buffer_text(&state->excess_names),
		               count > MAX_NAMED ? ", ..." : "");
	return 0;
}

/* Of two ids with one text, transformers gives an added token's, or else the later. So those are indexed first. */
static int index_some(tok_state *state, bool added, size_t *lost, size_t *example, ck_error *err)
{
	for (size_t id = state->request->rows; id-- > 0;) {
		tok_token *token = &state->tokens[id];
		if (!token->text || token->added != added)
			continue;
		/* llama.cpp reads a token up to its first NUL. */
		bool usable = token->size && strlen(token->text) == token->size;
		int fresh = usable ? ck_map_add(&state->ids, token->text, token->size, id, err) : 0;
		if (fresh < 0)
			return -1;
		if (fresh)
			continue;
		if (token->size) {
			++*lost;
			*example = id;
		}
		*token = (tok_token){ 0 };
	}
	return 0;
}

int tok_index(tok_state *state, ck_error *err)
{
	size_t lost = 0, example = 0;
	ck_map_free(&state->ids);
	if (ck_map_reserve(&state->ids, state->request->rows, err) < 0 ||
	    index_some(state, true, &lost, &example, err) < 0 || index_some(state, false, &lost, &example, err) < 0)
		return -1;
	if (lost)
		cli_warn("%s: %zu token%s marked unused, as llama.cpp cannot load one that repeats another or "
		         "holds a NUL (id %zu is one)",
		         state->source, lost, ck_plural(lost), example);
	return 0;
}

size_t tok_find(const tok_state *state, const char *text)
{
	size_t id;
	return text && ck_map_get(&state->ids, text, strlen(text), &id) ? id : TOK_NO_ID;
}

/* llama.cpp looks for a user-defined piece in the raw text, where a space is still a space. */
static void spell_for_sentencepiece(const tok_state *state, const tok_token *token, ck_buffer *out)
{
	(void)state;
	if (token->type != TOK_USER_DEFINED || token->size == MARK_SIZE || !strstr(token->text, TOK_SPACE_MARK))
		return;
	for (const char *at = token->text; *at;) {
		bool is_mark = ck_starts_with(at, TOK_SPACE_MARK);
		ck_put(out, is_mark ? " " : at, 1);
		at += is_mark ? MARK_SIZE : 1;
	}
}

static bool is_one_word(const char *text)
{
	for (; *text; text++)
		if (ispunct((unsigned char)*text) || isspace((unsigned char)*text))
			return false;
	return true;
}

/* llama.cpp marks the start of a word, where WordPiece marks what continues one. An added word becomes such a start
 * too, as only those are matched after the text is normalized. */
static void spell_for_wordpiece(const tok_state *state, const tok_token *token, ck_buffer *out)
{
	if (token->type == TOK_NORMAL && token->size > 2 && ck_starts_with(token->text, "##")) {
		ck_put_text(out, token->text + 2);
	} else if (token->type == TOK_NORMAL) {
		ck_put_text(out, TOK_SPACE_MARK);
		ck_put_text(out, token->text);
	} else if (token->type == TOK_USER_DEFINED && token->normalized && is_one_word(token->text)) {
		ck_put_text(out, TOK_SPACE_MARK);
		for (const char *at = token->text; *at; at++)
			ck_put_uint(out,
			            (uint64_t)(state->lowercase ? tolower((unsigned char)*at) : (unsigned char)*at), 1);
	}
}

static int respell(tok_state *state, void (*spell)(const tok_state *, const tok_token *, ck_buffer *), ck_error *err)
{
	ck_buffer text = { 0 };
	bool changed = false;
	int status = 0;
	for (size_t id = 0; id < state->request->rows && status == 0; id++) {
		tok_token *token = &state->tokens[id];
		text.size = 0;
		if (token->text)
			spell(state, token, &text);
		if (!text.size)
			continue;
		changed = true;
		token->size = (uint32_t)text.size;
		token->text = ck_copy(&state->arena, text.data, text.size, err);
		status = token->text ? 0 : -1;
	}
	if (status == 0)
		status = ck_buffer_check(&text, err);
	ck_buffer_free(&text);
	return status == 0 && changed ? tok_index(state, err) : status;
}

static int fill_empty_rows(tok_state *state, ck_error *err)
{
	for (size_t id = 0; id < state->request->rows; id++) {
		if (state->tokens[id].text)
			continue;
		char name[48];
		snprintf(name, sizeof name, "[PAD%zu]", id);
		for (unsigned attempt = 1; tok_find(state, name) != TOK_NO_ID; attempt++)
			snprintf(name, sizeof name, "[PAD%zu_%u]", id, attempt);
		if (tok_put(state, id, name, strlen(name), TOK_UNUSED, err) < 0)
			return -1;
	}
	return 0;
}

static int write_lists(tok_state *state, ck_meta *meta, ck_error *err)
{
	size_t rows = state->request->rows;
	const char **texts = (const char **)ck_alloc(&state->arena, rows, sizeof *texts, err);
	int32_t *types = ck_alloc(&state->arena, rows, sizeof *types, err);
	float *scores = ck_alloc(&state->arena, rows, sizeof *scores, err);
	if (!texts || !types || !scores)
		return -1;
	for (size_t id = 0; id < rows; id++) {
		texts[id] = state->tokens[id].text;
		types[id] = (int32_t)state->tokens[id].type;
		scores[id] = state->kind == TOK_MARKED_BPE ? unread_score : state->tokens[id].score;
	}
	if (ck_meta_set_strings(meta, "tokenizer.ggml.tokens", texts, NULL, rows, err) < 0)
		return -1;
	if (state->kind != TOK_BYTE_LEVEL && state->kind != TOK_WORDPIECE &&
	    ck_meta_set_numbers(meta, "tokenizer.ggml.scores", CK_VALUE_F32, scores, rows, err) < 0)
		return -1;
	return ck_meta_set_numbers(meta, "tokenizer.ggml.token_type", CK_VALUE_I32, types, rows, err);
}

int tok_write_vocabulary(tok_state *state, ck_meta *meta, ck_error *err)
{
	if (state->kind != TOK_BYTE_LEVEL && state->kind != TOK_UNIGRAM &&
	    respell(state, state->kind == TOK_WORDPIECE ? spell_for_wordpiece : spell_for_sentencepiece, err) < 0)
		return -1;
	if (fill_empty_rows(state, err) < 0)
		return -1;
	ck_map_free(&state->ids);
	return write_lists(state, meta, err);
}

bool hf_token_id(const ck_meta *meta, const char *text, uint64_t *id)
{
	ck_value tokens = ck_meta_get(meta, "tokenizer.ggml.tokens");
	*id = 0;
	for (ck_value item = { 0 }; ck_value_next(tokens, &item); ++*id) {
		const char *token;
		size_t size;
		if (ck_value_string(item, &token, &size) && size == strlen(text) && memcmp(token, text, size) == 0)
			return true;
	}
	return false;
}
