/* unfold RECORD FOLDER: makes the model that a file of tests/fixtures/families describes, so that no weights need to be
 * stored. Its values depend only on each tensor's name, and are exact in bf16. These lines of the record count:
 *
 *   file NAME TEXT           a file of one line
 *   link NAME PATH           a link to a fixture, from the record's folder
 *   weights NAME             where the tensors below go; model.safetensors at first
 *   tensor NAME KIND SIZE... KIND is w (about 0), g (about 1), or iN or lN (i32 or i64 from 0 to N - 1) */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ck/ck.h"

static ck_error err;

static void check(bool passed, const char *what)
{
	if (passed)
		return;
	fprintf(stderr, "unfold: %s: %s\n", what, *err.message ? err.message : "failed");
	exit(1);
}

static uint32_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*state >> 33);
}

static void add_tensor(ck_model *model, const char *name, char *rest)
{
	const char *kind = strsep(&rest, " ");
	uint64_t shape[CK_MAX_RANK], count = 1, state = 0, bound = strtoull(kind + 1, NULL, 10);
	size_t rank = 0;
	while (rest)
		count *= shape[rank++] = strtoull(strsep(&rest, " "), NULL, 10);
	for (const char *letter = name; *letter; letter++)
		state = (state ^ (unsigned char)*letter) * 1099511628211U;
	ck_dtype dtype = !bound ? CK_BF16 : *kind == 'i' ? CK_I32 : CK_I64;
	size_t size = ck_dtype_block_bytes(dtype);
	char *data = malloc(count * size + 1);
	for (uint64_t i = 0; data && i < count; i++) {
		uint64_t number = next_random(&state);
		float step = (float)(number % 63) - 31, value = *kind == 'g' ? 1 + step / 128 : step / 128;
		number %= bound ? bound : 1;
		memcpy(data + i * size, bound ? (char *)&number : (char *)&value + 2, size);
	}
	check(data && ck_model_add(model, name, ck_op_copy(model, dtype, rank, shape, data, &err), &err) == 0, name);
	free(data);
}

/* Also makes the folder that `name` is in. */
static const char *place(char *name)
{
	char *slash = strrchr(name, '/');
	if (slash) {
		*slash = '\0';
		mkdir(name, 0777);
		*slash = '/';
	}
	return name;
}

static void save(ck_model *model, char *name)
{
	check(ck_meta_set_string(ck_model_meta(model), "format", "pt", 2, &err) == 0, name);
	check(!ck_model_count(model) || ck_model_save(model, "safetensors", place(name), &err) == 0, name);
	ck_model_close(model);
}

int main(int argc, char **argv)
{
	static char line[1 << 20], home[4096], path[8192], weights[256] = "model.safetensors";
	FILE *record = argc == 3 && realpath(argv[1], home) ? fopen(home, "r") : NULL;
	check(record && mkdir(argv[2], 0777) == 0 && chdir(argv[2]) == 0, "needs a record and a new folder");
	*strrchr(home, '/') = '\0';
	ck_model *model = ck_model_new(&err);
	while (fgets(line, sizeof line, record)) {
		char *rest = line;
		line[strcspn(line, "\n")] = '\0';
		const char *word = strsep(&rest, " ");
		char *name = strsep(&rest, " ");
		if (!name)
			continue;
		if (strcmp(word, "weights") == 0) {
			save(model, weights);
			model = ck_model_new(&err);
			snprintf(weights, sizeof weights, "%s", name);
		} else if (rest && strcmp(word, "tensor") == 0) {
			add_tensor(model, name, rest);
		} else if (rest && strcmp(word, "link") == 0) {
			snprintf(path, sizeof path, "%s/%s", home, rest);
			check(symlink(path, place(name)) == 0, name);
		} else if (rest && strcmp(word, "file") == 0) {
			FILE *file = fopen(place(name), "w");
			check(file && fputs(rest, file) >= 0 && fclose(file) == 0, name);
		}
	}
	save(model, weights);
	return fclose(record);
}
