/* --deps: a rule for make that names every file read. */
#include <string.h>

#include "base/map.h"
#include "cli/internal.h"
#include "os/path.h"
#include "os/sink.h"

static ck_buffer own_files; /* terminated paths, end to end */

void cli_depends_on(const char *path)
{
	if (!ck_is_url(path)) /* make cannot tell its age */
		ck_put(&own_files, path, strlen(path) + 1);
}

const char *cli_next_side_file(const char *previous)
{
	return ck_next_name(&own_files, previous);
}

/* .IGNORE, .PHONY and the like, which stay special after a "./". */
static bool is_special_target(const char *path, size_t size)
{
	const char *end = path + size;
	while (end - path > 2 && path[0] == '.' && path[1] == '/')
		path += 1 + strspn(path + 1, "/");
	return end - path > 1 && path[0] == '.' && path + 1 + strspn(path + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") >= end;
}

/* Whether make can name the path: it has no escape for some characters, and takes others for a home folder, an archive
 * member or a special target. */
static bool suits_make(const char *path, size_t size)
{
	return size && !strpbrk(path, "\n\r\t\v\f\\") && path[0] != '~' && !strchr(" )", path[size - 1]) &&
	       !is_special_target(path, size);
}

/* Escapes one character for make. The rules differ before the colon, and some characters must be hidden in a function
 * call so that make does not parse them. */
static void put_character(ck_buffer *out, char c, bool is_target)
{
	if (c == '$')
		ck_put_text(out, "$$");
	else if (c == '=' || c == ';')
		ck_put_text(out, c == '=' ? "$(strip =)" : "$(strip \\;)");
	else
		ck_put_format(out, strchr(is_target ? " #:*?[%" : " #:*?[|", c) ? "\\%c" : "%c", c);
}

static int put_path(ck_buffer *out, const char *path, size_t size, bool is_target, ck_error *err)
{
	if (!suits_make(path, size))
		return ck_fail(err, "--deps: make cannot take the path '%.*s' in a rule", (int)size, path);
	if (!is_target && strspn(path, "abcdefghijklmnopqrstuvwxyz") == size)
		ck_put_text(out, "./"); /* it may be a keyword */
	for (size_t i = 0; i < size; i++)
		put_character(out, path[i], is_target);
	if (is_target)
		ck_put_text(out, path[size - 1] == '&' ? " :" : ":");
	return 0;
}

typedef struct rules {
	ck_buffer main, empty;
	ck_map listed;
} rules;

/* Each file also gets an empty rule, so that make goes on when one is gone. */
static int add_file(rules *made, const char *path, ck_error *err)
{
	int added = ck_map_add(&made->listed, path, strlen(path), 0, err);
	if (added <= 0)
		return added;
	ck_put_text(&made->main, " \\\n  ");
	if (put_path(&made->main, path, strlen(path), false, err) < 0 ||
	    put_path(&made->empty, path, strlen(path), true, err) < 0)
		return -1;
	ck_put_text(&made->empty, "\n");
	return 0;
}

static int compose(rules *made, const ck_model *model, ck_error *err)
{
	const char *target = cli_given.deps_target ? cli_given.deps_target : cli_given.deps;
	if (put_path(&made->main, target, strlen(target) - (cli_given.deps_target ? 0 : strlen(".d")), true, err) < 0)
		return -1;
	for (size_t i = 0; ck_model_file(model, i); i++)
		if (add_file(made, ck_model_file(model, i), err) < 0)
			return -1;
	for (const char *path = NULL; (path = cli_next_side_file(path));)
		if (add_file(made, path, err) < 0)
			return -1;
	ck_put_text(&made->main, "\n");
	return ck_buffer_check(&own_files, err);
}

int cli_write_deps(const ck_model *model, ck_error *err)
{
	if (!cli_given.deps)
		return 0;
	if (cli_protect_models(model, cli_given.deps, "a dependency file", err) < 0)
		return -1;
	rules made = { 0 };
	ck_sink *sink = compose(&made, model, err) < 0 ? NULL : ck_sink_create(cli_given.deps, err);
	bool written = sink && ck_sink_write_buffer(sink, &made.main, err) == 0 &&
	               ck_sink_write_buffer(sink, &made.empty, err) == 0 && ck_sink_commit(sink, err) == 0;
	ck_sink_free(sink);
	ck_buffer_free(&made.main);
	ck_buffer_free(&made.empty);
	ck_map_free(&made.listed);
	return written ? 0 : -1;
}
