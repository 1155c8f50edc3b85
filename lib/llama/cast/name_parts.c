#include "name_parts.h"

#include <string.h>

static bool has_part(const char *name, size_t length, const char *part, size_t size)
{
	bool at_start = part[0] == '^', at_end = part[size - 1] == '$';
	part += at_start;
	size -= (size_t)at_start + at_end;
	if (size > length || (at_start && at_end && size != length))
		return false;
	if (at_start || at_end)
		return memcmp(at_start ? name : name + length - size, part, size) == 0;
	return memmem(name, length, part, size) != NULL;
}

bool name_has_part(const char *name, const char *parts)
{
	size_t length = strlen(name);
	for (const char *end; parts && (end = strchr(parts + 1, ' ')); parts = end)
		if (has_part(name, length, parts + 1, (size_t)(end - parts - 1)))
			return true;
	return false;
}
