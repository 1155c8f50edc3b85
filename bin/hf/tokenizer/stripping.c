/* Tokens that take the spaces beside them. */
#include "base/bytes.h"
#include "cli/cli.h"
#include "state.h"

static bool is_named_phi3(const ck_meta *meta)
{
	const char *text;
	size_t size;
	char name[256];
	if (!ck_value_string(ck_meta_get(meta, "general.name"), &text, &size))
		return false;
	snprintf(name, sizeof name, "%.*s", (int)ck_min(size, sizeof name), text);
	return strcasestr(name, "phi3") || strcasestr(name, "phi-3");
}

/* GGUF cannot say that a token takes the spaces beside it. llama.cpp assumes it of a model named like Phi-3. */
void tok_check_stripping(const tok_state *state, const ck_meta *meta)
{
	static const char *const phi3_needs[] = { "<unk>", "<s>", "</s>", "<|endoftext|>" };
	if (is_named_phi3(meta)) {
		for (size_t i = 0; i < CK_COUNT(phi3_needs); i++) {
			if (tok_find(state, phi3_needs[i]) != TOK_NO_ID)
				continue;
			cli_warn("llama.cpp will not load a model that is named like Phi-3 but has no token '%s'; "
			         "rename it with ck-meta --set general.name=NAME",
			         phi3_needs[i]);
			return;
		}
		return;
	}
	for (size_t id = 0; id < state->request->rows && state->kind != TOK_WORDPIECE; id++) {
		if (!state->tokens[id].strips)
			continue;
		cli_warn("token '%s' takes the spaces beside it, which llama.cpp does only if general.name holds "
		         "'Phi-3'",
		         state->tokens[id].text);
		return;
	}
}
