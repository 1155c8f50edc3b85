/* Chat templates. As in transformers, .jinja files replace what tokenizer_config.json holds. */
#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "state.h"

#define DEFAULT_KEY "tokenizer.chat_template"
#define MORE_FOLDER "additional_chat_templates"
#define SUFFIX ".jinja"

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
	const char *text = tok_load_text(state, file, &size, err);
	if (!text)
		return -1;
	if (!size)
		cli_warn("%s/%s is empty, and is not used", state->request->folder, file);
	else if (put_template(state, meta, set, name, text, size, err) < 0)
		return ck_context(err, "%s/%s", state->request->folder, file);
	return 0;
}

static int is_template(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && ck_ends_with(entry->d_name, SUFFIX);
}

static int take_entry(tok_state *state, ck_meta *meta, template_set *set, const char *entry, ck_error *err)
{
	const char *name = ck_copy(&state->arena, entry, strlen(entry) - strlen(SUFFIX), err);
	const char *file = ck_print(&state->arena, err, MORE_FOLDER "/%s", entry);
	return name && file ? take_file(state, meta, set, name, file, err) : -1;
}

static int take_folder(tok_state *state, ck_meta *meta, template_set *set, ck_error *err)
{
	const char *path = ck_print(&state->arena, err, "%s/" MORE_FOLDER, state->request->folder);
	if (!path)
		return -1;
	struct dirent **entries;
	int count = scandir(path, &entries, is_template, alphasort), status = 0;
	if (count < 0)
		return ck_fail_errno(err, "%s", path);
	for (int i = 0; i < count; i++) {
		if (status == 0)
			status = take_entry(state, meta, set, entries[i]->d_name, err);
		free(entries[i]);
	}
	free((void *)entries);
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
			return ck_fail(err, "%s/%s: chat_template is neither text nor a list of named templates",
			               state->request->folder, file);
		if (!replaced && put_template(state, meta, set, name, text, size, err) < 0)
			return ck_context(err, "%s/%s", state->request->folder, file);
		if (replaced && set->text && strcmp(name, "default") == 0 && !is_default(set, text, size))
			cli_warn("the chat templates in %s and %s differ; the first is used, as in transformers",
			         set->from, file);
	}
	if (!replaced)
		set->from = file;
	return 0;
}

int tok_write_templates(tok_state *state, ck_meta *meta, ck_error *err)
{
	template_set set = { .from = "chat_template" SUFFIX };
	const ck_json *legacy;
	if (tok_has_file(state, set.from) && take_file(state, meta, &set, "default", set.from, err) < 0)
		return -1;
	if (tok_has_file(state, MORE_FOLDER) && take_folder(state, meta, &set, err) < 0)
		return -1;
	if (take_json(state, meta, &set, "tokenizer_config.json", state->settings, err) < 0 ||
	    tok_load_json(state, "chat_template.json", &legacy, err) < 0 ||
	    take_json(state, meta, &set, "chat_template.json", legacy, err) < 0)
		return -1;
	return set.count ? ck_meta_set_strings(meta, "tokenizer.chat_templates", set.names, NULL, set.count, err) : 0;
}
