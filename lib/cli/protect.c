/* Catches mistyped output names that would overwrite a model, or give a file the suffix of another format. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "cli/driver.h"

typedef struct known_suffix {
	const char *suffix;
	const char *packer; /* ck-pack-PACKER; NULL if ck does not write the format */
} known_suffix;

static const known_suffix *suffix_of(const char *path)
{
	static const known_suffix known[] = {
		{ ".gguf", "gguf" }, { ".safetensors", "safetensors" },
		{ ".pt", "pt" },     { ".pth", "pt" },
		{ ".ckpt", "pt" },   { ".npz", "npz" },
		{ ".fdl", "fdl" },   { ".onnx", NULL },
		{ ".h5", NULL },     { ".keras", NULL },
	};
	for (size_t i = 0; i < CK_COUNT(known); i++)
		if (ck_ends_with(path, known[i].suffix))
			return &known[i];
	return NULL;
}

const char *cli_packer_for(const char *path)
{
	const known_suffix *known = suffix_of(path);
	return known ? known->packer : NULL;
}

void cli_check_stream_name(const char *path)
{
	const known_suffix *known = suffix_of(path);
	if (known && known->packer)
		cli_warn("%s: holds a ck stream, which only ck reads; for that format, end with | ck-pack-%s -o %s",
		         path, known->packer, path);
	else if (known)
		cli_warn("%s: holds a ck stream, which only ck reads; ck cannot write %s files", path, known->suffix);
}

static bool is_file(const struct stat *file, const struct stat *other)
{
	return S_ISREG(file->st_mode) && file->st_dev == other->st_dev && file->st_ino == other->st_ino;
}

static bool is_at(const struct stat *file, const char *path)
{
	struct stat other;
	return stat(path, &other) == 0 && is_file(file, &other);
}

bool cli_same_file(const char *a, const char *b)
{
	struct stat file;
	return stat(a, &file) == 0 ? is_at(&file, b) : strcmp(a, b) == 0;
}

static bool is_input(const ck_model *model, const struct stat *file)
{
	struct stat standard;
	bool found = fstat(STDIN_FILENO, &standard) == 0 && is_file(file, &standard);
	for (size_t i = 0; !found && ck_model_file(model, i); i++)
		found = is_at(file, ck_model_file(model, i));
	for (const char *path = NULL; !found && (path = cli_next_side_file(path));)
		found = is_at(file, path);
	return found;
}

/* The suffix counts too, since the input of an earlier stage cannot be seen from here. */
int cli_protect_models(const ck_model *model, const char *path, const char *what, ck_error *err)
{
	struct stat file;
	if (stat(path, &file) < 0 || !S_ISREG(file.st_mode))
		return 0;
	if (is_input(model, &file))
		return ck_fail(err, "%s: is an input, and %s will not replace it", path, what);
	if (file.st_size && suffix_of(path))
		return ck_fail(err, "%s: is named like a checkpoint, and %s will not replace it", path, what);
	return 0;
}
