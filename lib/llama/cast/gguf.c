#include "gguf.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

file_kind sniff_file(const char *path)
{
	struct stat status;
	FILE *file = path && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
	if (!file)
		return NOT_A_FILE;
	char magic[4];
	bool is_gguf = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "GGUF", sizeof magic) == 0;
	fclose(file);
	return is_gguf ? GGUF_FILE : OTHER_FILE;
}

int append_number(ck_meta *meta, const char *key, uint64_t number, ck_error *err)
{
	ck_meta_remove(meta, key);
	return ck_meta_set_uint(meta, key, CK_VALUE_U32, number, err);
}
