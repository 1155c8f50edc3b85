/* A tokenizer.json's normalizer and pre-tokenizer, spelled out as one line in which steps that act alike read alike. */
#ifndef CK_HF_TOKENIZER_STEPS_H
#define CK_HF_TOKENIZER_STEPS_H

#include "state.h"

#define SPLIT(regex) "Split(" regex ") "
#define BYTES "ByteLevel "
#define MARK_SPACES "Replace( ," TOK_SPACE_MARK ") "
#define PREPEND "Prepend(" TOK_SPACE_MARK ") "
#define SPACES "|\\s+(?!\\S)|\\s+"
#define DIGIT "\\p{N}"
#define GPT2_WORDS "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+" SPACES

void tok_describe_steps(ck_buffer *out, const ck_json *root);

#endif
