/* ck-rename's maps. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/io.h"
#include "rename/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	ck_error err;
	char path[32];
	int fd = memfd_create("map", 0);
	if (fd < 0 || ck_write_all(fd, 0, data, size, &err) < 0)
		abort();
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	name_map map = { 0 };
	if (name_map_load(&map, path, &err) == 0)
		for (const char *name; (name = name_map_first_unused(&map));)
			if (!name_map_use(&map, name))
				abort();
	name_map_free(&map);
	close(fd);
	return 0;
}
