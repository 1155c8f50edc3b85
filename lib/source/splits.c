/* A split GGUF: files that each say which of how many they are. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "format/formats.h"
#include "format/gguf/gguf.h"
#include "format/shard_name.h"
#include "os/path.h"
#include "source/detect.h"

typedef struct split {
	uint64_t index, count, tensors;
} split;

/* A count of 1 for a file that is whole; llama-gguf-split --merge leaves a count of 0 in one. */
static int read_split(const ck_loaded *file, split *out, ck_error *err)
{
	const ck_meta *meta = &file->manifest->meta;
	if (file->format != &ck_format_gguf || !ck_value_uint(ck_meta_get(meta, CK_GGUF_SPLIT_COUNT), &out->count) ||
	    out->count <= 1) {
		*out = (split){ .count = 1 };
		return 0;
	}
	if (!ck_value_uint(ck_meta_get(meta, CK_GGUF_SPLIT_NO), &out->index) ||
	    !ck_value_uint(ck_meta_get(meta, CK_GGUF_SPLIT_TENSORS), &out->tensors) || out->index >= out->count ||
	    out->count > CK_GGUF_MAX_FILES)
		return ck_fail(err, "%s: its split.* keys are incomplete or out of range", file->name);
	return 0;
}

static bool same_model(const split *a, const split *b)
{
	return a->count == b->count && a->tensors == b->tensors;
}

/* Moves the model's files from `source`, where they are left without a manifest, to their places in `parts`. */
static int gather(ck_source *source, size_t from, const split *model, ck_loaded *parts, ck_error *err)
{
	for (size_t i = from; i < ck_source_count(source); i++) {
		ck_loaded *file = ck_source_at(source, i);
		split place;
		if (!file->manifest)
			continue;
		if (read_split(file, &place, err) < 0)
			return -1;
		if (!same_model(&place, model))
			continue;
		if (parts[place.index].manifest)
			return ck_fail(err, "%s and %s are both part %" PRIu64 " of %" PRIu64, parts[place.index].name,
			               file->name, place.index + 1, place.count);
		parts[place.index] = *file;
		file->manifest = NULL;
	}
	return 0;
}

static int load_sibling(ck_source *source, const char *path, const split *model, ck_loaded *parts, size_t index,
                        ck_error *err)
{
	size_t from = ck_source_count(source);
	if (!ck_detect_file(path, err) || ck_source_file(source, path, err) < 0 ||
	    gather(source, from, model, parts, err) < 0)
		return -1;
	if (!parts[index].manifest)
		return ck_fail(err, "%s: is not part %zu of %" PRIu64 " of the same model as the other parts", path,
		               index + 1, model->count);
	return 0;
}

/* Parts that were not given are found by name, beside the one at `given`. */
static int load_siblings(ck_source *source, const split *given, ck_loaded *parts, ck_error *err)
{
	const char *first = parts[given->index].name;
	ck_shard_name name;
	bool numbered = ck_shard_name_parse(first, &name) && name.number == given->index + 1;
	ck_tally missing = { 0 };
	for (uint32_t i = 0; i < given->count; i++) {
		if (parts[i].manifest)
			continue;
		ck_arena *arena = &source->scope->arena;
		const char *path =
			numbered ? ck_shard_sibling(arena, &name, i + 1, err) : ck_print(arena, err, "part %u", i + 1);
		if (!path)
			return -1;
		const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
		if (!numbered || !ck_path_exists(path))
			ck_tally_add(&missing, base, strlen(base));
		else if (load_sibling(source, path, given, parts, i, err) < 0)
			return -1;
	}
	if (missing.count)
		return ck_fail(err, "%s: is part %" PRIu64 " of %" PRIu64 " of a split GGUF; missing: %s", first,
		               given->index + 1, given->count, missing.names);
	return 0;
}

static int join(ck_source *source, size_t first, const split *model, ck_loaded *parts, ck_error *err)
{
	if (gather(source, first, model, parts, err) < 0 || load_siblings(source, model, parts, err) < 0)
		return -1;
	uint64_t tensors = 0;
	for (size_t i = 0; i < model->count; i++)
		tensors += parts[i].manifest->count;
	if (tensors != model->tensors)
		return ck_fail(err, "%s: its %" PRIu64 " parts should hold %" PRIu64 " tensors, but hold %" PRIu64,
		               parts[0].name, model->count, model->tensors, tensors);
	return 0;
}

/* Appends the file at `first` to `ordered`; or, if it is a part, all the parts. */
static int take_model(ck_source *source, size_t first, ck_buffer *ordered, ck_error *err)
{
	split model;
	if (read_split(ck_source_at(source, first), &model, err) < 0)
		return -1;
	ck_loaded *parts = ck_put_zeros(ordered, model.count * sizeof *parts);
	if (!parts)
		return ck_fail_memory(err);
	if (model.count == 1)
		*parts = *ck_source_at(source, first);
	else if (join(source, first, &model, parts, err) < 0)
		return -1;
	for (size_t i = 0; i < model.count && parts->format == &ck_format_gguf; i++)
		ck_gguf_drop_split_keys(&parts[i].manifest->meta);
	return 0;
}

int ck_source_join_splits(ck_source *source, ck_error *err)
{
	ck_buffer ordered = { 0 };
	for (size_t i = 0; i < ck_source_count(source); i++) {
		if (ck_source_at(source, i)->manifest && take_model(source, i, &ordered, err) < 0) {
			ck_buffer_free(&ordered);
			return -1;
		}
	}
	ck_buffer_free(&source->loaded);
	source->loaded = ordered;
	return 0;
}
