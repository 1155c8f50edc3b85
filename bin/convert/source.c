#include "source.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "llama/cast/recipe.h"
#include "llama/hf/folder.h"
#include "os/path.h"

#define HUB "hf://"
#define INDEX ".index.json"
#define SHARD "-00001-of-00002"

static const char *skip_revision(const char *revision)
{
	if (ck_starts_with(revision, "refs/pr/") || ck_starts_with(revision, "refs/convert/"))
		revision = strchr(revision + strlen("refs/"), '/') + 1;
	return revision + strcspn(revision, "/");
}

/* Every stage is a process of its own, and a branch may move between their starts. */
static const char *pin_commit(const char *url, const ck_remote_info *remote, ck_arena *arena, ck_error *err)
{
	if (ck_starts_with(url, HUB)) {
		const char *name = strchr(url + strlen(HUB), '/') + 1, *end = name + strcspn(name, "@/");
		return ck_print(arena, err, "%.*s@%s%s", (int)(end - url), url, remote->commit,
		                *end == '@' ? skip_revision(end + 1) : end);
	}
	static const char *const views[] = { "tree", "blob", "resolve" };
	for (size_t i = 0; i < CK_COUNT(views); i++) {
		char before[sizeof remote->name + 16];
		const int size = snprintf(before, sizeof before, "/%s/%s/", remote->name, views[i]);
		const char *at = strstr(url, before);
		if (at)
			return ck_print(arena, err, "%.*s%s%s", (int)(at - url) + size, url, remote->commit,
			                skip_revision(at + size));
	}
	const int size = (int)strcspn(url, "?#");
	return ck_print(arena, err, "%.*s%stree/%s", size, url, url[size - 1] == '/' ? "" : "/", remote->commit);
}

static bool is_gguf(const char *path, const ck_remote_info *remote)
{
	char magic[4] = { 0 };
	if (ck_is_url(path))
		return remote->size >= sizeof magic &&
		       ck_remote_read(remote->handle, 0, sizeof magic, magic, &(ck_error){ 0 }) == 0 &&
		       memcmp(magic, "GGUF", sizeof magic) == 0;
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const bool found = fd >= 0 && read(fd, magic, sizeof magic) > 0 && memcmp(magic, "GGUF", sizeof magic) == 0;
	if (fd >= 0)
		close(fd);
	return found;
}

/* An adapter counts, so that ck-hf says what to do with it. */
static bool is_hf_folder(const char *path)
{
	return hf_has_file(path, "config.json") || hf_has_file(path, "params.json") ||
	       hf_has_file(path, "adapter_config.json");
}

/* Cuts the last part off `path`, and returns it. */
static char *cut_leaf(char *path)
{
	for (size_t size = strlen(path); size && path[size - 1] == '/'; size--)
		path[size - 1] = '\0';
	char *slash = strrchr(path, '/');
	if (!slash)
		return path;
	*slash = '\0';
	return slash + 1;
}

/* In the hub's cache, a model is at models--OWNER--NAME/snapshots/COMMIT. */
static const char *folder_name(char *given, ck_arena *arena, ck_error *err)
{
	char real[PATH_MAX];
	if (!realpath(given, real))
		return cut_leaf(given);
	const char *name = cut_leaf(given);
	const bool cached = cli_matches("*/models--*--*/snapshots/*", real), is_dots = !name[strspn(name, ".")];
	if (!cached && !is_dots)
		return name;
	do
		name = cut_leaf(real);
	while (cached && !ck_starts_with(name, "models--"));
	if (cached && strstr(name + strlen("models--"), "--"))
		name = strstr(name + strlen("models--"), "--") + 2;
	return ck_copy(arena, name, strlen(name), err);
}

/* Model-BF16-00001-of-00002.gguf gives Model. */
static const char *file_name(char *path)
{
	char *name = cut_leaf(path), *end;
	if (ck_ends_with(name, INDEX))
		name[strlen(name) - strlen(INDEX)] = '\0';
	if ((end = strrchr(name, '.')) && end != name)
		*end = '\0';
	if (cli_matches("?*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]", name))
		name[strlen(name) - strlen(SHARD)] = '\0';
	for (end = name + (*name != '\0'); *end; end++)
		if (strchr("-._", *end) && (recipe_find(end + 1) || ck_dtype_parse(end + 1) != CK_NO_DTYPE))
			break;
	*end = '\0';
	return name;
}

int examine_source(source *found, const char *path, ck_arena *arena, ck_error *err)
{
	struct stat status = { 0 };
	ck_remote_info remote = { 0 };
	const bool is_standard_input = strcmp(path, "-") == 0, is_url = ck_is_url(path);
	if ((!is_standard_input && ck_path_stat(path, &status, err) < 0) ||
	    (is_url && ck_remote_stat(path, &remote, err) < 0))
		return -1;
	const bool is_folder = S_ISDIR(status.st_mode), on_hub = *remote.commit != '\0';
	*found = (source){ SOURCE_PIPE, path, "" };
	if (!is_folder && !S_ISREG(status.st_mode))
		return 0;
	if (is_folder)
		found->kind = is_hf_folder(path) ? SOURCE_HF_FOLDER : SOURCE_OTHER;
	else
		found->kind = is_gguf(path, &remote) ? SOURCE_GGUF : SOURCE_OTHER;
	found->path = on_hub ? pin_commit(path, &remote, arena, err)
	                     : ck_print(arena, err, "%s%s", *path == '-' ? "./" : "", path);
	char *copy = ck_print(arena, err, "%s", is_url && (is_folder || !on_hub) ? remote.name : path);
	if (!found->path || !copy)
		return -1;
	found->name = !is_folder ? file_name(copy) : is_url ? cut_leaf(copy) : folder_name(copy, arena, err);
	return found->name ? 0 : -1;
}
