#include "json_edit.h"

#include <string.h>

#include "codec/json_node.h"

typedef struct edit {
	const ck_json *object;
	const char *key, *value;
} edit;

typedef struct printer {
	ck_buffer *out;
	const edit *edits;
	size_t count;
} printer;

static void start_line(ck_buffer *out, int depth)
{
	ck_put_format(out, "\n%*s", 2 * depth, "");
}

static void start_item(ck_buffer *out, size_t *items, const char *key, size_t key_size, int depth)
{
	ck_put_text(out, (*items)++ ? "," : "");
	start_line(out, depth);
	if (key) {
		ck_json_put_string(out, key, key_size);
		ck_put_text(out, ": ");
	}
}

static void put_indented(ck_buffer *out, const char *text, int depth)
{
	for (; *text; text++) {
		if (*text == '\n')
			start_line(out, depth);
		else
			ck_put(out, text, 1);
	}
}

static const edit *find_edit(const printer *print, const ck_json *object, const char *key, size_t size)
{
	for (size_t i = 0; i < print->count; i++)
		if (print->edits[i].object == object && size == strlen(key) && strcmp(print->edits[i].key, key) == 0)
			return &print->edits[i];
	return NULL;
}

static void put_node(const printer *print, const ck_json *node, int depth);

/* The parser's limit on nesting bounds the recursion. */
static void put_items(const printer *print, const ck_json *node, int depth)
{
	const bool is_object = node->type == CK_JSON_OBJECT;
	size_t items = 0, size = 0;
	ck_put_text(print->out, is_object ? "{" : "[");
	for (const ck_json *item = NULL; (item = ck_json_next(node, item));) {
		const char *key = is_object ? ck_json_key(item, &size) : NULL;
		const edit *change = key ? find_edit(print, node, key, size) : NULL;
		if (change && !change->value)
			continue;
		start_item(print->out, &items, key, size, depth + 1);
		if (change)
			put_indented(print->out, change->value, depth + 1);
		else
			put_node(print, item, depth + 1);
	}
	for (size_t i = 0; i < print->count; i++) {
		const edit *added = &print->edits[i];
		if (added->object == node && added->value && !ck_json_get(node, added->key)) {
			start_item(print->out, &items, added->key, strlen(added->key), depth + 1);
			put_indented(print->out, added->value, depth + 1);
		}
	}
	if (items)
		start_line(print->out, depth);
	ck_put_text(print->out, is_object ? "}" : "]");
}

static void put_node(const printer *print, const ck_json *node, int depth)
{
	if (node->type == CK_JSON_OBJECT || node->type == CK_JSON_ARRAY)
		put_items(print, node, depth);
	else if (node->type == CK_JSON_STRING)
		ck_json_put_string(print->out, node->text, node->size);
	else
		ck_put(print->out, node->text, node->size);
}

void json_put_edited(ck_buffer *out, const ck_json *root, const ck_buffer *edits)
{
	const printer print = { out, edits ? (const edit *)edits->data : NULL, edits ? edits->size / sizeof(edit) : 0 };
	put_node(&print, root, 0);
	out->failed |= edits && edits->failed;
}

void json_edit(ck_buffer *edits, const ck_json *object, const char *key, const char *value)
{
	const ck_json *old = ck_json_get(object, key);
	ck_buffer text = { 0 };
	if (old && value)
		json_put_edited(&text, old, NULL);
	if (ck_json_type_of(object) == CK_JSON_OBJECT &&
	    (value ? strcmp(ck_buffer_text(&text), value) != 0 : old != NULL))
		ck_put(edits, &(edit){ object, key, value }, sizeof(edit));
	ck_buffer_free(&text);
}
