/* tokenizer.json, which holds a whole tokenizer. */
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

static int add_to_frame(tok_state *state, bool after_text, const ck_json *number, ck_error *err)
{
	size_t *slot = after_text ? &state->last_id : &state->first_id;
	uint64_t id;
	if (*slot != TOK_NO_ID)
		return ck_fail(err, "the post-processor puts several tokens %s the text, and llama.cpp can put one",
		               after_text ? "after" : "before");
	if (!ck_json_uint(number, &id) || id >= state->request->rows || !state->tokens[id].text)
		return ck_fail(err, "the post-processor adds a token that is not in the vocabulary");
	*slot = id;
	return 0;
}

static int read_template(tok_state *state, const ck_json *step, ck_error *err)
{
	const ck_json *items = ck_json_get(step, "single"), *tokens = ck_json_get(step, "special_tokens");
	bool after_text = false;
	for (const ck_json *item = NULL; (item = ck_json_next(items, item));) {
		const char *name = hf_text(ck_json_get(item, "SpecialToken"), "id", NULL);
		if (!name) {
			after_text = true;
			continue;
		}
		const ck_json *ids = ck_json_get(ck_json_get(tokens, name), "ids"), *id = ck_json_next(ids, NULL);
		do {
			if (add_to_frame(state, after_text, id, err) < 0)
				return -1;
		} while ((id = ck_json_next(ids, id)));
	}
	return 0;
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
		return read_template(state, step, err);
	if (tok_is(step, "BertProcessing") || tok_is(step, "RobertaProcessing")) {
		if (add_to_frame(state, false, second_of(ck_json_get(step, "cls")), err) < 0)
			return -1;
		return add_to_frame(state, true, second_of(ck_json_get(step, "sep")), err);
	}
	if (ck_json_type_of(step) <= CK_JSON_NULL || tok_is(step, "ByteLevel"))
		return 0;
	return ck_fail(err, "unknown post-processor '%s'", hf_text(step, "type", ""));
}

static int read_root(tok_state *state, const ck_json *root, ck_error *err)
{
	const ck_json *model = ck_json_get(root, "model");
	if (tok_identify(state, root, err) < 0 || tok_put_all(state, ck_json_get(model, "vocab"), err) < 0)
		return -1;
	if (state->kind != TOK_WORDPIECE && read_merges(state, ck_json_get(model, "merges"), err) < 0)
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
	state->source = tok_use_file(state, "tokenizer.json", err);
	/* The parsed file is several times the size of what is kept from it, so it goes before anything is built. */
	ck_arena parsed = { 0 };
	const ck_json *root = state->source ? ck_json_load(&parsed, state->source, err) : NULL;
	int status = root ? 0 : -1;
	if (root && read_root(state, root, err) < 0)
		status = ck_context(err, "%s", state->source);
	ck_arena_free(&parsed);
	return status;
}
