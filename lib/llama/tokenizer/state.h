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
#define TOK_TEMPLATE_FOLDER "additional_chat_templates"
#define TOK_TEMPLATE_SUFFIX ".jinja"

enum { TOK_MAX_ROWS = 1 << 22, TOK_MAX_FILE = 256 << 20, TOK_MAX_MERGED = 1024 };

typedef enum tok_kind {
	TOK_BYTE_LEVEL,    /* BPE by merges, over bytes that are spelled as printable characters */
	TOK_SENTENCEPIECE, /* BPE by scores, over characters, with a mark for each space */
	TOK_WORDPIECE,
	TOK_UNIGRAM,
	TOK_MARKED_BPE, /* SentencePiece's spelling, but by merges, as in Gemma 4 */
	TOK_KIND_COUNT,
} tok_kind;

/* How merges follow from a vocabulary that only ranks its tokens. */
typedef enum tok_ranking { TOK_NOT_RANKED, TOK_LAST_SPLIT, TOK_EVERY_SPLIT } tok_ranking;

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

/* A file that came in the stream. */
typedef struct tok_carried {
	const char *name, *data;
	size_t size;
} tok_carried;

typedef struct tok_state {
	const hf_tokenizer_request *request;
	ck_arena arena;
	tok_carried *carried;
	size_t carried_count;
	enum { TOK_FROM_EITHER, TOK_FROM_ADAPTER, TOK_FROM_FOLDER } from; /* where files are looked for */
	const ck_json *settings;                                          /* tokenizer_config.json */
	const ck_json *special_names;                                     /* special_tokens_map.json */
	const char *file, *source; /* the name of the file that holds the vocabulary, and its path */
	bool has_pipeline;         /* that file is tokenizer.json */
	tok_kind kind;
	const char *pre;
	const char *odd_ignore_merges; /* "true" or "false", if the rule `pre` does otherwise */
	tok_ranking ranking;

	/* What is done to text before it is split. */
	bool space_prefix, squeezes_spaces, nfc, lowercase, strips_accents, states_accents;
	const char *prepend_scheme;
	ck_buffer character_map;

	const char *unknown_name;       /* as the vocabulary's file gives it */
	ck_buffer role_names;           /* likewise: pairs such as "eos_token", "</s>", each terminated */
	size_t first_id, last_id;       /* what goes around a text */
	size_t middle_count, middle_id; /* how many tokens go between two texts, and the last of them */

	tok_token *tokens; /* one for each row */
	ck_map ids;        /* by text, once tok_index has run */
	ck_map excess;     /* the tokens that have no row */
	ck_buffer excess_names;
	const char *spare_token; /* one that has no row and needs none */
	ck_buffer merges;        /* a GGUF array of "left right" */
	uint64_t merge_count;
	ck_buffer idle_merges; /* what the merges that never apply would make, each terminated */
} tok_state;

typedef struct tok_lines {
	const char *next, *end;
	const char *text; /* the current line, less the blanks at its end */
	size_t size, number;
} tok_lines;

/* Reads `state->file`, and sets `kind` and what that kind needs. Messages name the file. */
typedef int tok_read(tok_state *state, ck_error *err);
tok_read tok_read_tokenizer_json, tok_read_sentencepiece, tok_read_vocab_json, tok_read_vocab_txt;
tok_read tok_read_tiktoken, tok_read_tekken;

typedef struct tok_reader {
	const char *file;
	tok_read *read;
} tok_reader;

/* tokenizer.c */
/* For the first file of a vocabulary that is there, or NULL. */
const tok_reader *tok_find_reader(const tok_state *state);
/* Whether config.json's model_type starts with one of `prefixes`, which are a space apart. */
bool tok_is_family(const tok_state *state, const char *prefixes);
/* Whether tokenizer_class starts with `class`; or, if none is named, whether the model is one of `families`. */
bool tok_is_class(const tok_state *state, const char *class, const char *families);

/* carry.c */
int tok_take_carried(tok_state *state, ck_meta *meta, ck_error *err) CK_MUST_USE;

/* files.c. Messages name the file. */
bool tok_has_file(const tok_state *state, const char *name);
/* What messages call the file. */
const char *tok_path(tok_state *state, const char *name);
int tok_read_file(tok_state *state, const char *name, ck_buffer *out, ck_error *err) CK_MUST_USE;
/* Whether it is what Git LFS leaves in place of a file. */
bool tok_is_pointer(ck_buffer *file);
/* Sets `root` to the file's object, or to NULL if there is no such file. */
int tok_load_json(tok_state *state, const char *name, const ck_json **root, ck_error *err) CK_MUST_USE;
/* Gives the object in `state->file` to `take`, which must copy what it keeps. */
int tok_read_json(tok_state *state, int (*take)(tok_state *, const ck_json *, ck_error *), ck_error *err) CK_MUST_USE;
/* The file's text, with each line ended as on Unix. */
const char *tok_load_text(tok_state *state, ck_arena *arena, const char *name, size_t *size, ck_error *err);
int tok_open_lines(tok_state *state, ck_arena *arena, const char *name, tok_lines *lines, ck_error *err) CK_MUST_USE;
bool tok_next_line(tok_lines *lines);
/* Appends the names of the files in TOK_TEMPLATE_FOLDER, each terminated. `from` must be one place. */
int tok_list_templates(tok_state *state, ck_buffer *names, ck_error *err) CK_MUST_USE;

/* base64.c: appends the bytes; false if the text is not base64. */
bool tok_put_base64(ck_buffer *out, const char *text, size_t size);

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

/* ranks.c */
/* Lists the merges that follow from the order of the tokens. */
int tok_merge_by_rank(tok_state *state, ck_error *err) CK_MUST_USE;
/* Refuses a token that the merges in `list` cannot build from its text. Only for such a token does ignore_merges
 * matter. */
int tok_check_reach(tok_state *state, ck_value list, ck_error *err) CK_MUST_USE;

/* sentencepiece.c: takes scores and types from a tokenizer.model that lists the tokens already read. */
int tok_refine_by_sentencepiece(tok_state *state, ck_error *err) CK_MUST_USE;

/* unigram.c */
/* From tokenizer.json's "model". */
int tok_put_scored(tok_state *state, const ck_json *model, ck_error *err) CK_MUST_USE;
int tok_write_unigram(tok_state *state, ck_meta *meta, ck_error *err) CK_MUST_USE;

/* tokenizer_json.c: the tokens that RoBERTa and XLM-R put around texts, for files that do not say so. */
void tok_frame_as_roberta(tok_state *state, size_t first_id, size_t last_id);

/* pipeline.c */
/* Sets `kind` and what that kind needs, from the root of tokenizer.json; or refuses it. */
int tok_identify(tok_state *state, const ck_json *root, ck_error *err) CK_MUST_USE;
/* `normalizer` is a BertNormalizer or NULL; tokenizer_config.json overrides it. */
int tok_take_bert_normalizer(tok_state *state, const ck_json *normalizer, ck_error *err) CK_MUST_USE;

/* added.c */
/* From an object with "content", "special" and the like. */
int tok_put_added(tok_state *state, uint64_t id, const ck_json *entry, ck_error *err) CK_MUST_USE;
/* One that only the tokenizer's class lists. It is left out if it has no row. */
int tok_put_control(tok_state *state, uint64_t id, const char *text, ck_error *err) CK_MUST_USE;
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

static inline int tok_set_flag(ck_meta *meta, const char *key, bool value, ck_error *err)
{
	return ck_meta_set_uint(meta, key, CK_VALUE_BOOL, value, err);
}

static inline bool tok_has_text(const tok_token *token, const char *text, size_t size)
{
	return token->text && token->size == size && memcmp(token->text, text, size) == 0;
}

static inline bool tok_is(const ck_json *step, const char *type)
{
	return strcmp(hf_text(step, "type", ""), type) == 0;
}

#endif
