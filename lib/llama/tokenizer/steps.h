/* A tokenizer.json's normalizer and pre-tokenizer, spelled out as one line in which steps that act alike read alike. */
#ifndef CK_HF_TOKENIZER_STEPS_H
#define CK_HF_TOKENIZER_STEPS_H

#include "state.h"

#define SPLIT(regex) "Split(" regex ") "
#define BYTES "ByteLevel "
#define MARK_SPACES "Replace( ," TOK_SPACE_MARK ") "
#define PREPEND "Prepend(" TOK_SPACE_MARK ") "
#define SPLIT_AT_MARKS "Split(" TOK_SPACE_MARK ",MergedWithNext) "
#define SPACES "|\\s+(?!\\S)|\\s+"
#define DIGIT "\\p{N}"
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define GPT2_WORDS "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+" SPACES

/* steps.c */
void tok_describe_steps(ck_buffer *out, const ck_json *root);
/* The steps of a byte-level tokenizer that splits by one regular expression. */
void tok_describe_regex(ck_buffer *out, const char *regex);
/* The first step of that type in a normalizer or a pre-tokenizer, or NULL. */
const ck_json *tok_find_step(const ck_json *step, const char *type);
/* Moves past `step` if `steps` starts with it. */
bool tok_skip_step(const char **steps, const char *step);

/* rules.c: sets `pre`, unless the user has named it. */
int tok_choose_rule(tok_state *state, const char *steps, bool ignore_merges, ck_error *err) CK_MUST_USE;

/* unigram.c */
int tok_identify_unigram(tok_state *state, const ck_json *root, const char *steps, ck_error *err) CK_MUST_USE;

#endif
