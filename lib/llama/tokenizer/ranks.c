/* Runs byte-level BPE on the text of each token: to find the merges of a vocabulary that has only ranks, and to tell
 * whether listed merges make every token. */
#include <stdlib.h>

#include "base/bytes.h"
#include "state.h"

#define NO_RANK SIZE_MAX

/* A token's text in parts. Part i runs from starts[i] to starts[i + 1], and ranks[i] is for joining it to the next. */
typedef struct word {
	const tok_state *state;
	const ck_map *merges; /* ranks by "left right"; if NULL, a pair ranks as the token that it makes */
	const char *text;
	size_t id, count;
	size_t starts[TOK_MAX_MERGED + 1], ranks[TOK_MAX_MERGED];
} word;

typedef struct token_pair {
	size_t left, right;
} token_pair;

static bool starts_character(char byte)
{
	return ((unsigned char)byte & 0xc0) != 0x80;
}

static size_t ordinary_id(const tok_state *state, const char *text, size_t size)
{
	size_t id;
	return ck_map_get(&state->ids, text, size, &id) && state->tokens[id].type == TOK_NORMAL ? id : NO_RANK;
}

static size_t rank_at(const word *parts, size_t i)
{
	if (i + 1 >= parts->count)
		return NO_RANK;
	const char *text = parts->text + parts->starts[i];
	size_t left = parts->starts[i + 1] - parts->starts[i], size = parts->starts[i + 2] - parts->starts[i], rank;
	if (!parts->merges) {
		rank = ordinary_id(parts->state, text, size);
		return rank < parts->id ? rank : NO_RANK;
	}
	char line[2 * TOK_MAX_MERGED + 1];
	memcpy(line, text, left);
	line[left] = ' ';
	memcpy(line + left + 1, text + left, size - left);
	return ck_map_get(parts->merges, line, size + 1, &rank) ? rank : NO_RANK;
}

/* Joins the best pair of parts until none ranks. False if the token is too long. */
static bool merge_token(word *parts, size_t id)
{
	const tok_token *token = &parts->state->tokens[id];
	parts->text = token->text;
	parts->id = id;
	parts->count = 0;
	for (size_t at = 0; at < token->size; at++) {
		if (!starts_character(token->text[at]))
			continue;
		if (parts->count == TOK_MAX_MERGED || token->size > 2 * TOK_MAX_MERGED)
			return false;
		parts->starts[parts->count++] = at;
	}
	parts->starts[parts->count] = token->size;
	for (size_t i = 0; i < parts->count; i++)
		parts->ranks[i] = rank_at(parts, i);
	while (parts->count > 1) {
		size_t best = 0;
		for (size_t i = 1; i < parts->count; i++)
			best = parts->ranks[i] < parts->ranks[best] ? i : best;
		if (parts->ranks[best] == NO_RANK)
			break;
		size_t later = --parts->count - best;
		memmove(&parts->starts[best + 1], &parts->starts[best + 2], later * sizeof *parts->starts);
		memmove(&parts->ranks[best], &parts->ranks[best + 1], later * sizeof *parts->ranks);
		parts->ranks[best] = rank_at(parts, best);
		if (best)
			parts->ranks[best - 1] = rank_at(parts, best - 1);
	}
	return true;
}

static int compare_pairs(const void *first, const void *second)
{
	const token_pair *a = first, *b = second;
	return (a->left > b->left) - (a->left < b->left);
}

static void put_every_split(tok_state *state, const tok_token *token)
{
	token_pair pairs[TOK_MAX_MERGED];
	size_t count = 0;
	for (size_t at = 1; at < token->size && count < TOK_MAX_MERGED; at++) {
		if (!starts_character(token->text[at]))
			continue;
		size_t left = ordinary_id(state, token->text, at);
		size_t right = left == NO_RANK ? NO_RANK : ordinary_id(state, token->text + at, token->size - at);
		if (right != NO_RANK)
			pairs[count++] = (token_pair){ left, right };
	}
	qsort(pairs, count, sizeof *pairs, compare_pairs);
	for (size_t i = 0; i < count; i++) {
		const tok_token *left = &state->tokens[pairs[i].left], *right = &state->tokens[pairs[i].right];
		tok_put_merge(state, left->text, left->size, right->text, right->size);
	}
}

/* tiktoken joins any two neighbours that make a token. In a trained vocabulary only one such pair ever meets: the two
 * parts that the earlier tokens leave. llama.cpp's converter lists that pair for tiktoken files, and all for tekken. */
int tok_merge_by_rank(tok_state *state, ck_error *err)
{
	word *parts = ck_alloc(&state->arena, 1, sizeof *parts, err);
	if (!parts)
		return -1;
	parts->state = state;
	for (size_t id = 0; id < state->request->rows; id++) {
		const tok_token *token = &state->tokens[id];
		if (token->type != TOK_NORMAL)
			continue;
		if (state->ranking == TOK_LAST_SPLIT && merge_token(parts, id) && parts->count == 2)
			tok_put_merge(state, token->text, parts->starts[1], token->text + parts->starts[1],
			              token->size - parts->starts[1]);
		else
			put_every_split(state, token);
	}
	return 0;
}

static int index_merges(ck_map *ranks, ck_value list, ck_error *err)
{
	if (ck_map_reserve(ranks, ck_value_count(list), err) < 0)
		return -1;
	for (ck_value item = { 0 }; ck_value_next(list, &item);) {
		const char *text;
		size_t size;
		if (ck_value_string(item, &text, &size) && ck_map_add(ranks, text, size, ranks->count, err) < 0)
			return -1;
	}
	return 0;
}

int tok_check_reach(tok_state *state, ck_value list, ck_error *err)
{
	word *parts = ck_alloc(&state->arena, 1, sizeof *parts, err);
	if (!parts)
		return -1;
	ck_map ranks = { 0 };
	parts->state = state;
	parts->merges = &ranks;
	int status = index_merges(&ranks, list, err);
	for (size_t id = 0; status == 0 && id < state->request->rows; id++)
		if (state->tokens[id].type == TOK_NORMAL && !(merge_token(parts, id) && parts->count == 1))
			status = ck_fail(
				err,
				"the pre-tokenizer is llama.cpp's '%s' but for ignore_merges being %s, which changes the word '%.80s'; --pre %s accepts that",
				state->pre, state->odd_ignore_merges, state->tokens[id].text, state->pre);
	parts->merges = NULL;
	ck_map_free(&ranks);
	return status;
}
