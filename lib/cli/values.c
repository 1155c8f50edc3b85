/* Numbers, sizes and patterns as users type and read them. */
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

static const char units[] = "KMGTP";

bool cli_matches(const char *glob, const char *name)
{
	return fnmatch(glob, name, 0) == 0;
}

int cli_parse_uint(const char *text, uint64_t *value, ck_error *err)
{
	char *end;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return isdigit((uint8_t)*text) && !*end && !errno ? 0 : ck_fail(err, "'%s' is not a whole number", text);
}

int cli_parse_float(const char *text, double *value, ck_error *err)
{
	char *end;
	*value = strtod(text, &end);
	return end != text && !*end && isfinite(*value) ? 0 : ck_fail(err, "'%s' is not a finite number", text);
}

int cli_parse_size(const char *text, uint64_t *bytes, ck_error *err)
{
	char *end;
	double size = strtod(text, &end);
	bool plain = isdigit((uint8_t)*text) && strspn(text, "0123456789.") == (size_t)(end - text);
	const char *unit = *end ? strchr(units, toupper((uint8_t)*end)) : NULL;
	if (unit) {
		bool binary = *++end == 'i';
		end += binary;
		size *= pow(binary ? 1024 : 1000, (double)(unit - units + 1));
	}
	end += toupper((uint8_t)*end) == 'B';
	if (!plain || *end || size >= 0x1p62)
		return ck_fail(err, "'%s' is not a size such as 500M, 4.5G or 2GiB", text);
	*bytes = (uint64_t)(size + 0.5);
	return 0;
}

cli_size_string cli_size_text(uint64_t bytes)
{
	cli_size_string out;
	double size = (double)bytes / 1000;
	const char *unit = units;
	for (; size >= 999.5 && unit[1]; unit++)
		size /= 1000;
	if (bytes < 1000)
		snprintf(out.text, sizeof out.text, "%d B", (int)bytes);
	else
		snprintf(out.text, sizeof out.text, "%.*f %cB", size < 99.95, size, *unit == 'K' ? 'k' : *unit);
	return out;
}
