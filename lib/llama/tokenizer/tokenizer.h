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

/* Sets every tokenizer.* key, BERT's token_type_count too. Its messages name the file at fault. */
int hf_add_tokenizer(ck_meta *meta, const hf_tokenizer_request *request, ck_error *err) CK_MUST_USE;

/* The pre-tokenizers that are told by their structure; NULL after the last. Fits cli_program's `choice`. */
const char *hf_pre_tokenizer_name(size_t index);

#endif
