/* The tokens that have a role: where a text starts and ends, and where generation stops. */
#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "state.h"

enum { BOS, EOS, UNKNOWN, SEPARATOR, PADDING, MASK, END_OF_TURN, END_OF_MESSAGE, ROLE_COUNT };

static const struct role {
	const char *key;
	const char *setting;               /* in tokenizer_config.json, and with "_id" in config.json */
	const char *usual[TOK_KIND_COUNT]; /* for when no file names one */
} roles[ROLE_COUNT] = {
	[BOS] = { "tokenizer.ggml.bos_token_id", "bos_token", { NULL, "<s>", "[CLS]", NULL, "<bos>" } },
	[EOS] = { "tokenizer.ggml.eos_token_id", "eos_token", { "<|endoftext|>", "</s>", "[SEP]", "</s>", "<eos>" } },
	[UNKNOWN] = { "tokenizer.ggml.unknown_token_id", "unk_token", { NULL, "<unk>", "[UNK]", "<unk>", "<unk>" } },
	/* llama.cpp's spelling. */
	[SEPARATOR] = { "tokenizer.ggml.seperator_token_id", "sep_token", { NULL, NULL, "[SEP]" } },
	[PADDING] = { "tokenizer.ggml.padding_token_id", "pad_token", { NULL, NULL, "[PAD]", "<pad>", "<pad>" } },
	[MASK] = { "tokenizer.ggml.mask_token_id", "mask_token", { NULL, NULL, "[MASK]", "<mask>" } },
	[END_OF_TURN] = { "tokenizer.ggml.eot_token_id", "eot_token", { NULL } },
	[END_OF_MESSAGE] = { "tokenizer.ggml.eom_token_id", "eom_token", { NULL } },
};

/* Roles that a family's files do not state. Its vocabulary is told by a marker that only it has. */
static const struct {
	const char *marker;
	size_t role;
	const char *name;
} customs[] = {
	/* GLM ends a turn by starting the next. */
	{ "[gMASK]", END_OF_TURN, "<|user|>" },
	{ "[gMASK]", END_OF_MESSAGE, "<|observation|>" },
	{ "[gMASK]", BOS, "[gMASK]" },
	{ "[gMASK]", UNKNOWN, "<|endoftext|>" },
	/* Llama 4 and Muse */
	{ "<|eot|>", END_OF_TURN, "<|eot|>" },
};

/* Gemma 4's are flagged as special, but llama.cpp's chat parser must see them. */
static const char *const printed_markers[] = {
	"<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<|tool_response>", "<tool_response|>", "<|\"|>",
};

/* llama.cpp stops at these without being told. */
static const char *const known_stops[] = {
	"<|eot_id|>",
	"<|eom_id|>",
	"<|im_end|>",
	"<|end|>",
	"<end_of_turn>",
	"<|endoftext|>",
	"<|end_of_text|>",
	"</s>",
	"<eos>",
	"<EOT>",
	"[EOT]",
	"[EOS]",
	"<|return|>",
	"<|call|>",
	"<end_of_utterance>",
	"<\uff5cend\u2581of\u2581sentence\uff5c>",
};

typedef struct special_ids {
	size_t of[ROLE_COUNT];
	bool add_bos, add_eos;
} special_ids;

static const char *name_in(const ck_json *entry)
{
	return hf_text(entry, "content", ck_json_string(entry, NULL));
}

const char *tok_special_name(const tok_state *state, const char *role)
{
	const char *setting = name_in(ck_json_get(state->settings, role));
	const char *mapped = name_in(ck_json_get(state->special_names, role));
	/* transformers lets the older file win unless the newer one lists the added tokens. */
	bool setting_wins = !mapped || (setting && ck_json_get(state->settings, "added_tokens_decoder"));
	if (setting || mapped)
		return setting_wins ? setting : mapped;
	const ck_buffer *pairs = &state->role_names;
	for (const char *at = pairs->data, *name; pairs->size && at < pairs->data + pairs->size;
	     at = name + strlen(name) + 1) {
		name = at + strlen(at) + 1;
		if (strcmp(at, role) == 0)
			return name;
	}
	return NULL;
}

static size_t id_in(const tok_state *state, const ck_json *number)
{
	uint64_t id;
	return ck_json_uint(number, &id) && id < state->request->rows && state->tokens[id].text ? id : TOK_NO_ID;
}

static const ck_json *in_config(const tok_state *state, const char *setting)
{
	char key[32];
	snprintf(key, sizeof key, "%s_id", setting);
	const ck_json *outer = ck_json_get(state->request->wrapper, key);
	return ck_json_type_of(outer) > CK_JSON_NULL ? outer : ck_json_get(state->request->config, key);
}

static size_t claim(tok_state *state, const char *name)
{
	size_t id = tok_find(state, name);
	if (id != TOK_NO_ID)
		tok_mark_special(&state->tokens[id]);
	return id;
}

static const char *name_for(const tok_state *state, size_t role)
{
	const char *setting = roles[role].setting;
	if (state->kind == TOK_WORDPIECE && (role == BOS || role == EOS))
		setting = role == BOS ? "cls_token" : "sep_token";
	return role == UNKNOWN && state->unknown_name ? state->unknown_name : tok_special_name(state, setting);
}

static const char *usual_name(const tok_state *state, size_t role)
{
	for (size_t i = 0; i < CK_COUNT(customs); i++) {
		size_t marker = customs[i].role == role ? tok_find(state, customs[i].marker) : TOK_NO_ID;
		if (marker != TOK_NO_ID && state->tokens[marker].type == TOK_CONTROL)
			return customs[i].name;
	}
	/* Gemma has <s> and </s> too, but as HTML tags. */
	if (state->kind == TOK_SENTENCEPIECE && ck_starts_with(state->request->architecture, "gemma") &&
	    (role == BOS || role == EOS))
		return role == BOS ? "<bos>" : "<eos>";
	return roles[role].usual[state->kind];
}

static size_t find_role(tok_state *state, size_t role)
{
	const char *name = name_for(state, role);
	size_t id = claim(state, name);
	if (id != TOK_NO_ID)
		return id;
	if (name && *name && (role == BOS || role == EOS))
		cli_warn("%s: it lacks the %s '%s'", state->source, roles[role].setting, name);
	/* config.json often has its class's default ids, so a token is not made special for being there. */
	const ck_json *ids = state->kind == TOK_WORDPIECE ? NULL : in_config(state, roles[role].setting);
	id = id_in(state, ck_json_type_of(ids) == CK_JSON_ARRAY ? ck_json_next(ids, NULL) : ids);
	if (id == TOK_NO_ID)
		return claim(state, usual_name(state, role));
	if (tok_looks_special(state->tokens[id].text))
		tok_mark_special(&state->tokens[id]);
	return id;
}

static void claim_others(tok_state *state, const ck_json *file)
{
	static const char *const lists[] = { "additional_special_tokens", "extra_special_tokens" };
	for (size_t i = 0; i < CK_COUNT(lists); i++) {
		const ck_json *list = ck_json_get(file, lists[i]);
		for (const ck_json *item = NULL; (item = ck_json_next(list, item));)
			claim(state, name_in(item));
	}
}

/* Makes llama.cpp stop at `id`, by giving it the first free one of EOS, EOT and EOM if need be. False if none is
 * free. */
static bool stop_at(const tok_state *state, special_ids *ids, size_t id)
{
	if (id == TOK_NO_ID || id == ids->of[EOS] || id == ids->of[END_OF_TURN] || id == ids->of[END_OF_MESSAGE])
		return true;
	for (size_t i = 0; i < CK_COUNT(known_stops); i++)
		if (strcmp(state->tokens[id].text, known_stops[i]) == 0)
			return true;
	static const size_t keys[] = { EOS, END_OF_TURN, END_OF_MESSAGE };
	for (size_t i = 0; i < CK_COUNT(keys); i++) {
		if (ids->of[keys[i]] == TOK_NO_ID) {
			ids->of[keys[i]] = id;
			return true;
		}
	}
	return false;
}

static void add_stop(const tok_state *state, special_ids *ids, size_t id)
{
	if (!stop_at(state, ids, id))
		cli_warn("llama.cpp will not stop at token %zu ('%s'), as transformers does", id,
		         state->tokens[id].text);
}

static int add_stops(tok_state *state, special_ids *ids, ck_error *err)
{
	const ck_json *generation;
	if (tok_load_json(state, "generation_config.json", &generation, err) < 0)
		return -1;
	const ck_json *stops = ck_json_get(generation, "eos_token_id");
	add_stop(state, ids, id_in(state, stops));
	if (ck_json_type_of(stops) <= CK_JSON_NULL)
		stops = in_config(state, "eos_token");
	/* A single eos_token_id in config.json may be just the class's default, but these families keep their end of
	 * turn there. */
	if (tok_is_family(state, "kimi inkling"))
		add_stop(state, ids, id_in(state, stops));
	for (const ck_json *item = NULL; (item = ck_json_next(stops, item));)
		add_stop(state, ids, id_in(state, item));
	return 0;
}

/* Whether BOS or EOS is added, where add_bos_token or add_eos_token disagrees with the post-processor. In transformers
 * 4, which wrote these settings, they win only for the Llama and Gemma classes. */
static bool is_added(const tok_state *state, const char *setting, size_t by_pipeline, size_t by_role)
{
	bool adds = by_pipeline != TOK_NO_ID;
	if (hf_flag(state->settings, setting, adds) == adds)
		return adds;
	const char *class = hf_text(state->settings, "tokenizer_class", "");
	bool overrides =
		(strstr(class, "LlamaTokenizer") || strstr(class, "GemmaTokenizer")) && (adds || by_role != TOK_NO_ID);
	cli_warn(
		"%s is %s in tokenizer_config.json but not in tokenizer.json; the %s is followed, as in transformers%s",
		setting, adds ? "false" : "true", overrides ? "first" : "second", overrides ? " 4" : "");
	return adds != overrides;
}

/* llama.cpp can put only BOS before a text and only EOS after it, so the tokens that go there get those roles. */
static void frame_by_pipeline(const tok_state *state, special_ids *ids)
{
	ids->add_bos = is_added(state, "add_bos_token", state->first_id, ids->of[BOS]);
	ids->add_eos = is_added(state, "add_eos_token", state->last_id, ids->of[EOS]);
	if (ids->add_bos && state->first_id != TOK_NO_ID)
		ids->of[BOS] = state->first_id;
	if (ids->add_eos && state->last_id != TOK_NO_ID) {
		size_t displaced = ids->of[EOS];
		ids->of[EOS] = state->last_id;
		add_stop(state, ids, displaced);
	}
}

static int frame_wordpiece(const tok_state *state, special_ids *ids, ck_error *err)
{
	if (state->has_pipeline && (state->first_id == TOK_NO_ID || state->last_id == TOK_NO_ID))
		cli_warn("%s: llama.cpp puts [CLS] and [SEP] around each text, though this tokenizer does not",
		         state->source);
	if (state->first_id != TOK_NO_ID)
		ids->of[BOS] = state->first_id;
	if (state->last_id != TOK_NO_ID)
		ids->of[EOS] = ids->of[SEPARATOR] = state->last_id;
	ids->add_bos = ids->add_eos = true;
	static const size_t needed[] = { BOS, SEPARATOR, UNKNOWN };
	for (size_t i = 0; i < CK_COUNT(needed); i++)
		if (ids->of[needed[i]] == TOK_NO_ID)
			return ck_fail(err, "%s: it has no %s token", state->source,
			               roles[needed[i]].usual[TOK_WORDPIECE]);
	return 0;
}

static int frame_text(tok_state *state, special_ids *ids, ck_error *err)
{
	if (state->has_pipeline || state->first_id != TOK_NO_ID || state->last_id != TOK_NO_ID) {
		frame_by_pipeline(state, ids);
	} else {
		ids->add_bos = ids->of[BOS] != TOK_NO_ID &&
		               hf_flag(state->settings, "add_bos_token", state->kind == TOK_SENTENCEPIECE);
		ids->add_eos = ids->of[EOS] != TOK_NO_ID && hf_flag(state->settings, "add_eos_token", false);
	}
	/* llama.cpp gives Gemma 4 its BOS whatever the key says. */
	if (state->kind == TOK_MARKED_BPE && strcmp(state->pre, "gemma4") == 0)
		ids->add_bos = true;
	if (add_stops(state, ids, err) < 0)
		return -1;
	/* Without these keys llama.cpp takes a fixed id, which is some ordinary token. */
	if (ids->of[EOS] == TOK_NO_ID)
		cli_warn("%s: no file names an EOS token, so llama.cpp will stop at token %d", state->request->folder,
		         state->kind == TOK_SENTENCEPIECE ? 2
		         : state->kind == TOK_UNIGRAM     ? 1
		                                          : 11);
	if (ids->of[BOS] == TOK_NO_ID && state->kind != TOK_UNIGRAM)
		ids->of[BOS] = ids->of[EOS];
	if (ids->add_bos && ids->of[BOS] == TOK_NO_ID)
		return ck_fail(err, "%s: it has no BOS token", state->source);
	return 0;
}

/* A reranker gets BOS, the query, EOS, the separator, the document and EOS, each token only if its key says so. */
static int write_separator(const tok_state *state, special_ids *ids, ck_meta *meta, ck_error *err)
{
	if (!state->middle_count && state->kind != TOK_WORDPIECE)
		return 0;
	bool adds = state->kind != TOK_WORDPIECE && state->middle_count > ids->add_eos &&
	            (state->middle_id == ids->of[SEPARATOR] || state->middle_id == ids->of[EOS]);
	if (adds)
		ids->of[SEPARATOR] = state->middle_id;
	return tok_set_flag(meta, "tokenizer.ggml.add_sep_token", adds, err);
}

static void settle_types(tok_state *state, const special_ids *ids)
{
	if ((state->kind == TOK_SENTENCEPIECE || state->kind == TOK_UNIGRAM) && ids->of[UNKNOWN] != TOK_NO_ID)
		state->tokens[ids->of[UNKNOWN]].type = TOK_UNKNOWN;
	claim_others(state, state->settings);
	claim_others(state, state->special_names);
	for (size_t i = 0; state->kind == TOK_MARKED_BPE && i < CK_COUNT(printed_markers); i++) {
		size_t id = tok_find(state, printed_markers[i]);
		if (id != TOK_NO_ID)
			state->tokens[id].type = TOK_USER_DEFINED;
	}
	/* EmbeddingGemma never reads its mask token, and llama.cpp's converter leaves it an ordinary piece. */
	if (state->kind == TOK_SENTENCEPIECE && strcmp(state->request->architecture, "gemma-embedding") == 0 &&
	    ids->of[MASK] != TOK_NO_ID && !ck_json_get(state->settings, "added_tokens_decoder"))
		state->tokens[ids->of[MASK]].type = TOK_NORMAL;
}

int tok_write_special(tok_state *state, ck_meta *meta, ck_error *err)
{
	special_ids ids = { 0 };
	for (size_t role = 0; role < ROLE_COUNT; role++)
		ids.of[role] = find_role(state, role);
	settle_types(state, &ids);
	if ((state->kind == TOK_WORDPIECE ? frame_wordpiece(state, &ids, err) : frame_text(state, &ids, err)) < 0)
		return -1;
	if (write_separator(state, &ids, meta, err) < 0)
		return -1;
	for (size_t role = 0; role < ROLE_COUNT; role++)
		if (ids.of[role] != TOK_NO_ID &&
		    ck_meta_set_uint(meta, roles[role].key, CK_VALUE_U32, ids.of[role], err) < 0)
			return -1;
	if (tok_set_flag(meta, "tokenizer.ggml.add_bos_token", ids.add_bos, err) < 0)
		return -1;
	return tok_set_flag(meta, "tokenizer.ggml.add_eos_token", ids.add_eos, err);
}
