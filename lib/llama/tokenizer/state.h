/* What the parts of the tokenizer's conversion share. */
#ifndef CK_HF_TOKENIZER_STATE_H
#define CK_HF_TOKENIZER_STATE_H

#include <string.h>

#include "base/map.h"
#include "llama/hf/values.h"
#include "tokenizer.h"

/* What SentencePiece writes for a space, and what byte-level BPE does. */
#define TOK_SPACE_MARK "\xe2\x96\x81"
#define TOK_BYTE_SPACE "\xc4\xa0"
#define TOK_NO_ID SIZE_MAX

enum { TOK_MAX_ROWS = 1 << 22, TOK_MAX_FILE = 256 << 20 };

typedef enum tok_kind { TOK_BYTE_LEVEL, TOK_SENTENCEPIECE, TOK_WORDPIECE } tok_kind;

/* The numbers are SentencePiece's and llama.cpp's. */
typedef enum tok_type {
	TOK_NORMAL = 1,
	TOK_UNKNOWN = 2,
	TOK_CONTROL = 3,
	TOK_USER_DEFINED = 4,
	TOK_UNUSED = 5,
	TOK_BYTE = 6,
} tok_type;

typedef struct tok_token {
	const char *text; /* NULL in a row that no token has */
	uint32_t size;
	float score;
	tok_type type;
	bool added;      /* it is found in the text before the model's own algorithm runs */
	bool normalized; /* and after the text is normalized */
	bool strips;     /* it takes the spaces beside it */
} tok_token;

typedef struct tok_state {
	const hf_tokenizer_request *request;
	ck_arena arena;
	const ck_json *settings;      /* tokenizer_config.json */
	const ck_json *special_names; /* special_tokens_map.json */
	const char *source;           /* the path of the file that holds the vocabulary */
	bool has_pipeline;            /* that file is tokenizer.json */
	tok_kind kind;
	const char *pre;
	bool space_prefix;
	const char *unknown_name; /* as tokenizer.json gives it */
	size_t first_id, last_id; /* what tokenizer.json puts around a text */
	tok_token *tokens;        /* one for each row */
	ck_map ids;               /* by text, once tok_index has run */
	ck_map excess;            /* the tokens that have no row */
	ck_buffer excess_names;
	const char *spare_token; /* one that has no row and needs none */
	ck_buffer merges;        /* a GGUF array of "left right" */
	uint64_t merge_count;
	ck_buffer idle_merges; /* what the merges that never apply would make, each terminated */
} tok_state;

/* files.c. Messages name the file. */
bool tok_has_file(const tok_state *state, const char *name);
/* The path of a file in the folder, which is about to be read. */
const char *tok_use_file(tok_state *state, const char *name, ck_error *err);
/* Sets `root` to the file's object, or to NULL if there is no such file. */
int tok_load_json(tok_state *state, const char *name, const ck_json **root, ck_error *err) CK_MUST_USE;
/* The file's text, with each line ended as on Unix. */
const char *tok_load_text(tok_state *state, const char *name, size_t *size, ck_error *err);

/* vocabulary.c */
/* Copies the token into its row, over whatever was there. One past the last row is kept for tok_check_rows. */
int tok_put(tok_state *state, uint64_t id, const char *text, size_t size, tok_type type, ck_error *err) CK_MUST_USE;
/* From a JSON object of texts and ids. */
int tok_put_all(tok_state *state, const ck_json *vocabulary, ck_error *err) CK_MUST_USE;
int tok_check_rows(tok_state *state, ck_error *err) CK_MUST_USE;
/* Fills `ids`, and empties the rows whose text llama.cpp could not tell from another's. */
int tok_index(tok_state *state, ck_error *err) CK_MUST_USE;
size_t tok_find(const tok_state *state, const char *text);
/* Respells the tokens as llama.cpp wants them, fills the empty rows, and sets the lists. */
int tok_write_vocabulary(tok_state *state, ck_meta *meta, ck_error *err) CK_MUST_USE;

/* merges.c */
void tok_put_merge(tok_state *state, const char *left, size_t left_size, const char *right, size_t right_size);
/* From "left right"; false if it is not that. */
bool tok_put_merge_line(tok_state *state, const char *line, size_t size);
/* Checks that each merge makes a token, which it scores by its rank; byte-level BPE keeps the list. */
int tok_apply_merges(tok_state *state, ck_meta *meta, ck_error *err) CK_MUST_USE;

/* The readers, each of which sets `source`, `kind` and what that kind needs. Messages name the file. */
int tok_read_tokenizer_json(tok_state *state, ck_error *err) CK_MUST_USE;
int tok_read_sentencepiece(tok_state *state, ck_error *err) CK_MUST_USE;
int tok_read_vocab_json(tok_state *state, ck_error *err) CK_MUST_USE;
int tok_read_vocab_txt(tok_state *state, ck_error *err) CK_MUST_USE;
/* Takes scores and types from a tokenizer.model that lists the tokens already read. */
int tok_refine_by_sentencepiece(tok_state *state, ck_error *err) CK_MUST_USE;

/* pipeline.c */
/* Sets `kind`, and `pre` or `space_prefix`, from the root of tokenizer.json; or refuses it. */
int tok_identify(tok_state *state, const ck_json *root, ck_error *err) CK_MUST_USE;
/* `normalizer` is a BertNormalizer or NULL; tokenizer_config.json overrides it. */
int tok_check_bert_normalizer(const tok_state *state, const ck_json *normalizer, ck_error *err) CK_MUST_USE;

/* added.c */
/* From an object with "content", "special" and the like. */
int tok_put_added(tok_state *state, uint64_t id, const ck_json *entry, ck_error *err) CK_MUST_USE;
/* From tokenizer_config.json or added_tokens.json. */
int tok_read_added(tok_state *state, ck_error *err) CK_MUST_USE;
void tok_mark_special(tok_token *token);
bool tok_looks_special(const char *text);

/* stripping.c */
/* May change general.name, by which llama.cpp decides it. */
int tok_carry_stripping(tok_state *state, ck_meta *meta, ck_error *err) CK_MUST_USE;

/* special.c */
/* The text of the token that plays `role`, as in "eos_token", or NULL. */
const char *tok_special_name(const tok_state *state, const char *role);
int tok_write_special(tok_state *state, ck_meta *meta, ck_error *err) CK_MUST_USE;

/* template.c */
int tok_write_templates(tok_state *state, ck_meta *meta, ck_error *err) CK_MUST_USE;

static inline bool tok_has_text(const tok_token *token, const char *text, size_t size)
{
	return token->text && token->size == size && memcmp(token->text, text, size) == 0;
}

static inline bool tok_is(const ck_json *step, const char *type)
{
	return strcmp(hf_text(step, "type", ""), type) == 0;
}

#endif
