/* Fuzzes ck-hf's tokenizers. The input takes the place of each file in turn, and what converts must be a vocabulary
 * that llama.cpp can load. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "llama/tokenizer/tokenizer.h"
#include "tensor/meta.h"

enum { ROWS = 320 };

#define WORDS "[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n##b\n"
#define VOCABULARY "{\"a\":0,\"b\":1,\"ab\":2,\"<s>\":3,\"</s>\":4}"
#define PIPELINE                                                                                                       \
	"{\"pre_tokenizer\":{\"type\":\"Metaspace\",\"replacement\":\"\\u2581\"},"                                     \
	"\"model\":{\"vocab\":" VOCABULARY ",\"merges\":[\"a b\"]}}"

static const struct {
	const char *fuzzed, *other, *other_text;
} cases[] = {
	{ "tokenizer.json", "chat_template.jinja", "x" },
	{ "tokenizer.model", "chat_template.jinja", "x" },
	{ "tokenizer.model", "tokenizer.json", PIPELINE },
	{ "tekken.json", "chat_template.jinja", "x" },
	{ "qwen.tiktoken", "tokenizer_config.json", "{\"tokenizer_class\":\"QWenTokenizer\"}" },
	{ "spiece.model", "tokenizer_config.json", "{\"tokenizer_class\":\"T5Tokenizer\"}" },
	{ "spiece.model", "tokenizer_config.json", "{\"tokenizer_class\":\"XLMRobertaTokenizer\"}" },
	{ "vocab.txt", "chat_template.jinja", "x" },
	{ "vocab.json", "merges.txt", "a b\n" },
	{ "merges.txt", "vocab.json", VOCABULARY },
	{ "tokenizer_config.json", "tokenizer.json", PIPELINE },
	{ "tokenizer_config.json", "vocab.txt", WORDS },
	{ "added_tokens.json", "vocab.txt", WORDS },
	{ "generation_config.json", "tokenizer.json", PIPELINE },
};

static char folder[] = "/tmp/ck-fuzz-XXXXXX";

static void remove_folder(void)
{
	rmdir(folder);
}

static const char *path_of(const char *name)
{
	static char path[128];
	snprintf(path, sizeof path, "%s/%s", folder, name);
	return path;
}

static void write_file(const char *name, const void *data, size_t size)
{
	FILE *file = fopen(path_of(name), "wb");
	if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
		abort();
}

static void check_loadable(const ck_meta *meta)
{
	ck_error err;
	ck_map seen = { 0 };
	ck_value tokens = ck_meta_get(meta, "tokenizer.ggml.tokens");
	for (ck_value item = { 0 }; ck_value_next(tokens, &item);) {
		const char *text;
		size_t size;
		if (!ck_value_string(item, &text, &size) || !size || memchr(text, 0, size) ||
		    ck_map_add(&seen, text, size, seen.count, &err) != 1)
			abort();
	}
	uint64_t filler;
	size_t place;
	bool listed = ck_map_get(&seen, "[PAD319]", strlen("[PAD319]"), &place);
	if (seen.count != ROWS || hf_token_id(meta, "[PAD319]", &filler) != listed || (listed && filler != place))
		abort();
	ck_map_free(&seen);
	for (size_t i = 0; i < ck_meta_count(meta); i++) {
		uint64_t id;
		if (strstr(ck_meta_key(meta, i), "_token_id") && ck_value_uint(ck_meta_value(meta, i), &id) &&
		    id >= ROWS)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static bool ready;
	if (!ready && (!mkdtemp(folder) || atexit(remove_folder) != 0))
		abort();
	ready = true;
	for (size_t i = 0; i < CK_COUNT(cases); i++) {
		/* Any other pairing only reaches the first error, and files are slow to write. */
		if ((strstr(cases[i].fuzzed, ".json") != NULL) != (size && data[0] == '{'))
			continue;
		ck_error err;
		ck_arena arena = { 0 };
		ck_meta meta = { .arena = &arena };
		hf_tokenizer_request request = { .folder = folder, .architecture = "gpt2", .rows = ROWS };
		write_file(cases[i].fuzzed, data, size);
		write_file(cases[i].other, cases[i].other_text, strlen(cases[i].other_text));
		if (hf_add_tokenizer(&meta, &request, &err) == 0)
			check_loadable(&meta);
		unlink(path_of(cases[i].fuzzed));
		unlink(path_of(cases[i].other));
		ck_meta_free(&meta);
		ck_arena_free(&arena);
	}
	return 0;
}
