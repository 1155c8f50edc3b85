/* Vocabularies in tiktoken's manner, which are byte strings in order of rank: its own files, and Mistral's tekken.json.
 * A tiktoken file has nothing else; the rest is in the code of the tokenizer's class, which ck never runs. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "steps.h"

/* Special tokens follow the ranked ones: those named here, then numbered ones. tokenizer_config.json may rename any. */
typedef struct tiktoken_class {
	const char *name, *families, *pre;
	const char *named[5];
	const char *stem;
	size_t numbered;
	bool by_id;     /* the number is the token's id, and does not count from 0 */
	bool renumbers; /* it ranks tokens by their lines, passing over repeats */
} tiktoken_class;

static const tiktoken_class classes[] = {
	{ "TikTokenTokenizer", "kimi", "kimi-k2", .stem = "<|reserved_token_", .numbered = 258, .by_id = true },
	{ "QWenTokenizer", "qwen", "qwen2", .named = { "<|endoftext|>", "<|im_start|>", "<|im_end|>" },
	  .stem = "<|extra_", .numbered = 205 },
	{ "HYTokenizer", "hunyuan", "hunyuan",
	  .named = { "<|endoftext|>", "<|startoftext|>", "<|bos|>", "<|eos|>", "<|pad|>" }, .stem = "<|extra_",
	  .numbered = 205, .renumbers = true },
	{ "ChatGLM4Tokenizer", "chatglm", "glm4", .numbered = 0 },
};

/* Those of a tekken.json that lists none. */
static const char *const tekken_markers[] = {
	"<unk>",
	"<s>",
	"</s>",
	"[INST]",
	"[/INST]",
	"[AVAILABLE_TOOLS]",
	"[/AVAILABLE_TOOLS]",
	"[TOOL_RESULTS]",
	"[/TOOL_RESULTS]",
	"[TOOL_CALLS]",
	"[IMG]",
	"<pad>",
	"[IMG_BREAK]",
	"[IMG_END]",
	"[PREFIX]",
	"[MIDDLE]",
	"[SUFFIX]",
	"[SYSTEM_PROMPT]",
	"[/SYSTEM_PROMPT]",
	"[TOOL_CONTENT]",
};

/* GPT-2's spelling: a byte that prints is that Latin-1 character, and the others are U+0100 onward, in order. */
static uint32_t character_for(uint32_t byte)
{
	if (byte <= ' ')
		return 0x100 + byte;
	if (byte >= 0x7f && byte <= 0xa0)
		return 0x121 + byte - 0x7f;
	return byte == 0xad ? 0x143 : byte;
}

/* `bytes` is scratch space. */
static int put_ranked(tok_state *state, uint64_t id, const char *base64, size_t size, ck_buffer *bytes, ck_error *err)
{
	char text[2 * TOK_MAX_MERGED + 4];
	size_t used = 0;
	bytes->size = 0;
	if (!base64 || !size || !tok_put_base64(bytes, base64, size))
		return ck_fail(err, "token %" PRIu64 " is not base64", id);
	if (bytes->size > TOK_MAX_MERGED)
		return ck_fail(err, "token %" PRIu64 " has %zu bytes, and the limit is %d", id, bytes->size,
		               TOK_MAX_MERGED);
	if (id < state->request->rows && state->tokens[id].text)
		return ck_fail(err, "two tokens have id %" PRIu64, id);
	for (size_t i = 0; i < bytes->size; i++)
		used += ck_utf8_encode(character_for((unsigned char)bytes->data[i]), text + used);
	return ck_buffer_check(bytes, err) < 0 ? -1 : tok_put(state, id, text, used, TOK_NORMAL, err);
}

/* `count` is of the tokens so far. With `seen`, the ranks in the file are not read, and a repeated token is skipped. */
static int take_line(tok_state *state, const tok_lines *line, ck_map *seen, size_t *count, ck_buffer *bytes,
                     ck_error *err)
{
	const char *space = memchr(line->text, ' ', line->size);
	char *end = NULL;
	uint64_t rank = space && space[1] >= '0' && space[1] <= '9' ? strtoull(space + 1, &end, 10) : 0;
	if (!end || end != line->text + line->size)
		return ck_fail(err, "line %zu is not a token in base64 and its rank", line->number);
	size_t size = (size_t)(space - line->text), place = *count;
	int fresh = seen ? ck_map_add(seen, line->text, size, 0, err) : 1;
	if (fresh <= 0)
		return fresh;
	++*count;
	return put_ranked(state, seen ? place : rank, line->text, size, bytes, err);
}

static int add_class_tokens(tok_state *state, const tiktoken_class *known, size_t id, ck_error *err)
{
	for (size_t i = 0; i < CK_COUNT(known->named) && known->named[i]; i++)
		if (tok_put_control(state, id++, known->named[i], err) < 0)
			return -1;
	for (size_t i = 0; i < known->numbered; i++, id++) {
		char name[48];
		snprintf(name, sizeof name, "%s%zu|>", known->stem, known->by_id ? id : i);
		if (tok_put_control(state, id, name, err) < 0)
			return -1;
	}
	return 0;
}

static const tiktoken_class *find_class(const tok_state *state)
{
	for (size_t i = 0; i < CK_COUNT(classes); i++)
		if (tok_is_class(state, classes[i].name, classes[i].families))
			return &classes[i];
	return NULL;
}

static int take_lines(tok_state *state, tok_lines *lines, ck_error *err)
{
	const tiktoken_class *known = find_class(state);
	ck_buffer bytes = { 0 };
	ck_map seen = { 0 };
	size_t count = 0;
	int status = 0;
	while (status == 0 && tok_next_line(lines))
		if (lines->size)
			status = take_line(state, lines, known && known->renumbers ? &seen : NULL, &count, &bytes, err);
	ck_buffer_free(&bytes);
	ck_map_free(&seen);
	if (status < 0)
		return -1;
	if (count < 256)
		return ck_fail(err, "it ranks %zu tokens, which is fewer than the bytes", count);
	for (size_t id = 0; id < ck_min(count, state->request->rows); id++)
		if (!state->tokens[id].text)
			return ck_fail(err, "no token has rank %zu", id);
	if (known) {
		state->pre = known->pre;
		return add_class_tokens(state, known, count, err);
	}
	if (!state->request->pre)
		return ck_fail(
			err,
			"a tiktoken file does not say how text is split; give llama.cpp's name for that with --pre");
	return 0;
}

int tok_read_tiktoken(tok_state *state, ck_error *err)
{
	ck_arena text = { 0 };
	tok_lines lines;
	state->kind = TOK_BYTE_LEVEL;
	state->ranking = TOK_LAST_SPLIT;
	int status = tok_open_lines(state, &text, state->file, &lines, err);
	if (status == 0 && take_lines(state, &lines, err) < 0)
		status = ck_context(err, "%s", state->source);
	ck_arena_free(&text);
	return status;
}

static int take_tekken_markers(tok_state *state, const ck_json *listed, uint64_t count, ck_error *err)
{
	const ck_json *item = ck_json_next(listed, NULL);
	for (size_t id = 0; id < count; id++) {
		char filler[48];
		snprintf(filler, sizeof filler, "<SPECIAL_%zu>", id);
		const char *name = !listed && id < CK_COUNT(tekken_markers) ? tekken_markers[id] : filler;
		if (item && !(name = hf_text(item, "token_str", NULL)))
			return ck_fail(err, "special token %zu has no token_str", id);
		if (tok_put_control(state, id, name, err) < 0)
			return -1;
		if (strcmp(name, "<s>") == 0)
			state->first_id = id;
		item = item ? ck_json_next(listed, item) : NULL;
	}
	static const char roles[] = "bos_token\0<s>\0eos_token\0</s>\0unk_token\0<unk>\0pad_token\0<pad>";
	ck_put(&state->role_names, roles, sizeof roles);
	return ck_buffer_check(&state->role_names, err);
}

/* The file ranks more tokens than the model uses. */
static int take_tekken_tokens(tok_state *state, const ck_json *list, uint64_t id, uint64_t end, ck_error *err)
{
	ck_buffer bytes = { 0 };
	int status = 0;
	for (const ck_json *item = NULL; status == 0 && id < end && (item = ck_json_next(list, item)); id++) {
		size_t size = 0;
		const char *text = ck_json_string(ck_json_get(item, "token_bytes"), &size);
		status = put_ranked(state, id, text, size, &bytes, err);
	}
	ck_buffer_free(&bytes);
	if (status == 0 && id < end)
		return ck_fail(err, "it has %" PRIu64 " tokens, but default_vocab_size is %" PRIu64, id, end);
	return status;
}

static int take_tekken(tok_state *state, const ck_json *root, ck_error *err)
{
	const ck_json *config = ck_json_get(root, "config");
	const char *pattern = hf_text(config, "pattern", NULL);
	uint64_t size, markers;
	if (!pattern || !ck_json_uint(ck_json_get(config, "default_vocab_size"), &size) ||
	    !ck_json_uint(ck_json_get(config, "default_num_special_tokens"), &markers) || markers > size)
		return ck_fail(err, "its config lacks the pattern or the counts of tokens");
	if (size > state->request->rows)
		return ck_fail(err, "it has %" PRIu64 " tokens, and the embedding has %" PRIu64 " rows", size,
		               state->request->rows);
	ck_buffer steps = { 0 };
	tok_describe_regex(&steps, pattern);
	int status = tok_choose_rule(state, ck_buffer_text(&steps), true, err);
	ck_buffer_free(&steps);
	if (status < 0 || take_tekken_markers(state, hf_member(root, "special_tokens"), markers, err) < 0)
		return -1;
	return take_tekken_tokens(state, ck_json_get(root, "vocab"), markers, size, err);
}

int tok_read_tekken(tok_state *state, ck_error *err)
{
	state->kind = TOK_BYTE_LEVEL;
	state->ranking = TOK_EVERY_SPLIT;
	return tok_read_json(state, take_tekken, err);
}
