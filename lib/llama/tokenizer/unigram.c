/* Unigram, which picks the pieces whose scores have the highest sum, after a map has replaced some characters. */
#include <float.h>
#include <math.h>

#include "base/bytes.h"
#include "cli/cli.h"
#include "steps.h"

int tok_identify_unigram(tok_state *state, const ck_json *root, const char *steps, ck_error *err)
{
	const char *rest = steps;
	state->kind = TOK_UNIGRAM;
	/* These are the ways in which transformers has spelled SentencePiece's normalizer. */
	bool strips = tok_skip_step(&rest, "Strip ");
	tok_skip_step(&rest, "Precompiled ");
	strips |= tok_skip_step(&rest, "Strip ");
	state->squeezes_spaces =
		tok_skip_step(&rest, "Replace( {2,}, ) ") || tok_skip_step(&rest, "Replace( {2,}," TOK_SPACE_MARK ") ");
	state->squeezes_spaces |= tok_skip_step(&rest, "WhitespaceSplit ");
	state->space_prefix = tok_skip_step(&rest, PREPEND);
	bool marks = tok_skip_step(&rest, MARK_SPACES);
	tok_skip_step(&rest, SPLIT_AT_MARKS);
	if (!marks || *rest || (strips && !state->squeezes_spaces))
		return ck_fail(err, "unknown pre-tokenizer [ %s]; llama.cpp's Unigram has only SentencePiece's", steps);
	const ck_json *step = tok_find_step(ck_json_get(root, "normalizer"), "Precompiled");
	size_t size;
	const char *map = ck_json_string(ck_json_get(step, "precompiled_charsmap"), &size);
	if (map && !tok_put_base64(&state->character_map, map, size))
		return ck_fail(err, "precompiled_charsmap is not base64");
	return 0;
}

int tok_put_scored(tok_state *state, const ck_json *model, ck_error *err)
{
	const ck_json *pieces = ck_json_get(model, "vocab");
	if (ck_json_type_of(pieces) != CK_JSON_ARRAY || !ck_json_count(pieces))
		return ck_fail(err, "the vocabulary is not a list of pieces and their scores");
	uint64_t id = 0, unknown;
	for (const ck_json *piece = NULL; (piece = ck_json_next(pieces, piece)); id++) {
		const ck_json *first = ck_json_next(piece, NULL);
		size_t size;
		double score;
		const char *text = ck_json_string(first, &size);
		if (!text || !ck_json_float(ck_json_next(piece, first), &score) || !(fabs(score) <= FLT_MAX))
			return ck_fail(err, "piece %zu is not a text and a score", (size_t)id);
		if (tok_put(state, id, text, size, TOK_NORMAL, err) < 0)
			return -1;
		if (id < state->request->rows)
			state->tokens[id].score = (float)score;
	}
	if (ck_json_uint(ck_json_get(model, "unk_id"), &unknown) && unknown < state->request->rows)
		state->unknown_name = state->tokens[unknown].text;
	return 0;
}

/* Checks a precompiled_charsmap: the byte size of a trie of 32-bit nodes, the trie, and then the replacements, each
 * ended by a NUL. */
static bool is_whole(const ck_buffer *map)
{
	enum { WORD = 4 };
	if (map->size <= WORD)
		return false;
	size_t trie = ck_load32(map->data);
	return trie % WORD == 0 && trie < map->size - WORD && map->data[map->size - 1] == '\0';
}

int tok_write_unigram(tok_state *state, ck_meta *meta, ck_error *err)
{
	const ck_buffer *map = &state->character_map;
	if (ck_buffer_check(map, err) < 0)
		return -1;
	if (map->size && !is_whole(map))
		return ck_fail(err, "its character map is damaged");
	if (state->squeezes_spaces && !state->space_prefix)
		cli_warn("%s: llama.cpp starts each text with a space, though this tokenizer does not", state->source);
	if (map->size && ck_meta_set_numbers(meta, "tokenizer.ggml.precompiled_charsmap", CK_VALUE_U8, map->data,
	                                     map->size, err) < 0)
		return -1;
	return tok_set_flag(meta, "tokenizer.ggml.remove_extra_whitespaces", state->squeezes_spaces, err);
}
