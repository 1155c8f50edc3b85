/* The files that a checkpoint names, beside itself. */
#include <string.h>

#include "format/reader.h"

const char *ck_reader_path_beside(const ck_reader *reader, const char *name, ck_error *err)
{
	if (!reader->path) {
		ck_fail(err, "give the file by its path, so that '%s' can be found beside it", name);
		return NULL;
	}
	if (ck_path_leaves_folder(name)) {
		ck_fail(err, "'%s' is outside the checkpoint's folder", name);
		return NULL;
	}
	const char *slash = strrchr(reader->path, '/');
	return ck_print(&reader->scope->arena, err, "%.*s%s", slash ? (int)(slash + 1 - reader->path) : 0, reader->path,
	                name);
}

ck_blob *ck_reader_neighbour(ck_reader *reader, ck_neighbours *opened, const char *name, ck_error *err)
{
	size_t index = opened->names.count;
	if (ck_map_get(&opened->names, name, strlen(name), &index))
		return ((ck_blob **)opened->files.data)[index];
	const char *path = ck_reader_path_beside(reader, name, err);
	ck_blob *file = path ? ck_reader_open_data(reader, path, err) : NULL;
	if (!file)
		return NULL;
	ck_put(&opened->files, (const void *)&file, sizeof(ck_blob *));
	return ck_buffer_check(&opened->files, err) < 0 ||
	                       ck_map_add(&opened->names, name, strlen(name), index, err) < 0
	               ? NULL
	               : file;
}

void ck_neighbours_free(ck_neighbours *opened)
{
	ck_map_free(&opened->names);
	ck_buffer_free(&opened->files);
}
