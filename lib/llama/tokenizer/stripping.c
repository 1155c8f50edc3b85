/* Tokens that take the spaces beside them. GGUF cannot say so: llama.cpp assumes it of a model whose name holds "Phi-3"
 * or "Phi3", and then fails to load unless the model has Phi-3's tokens. */
#include <strings.h>

#include "base/bytes.h"
#include "cli/cli.h"
#include "state.h"

#define NAME_KEY "general.name"

static bool is_phi3s_tokenizer(const tok_state *state)
{
	static const char *const needed[] = { "<unk>", "<s>", "</s>", "<|endoftext|>", "<|end|>" };
	for (size_t i = 0; i < CK_COUNT(needed); i++)
		if (tok_find(state, needed[i]) == TOK_NO_ID)
			return false;
	return state->tokens[tok_find(state, "<|end|>")].strips;
}

/* The length of Phi-3's name, if `text` starts with it. */
static size_t phi3_at(const char *text)
{
	return strncasecmp(text, "phi3", 4) == 0 ? 4 : strncasecmp(text, "phi-3", 5) == 0 ? 5 : 0;
}

/* Copies `name`, and returns whether it held Phi-3's, which the copy then has as "Phi 3". */
static bool put_without_phi3(ck_buffer *out, const char *name)
{
	bool found = false;
	for (size_t size; *name; name += size ? size : 1) {
		size = phi3_at(name);
		found |= size > 0;
		ck_put_format(out, "%.*s%s", size ? 3 : 1, name, size ? " 3" : "");
	}
	return found;
}

static int fit_name(tok_state *state, ck_meta *meta, bool phi3, ck_error *err)
{
	const char *name;
	size_t size;
	if (!ck_value_string(ck_meta_get(meta, NAME_KEY), &name, &size))
		return 0;
	if (!(name = ck_copy(&state->arena, name, size, err)))
		return -1;
	ck_buffer fitting = { 0 };
	int status = 0;
	if (put_without_phi3(&fitting, name) != phi3) {
		ck_put_text(&fitting, phi3 ? " (Phi-3)" : "");
		cli_note(NAME_KEY " is '%s', as llama.cpp tokenizes like Phi-3 %s the name holds 'Phi-3' or 'Phi3'",
		         ck_buffer_text(&fitting), phi3 ? "only if" : "if");
		status = ck_buffer_check(&fitting, err) < 0
		                 ? -1
		                 : ck_meta_set_string(meta, NAME_KEY, fitting.data, fitting.size, err);
	}
	ck_buffer_free(&fitting);
	return status;
}

int tok_carry_stripping(tok_state *state, ck_meta *meta, ck_error *err)
{
	bool phi3 = is_phi3s_tokenizer(state);
	/* A mask token is for training, and is not in the texts that llama.cpp gets. */
	uint64_t mask = TOK_NO_ID;
	ck_value_uint(ck_meta_get(meta, "tokenizer.ggml.mask_token_id"), &mask);
	for (size_t id = 0;
	     !phi3 && state->kind != TOK_WORDPIECE && !state->squeezes_spaces && id < state->request->rows; id++) {
		if (state->tokens[id].strips && id != mask && strcmp(state->tokens[id].text, "<mask>") != 0) {
			cli_warn("token '%s' takes the spaces beside it, which llama.cpp keeps",
			         state->tokens[id].text);
			break;
		}
	}
	return fit_name(state, meta, phi3, err);
}
