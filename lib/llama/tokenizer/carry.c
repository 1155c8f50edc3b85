/* An adapter's tokenizer files travel from ck-lora to ck-hf in the stream's metadata. It holds their contents, so that
 * nothing in a stream is ever opened as a path. */
#include "base/bytes.h"
#include "base/own_keys.h"
#include "base/text.h"
#include "cli/cli.h"
#include "state.h"

enum { MAX_CARRIED = 512 };

static const char *const side_files[] = {
	"merges.txt",         "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
	"chat_template.json", "chat_template.jinja",   "generation_config.json",
};

static int carry(tok_state *state, ck_meta *meta, const char *name, ck_error *err)
{
	if (!tok_has_file(state, name))
		return 0;
	ck_buffer file = { 0 };
	const char *key = ck_print(&state->arena, err, CK_FILE_KEY_PREFIX "%s", name);
	int status = key ? tok_read_file(state, name, &file, err) : -1;
	if (status == 0)
		status = ck_meta_set_string(meta, key, ck_buffer_text(&file), file.size, err);
	ck_buffer_free(&file);
	return status;
}

static void drop_carried(ck_meta *meta)
{
	for (size_t i = ck_meta_count(meta); i-- > 0;)
		if (ck_starts_with(ck_meta_key(meta, i), CK_FILE_KEY_PREFIX))
			ck_meta_remove(meta, ck_meta_key(meta, i));
}

static int carry_all(tok_state *state, ck_meta *meta, ck_buffer *names, ck_error *err)
{
	const tok_reader *reader = tok_find_reader(state);
	if (reader) {
		/* Files of an earlier adapter belong to another vocabulary. */
		drop_carried(meta);
		ck_put(names, reader->file, strlen(reader->file) + 1);
		if (reader->read == tok_read_tokenizer_json)
			ck_put(names, "tokenizer.model", sizeof "tokenizer.model");
	}
	for (size_t i = 0; i < CK_COUNT(side_files); i++)
		if (strcmp(side_files[i], "merges.txt") != 0 || (reader && reader->read == tok_read_vocab_json))
			ck_put(names, side_files[i], strlen(side_files[i]) + 1);
	if (tok_list_templates(state, names, err) < 0)
		return -1;
	for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
		if (carry(state, meta, names->data + at, err) < 0)
			return -1;
	return 0;
}

int hf_attach_tokenizer(ck_meta *meta, const char *folder, ck_error *err)
{
	hf_tokenizer_request request = { .folder = folder };
	tok_state state = { .request = &request, .from = TOK_FROM_FOLDER };
	ck_buffer names = { 0 };
	int status = carry_all(&state, meta, &names, err);
	ck_buffer_free(&names);
	ck_arena_free(&state.arena);
	return status;
}

int tok_take_carried(tok_state *state, ck_meta *meta, ck_error *err)
{
	if (!(state->carried = ck_alloc(&state->arena, MAX_CARRIED, sizeof *state->carried, err)))
		return -1;
	for (size_t i = 0; i < ck_meta_count(meta); i++) {
		const char *key = ck_meta_key(meta, i);
		if (!ck_starts_with(key, CK_FILE_KEY_PREFIX))
			continue;
		if (state->carried_count == MAX_CARRIED)
			return ck_fail(err, "the input carries more than %d files", MAX_CARRIED);
		tok_carried *file = &state->carried[state->carried_count++];
		if (!ck_value_string(ck_meta_value(meta, i), &file->data, &file->size))
			return ck_fail(err, "the input's key '%s' is not text", key);
		if (!(file->name = ck_print(&state->arena, err, "%s", key + strlen(CK_FILE_KEY_PREFIX))))
			return -1;
	}
	drop_carried(meta);
	if (state->carried_count)
		cli_note("the adapter's tokenizer files are used before those in %s", state->request->folder);
	return 0;
}
