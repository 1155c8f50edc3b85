#include "folder.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/cli.h"
#include "os/path.h"

bool hf_has_file(const char *folder, const char *name)
{
	char path[PATH_MAX];
	struct stat status;
	int size = snprintf(path, sizeof path, "%s%s%s", folder, ck_ends_with(folder, "/") ? "" : "/", name);
	return size > 0 && size < PATH_MAX && (ck_is_url(path) ? ck_path_exists(path) : lstat(path, &status) == 0);
}

const char *hf_use_file(ck_arena *arena, const char *folder, const char *name, ck_error *err)
{
	const char *path = ck_print(arena, err, "%s%s%s", folder, ck_ends_with(folder, "/") ? "" : "/", name);
	if (path)
		cli_depends_on(path);
	return path;
}
