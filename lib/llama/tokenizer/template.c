/* Chat templates. As in transformers, .jinja files replace what tokenizer_config.json holds. */
#include <ctype.h>

#include "base/bytes.h"
#include "cli/cli.h"
#include "state.h"

#define DEFAULT_KEY "tokenizer.chat_template"

enum { MAX_TEMPLATES = 256 };

typedef struct template_set {
	const char *from; /* the file that the default came from */
	const char *text; /* of the default */
	size_t size;
	const char *names[MAX_TEMPLATES]; /* of the others */
	size_t count;
} template_set;

static int put_template(tok_state *state, ck_meta *meta, template_set *set, const char *name, const char *text,
                        size_t size, ck_error *err)
{
	if (strcmp(name, "default") == 0) {
		set->text = text;
		set->size = size;
		return ck_meta_set_string(meta, DEFAULT_KEY, text, size, err);
	}
	char *key = ck_print(&state->arena, err, DEFAULT_KEY ".%s", name);
	if (!key)
		return -1;
	char *plain_name = key + sizeof DEFAULT_KEY;
	for (char *at = plain_name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	if (!*plain_name || ck_meta_get(meta, key).type != CK_VALUE_NONE)
		return ck_fail(err, "the chat template '%s' has no name of its own", name);
	if (set->count == MAX_TEMPLATES)
		return ck_fail(err, "more than %d chat templates", MAX_TEMPLATES);
	set->names[set->count++] = plain_name;
	return ck_meta_set_string(meta, key, text, size, err);
}

static int take_file(tok_state *state, ck_meta *meta, template_set *set, const char *name, const char *file,
                     ck_error *err)
{
	size_t size;
	const char *text = tok_load_text(state, &state->arena, file, &size, err);
	if (!text)
		return -1;
	if (!size)
		cli_warn("%s is empty, and is not used", tok_path(state, file));
	else if (put_template(state, meta, set, name, text, size, err) < 0)
		return ck_context(err, "%s", tok_path(state, file));
	return 0;
}

static int take_folder(tok_state *state, ck_meta *meta, template_set *set, ck_error *err)
{
	ck_buffer files = { 0 };
	int status = tok_list_templates(state, &files, err);
	for (size_t at = 0; status == 0 && at < files.size; at += strlen(files.data + at) + 1) {
		const char *file = files.data + at, *start = file + strlen(TOK_TEMPLATE_FOLDER "/");
		const char *name = ck_copy(&state->arena, start, strlen(start) - strlen(TOK_TEMPLATE_SUFFIX), err);
		status = name ? take_file(state, meta, set, name, file, err) : -1;
	}
	ck_buffer_free(&files);
	return status;
}

/* `templates` is one template, a list of { name, template }, or an object of them by name. Steps through them. */
static const ck_json *next_in_json(const ck_json *templates, const ck_json *item, const char **name,
                                   const ck_json **text)
{
	ck_json_type type = ck_json_type_of(templates);
	if (type != CK_JSON_ARRAY && type != CK_JSON_OBJECT) {
		*name = "default";
		*text = templates;
		return item || type <= CK_JSON_NULL ? NULL : templates;
	}
	item = ck_json_next(templates, item);
	*name = item && type == CK_JSON_OBJECT ? ck_json_key(item, NULL) : hf_text(item, "name", NULL);
	*text = type == CK_JSON_OBJECT ? item : ck_json_get(item, "template");
	return item;
}

/* Editors add a last newline, and Jinja drops it. */
static size_t without_last_newline(const char *text, size_t size)
{
	return size - (size && text[size - 1] == '\n');
}

static bool is_default(const template_set *set, const char *text, size_t size)
{
	size = without_last_newline(text, size);
	return size == without_last_newline(set->text, set->size) && memcmp(text, set->text, size) == 0;
}

static int take_json(tok_state *state, ck_meta *meta, template_set *set, const char *file, const ck_json *root,
                     ck_error *err)
{
	const ck_json *templates = ck_json_get(root, "chat_template"), *node;
	bool replaced = set->text || set->count;
	const char *name;
	for (const ck_json *item = NULL; (item = next_in_json(templates, item, &name, &node));) {
		size_t size;
		const char *text = ck_json_string(node, &size);
		if (!name || !text)
			return ck_fail(err, "%s: chat_template is neither text nor a list of named templates",
			               tok_path(state, file));
		if (!replaced && put_template(state, meta, set, name, text, size, err) < 0)
			return ck_context(err, "%s", tok_path(state, file));
		if (replaced && set->text && strcmp(name, "default") == 0 && !is_default(set, text, size))
			cli_warn("the chat templates in %s and %s differ; the first is used, as in transformers",
			         set->from, file);
	}
	if (!replaced)
		set->from = file;
	return 0;
}

static int take_templates(tok_state *state, ck_meta *meta, template_set *set, ck_error *err)
{
	static const char *const json_files[] = { "tokenizer_config.json", "chat_template.json" };
	set->from = "chat_template" TOK_TEMPLATE_SUFFIX;
	if (tok_has_file(state, set->from) && take_file(state, meta, set, "default", set->from, err) < 0)
		return -1;
	if (take_folder(state, meta, set, err) < 0)
		return -1;
	for (size_t i = 0; i < CK_COUNT(json_files); i++) {
		const ck_json *root = state->settings;
		if (((i || state->carried_count) && tok_load_json(state, json_files[i], &root, err) < 0) ||
		    take_json(state, meta, set, json_files[i], root, err) < 0)
			return -1;
	}
	return 0;
}

int tok_write_templates(tok_state *state, ck_meta *meta, ck_error *err)
{
	template_set set = { 0 };
	state->from = TOK_FROM_ADAPTER;
	if (state->carried_count && take_templates(state, meta, &set, err) < 0)
		return -1;
	state->from = TOK_FROM_FOLDER;
	if (!set.text && !set.count && take_templates(state, meta, &set, err) < 0)
		return -1;
	state->from = TOK_FROM_EITHER;
	if (!set.text && state->ranking)
		cli_note("%s has no chat template; for a chat model, save one there as chat_template.jinja",
		         state->request->folder);
	return set.count ? ck_meta_set_strings(meta, "tokenizer.chat_templates", set.names, NULL, set.count, err) : 0;
}
