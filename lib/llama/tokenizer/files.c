/* The folder's files. */
#include "base/text.h"
#include "llama/hf/folder.h"
#include "os/io.h"
#include "state.h"

bool tok_has_file(const tok_state *state, const char *name)
{
	return hf_has_file(state->request->folder, name);
}

const char *tok_use_file(tok_state *state, const char *name, ck_error *err)
{
	return hf_use_file(&state->arena, state->request->folder, name, err);
}

int tok_load_json(tok_state *state, const char *name, const ck_json **root, ck_error *err)
{
	*root = NULL;
	if (!tok_has_file(state, name))
		return 0;
	const char *path = tok_use_file(state, name, err);
	*root = path ? ck_json_load(&state->arena, path, err) : NULL;
	if (!*root)
		return -1;
	return ck_json_type_of(*root) == CK_JSON_OBJECT ? 0 : ck_fail(err, "%s: not a JSON object", path);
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

const char *tok_load_text(tok_state *state, const char *name, size_t *size, ck_error *err)
{
	ck_buffer text = { 0 };
	const char *path = tok_use_file(state, name, err), *copy = NULL;
	if (path && ck_read_text_file(path, TOK_MAX_FILE, &text, err) == 0) {
		unify_line_ends(&text);
		*size = text.size;
		if (ck_utf8_valid(text.data, text.size))
			copy = ck_copy(&state->arena, text.data, text.size, err);
		else
			ck_fail(err, "%s: the text is not UTF-8", path);
	}
	ck_buffer_free(&text);
	return copy;
}
