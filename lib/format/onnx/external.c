/* Weights in files beside the model. The model names them, so it must not be able to name just any file. */
#include <limits.h>
#include <stdlib.h>

#include "format/onnx/onnx.h"
#include "os/path.h"

/* Cuts the last component off a resolved path, and returns it. */
static const char *cut_last(char *path)
{
	char *slash = strrchr(path, '/');
	if (!slash)
		return "";
	*slash = 0;
	return slash + 1;
}

/* A Hugging Face cache keeps a file in CACHE/REPOSITORY/blobs or CACHE/blobs/XX. Cuts such a folder down to CACHE. */
static bool cut_to_cache(char *folder)
{
	const char *inner = cut_last(folder), *outer = cut_last(folder);
	return (!strcmp(inner, "blobs") && strstr(outer, "--")) || (!strcmp(outer, "blobs") && strlen(inner) == 2);
}

/* All three paths are resolved. Where the model is a link, its data may also be where that leads. */
static bool belongs(const char *folder, char *model, char *data)
{
	size_t size = strcmp(folder, "/") ? strlen(folder) : 0;
	if (!strncmp(data, folder, size) && data[size] == '/')
		return true;
	cut_last(model);
	cut_last(data);
	return !strcmp(model, data) || (cut_to_cache(model) && cut_to_cache(data) && !strcmp(model, data));
}

static ck_blob *open_beside(ck_reader *reader, const char *location, ck_error *err)
{
	if (ck_path_leaves_folder(location)) {
		ck_fail(err, "external data '%s' is outside the model's folder", location);
		return NULL;
	}
	if (!reader->path) {
		ck_fail(err, "its data is in the file '%s': give the model by its path, so that this can be found",
		        location);
		return NULL;
	}
	const char *slash = strrchr(reader->path, '/');
	int folder_size = slash ? (int)(slash + 1 - reader->path) : 0;
	const char *path = ck_print(&reader->scope->arena, err, "%.*s%s", folder_size, reader->path, location);
	const char *folder = ck_print(&reader->scope->arena, err, "%.*s.", folder_size, reader->path);
	if (!path || !folder)
		return NULL;
	if (ck_is_url(path))
		return ck_reader_open_data(reader, path, err);
	char real_folder[PATH_MAX], real_model[PATH_MAX], real_data[PATH_MAX];
	if (!realpath(path, real_data) || !realpath(folder, real_folder) || !realpath(reader->path, real_model)) {
		ck_fail_errno(err, "external data %s", path);
		return NULL;
	}
	if (!belongs(real_folder, real_model, real_data)) {
		ck_fail(err, "external data '%s' is a link to outside the model's folder", location);
		return NULL;
	}
	return ck_reader_open_data(reader, path, err);
}

ck_blob *ck_onnx_data_file(ck_onnx *onnx, const char *location, ck_error *err)
{
	size_t size = strlen(location), index;
	if (ck_map_get(&onnx->data_names, location, size, &index))
		return ((ck_blob **)onnx->data_files.data)[index];
	const char *key = ck_copy(&onnx->reader->scope->arena, location, size, err);
	ck_blob *file = key ? open_beside(onnx->reader, location, err) : NULL;
	if (!file || ck_map_add(&onnx->data_names, key, size, onnx->data_names.count, err) < 0)
		return NULL;
	ck_put(&onnx->data_files, &file, sizeof file);
	return ck_buffer_check(&onnx->data_files, err) < 0 ? NULL : file;
}
