/* A Hugging Face folder's tokenizer files to llama.cpp's tokenizer.* keys. */
#ifndef CK_HF_TOKENIZER_H
#define CK_HF_TOKENIZER_H

#include "codec/json.h"

typedef struct hf_tokenizer_request {
	const char *folder;
	const ck_json *config;    /* config.json, or its text_config if it has one */
	const ck_json *wrapper;   /* the whole of config.json if `config` is its text_config, else NULL */
	const char *architecture; /* GGUF's name: "llama", "bert" */
	uint64_t rows;            /* of the token embedding */
	const char *pre;          /* the user's name for the pre-tokenizer, or NULL to identify it */
} hf_tokenizer_request;

/* Sets every tokenizer.* key, BERT's token_type_count too. Files that `meta` carries are taken out of it, and are used
 * before the folder's. Its messages name the file at fault. */
int hf_add_tokenizer(ck_meta *meta, const hf_tokenizer_request *request, ck_error *err) CK_MUST_USE;

/* Puts the contents of the folder's tokenizer files, if any, in `meta`, for hf_add_tokenizer in a later program. */
int hf_attach_tokenizer(ck_meta *meta, const char *folder, ck_error *err) CK_MUST_USE;

/* Looks in the keys that hf_add_tokenizer set for the token that is spelled `text`, such as "yes" or "[IMG_BREAK]". */
bool hf_token_id(const ck_meta *meta, const char *text, uint64_t *id);

/* llama.cpp's names for its pre-tokenizers; NULL after the last. Fits cli_program's `choice`. */
const char *hf_pre_tokenizer_name(size_t index);

#endif
