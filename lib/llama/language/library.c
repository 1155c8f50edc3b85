#include "library.h"

#include <string.h>

#include "base/text.h"
#include "os/io.h"

enum { MAX_FILE_BYTES = 1 << 20 };

static int load(ck_arena *arena, arch_file *file, const char *path, ck_error *err)
{
	ck_buffer text = { 0 };
	int status = ck_read_text_file(path, MAX_FILE_BYTES, &text, err);
	if (status == 0 && (strlen(ck_buffer_text(&text)) != text.size || !ck_utf8_valid(text.data, text.size)))
		status = ck_fail(err, "%s: is not UTF-8 text", path);
	*file = (arch_file){ .name = path, .text = status < 0 ? NULL : ck_copy(arena, text.data, text.size, err) };
	ck_buffer_free(&text);
	return file->text ? arch_parse(arena, file, err) : -1;
}

int arch_open_library(arch_library *library, ck_arena *arena, const char *const *paths, size_t count, ck_error *err)
{
	size_t built_in = 0;
	while (arch_built_in[built_in][0])
		built_in++;
	arch_file *files = ck_alloc(arena, count + built_in, sizeof *files, err);
	if (!files)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (load(arena, &files[i], paths[i], err) < 0)
			return -1;
	for (size_t i = 0; i < built_in; i++)
		files[count + i] = (arch_file){ arch_built_in[i][0], arch_built_in[i][1], true, NULL };
	*library = (arch_library){ arena, files, count + built_in };
	return 0;
}

static int parse_once(arch_library *library, arch_file *file, ck_error *err)
{
	return file->lines ? 0 : arch_parse(library->arena, file, err);
}

static const arch_line *first_of_kind(const arch_line *line, arch_line_kind kind)
{
	while (line && line->kind != kind)
		line = line->next;
	return line;
}

int arch_next_line(arch_library *library, arch_line_kind kind, const char *mention, const arch_line **line,
                   ck_error *err)
{
	size_t next = *line ? (size_t)((*line)->file - library->files) + 1 : 0;
	for (*line = *line ? first_of_kind((*line)->next, kind) : NULL; !*line && next < library->count; next++) {
		arch_file *file = &library->files[next];
		if (!strstr(file->text, mention))
			continue;
		if (parse_once(library, file, err) < 0)
			return -1;
		*line = first_of_kind(file->lines, kind);
	}
	return 0;
}

static const arch_line *file_as_piece(arch_library *library, arch_file *file, const char *name, ck_error *err)
{
	arch_line *piece = parse_once(library, file, err) < 0 ? NULL : ck_alloc(library->arena, 1, sizeof *piece, err);
	if (piece)
		*piece =
			(arch_line){ .kind = ARCH_PIECE, .file = file, .name = name, .body = (arch_line *)file->lines };
	return piece;
}

const arch_line *arch_find_piece(arch_library *library, const char *name, ck_error *err)
{
	const char *mention = ck_print(library->arena, err, "piece %s", name);
	const arch_line *line = NULL;
	do {
		if (!mention || arch_next_line(library, ARCH_PIECE, mention, &line, err) < 0)
			return NULL;
	} while (line && strcmp(line->name, name) != 0);
	if (line)
		return line;
	for (arch_file *file = library->files; file < library->files + library->count; file++)
		if (file->built_in && ck_starts_with(file->name, name) &&
		    strcmp(file->name + strlen(name), ".arch") == 0)
			return file_as_piece(library, file, name, err);
	ck_fail(err, "there is no piece or built-in file named '%s'", name);
	return NULL;
}
