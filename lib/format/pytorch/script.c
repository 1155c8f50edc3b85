/* The source of "__torch__.a.b.Net" is in code/__torch__/a/b.py, and starts:
 *
 *     class Net(Module):
 *       __parameters__ = ["weight", "bias", ]
 *       __buffers__ = ["mean", ]
 */
#include "format/pytorch/script.h"

#include "base/bytes.h"
#include "base/text.h"

enum { MAX_SOURCE_BYTES = 1 << 28 };

static torch_script_class *class_at(const torch_script *script, size_t index)
{
	return ((torch_script_class **)script->classes.data)[index];
}

static torch_script_class *add_class(torch_script *script, const char *module, const char *heading, ck_error *err)
{
	size_t size = strcspn(heading, "(:"), index = script->classes.size / sizeof(torch_script_class *);
	torch_script_class *class = ck_alloc(&script->arena, 1, sizeof *class, err);
	const char *name = ck_print(&script->arena, err, "%s.%.*s", module, (int)size, heading);
	if (!class || !name)
		return NULL;
	class->is_module = ck_starts_with(heading + size, "(Module)");
	script->source_bytes += strlen(name);
	ck_put(&script->classes, (const void *)&class, sizeof(torch_script_class *));
	if (ck_buffer_check(&script->classes, err) < 0 ||
	    ck_map_add(&script->class_index, name, strlen(name), index, err) < 0)
		return NULL;
	return class;
}

static int add_quoted_names(torch_script *script, torch_script_class *class, const char *line, ck_error *err)
{
	for (const char *open, *close; (open = strchr(line, '"')) && (close = strchr(++open, '"')); line = close + 1) {
		size_t size = (size_t)(close - open);
		const char *name = ck_copy(&script->arena, open, size, err);
		if (!name || ck_map_add(&class->saved, name, size, 0, err) < 0)
			return -1;
	}
	return 0;
}

static int check_size(const torch_script *script, ck_error *err)
{
	if (script->source_bytes > MAX_SOURCE_BYTES)
		return ck_fail(err, "the TorchScript source is over the limit of %d bytes", MAX_SOURCE_BYTES);
	return 0;
}

static int parse_source(torch_script *script, const char *module, char *source, ck_error *err)
{
	torch_script_class *class = NULL;
	for (char *line; (line = strsep(&source, "\n"));) {
		if (ck_starts_with(line, "class ") &&
		    (!(class = add_class(script, module, line + strlen("class "), err)) || check_size(script, err) < 0))
			return -1;
		bool buffers = ck_starts_with(line, "  __buffers__ = [");
		if (!class || !(buffers || ck_starts_with(line, "  __parameters__ = [")))
			continue;
		class->declares_buffers |= buffers;
		if (add_quoted_names(script, class, line, err) < 0)
			return -1;
	}
	return 0;
}

static int read_source(torch_script *script, const char *module, ck_error *err)
{
	char *path = ck_print(&script->arena, err, "%scode/%s.py", script->folder, module);
	if (!path)
		return -1;
	for (char *at = path + strlen(script->folder); at < path + strlen(path) - strlen(".py"); at++)
		if (*at == '.')
			*at = '/';
	const ck_zip_member *member = ck_zip_find(script->zip, path);
	if (!member && ck_starts_with(module, "__torch__.torch.classes."))
		return 0;
	if (!member)
		return ck_fail(err, "member '%s' is missing from the TorchScript archive", path);
	script->source_bytes += ck_min(member->size, MAX_SOURCE_BYTES + 1);
	ck_buffer source = { 0 };
	int status = check_size(script, err) < 0 ? -1 : ck_zip_read(script->zip, member, member->size, &source, err);
	if (status == 0 && *ck_buffer_text(&source))
		status = parse_source(script, module, source.data, err);
	ck_buffer_free(&source);
	return status;
}

const torch_script_class *torch_script_find(torch_script *script, const char *name, ck_error *err)
{
	static const torch_script_class built_in = { 0 };
	size_t module_size = (size_t)(strrchr(name, '.') - name), index;
	int is_new = ck_map_add(&script->files, name, module_size, 0, err);
	if (is_new) {
		const char *module = is_new < 0 ? NULL : ck_copy(&script->arena, name, module_size, err);
		if (!module || read_source(script, module, err) < 0)
			return NULL;
	}
	return ck_map_get(&script->class_index, name, strlen(name), &index) ? class_at(script, index) : &built_in;
}

void torch_script_free(torch_script *script)
{
	for (size_t i = 0; i < script->classes.size / sizeof(torch_script_class *); i++)
		ck_map_free(&class_at(script, i)->saved);
	ck_buffer_free(&script->classes);
	ck_map_free(&script->class_index);
	ck_map_free(&script->files);
	ck_arena_free(&script->arena);
}
