/* The tokenizer's files: those that came in the stream's metadata from an adapter, and then those in the folder. */
#include <stdlib.h>

#include "base/text.h"
#include "llama/hf/folder.h"
#include "os/io.h"
#include "os/path.h"
#include "state.h"

static const tok_carried *find_carried(const tok_state *state, const char *name)
{
	for (size_t i = 0; state->from != TOK_FROM_FOLDER && i < state->carried_count; i++)
		if (strcmp(state->carried[i].name, name) == 0)
			return &state->carried[i];
	return NULL;
}

/* Whether to ignore a file of the base model, because it would override what the adapter's newer files say. */
static bool is_superseded(const tok_state *state, const char *name)
{
	if (strcmp(name, "special_tokens_map.json") == 0)
		return find_carried(state, "tokenizer_config.json");
	return strcmp(name, "added_tokens.json") == 0 && find_carried(state, state->file);
}

bool tok_has_file(const tok_state *state, const char *name)
{
	if (find_carried(state, name))
		return true;
	return state->from != TOK_FROM_ADAPTER && !is_superseded(state, name) &&
	       hf_has_file(state->request->folder, name);
}

const char *tok_path(tok_state *state, const char *name)
{
	ck_error ignored;
	const char *folder = state->request->folder;
	const char *path = find_carried(state, name) ? ck_print(&state->arena, &ignored, "the adapter's %s", name)
	                                             : ck_print(&state->arena, &ignored, "%s%s%s", folder,
	                                                        ck_ends_with(folder, "/") ? "" : "/", name);
	return path ? path : name;
}

int tok_read_file(tok_state *state, const char *name, ck_buffer *out, ck_error *err)
{
	const tok_carried *carried = find_carried(state, name);
	if (carried) {
		ck_put(out, carried->data, carried->size);
		return ck_buffer_check(out, err);
	}
	const char *path = hf_use_file(&state->arena, state->request->folder, name, err);
	return path ? ck_read_file(path, TOK_MAX_FILE, out, err) : -1;
}

bool tok_is_pointer(ck_buffer *file)
{
	return ck_starts_with(ck_buffer_text(file), CK_LFS_POINTER_START);
}

/* The text is terminated. */
static int read_text(tok_state *state, const char *name, ck_buffer *text, ck_error *err)
{
	if (tok_read_file(state, name, text, err) < 0)
		return -1;
	if (ck_text_normalize(text, err) < 0)
		return ck_context(err, "%s", tok_path(state, name));
	if (tok_is_pointer(text))
		return ck_fail(err, "%s: " CK_LFS_POINTER_MESSAGE, tok_path(state, name));
	return ck_buffer_check(text, err);
}

static const ck_json *parse_json(tok_state *state, ck_arena *arena, const char *name, ck_error *err)
{
	ck_buffer text = { 0 };
	int status = read_text(state, name, &text, err);
	if (status == 0 && !text.size)
		status = ck_fail(err, "%s: is empty", tok_path(state, name));
	if (status < 0) {
		ck_buffer_free(&text);
		return NULL;
	}
	if (ck_arena_defer(arena, free, text.data, err) < 0)
		return NULL;
	const ck_json *root = ck_json_parse(arena, text.data, text.size, CK_JSON_PYTHON, err);
	if (ck_json_type_of(root) == CK_JSON_OBJECT)
		return root;
	if (root)
		ck_fail(err, "not a JSON object");
	ck_context(err, "%s", tok_path(state, name));
	return NULL;
}

int tok_load_json(tok_state *state, const char *name, const ck_json **root, ck_error *err)
{
	*root = NULL;
	if (!tok_has_file(state, name))
		return 0;
	*root = parse_json(state, &state->arena, name, err);
	return *root ? 0 : -1;
}

int tok_read_json(tok_state *state, int (*take)(tok_state *, const ck_json *, ck_error *), ck_error *err)
{
	/* The parsed file is several times the size of what is kept from it, so it goes before anything is built. */
	ck_arena parsed = { 0 };
	const ck_json *root = parse_json(state, &parsed, state->file, err);
	int status = root ? 0 : -1;
	if (root && take(state, root, err) < 0)
		status = ck_context(err, "%s", state->source);
	ck_arena_free(&parsed);
	return status;
}

/* As Python does when it reads text. */
static void unify_line_ends(ck_buffer *text)
{
	size_t kept = 0;
	for (size_t i = 0; i < text->size; i++) {
		if (text->data[i] != '\r')
			text->data[kept++] = text->data[i];
		else if (i + 1 == text->size || text->data[i + 1] != '\n')
			text->data[kept++] = '\n';
	}
	text->size = kept;
}

const char *tok_load_text(tok_state *state, ck_arena *arena, const char *name, size_t *size, ck_error *err)
{
	ck_buffer text = { 0 };
	const char *copy = NULL;
	if (read_text(state, name, &text, err) == 0) {
		unify_line_ends(&text);
		*size = text.size;
		if (ck_utf8_valid(text.data, text.size))
			copy = ck_copy(arena, text.data, text.size, err);
		else
			ck_fail(err, "%s: the text is not UTF-8", tok_path(state, name));
	}
	ck_buffer_free(&text);
	return copy;
}

int tok_open_lines(tok_state *state, ck_arena *arena, const char *name, tok_lines *lines, ck_error *err)
{
	size_t size = 0;
	const char *text = tok_load_text(state, arena, name, &size, err);
	if (!text)
		return -1;
	*lines = (tok_lines){ .next = text, .end = text + size };
	return 0;
}

bool tok_next_line(tok_lines *lines)
{
	if (lines->next == lines->end)
		return false;
	const char *stop = memchr(lines->next, '\n', (size_t)(lines->end - lines->next));
	lines->text = lines->next;
	lines->size = (size_t)((stop ? stop : lines->end) - lines->text);
	lines->next = stop ? stop + 1 : lines->end;
	lines->number++;
	while (lines->size && (lines->text[lines->size - 1] == ' ' || lines->text[lines->size - 1] == '\t'))
		lines->size--;
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int list_template_folder(const char *path, ck_buffer *names, ck_error *err)
{
	ck_buffer all = { 0 }, chosen = { 0 };
	int status = ck_path_list(path, &all, err);
	for (const char *name = NULL; status == 0 && (name = ck_next_name(&all, name));)
		if (ck_ends_with(name, TOK_TEMPLATE_SUFFIX))
			ck_put(&chosen, (const void *)&name, sizeof name);
	const size_t count = chosen.size / sizeof(char *);
	if (count)
		qsort(chosen.data, count, sizeof(char *), compare_names);
	for (size_t i = 0; i < count; i++)
		ck_put_format(names, TOK_TEMPLATE_FOLDER "/%s%c", ((const char **)chosen.data)[i], 0);
	status = status < 0 ? -1 : ck_buffer_check(&chosen, err);
	ck_buffer_free(&all);
	ck_buffer_free(&chosen);
	return status;
}

int tok_list_templates(tok_state *state, ck_buffer *names, ck_error *err)
{
	if (state->from == TOK_FROM_ADAPTER) {
		for (const tok_carried *file = state->carried; file != state->carried + state->carried_count; file++)
			if (ck_starts_with(file->name, TOK_TEMPLATE_FOLDER "/") &&
			    ck_ends_with(file->name, TOK_TEMPLATE_SUFFIX))
				ck_put(names, file->name, strlen(file->name) + 1);
	} else if (hf_has_file(state->request->folder, TOK_TEMPLATE_FOLDER) &&
	           list_template_folder(tok_path(state, TOK_TEMPLATE_FOLDER), names, err) < 0) {
		return -1;
	}
	return ck_buffer_check(names, err);
}
