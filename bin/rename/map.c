/* A rename map: two columns as an editor or a spreadsheet saves them, or one JSON object. */
#include <string.h>
#include <strings.h>

#include "base/bytes.h"
#include "codec/json.h"
#include "os/io.h"
#include "rules.h"

enum { MAX_MAP_BYTES = 256 << 20 };

static size_t pair_count(const name_map *map)
{
	return map->pairs.size / sizeof(name_pair);
}

static name_pair *pair_at(const name_map *map, size_t index)
{
	return (name_pair *)map->pairs.data + index;
}

/* A spreadsheet's first row, which need match no tensor. */
static bool is_heading(const char *old_name)
{
	static const char *const headings[] = { "old", "old name", "old_name", "from", "source", "src" };
	for (size_t i = 0; i < CK_COUNT(headings); i++)
		if (strcasecmp(old_name, headings[i]) == 0)
			return true;
	return false;
}

static int add_pair(name_map *map, const char *old_name, const char *new_name, ck_error *err)
{
	size_t earlier;
	if (ck_map_get(&map->by_old_name, old_name, strlen(old_name), &earlier))
		return strcmp(pair_at(map, earlier)->new_name, new_name)
		               ? ck_fail(err, "'%s' is mapped twice", old_name)
		               : 0;
	ck_put(&map->pairs, &(name_pair){ old_name, new_name, !pair_count(map) && is_heading(old_name) },
	       sizeof(name_pair));
	if (ck_buffer_check(&map->pairs, err) < 0)
		return -1;
	return ck_map_add(&map->by_old_name, old_name, strlen(old_name), pair_count(map) - 1, err) < 0 ? -1 : 0;
}

static int parse_json(name_map *map, char *text, size_t size, ck_error *err)
{
	const ck_json *root = ck_json_parse(&map->arena, text, size, CK_JSON_STRICT, err);
	for (const ck_json *member = NULL; (member = ck_json_next(root, member));) {
		size_t old_size, new_size;
		const char *old_name = ck_json_key(member, &old_size), *new_name = ck_json_string(member, &new_size);
		if (!new_name || strlen(old_name) != old_size || strlen(new_name) != new_size)
			return ck_fail(err, "the entry for '%s' is not a name", old_name);
		if (add_pair(map, old_name, new_name, err) < 0)
			return -1;
	}
	return root ? 0 : -1;
}

/* Cuts the next field out of the line in place. NULL if a quote is not closed. */
static char *take_field(char **line, char separator)
{
	char *start = *line + strspn(*line, " "), *from = start, *to = start;
	if (*from == '"') {
		for (from++; *from && (*from != '"' || *++from == '"');)
			*to++ = *from++;
		if (from[-1] != '"' || from == start + 1)
			return NULL;
		from += separator == ' ' ? 0 : strspn(from, " ");
		if (*from && *from != separator)
			return NULL;
	} else {
		to = from = start + strcspn(start, (char[]){ separator, 0 });
		while (to > start && to[-1] == ' ')
			to--;
	}
	*line = from + (*from != '\0');
	*to = '\0';
	return start;
}

static char separator_of(const char *line)
{
	bool quoted = false;
	char found = ' ';
	for (; *line && (quoted || line[0] != ' ' || line[1] != '#'); line++) {
		quoted ^= *line == '"';
		if (!quoted && *line == '\t' && line[strspn(line, " \t")])
			return '\t';
		if (!quoted && found == ' ' && (*line == ',' || *line == ';'))
			found = *line;
	}
	return found;
}

static int parse_line(name_map *map, char *line, ck_error *err)
{
	const char *names[2];
	size_t count = 0;
	line += strspn(line, " \t");
	for (char *end = strchr(line, '\0'); end > line && (end[-1] == ' ' || end[-1] == '\t');)
		*--end = '\0';
	for (char separator = separator_of(line); *line && *line != '#'; line += strspn(line, " ")) {
		const char *field = take_field(&line, separator);
		if (!field)
			return ck_fail(err, "a quote is not closed");
		if (*field && count++ < 2)
			names[count - 1] = field;
	}
	if (count && count != 2)
		return ck_fail(err, "has %zu name%s, not an old and a new one", count, count > 1 ? "s" : "");
	return count ? add_pair(map, names[0], names[1], err) : 0;
}

static int parse_lines(name_map *map, char *text, size_t size, ck_error *err)
{
	if (strlen(text) != size)
		return ck_fail(err, "is not text (UTF-16 needs a byte order mark)");
	for (size_t number = 1; *text; number++) {
		char *line = text, *end = text + strcspn(text, "\r\n");
		text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
		*end = '\0';
		if (parse_line(map, line, err) < 0)
			return ck_context(err, "line %zu", number);
	}
	return 0;
}

int name_map_load(name_map *map, const char *path, ck_error *err)
{
	ck_buffer file = { 0 };
	char *text = ck_read_text_file(path, MAX_MAP_BYTES, &file, err) < 0
	                     ? NULL
	                     : ck_copy(&map->arena, file.data, file.size, err);
	size_t size = file.size;
	ck_buffer_free(&file);
	if (!text)
		return -1;
	cli_depends_on(path);
	if ((text[strspn(text, " \t\r\n")] == '{' ? parse_json : parse_lines)(map, text, size, err) < 0)
		return ck_context(err, "%s", path);
	return pair_count(map) ? 0 : ck_fail(err, "%s: holds no names", path);
}

const char *name_map_use(name_map *map, const char *name)
{
	size_t index;
	if (!ck_map_get(&map->by_old_name, name, strlen(name), &index))
		return NULL;
	pair_at(map, index)->used = true;
	return pair_at(map, index)->new_name;
}

const char *name_map_first_unused(const name_map *map)
{
	for (size_t i = 0; i < pair_count(map); i++)
		if (!pair_at(map, i)->used)
			return pair_at(map, i)->old_name;
	return NULL;
}

void name_map_free(name_map *map)
{
	ck_arena_free(&map->arena);
	ck_buffer_free(&map->pairs);
	ck_map_free(&map->by_old_name);
}
