/* BPE's merges. */
#include "base/bytes.h"
#include "state.h"

/* A GGUF array starts with the type of its items and their count. */
enum { TYPE_BYTES = 4, COUNT_BYTES = 8 };

static void start_list(ck_buffer *merges)
{
	if (merges->size)
		return;
	ck_put_uint(merges, CK_VALUE_STRING, TYPE_BYTES);
	ck_put_uint(merges, 0, COUNT_BYTES);
}

static bool can_occur(const char *part, size_t size)
{
	/* No space is left in the text by the time that merges apply, and tok_index drops the tokens with a NUL. */
	for (size_t i = 0; i < size; i++)
		if (part[i] == ' ' || part[i] == '\0')
			return false;
	return size > 0;
}

void tok_put_merge(tok_state *state, const char *left, size_t left_size, const char *right, size_t right_size)
{
	if (!can_occur(left, left_size) || !can_occur(right, right_size)) {
		if (!memchr(left, '\0', left_size) && !memchr(right, '\0', right_size))
			ck_put_format(&state->idle_merges, "%.*s%.*s%c", (int)left_size, left, (int)right_size, right,
			              0);
		return;
	}
	start_list(&state->merges);
	size_t size = left_size + 1 + right_size;
	char *entry = ck_put_zeros(&state->merges, COUNT_BYTES + size);
	if (!entry)
		return;
	ck_store(entry, size, COUNT_BYTES);
	entry += COUNT_BYTES;
	memcpy(entry, left, left_size);
	entry[left_size] = ' ';
	memcpy(entry + left_size + 1, right, right_size);
	state->merge_count++;
}

bool tok_put_merge_line(tok_state *state, const char *line, size_t size)
{
	const char *space = memchr(line, ' ', size);
	if (!space)
		return false;
	size_t left_size = (size_t)(space - line), right_size = size - left_size - 1;
	if (!left_size || !right_size || memchr(space + 1, ' ', right_size))
		return false;
	tok_put_merge(state, line, left_size, space + 1, right_size);
	return true;
}

/* llama.cpp's SentencePiece joins the pair whose piece scores best, so the first merge to make a piece sets its
 * score. */
static int score_pieces(tok_state *state, ck_value list, ck_buffer *joined, ck_error *err)
{
	float score = 0;
	for (ck_value item = { 0 }; ck_value_next(list, &item);) {
		const char *text;
		size_t size, id;
		ck_value_string(item, &text, &size);
		size_t left_size = (size_t)((const char *)memchr(text, ' ', size) - text);
		joined->size = 0;
		ck_put(joined, text, left_size);
		ck_put(joined, text + left_size + 1, size - left_size - 1);
		if (ck_buffer_check(joined, err) < 0)
			return -1;
		if (!ck_map_get(&state->ids, joined->data, joined->size, &id))
			return ck_fail(err, "the merge '%.*s' makes a token that is not in the vocabulary", (int)size,
			               text);
		if (state->kind == TOK_SENTENCEPIECE && state->tokens[id].score < score)
			state->tokens[id].score = score;
		score--;
	}
	return 0;
}

static int check_idle_merges(const tok_state *state, ck_error *err)
{
	const ck_buffer *made = &state->idle_merges;
	if (ck_buffer_check(made, err) < 0)
		return -1;
	for (size_t at = 0; at < made->size; at += strlen(made->data + at) + 1)
		if (tok_find(state, made->data + at) == TOK_NO_ID)
			return ck_fail(err, "a merge makes '%s', which is not in the vocabulary", made->data + at);
	return 0;
}

int tok_apply_merges(tok_state *state, ck_meta *meta, ck_error *err)
{
	if (state->ranking && tok_merge_by_rank(state, err) < 0)
		return -1;
	start_list(&state->merges);
	if (ck_buffer_check(&state->merges, err) < 0 || check_idle_merges(state, err) < 0)
		return -1;
	ck_store(state->merges.data + TYPE_BYTES, state->merge_count, COUNT_BYTES);
	ck_value list = { CK_VALUE_ARRAY, state->merges.data, state->merges.size };
	ck_buffer joined = { 0 };
	int status = state->ranking ? 0 : score_pieces(state, list, &joined, err);
	if (status == 0 && state->odd_ignore_merges)
		status = tok_check_reach(state, list, err);
	if (status == 0 && (state->kind == TOK_BYTE_LEVEL || state->kind == TOK_MARKED_BPE))
		status = ck_meta_set(meta, "tokenizer.ggml.merges", list, err);
	ck_buffer_free(&joined);
	ck_buffer_free(&state->merges);
	return status;
}
