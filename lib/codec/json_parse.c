/* jsmn finds the tokens. It takes much that is not JSON, so a second pass checks them and what lies between them, and
 * turns them into nodes in the same memory. */
#include <stdlib.h>

#define JSMN_STATIC
#define JSMN_STRICT
#define JSMN_PARENT_LINKS
#include <jsmn.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json_node.h"
#include "os/io.h"

enum { MAX_DEPTH = 128, MAX_BYTES = 1 << 29, MAX_TOKENS = 20 * 1000 * 1000, TOKEN_BATCH = 256 };

_Static_assert(sizeof(ck_json) <= sizeof(jsmntok_t), "a node must not overwrite a later token");

typedef struct parser {
	char *text;
	size_t size, at;
	size_t line, line_start;
	ck_json_dialect dialect;
	void *slots; /* nodes below `used`, and tokens from there on */
	size_t used, count;
	ck_error *err;
} parser;

static int complain(const parser *p, const char *problem)
{
	return ck_fail(p->err, "invalid JSON at line %zu, column %zu: %s", p->line, p->at - p->line_start + 1,
	               p->at < p->size ? problem : "the text ends too soon (truncated?)");
}

/* For the first pass, which keeps no line count. */
static int complain_at(parser *p, size_t offset, const char *problem)
{
	for (; p->at < ck_min(offset, p->size); p->at++) {
		if (p->text[p->at] == '\n') {
			p->line++;
			p->line_start = p->at + 1;
		}
	}
	return complain(p, problem);
}

/* jsmn follows parent links at each closing bracket, so very deep nesting would take quadratic time. */
static bool too_deep(const jsmntok_t *tokens, unsigned count)
{
	size_t links = 0;
	for (int at = (int)count - 1; at >= 0; at = tokens[at].parent)
		links++;
	return links > 2 * MAX_DEPTH + 1;
}

/* jsmn rejects NaN and Infinity by their first letter, so with `disguise` that letter becomes null's 'n'. */
static int run_jsmn(parser *p, jsmn_parser *jsmn, bool disguise)
{
	char *first = p->text + jsmn->pos, letter = *first;
	if (disguise)
		*first = 'n';
	int status = jsmn_parse(jsmn, p->text, p->size + 1, p->slots, jsmn->toknext + TOKEN_BATCH);
	*first = letter;
	return status;
}

static int tokenize(parser *p)
{
	jsmn_parser jsmn;
	jsmn_init(&jsmn);
	int status = JSMN_ERROR_NOMEM;
	bool disguise = false;
	for (size_t capacity = 0; status == JSMN_ERROR_NOMEM || disguise;) {
		if (jsmn.toknext + TOKEN_BATCH > capacity) {
			if (jsmn.toknext >= MAX_TOKENS)
				return ck_fail(p->err, "the JSON is over the limit of %d keys and values", MAX_TOKENS);
			capacity = ck_min(capacity + capacity / 2, MAX_TOKENS) + TOKEN_BATCH;
			void *larger = realloc(p->slots, capacity * sizeof(jsmntok_t));
			if (!larger)
				return ck_fail_memory(p->err);
			p->slots = larger;
		}
		unsigned from = jsmn.pos;
		status = run_jsmn(p, &jsmn, disguise);
		if (too_deep(p->slots, jsmn.toknext))
			return complain_at(p, jsmn.pos, "nested too deeply");
		disguise = status == JSMN_ERROR_INVAL && !(disguise && jsmn.pos == from) &&
		           (p->text[jsmn.pos] == 'N' || p->text[jsmn.pos] == 'I');
	}
	p->count = jsmn.toknext;
	if (status == JSMN_ERROR_PART)
		return complain_at(p, strnlen(p->text, p->size), "a NUL byte");
	if (status < 0)
		return complain_at(p, jsmn.pos,
		                   p->text[jsmn.pos] == '"' ? "a bad escape in this string" : "unexpected text");
	return 0;
}

static void skip_space(parser *p)
{
	for (; p->at < p->size; p->at++) {
		char c = p->text[p->at];
		if (c == '\n') {
			p->line++;
			p->line_start = p->at + 1;
		} else if (c != ' ' && c != '\t' && c != '\r') {
			break;
		}
	}
}

static bool accept(parser *p, char c)
{
	skip_space(p);
	if (p->text[p->at] != c)
		return false;
	p->at++;
	return true;
}

/* jsmn has checked that these are hex digits. */
static uint32_t hex4(const char *digits)
{
	uint32_t value = 0;
	for (int i = 0; i < 4; i++)
		value = value << 4 | (uint32_t)(digits[i] <= '9' ? digits[i] - '0' : (digits[i] | 0x20) - 'a' + 10);
	return value;
}

static int take_escape(parser *p, uint32_t *code)
{
	static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
	const char *escape = p->text + p->at;
	if (escape[1] != 'u') {
		const char *letter = strchr(letters, escape[1]);
		*code = (uint8_t)(letter ? controls[letter - letters] : escape[1]);
		p->at += 2;
		return 0;
	}
	*code = hex4(escape + 2);
	if (*code >> 10 == 0x36 && escape[6] == '\\' && escape[7] == 'u' && hex4(escape + 8) >> 10 == 0x37) {
		*code = 0x10000 + ((*code & 0x3ff) << 10 | (hex4(escape + 8) & 0x3ff));
		p->at += 6;
	} else if (*code >> 11 == 0x1b) {
		return complain(p, "half of a surrogate pair");
	}
	p->at += 6;
	return 0;
}

static int take_string(parser *p, size_t end, ck_json *node)
{
	char *start = p->text + ++p->at, *out = start;
	while (p->at < end) {
		uint32_t code = (uint8_t)p->text[p->at];
		if (code < ' ')
			return complain(p, "a control character in a string");
		if (code == '\\') {
			if (take_escape(p, &code) < 0)
				return -1;
		} else {
			size_t length = code < 0x80 ? 1 : ck_utf8_decode(p->text + p->at, end - p->at, &code);
			if (!length)
				return complain(p, "not UTF-8");
			p->at += length;
		}
		if (code < 0x80)
			*out++ = (char)code;
		else
			out += ck_utf8_encode(code, out);
	}
	*out = '\0';
	p->at++;
	*node = (ck_json){ .text = start, .size = (uint32_t)(out - start), .type = CK_JSON_STRING };
	return 0;
}

static bool skip_digits(const char **at)
{
	const char *start = *at;
	while (**at >= '0' && **at <= '9')
		++*at;
	return *at > start;
}

static bool is_number(const char *at, const char *end)
{
	at += *at == '-';
	if (*at == '0')
		at++;
	else if (!skip_digits(&at))
		return false;
	if (*at == '.') {
		at++;
		if (!skip_digits(&at))
			return false;
	}
	if (*at == 'e' || *at == 'E') {
		at += 1 + (at[1] == '+' || at[1] == '-');
		if (!skip_digits(&at))
			return false;
	}
	return at == end;
}

static int take_literal(parser *p, size_t end, ck_json *node)
{
	static const struct {
		char text[10];
		ck_json_type type;
	} words[] = { { "null", CK_JSON_NULL },  { "true", CK_JSON_BOOL },       { "false", CK_JSON_BOOL },
		      { "NaN", CK_JSON_NUMBER }, { "Infinity", CK_JSON_NUMBER }, { "-Infinity", CK_JSON_NUMBER } };
	*node = (ck_json){ .text = p->text + p->at, .size = (uint32_t)(end - p->at) };
	if (is_number(node->text, p->text + end))
		node->type = CK_JSON_NUMBER;
	for (size_t i = 0; node->type == CK_JSON_ABSENT && i < CK_COUNT(words); i++) {
		if (strlen(words[i].text) == node->size && memcmp(words[i].text, node->text, node->size) == 0 &&
		    (words[i].type != CK_JSON_NUMBER || p->dialect == CK_JSON_PYTHON))
			node->type = words[i].type;
	}
	if (node->type == CK_JSON_ABSENT)
		return complain(p, "not a number, true, false or null");
	p->at = end;
	return 0;
}

static int take_value(parser *p, size_t depth);

static int take_key(parser *p, size_t depth)
{
	skip_space(p);
	if (p->text[p->at] != '"')
		return complain(p, "expected a key in double quotes");
	if (take_value(p, depth) < 0)
		return -1;
	return accept(p, ':') ? 0 : complain(p, "expected ':'");
}

static int take_items(parser *p, size_t depth, ck_json *node)
{
	if (depth > MAX_DEPTH)
		return complain(p, "nested too deeply");
	bool object = p->text[p->at++] == '{';
	char closer = object ? '}' : ']';
	size_t first = p->used;
	*node = (ck_json){ .type = object ? CK_JSON_OBJECT : CK_JSON_ARRAY };
	for (; !accept(p, closer); node->size++) {
		if (node->size && !accept(p, ','))
			return complain(p, object ? "expected ',' or '}'" : "expected ',' or ']'");
		if ((object && take_key(p, depth) < 0) || take_value(p, depth) < 0)
			return -1;
	}
	node->span = 1 + p->used - first;
	return 0;
}

static int take_value(parser *p, size_t depth)
{
	skip_space(p);
	if (p->used == p->count)
		return complain(p, "expected a value");
	size_t index = p->used++;
	jsmntok_t token;
	memcpy(&token, (char *)p->slots + index * sizeof token, sizeof token);
	if ((size_t)token.start != p->at + (token.type == JSMN_STRING))
		return complain(p, "expected a value");
	ck_json node;
	int status = token.type == JSMN_STRING      ? take_string(p, (size_t)token.end, &node)
	             : token.type == JSMN_PRIMITIVE ? take_literal(p, (size_t)token.end, &node)
	                                            : take_items(p, depth + 1, &node);
	if (status == 0)
		memcpy((char *)p->slots + index * sizeof node, &node, sizeof node);
	return status;
}

static int parse(parser *p)
{
	if (p->size > MAX_BYTES)
		return ck_fail(p->err, "%zu bytes of JSON are over the limit of %d", p->size, MAX_BYTES);
	p->text[p->size] = ' '; /* jsmn wants a delimiter after a last number */
	if (tokenize(p) < 0 || take_value(p, 0) < 0)
		return -1;
	skip_space(p);
	return p->at < p->size ? complain(p, "more text follows the value") : 0;
}

const ck_json *ck_json_parse(ck_arena *arena, char *text, size_t size, ck_json_dialect dialect, ck_error *err)
{
	parser p = { .text = text, .size = size, .line = 1, .dialect = dialect, .err = err };
	if (parse(&p) < 0) {
		free(p.slots);
		return NULL;
	}
	void *smaller = realloc(p.slots, ck_max(p.count, 1) * sizeof(ck_json));
	void *nodes = smaller ? smaller : p.slots;
	return ck_arena_defer(arena, free, nodes, err) < 0 ? NULL : nodes;
}

const ck_json *ck_json_load(ck_arena *arena, const char *path, ck_error *err)
{
	ck_buffer text = { 0 };
	int status = ck_read_text_file(path, MAX_BYTES, &text, err);
	ck_put(&text, "", 0); /* an empty file has a buffer too */
	if (status < 0 || ck_buffer_check(&text, err) < 0) {
		ck_buffer_free(&text);
		return NULL;
	}
	if (ck_arena_defer(arena, free, text.data, err) < 0)
		return NULL;
	bool lfs = ck_starts_with(ck_buffer_text(&text), CK_LFS_POINTER_START);
	const ck_json *root = ck_json_parse(arena, text.data, text.size, CK_JSON_PYTHON, err);
	if (!root && (lfs || !text.size))
		ck_error_set(err, CK_ERROR_FAILED, lfs ? CK_LFS_POINTER_MESSAGE : "is empty");
	if (!root)
		ck_error_prefix(err, "%s", path);
	return root;
}
