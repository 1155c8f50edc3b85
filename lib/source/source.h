/* From the paths that a user gives to one manifest. */
#ifndef CK_SOURCE_SOURCE_H
#define CK_SOURCE_SOURCE_H

#include "format/reader.h"

typedef struct ck_source {
	ck_scope *scope;
	const ck_read_options *options;
	ck_buffer loaded; /* of ck_loaded, in order */
} ck_source;

typedef struct ck_loaded {
	const char *name;
	const ck_format *format;
	ck_manifest *manifest; /* indexed, unless it is a safetensors shard that an index lists */
} ck_loaded;

/* Loads `paths` and merges them into `into`. */
int ck_source_load(ck_scope *scope, const ck_read_options *options, const char *const *paths, size_t count,
                   ck_manifest *into, ck_error *err) CK_MUST_USE;

/* file.c: appends one file ("-" and pipes too) to `loaded`; or, if it is a shard index, the files that it lists. */
int ck_source_file(ck_source *source, const char *path, ck_error *err) CK_MUST_USE;
/* detect.c: the format of a file, or NULL and what the file seems to be instead. */
const ck_format *ck_detect(const ck_probe *probe, ck_error *err);

/* folder.c: appends the files that make up the model in a folder. */
int ck_source_folder(ck_source *source, const char *path, ck_error *err) CK_MUST_USE;
/* index.c: whether a file starts as JSON does; and loading the shards that it lists. `path` is NULL for a pipe. */
bool ck_index_recognises(const ck_probe *probe);
int ck_source_index(ck_source *source, ck_blob *file, const char *path, ck_error *err) CK_MUST_USE;
/* splits.c: once all is loaded, checks that split GGUFs are whole, orders their files, and drops the split.* keys. */
int ck_source_join_splits(ck_source *source, ck_error *err) CK_MUST_USE;
/* ranks.c: the rank that a path such as consolidated.01.pth names, or -1. If all the entries of `loaded` from `from` on
 * are such files, they become one. A lone one is taken as it is, unless it is all that a folder has. */
int ck_rank_of_file(const char *path);
int ck_source_join_ranks(ck_source *source, size_t from, bool from_folder, ck_error *err) CK_MUST_USE;
/* parts.c: likewise for the parts of a stream, which become one entry of `loaded`. */
int ck_source_join_parts(ck_source *source, ck_error *err) CK_MUST_USE;

static inline size_t ck_source_count(const ck_source *source)
{
	return source->loaded.size / sizeof(ck_loaded);
}

static inline ck_loaded *ck_source_at(const ck_source *source, size_t index)
{
	return (ck_loaded *)source->loaded.data + index;
}

#endif
