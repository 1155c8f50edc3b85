#include "cli/driver.h"

#include <string.h>

#include "os/spawn.h"

const char *cli_find_program(const char *name, char path[PATH_MAX])
{
	/* What lies in ../lib is libck's helpers, which are no commands. */
	return ck_find_helper(name, path) && !strstr(path, "/../") ? path : name;
}
