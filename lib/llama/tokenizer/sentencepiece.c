/* tokenizer.model, spiece.model and the like: SentencePiece's ModelProto. */
#include <math.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "codec/protobuf.h"
#include "state.h"

/* Field numbers, by message. */
enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum { TRAINER_ALGORITHM = 3, TRAINER_SPACE_IS_SUFFIX = 24 };
enum {
	NORMALIZER_CHARACTER_MAP = 2,
	NORMALIZER_SPACE_PREFIX = 3,
	NORMALIZER_SQUEEZES_SPACES = 4,
	NORMALIZER_MARKS_SPACES = 5
};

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
	ck_cursor character_map;
	bool space_is_suffix, space_prefix, squeezes_spaces, marks_spaces;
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
			model->character_map = field.bytes;
		else if (ck_pb_is(&field, NORMALIZER_SPACE_PREFIX, CK_PB_VARINT))
			model->space_prefix = field.value;
		else if (ck_pb_is(&field, NORMALIZER_SQUEEZES_SPACES, CK_PB_VARINT))
			model->squeezes_spaces = field.value;
		else if (ck_pb_is(&field, NORMALIZER_MARKS_SPACES, CK_PB_VARINT))
			model->marks_spaces = field.value;
	}
	return !message.overrun;
}

/* The trainer's settings follow the pieces, so a file that was cut between two pieces lacks them. */
static bool parse_model(spm_model *model)
{
	ck_cursor message = ck_cursor_over(model->file.data, model->file.size);
	bool valid = true, has_trainer = false;
	model->algorithm = UNIGRAM;
	model->space_prefix = model->squeezes_spaces = model->marks_spaces = true;
	for (ck_pb_field field; valid && ck_pb_next(&message, &field);) {
		spm_piece piece;
		if (ck_pb_is(&field, MODEL_PIECE, CK_PB_BYTES)) {
			valid = parse_piece(field.bytes, &piece);
			model->piece_count++;
		} else if (ck_pb_is(&field, MODEL_TRAINER, CK_PB_BYTES)) {
			valid = has_trainer = parse_trainer(field.bytes, model);
		} else if (ck_pb_is(&field, MODEL_NORMALIZER, CK_PB_BYTES)) {
			valid = parse_normalizer(field.bytes, model);
		}
	}
	return valid && !message.overrun && model->piece_count && has_trainer;
}

/* Over a model that parse_model has passed. */
static bool next_piece(ck_cursor *message, spm_piece *piece)
{
	for (ck_pb_field field; ck_pb_next(message, &field);)
		if (ck_pb_is(&field, MODEL_PIECE, CK_PB_BYTES))
			return parse_piece(field.bytes, piece);
	return false;
}

/* llama.cpp always marks spaces, so a model that does not has its pieces respelled. */
static int put_piece(tok_state *state, const spm_model *model, size_t id, const spm_piece *piece, ck_error *err)
{
	ck_buffer text = { 0 };
	if (!model->marks_spaces && memmem(piece->text, piece->size, TOK_SPACE_MARK, strlen(TOK_SPACE_MARK)))
		return ck_fail(err,
		               "escape_whitespaces is false, and llama.cpp would read " TOK_SPACE_MARK
		               " in piece %zu as a space",
		               id);
	for (size_t i = 0; !model->marks_spaces && i < piece->size; i++) {
		if (piece->text[i] == ' ')
			ck_put_text(&text, TOK_SPACE_MARK);
		else
			ck_put(&text, piece->text + i, 1);
	}
	int status = ck_buffer_check(&text, err);
	if (status == 0)
		status = tok_put(state, id, text.size ? text.data : piece->text, text.size ? text.size : piece->size,
		                 piece->type, err);
	if (status == 0 && id < state->request->rows)
		state->tokens[id].score = piece->score;
	ck_buffer_free(&text);
	return status;
}

/* The first piece gets the id `first`. */
static int put_pieces(tok_state *state, const spm_model *model, size_t first, ck_error *err)
{
	ck_cursor message = ck_cursor_over(model->file.data, model->file.size);
	spm_piece piece;
	for (size_t id = first; next_piece(&message, &piece); id++)
		if (put_piece(state, model, id, &piece, err) < 0)
			return -1;
	return 0;
}

/* XLM-R was trained in fairseq, whose four markers replace SentencePiece's three. Its mask comes last. */
static int put_as_xlm_roberta(tok_state *state, const spm_model *model, ck_error *err)
{
	static const char *const markers[] = { "<s>", "<pad>", "</s>", "<unk>" };
	if (state->request->rows < CK_COUNT(markers) || model->piece_count < CK_COUNT(markers))
		return ck_fail(err, "the vocabulary is too small for XLM-R's markers");
	if (put_pieces(state, model, 1, err) < 0)
		return -1;
	for (size_t id = 0; id < CK_COUNT(markers); id++)
		if (tok_put_control(state, id, markers[id], err) < 0)
			return -1;
	tok_frame_as_roberta(state, 0, 2);
	return tok_put_control(state, model->piece_count + 1, "<mask>", err);
}

/* T5's class ends each text with </s>, and puts its sentinels after the pieces, counting down. */
static int finish_as_t5(tok_state *state, const spm_model *model, ck_error *err)
{
	size_t rows = state->request->rows, first = model->piece_count;
	uint64_t count;
	for (size_t id = 0; id < rows && state->last_id == TOK_NO_ID; id++)
		if (tok_has_text(&state->tokens[id], "</s>", strlen("</s>")))
			state->last_id = state->middle_id = id;
	state->middle_count = state->last_id != TOK_NO_ID;
	if (!ck_json_uint(ck_json_get(state->settings, "extra_ids"), &count))
		count = 100;
	/* mT5 and UMT5 have theirs among the pieces. */
	if (!ck_fits(first, count, rows) ||
	    memmem(model->file.data, model->file.size, "<extra_id_0>", strlen("<extra_id_0>")))
		return 0;
	for (size_t i = 0; i < count; i++) {
		char name[48];
		snprintf(name, sizeof name, "<extra_id_%zu>", i);
		if (tok_put_control(state, first + count - 1 - i, name, err) < 0)
			return -1;
	}
	return 0;
}

static int take_model(tok_state *state, spm_model *model, ck_error *err)
{
	if (tok_is_pointer(&model->file))
		return ck_fail(err, CK_LFS_POINTER_MESSAGE);
	if (!parse_model(model))
		return ck_fail(err, "not a SentencePiece model (truncated?)");
	if (model->algorithm != BPE && model->algorithm != UNIGRAM)
		return ck_fail(err, "word and character SentencePiece models are not supported, only BPE and Unigram");
	if (model->space_is_suffix)
		return ck_fail(err, "llama.cpp has no SentencePiece with treat_whitespace_as_suffix");
	state->kind = model->algorithm == BPE ? TOK_SENTENCEPIECE : TOK_UNIGRAM;
	if (state->kind == TOK_UNIGRAM) {
		state->squeezes_spaces = model->squeezes_spaces;
		if (model->character_map.left)
			ck_put(&state->character_map, model->character_map.at, model->character_map.left);
	} else if (model->character_map.left || model->squeezes_spaces) {
		cli_warn("%s: llama.cpp does not %s as this model does, so some text gets other tokens", state->source,
		         model->character_map.left ? "normalize characters" : "remove extra spaces");
	}
	/* transformers gives Gemma no prefix, whatever the file says. */
	state->space_prefix = !ck_starts_with(state->request->architecture, "gemma") &&
	                      hf_flag(state->settings, "add_prefix_space", model->space_prefix);
	if (tok_is_class(state, "XLMRobertaTokenizer", "xlm-roberta"))
		return put_as_xlm_roberta(state, model, err);
	if (strcmp(state->file, "sentencepiece.bpe.model") == 0)
		return ck_fail(err,
		               "its ids depend on the tokenizer's class, which is not XLM-R's; add tokenizer.json");
	if (put_pieces(state, model, 0, err) < 0)
		return -1;
	bool is_t5 = tok_is_class(state, "T5Tokenizer", "t5 mt5 umt5") || tok_is_class(state, "MT5Tokenizer", "");
	return is_t5 ? finish_as_t5(state, model, err) : 0;
}

int tok_read_sentencepiece(tok_state *state, ck_error *err)
{
	spm_model model = { 0 };
	int status = tok_read_file(state, state->file, &model.file, err);
	/* Llama 3 and GLM-4 give this name to a tiktoken file, which starts with one byte in base64 and its rank. */
	if (status == 0 && model.file.size > 2 && ck_starts_with(ck_buffer_text(&model.file) + 2, "== 0"))
		status = tok_read_tiktoken(state, err);
	else if (status == 0 && take_model(state, &model, err) < 0)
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
	int status = tok_read_file(state, "tokenizer.model", &model.file, err);
	if (status == 0 && parse_model(&model) && model.algorithm == BPE && lists_same_tokens(state, &model))
		take_scores(state, &model);
	else if (status == 0)
		cli_note("%s is not used, as it does not hold the tokens of tokenizer.json",
		         tok_path(state, "tokenizer.model"));
	ck_buffer_free(&model.file);
	return status;
}
