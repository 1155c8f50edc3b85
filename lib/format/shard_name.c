#include "format/shard_name.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 6 };

bool ck_shard_name_parse(const char *path, ck_shard_name *name)
{
	const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
	bool found = false;
	for (const char *of = base; (of = strstr(of, "-of-")); of++) {
		const char *number = of, *count = of + 4;
		while (number > base && number[-1] >= '0' && number[-1] <= '9')
			number--;
		size_t digits = (size_t)(of - number), count_digits = strspn(count, "0123456789");
		if (!digits || digits > MAX_DIGITS || !count_digits || count_digits > MAX_DIGITS)
			continue;
		*name = (ck_shard_name){ .path = path,
			                 .start = (size_t)(number - path),
			                 .digits = digits,
			                 .rest = count + count_digits,
			                 .number = (uint32_t)strtoul(number, NULL, 10),
			                 .count = (uint32_t)strtoul(count, NULL, 10) };
		found = true;
	}
	return found;
}

const char *ck_shard_sibling(ck_arena *arena, const ck_shard_name *name, uint32_t number, ck_error *err)
{
	const char *digits = name->path + name->start;
	return ck_print(arena, err, "%.*s%0*u%s", (int)name->start, name->path, *digits == '0' ? (int)name->digits : 0,
	                number, digits + name->digits);
}
