/* tokenizer.json, which holds a whole tokenizer, in format 1 or 2. */
#include "base/text.h"
#include "cli/cli.h"
#include "state.h"

static bool put_merge(tok_state *state, const ck_json *merge)
{
	size_t left_size, right_size;
	const char *line = ck_json_string(merge, &left_size);
	if (line)
		return tok_put_merge_line(state, line, left_size);
	if (ck_json_type_of(merge) != CK_JSON_ARRAY || ck_json_count(merge) != 2)
		return false;
	const ck_json *first = ck_json_next(merge, NULL);
	const char *left = ck_json_string(first, &left_size);
	const char *right = ck_json_string(ck_json_next(merge, first), &right_size);
	if (left && right)
		tok_put_merge(state, left, left_size, right, right_size);
	return left && right;
}

static int read_merges(tok_state *state, const ck_json *merges, ck_error *err)
{
	if (ck_json_type_of(merges) != CK_JSON_ARRAY)
		return ck_fail(err, "it has no list of merges");
	size_t number = 1;
	for (const ck_json *merge = NULL; (merge = ck_json_next(merges, merge)); number++)
		if (!put_merge(state, merge))
			return ck_fail(err, "merge %zu is not a pair of tokens", number);
	return 0;
}

static int read_added(tok_state *state, const ck_json *list, ck_error *err)
{
	for (const ck_json *entry = NULL; (entry = ck_json_next(list, entry));) {
		uint64_t id;
		if (!ck_json_uint(ck_json_get(entry, "id"), &id))
			return ck_fail(err, "added token '%s' has no id", hf_text(entry, "content", ""));
		if (tok_put_added(state, id, entry, err) < 0)
			return -1;
	}
	return 0;
}

/* Where a post-processor puts a token. */
typedef enum place { BEFORE, AFTER, BETWEEN } place;

static int add_to_frame(tok_state *state, place where, const ck_json *number, ck_error *err)
{
	size_t *slot = where == BETWEEN ? &state->middle_id : where == AFTER ? &state->last_id : &state->first_id;
	uint64_t id;
	if (!ck_json_uint(number, &id) || id >= state->request->rows || !state->tokens[id].text)
		return where == BETWEEN ? 0
		                        : ck_fail(err, "the post-processor adds a token that is not in the vocabulary");
	if (where == BEFORE && *slot != TOK_NO_ID && strcmp(state->tokens[id].text, "<sop>") == 0) {
		cli_note("llama.cpp cannot put both %s and <sop> before a text; GLM's chat template has them",
		         state->tokens[*slot].text);
		*slot = TOK_NO_ID;
		return 0;
	}
	if (where != BETWEEN && *slot != TOK_NO_ID)
		return ck_fail(err, "the post-processor puts several tokens %s the text, and llama.cpp can put one",
		               where == AFTER ? "after" : "before");
	state->middle_count += where == BETWEEN;
	*slot = id;
	return 0;
}

/* Of a pair's template, only what lies between the texts is read. */
static int read_template(tok_state *state, const ck_json *step, bool pair, ck_error *err)
{
	const ck_json *items = ck_json_get(step, pair ? "pair" : "single"),
		      *tokens = ck_json_get(step, "special_tokens");
	size_t texts = 0;
	for (const ck_json *item = NULL; (item = ck_json_next(items, item));) {
		if (ck_json_get(item, "Sequence") || ck_json_get(item, "seq")) {
			texts++;
			continue;
		}
		if (pair && texts != 1)
			continue;
		/* Format 1 names the token, and format 2 has its ids in place. */
		const char *name = hf_text(ck_json_get(item, "SpecialToken"), "id", NULL);
		const ck_json *ids = ck_json_get(name ? ck_json_get(tokens, name) : item, "ids");
		const ck_json *id = ck_json_next(ids, NULL);
		do {
			if (add_to_frame(state, pair ? BETWEEN : texts ? AFTER : BEFORE, id, err) < 0)
				return -1;
		} while ((id = ck_json_next(ids, id)));
	}
	return pair || texts == 1 ? 0 : ck_fail(err, "the post-processor's template does not hold the text once");
}

void tok_frame_as_roberta(tok_state *state, size_t first_id, size_t last_id)
{
	state->first_id = first_id;
	state->last_id = state->middle_id = last_id;
	state->middle_count = 2;
}

static const ck_json *second_of(const ck_json *pair)
{
	return ck_json_next(pair, ck_json_next(pair, NULL));
}

static int read_post_processor(tok_state *state, const ck_json *step, ck_error *err)
{
	if (tok_is(step, "Sequence")) {
		const ck_json *list = ck_json_get(step, "processors");
		for (const ck_json *item = NULL; (item = ck_json_next(list, item));)
			if (read_post_processor(state, item, err) < 0)
				return -1;
		return 0;
	}
	if (tok_is(step, "TemplateProcessing"))
		return read_template(state, step, false, err) < 0 ? -1 : read_template(state, step, true, err);
	if (tok_is(step, "BertProcessing") || tok_is(step, "RobertaProcessing")) {
		if (add_to_frame(state, BEFORE, second_of(ck_json_get(step, "cls")), err) < 0 ||
		    add_to_frame(state, AFTER, second_of(ck_json_get(step, "sep")), err) < 0)
			return -1;
		state->middle_id = state->last_id;
		state->middle_count = tok_is(step, "RobertaProcessing") ? 2 : 1;
		return 0;
	}
	if (ck_json_type_of(step) <= CK_JSON_NULL || tok_is(step, "ByteLevel"))
		return 0;
	return ck_fail(err, "unknown post-processor '%s'", hf_text(step, "type", ""));
}

static int read_model(tok_state *state, const ck_json *model, ck_error *err)
{
	if (state->kind == TOK_UNIGRAM)
		return tok_put_scored(state, model, err);
	if (tok_put_all(state, ck_json_get(model, "vocab"), err) < 0)
		return -1;
	return state->kind == TOK_WORDPIECE ? 0 : read_merges(state, ck_json_get(model, "merges"), err);
}

static int read_roles(tok_state *state, const ck_json *roles, ck_error *err)
{
	if (ck_json_type_of(roles) != CK_JSON_OBJECT)
		return 0;
	for (const ck_json *role = NULL; (role = ck_json_next(roles, role));)
		if (ck_json_string(role, NULL))
			ck_put_format(&state->role_names, "%s%c%s%c", ck_json_key(role, NULL), 0,
			              ck_json_string(role, NULL), 0);
	return ck_buffer_check(&state->role_names, err);
}

static int read_root(tok_state *state, const ck_json *root, ck_error *err)
{
	const char *version = hf_text(root, "version", "1.0");
	if (!ck_starts_with(version, "1.") && !ck_starts_with(version, "2."))
		return ck_fail(err, "it is of format %s, and ck reads 1 and 2", version);
	const ck_json *model = ck_json_get(root, "model");
	if (read_roles(state, ck_json_get(root, "role_to_token"), err) < 0 || tok_identify(state, root, err) < 0 ||
	    read_model(state, model, err) < 0)
		return -1;
	if (read_added(state, ck_json_get(root, "added_tokens"), err) < 0 || tok_check_rows(state, err) < 0)
		return -1;
	const char *unknown = hf_text(model, "unk_token", NULL);
	if (unknown && !(state->unknown_name = ck_copy(&state->arena, unknown, strlen(unknown), err)))
		return -1;
	return read_post_processor(state, ck_json_get(root, "post_processor"), err);
}

int tok_read_tokenizer_json(tok_state *state, ck_error *err)
{
	state->has_pipeline = true;
	return tok_read_json(state, read_root, err);
}
