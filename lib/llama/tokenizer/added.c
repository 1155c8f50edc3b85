/* Added tokens: those that are matched literally in the text, before BPE or the like runs. */
#include <inttypes.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "state.h"

/* Models are published with markers that are not flagged as special; llama.cpp's converter goes by these shapes. */
bool tok_looks_special(const char *text)
{
	static const char *const shapes[][2] = { { "<|", "|>" }, { "<\uff5c", "\uff5c>" }, { "<unused", ">" } };
	static const char *const names[] = { "<pad>", "<mask>", "<2mass>", "[@BOS@]" };
	for (size_t i = 0; i < CK_COUNT(shapes); i++)
		if (ck_starts_with(text, shapes[i][0]) && ck_ends_with(text, shapes[i][1]))
			return true;
	for (size_t i = 0; i < CK_COUNT(names); i++)
		if (strcmp(text, names[i]) == 0)
			return true;
	return false;
}

void tok_mark_special(tok_token *token)
{
	if (token->text && token->type != TOK_UNKNOWN && token->type != TOK_BYTE)
		token->type = TOK_CONTROL;
}

/* `flags` may be NULL. A token that is listed again keeps its score, and stays special. */
static int put_added(tok_state *state, uint64_t id, const char *text, size_t size, const ck_json *flags, ck_error *err)
{
	if (id >= state->request->rows)
		return tok_put(state, id, text, size, TOK_NORMAL, err);
	tok_token *token = &state->tokens[id];
	if (!tok_has_text(token, text, size) && tok_put(state, id, text, size, TOK_NORMAL, err) < 0)
		return -1;
	bool special = hf_flag(flags, "special", false) || hf_flag(flags, "control", false);
	token->added = true;
	token->normalized = hf_flag(flags, "normalized", !special);
	token->strips = hf_flag(flags, "lstrip", false) || hf_flag(flags, "rstrip", false);
	if (special || tok_looks_special(text))
		tok_mark_special(token);
	else if (token->type == TOK_NORMAL || token->type == TOK_UNUSED)
		token->type = TOK_USER_DEFINED;
	return 0;
}

int tok_put_added(tok_state *state, uint64_t id, const ck_json *entry, ck_error *err)
{
	size_t size;
	const char *text = ck_json_string(ck_json_get(entry, "content"), &size);
	if (!text)
		return ck_fail(err, "added token %" PRIu64 " has no content", id);
	return put_added(state, id, text, size, entry, err);
}

int tok_put_control(tok_state *state, uint64_t id, const char *text, ck_error *err)
{
	if (id >= state->request->rows)
		return 0;
	if (tok_put(state, id, text, strlen(text), TOK_CONTROL, err) < 0)
		return -1;
	state->tokens[id].score = 0;
	return 0;
}

/* The other files add to tokenizer.json, but do not overrule it. */
static bool is_settled(const tok_state *state, uint64_t id, const char *text)
{
	const char *present = id < state->request->rows ? state->tokens[id].text : NULL;
	if (!state->has_pipeline || !present || !text || strcmp(present, text) == 0)
		return false;
	cli_warn("token %" PRIu64 " is '%s' in %s, so its other name '%s' is not used", id, present, state->source,
	         text);
	return true;
}

static int read_by_id(tok_state *state, const ck_json *table, ck_error *err)
{
	for (const ck_json *entry = NULL; (entry = ck_json_next(table, entry));) {
		uint64_t id;
		if (cli_parse_uint(ck_json_key(entry, NULL), &id, err) < 0)
			return ck_fail(err, "'%s' in added_tokens_decoder is not an id", ck_json_key(entry, NULL));
		if (!is_settled(state, id, hf_text(entry, "content", NULL)) && tok_put_added(state, id, entry, err) < 0)
			return -1;
	}
	return tok_check_rows(state, err);
}

static int read_by_text(tok_state *state, const ck_json *table, ck_error *err)
{
	for (const ck_json *entry = NULL; (entry = ck_json_next(table, entry));) {
		size_t size;
		const char *text = ck_json_key(entry, &size);
		uint64_t id;
		if (!ck_json_uint(entry, &id))
			return ck_fail(err, "the id of token '%s' is not a whole number", text);
		bool has_flags = id < state->request->rows && state->tokens[id].added;
		if (!is_settled(state, id, text) && !has_flags && put_added(state, id, text, size, NULL, err) < 0)
			return -1;
	}
	return tok_check_rows(state, err);
}

int tok_read_added(tok_state *state, ck_error *err)
{
	const ck_json *table = ck_json_get(state->settings, "added_tokens_decoder");
	if (ck_json_type_of(table) == CK_JSON_OBJECT)
		return read_by_id(state, table, err) < 0
		               ? ck_context(err, "%s", tok_path(state, "tokenizer_config.json"))
		               : 0;
	if (tok_load_json(state, "added_tokens.json", &table, err) < 0)
		return -1;
	return read_by_text(state, table, err) < 0 ? ck_context(err, "%s", tok_path(state, "added_tokens.json")) : 0;
}
