/* tokenizer.model: SentencePiece's ModelProto. */
#include <math.h>

#include "base/text.h"
#include "cli/cli.h"
#include "codec/protobuf.h"
#include "os/io.h"
#include "state.h"

/* Field numbers, by message. */
enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum { TRAINER_ALGORITHM = 3, TRAINER_SPACE_IS_SUFFIX = 24 };
enum { NORMALIZER_CHARACTER_MAP = 2, NORMALIZER_SPACE_PREFIX = 3, NORMALIZER_SQUEEZES_SPACES = 4 };

enum { UNIGRAM = 1, BPE = 2 };

typedef struct spm_piece {
	const char *text;
	size_t size;
	float score;
	tok_type type;
} spm_piece;

typedef struct spm_model {
	ck_buffer file;
	size_t piece_count;
	uint64_t algorithm;
	bool space_is_suffix, maps_characters, space_prefix, squeezes_spaces;
} spm_model;

static bool parse_piece(ck_cursor message, spm_piece *piece)
{
	*piece = (spm_piece){ .text = "", .type = TOK_NORMAL };
	for (ck_pb_field field; ck_pb_next(&message, &field);) {
		if (ck_pb_is(&field, PIECE_TEXT, CK_PB_BYTES)) {
			piece->text = (const char *)field.bytes.at;
			piece->size = field.bytes.left;
		} else if (ck_pb_is(&field, PIECE_SCORE, CK_PB_FIXED32)) {
			piece->score = ck_pb_float(&field);
		} else if (ck_pb_is(&field, PIECE_TYPE, CK_PB_VARINT)) {
			if (field.value < TOK_NORMAL || field.value > TOK_BYTE)
				return false;
			piece->type = (tok_type)field.value;
		}
	}
	return !message.overrun && !isnan(piece->score) && ck_utf8_valid(piece->text, piece->size);
}

static bool parse_trainer(ck_cursor message, spm_model *model)
{
	for (ck_pb_field field; ck_pb_next(&message, &field);) {
		if (ck_pb_is(&field, TRAINER_ALGORITHM, CK_PB_VARINT))
			model->algorithm = field.value;
		else if (ck_pb_is(&field, TRAINER_SPACE_IS_SUFFIX, CK_PB_VARINT))
			model->space_is_suffix = field.value;
	}
	return !message.overrun;
}

static bool parse_normalizer(ck_cursor message, spm_model *model)
{
	for (ck_pb_field field; ck_pb_next(&message, &field);) {
		if (ck_pb_is(&field, NORMALIZER_CHARACTER_MAP, CK_PB_BYTES))
			model->maps_characters = field.value;
		else if (ck_pb_is(&field, NORMALIZER_SPACE_PREFIX, CK_PB_VARINT))
			model->space_prefix = field.value;
		else if (ck_pb_is(&field, NORMALIZER_SQUEEZES_SPACES, CK_PB_VARINT))
			model->squeezes_spaces = field.value;
	}
	return !message.overrun;
}

/* The two specifications follow the pieces, so a file that was cut between two fields lacks one. */
static bool parse_model(spm_model *model)
{
	ck_cursor message = ck_cursor_over(model->file.data, model->file.size);
	bool valid = true, has_trainer = false, has_normalizer = false;
	model->algorithm = UNIGRAM;
	model->space_prefix = model->squeezes_spaces = true;
	for (ck_pb_field field; valid && ck_pb_next(&message, &field);) {
		spm_piece piece;
		if (ck_pb_is(&field, MODEL_PIECE, CK_PB_BYTES)) {
			valid = parse_piece(field.bytes, &piece);
			model->piece_count++;
		} else if (ck_pb_is(&field, MODEL_TRAINER, CK_PB_BYTES)) {
			valid = has_trainer = parse_trainer(field.bytes, model);
		} else if (ck_pb_is(&field, MODEL_NORMALIZER, CK_PB_BYTES)) {
			valid = has_normalizer = parse_normalizer(field.bytes, model);
		}
	}
	return valid && !message.overrun && model->piece_count && has_trainer && has_normalizer;
}

/* Over a model that parse_model has passed. */
static bool next_piece(ck_cursor *message, spm_piece *piece)
{
	for (ck_pb_field field; ck_pb_next(message, &field);)
		if (ck_pb_is(&field, MODEL_PIECE, CK_PB_BYTES))
			return parse_piece(field.bytes, piece);
	return false;
}

static int take_model(tok_state *state, spm_model *model, ck_error *err)
{
	if (!parse_model(model))
		return ck_fail(err, "not a SentencePiece model (truncated, a Git LFS pointer, or a tiktoken file?)");
	if (model->algorithm != BPE)
		return ck_fail(err, "%s SentencePiece models are not supported, only BPE",
		               model->algorithm == UNIGRAM ? "Unigram" : "word and character");
	if (model->space_is_suffix)
		return ck_fail(err, "llama.cpp has no SentencePiece with treat_whitespace_as_suffix");
	if (model->maps_characters || model->squeezes_spaces)
		cli_warn("%s: llama.cpp does not %s as this model does, so some text gets other tokens", state->source,
		         model->maps_characters ? "normalize characters" : "remove extra spaces");
	/* transformers gives Gemma no prefix, whatever the file says. */
	state->space_prefix = !ck_starts_with(state->request->architecture, "gemma") &&
	                      hf_flag(state->settings, "add_prefix_space", model->space_prefix);
	ck_cursor message = ck_cursor_over(model->file.data, model->file.size);
	spm_piece piece;
	for (size_t id = 0; next_piece(&message, &piece); id++) {
		if (tok_put(state, id, piece.text, piece.size, piece.type, err) < 0)
			return -1;
		if (id < state->request->rows)
			state->tokens[id].score = piece.score;
	}
	return 0;
}

int tok_read_sentencepiece(tok_state *state, ck_error *err)
{
	spm_model model = { 0 };
	state->kind = TOK_SENTENCEPIECE;
	state->source = tok_use_file(state, "tokenizer.model", err);
	int status = state->source ? ck_read_file(state->source, TOK_MAX_FILE, &model.file, err) : -1;
	if (status == 0 && take_model(state, &model, err) < 0)
		status = ck_context(err, "%s", state->source);
	ck_buffer_free(&model.file);
	return status;
}

/* Added tokens aside, which may rename a piece. Old Gemma files have a tab in place of its byte. */
static bool lists_same_tokens(const tok_state *state, const spm_model *model)
{
	ck_cursor message = ck_cursor_over(model->file.data, model->file.size);
	for (size_t id = 0; id < state->request->rows; id++) {
		const tok_token *token = &state->tokens[id];
		spm_piece piece;
		bool has_piece = next_piece(&message, &piece);
		if (!token->text || token->added)
			continue;
		if (!has_piece || !(tok_has_text(token, piece.text, piece.size) || piece.type == TOK_BYTE))
			return false;
	}
	return true;
}

static void take_scores(tok_state *state, const spm_model *model)
{
	ck_cursor message = ck_cursor_over(model->file.data, model->file.size);
	spm_piece piece;
	for (size_t id = 0; id < state->request->rows && next_piece(&message, &piece); id++) {
		tok_token *token = &state->tokens[id];
		if (!tok_has_text(token, piece.text, piece.size))
			continue;
		token->score = piece.score;
		if (!token->added)
			token->type = piece.type;
	}
}

int tok_refine_by_sentencepiece(tok_state *state, ck_error *err)
{
	if (!tok_has_file(state, "tokenizer.model"))
		return 0;
	spm_model model = { 0 };
	const char *path = tok_use_file(state, "tokenizer.model", err);
	int status = path ? ck_read_file(path, TOK_MAX_FILE, &model.file, err) : -1;
	if (status == 0 && parse_model(&model) && model.algorithm == BPE && lists_same_tokens(state, &model))
		take_scores(state, &model);
	else if (status == 0)
		cli_note("%s is not used, as it does not hold the tokens of tokenizer.json", path);
	ck_buffer_free(&model.file);
	return status;
}
