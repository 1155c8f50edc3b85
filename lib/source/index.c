/* A shard index. Hugging Face's is {"weight_map": {TENSOR: FILE, ...}}; Keras's maps each layer to a list of files. */
#include "source/index.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"
#include "format/formats.h"
#include "os/path.h"
#include "source/detect.h"

enum { MAX_INDEX_BYTES = 100 * 1000 * 1000 };

typedef struct shard {
	const char *name, *path;
	ck_manifest *manifest;
	uint64_t listed; /* the sum of name_digest over the tensors that the index puts in it */
} shard;

typedef struct shard_index {
	const char *path;
	ck_arena arena, nodes;
	ck_buffer text;
	const ck_json *weight_map;
	ck_buffer shard_list; /* of shard */
	shard *shards;
	size_t count;
	bool lists_layers;
	ck_map by_name, by_path; /* the shards' */
	ck_map by_tensor;        /* the names in the weight map */
} shard_index;

static void free_json(shard_index *index)
{
	ck_arena_free(&index->nodes);
	ck_buffer_free(&index->text);
}

static void free_index(shard_index *index)
{
	free_json(index);
	ck_arena_free(&index->arena);
	ck_buffer_free(&index->shard_list);
	ck_map_free(&index->by_name);
	ck_map_free(&index->by_path);
	ck_map_free(&index->by_tensor);
}

bool ck_index_recognises(const ck_probe *probe)
{
	enum { LOOKED_AT = 8 }; /* a safetensors length can start with a brace, but has a NUL among these */
	size_t at = 0, step = 1;
	if (probe->size >= 2 && (ck_load16(probe->head) == 0xfeff || ck_load16(probe->head) == 0xfffe)) {
		at = probe->head[0] == 0xff ? 2 : 3;
		step = 2;
	} else if (probe->size >= 3 && memcmp(probe->head, "\xef\xbb\xbf", 3) == 0) {
		at = 3;
	}
	for (size_t i = at; i < ck_min(probe->size, at + LOOKED_AT * step); i += step) {
		if (!probe->head[i])
			return false;
	}
	while (at < probe->size && probe->head[at] && strchr(" \t\r\n", probe->head[at]))
		at += step;
	return at < probe->size && probe->head[at] == '{';
}

static int explain_other_json(const ck_json *root, ck_error *err)
{
	const ck_json *error = ck_json_get(root, "error");
	const ck_json *places[] = { error, ck_json_get(error, "message"), ck_json_get(root, "message"),
		                    ck_json_get(root, "detail") };
	for (size_t i = 0; i < CK_COUNT(places); i++) {
		const char *message = ck_json_string(places[i], NULL);
		if (message)
			return ck_fail(err, "is a server's JSON error, not a checkpoint: '%.200s'", message);
	}
	return ck_fail(err, "is JSON, but not a checkpoint or a shard index (it has no \"weight_map\")");
}

static int parse_index(shard_index *index, ck_blob *file, ck_error *err)
{
	if (file->size > MAX_INDEX_BYTES)
		return ck_fail(err, "is JSON, and over the limit of 100 MB for a shard index");
	void *bytes = ck_put_zeros(&index->text, file->size);
	if (!bytes)
		return ck_fail_memory(err);
	if (ck_blob_read(file, 0, file->size, bytes, NULL, err) < 0 || ck_text_normalize(&index->text, err) < 0)
		return -1;
	const ck_json *root = ck_json_parse(&index->nodes, index->text.data, index->text.size, CK_JSON_PYTHON, err);
	if (!root)
		return -1;
	index->weight_map = ck_json_get(root, "weight_map");
	if (!index->weight_map)
		return explain_other_json(root, err);
	if (ck_json_type_of(index->weight_map) != CK_JSON_OBJECT || !ck_json_count(index->weight_map))
		return ck_fail(err, "its \"weight_map\" maps no tensor to a file");
	return index->path ? 0 : ck_fail(err, "is a shard index; give its path, so that the shards can be found");
}

static uint64_t name_digest(const char *name)
{
	return (uint64_t)ck_crc(CK_CRC32, 0, name, strlen(name)) << 32 | ck_crc(CK_CRC32C, 0, name, strlen(name));
}

static int add_shard(shard_index *index, const ck_json *entry, const ck_json *file, ck_error *err)
{
	size_t size;
	const char *name = ck_json_string(file, &size);
	if (!name || !size || strlen(name) != size)
		return ck_fail(err, "tensor '%s': its shard is not a file name", ck_json_key(entry, NULL));
	size_t place = index->by_name.count;
	uint64_t digest = name_digest(ck_json_key(entry, NULL));
	if (ck_map_get(&index->by_name, name, size, &place)) {
		((shard *)index->shard_list.data)[place].listed += digest;
		return 0;
	}
	if (!(name = ck_copy(&index->arena, name, size, err)) ||
	    ck_map_add(&index->by_name, name, size, place, err) < 0)
		return -1;
	/* Checked by name, not by realpath: the Hugging Face cache makes each shard a link to a file elsewhere. */
	if (ck_path_leaves_folder(name))
		return ck_fail(err, "the shard '%s' is outside the index's folder", name);
	const char *plain = name;
	while (ck_starts_with(plain, "./"))
		plain += 1 + strspn(plain + 1, "/");
	const char *slash = strrchr(index->path, '/');
	const char *folder = slash ? index->path : "./";
	int length = slash ? (int)(slash + 1 - folder) : plain[0] == '-' ? 2 : 0; /* "-" would be standard input */
	shard found = { .name = name,
		        .listed = digest,
		        .path = ck_print(&index->arena, err, "%.*s%s", length, folder, plain) };
	ck_put(&index->shard_list, &found, sizeof found);
	return found.path ? ck_buffer_check(&index->shard_list, err) : -1;
}

static int compare_shards(const void *a, const void *b)
{
	return ck_compare_naturally(((const shard *)a)->name, ((const shard *)b)->name);
}

static int list_shards(shard_index *index, ck_error *err)
{
	for (const ck_json *entry = NULL; (entry = ck_json_next(index->weight_map, entry));) {
		bool is_list = ck_json_type_of(entry) == CK_JSON_ARRAY && ck_json_count(entry);
		if (!is_list && add_shard(index, entry, entry, err) < 0)
			return -1;
		for (const ck_json *file = NULL; is_list && (file = ck_json_next(entry, file));)
			if (add_shard(index, entry, file, err) < 0)
				return -1;
		index->lists_layers |= is_list;
	}
	index->shards = (shard *)index->shard_list.data;
	index->count = index->shard_list.size / sizeof(shard);
	qsort(index->shards, index->count, sizeof(shard), compare_shards);
	return 0;
}

static ck_tally missing_shards(const shard_index *index)
{
	ck_tally missing = { 0 };
	for (size_t i = 0; i < index->count; i++) {
		if (!ck_path_exists(index->shards[i].path))
			ck_tally_add(&missing, index->shards[i].name, strlen(index->shards[i].name));
	}
	return missing;
}

static int check_presence(const shard_index *index, ck_error *err)
{
	ck_tally missing = missing_shards(index);
	if (!missing.count)
		return 0;
	return ck_fail(err, "%zu of its %zu shards %s missing: %s", missing.count, index->count,
	               missing.count == 1 ? "is" : "are", missing.names);
}

static int load_shards(ck_source *source, shard_index *index, ck_error *err)
{
	enum { USUAL_HEADER_BYTES = 16 << 10 };
	for (size_t i = 0; i < index->count; i++)
		ck_path_prefetch(index->shards[i].path, USUAL_HEADER_BYTES);
	for (shard *one = index->shards; one < index->shards + index->count; one++) {
		/* An index may spell one file's name in two ways. */
		size_t earlier;
		if (ck_map_get(&index->by_path, one->path, strlen(one->path), &earlier)) {
			one->manifest = index->shards[earlier].manifest;
			continue;
		}
		if (ck_map_add(&index->by_path, one->path, strlen(one->path), (size_t)(one - index->shards), err) < 0)
			return -1;
		const char *path = ck_copy(&source->scope->arena, one->path, strlen(one->path), err);
		/* Detection refuses another index, which could lead back to this one. */
		if (!path || !ck_detect_file(path, err) || ck_source_file(source, path, err) < 0)
			return -1;
		const ck_loaded *loaded = ck_source_at(source, ck_source_count(source) - 1);
		one->manifest = loaded->manifest;
		if (loaded->format != &ck_format_safetensors)
			continue;
		/* The model gets one map of all names, so the next shard can have this one's memory. */
		ck_map_free(&one->manifest->names);
		one->manifest->indexed = false;
	}
	return 0;
}

#define STALE_INDEX " (to ignore the index, give the shards as files)"

static int check_agreement(ck_scope *scope, shard_index *index, ck_error *err)
{
	ck_map_free(&index->by_name);
	for (size_t i = 0; i < index->count; i++) {
		if (ck_manifest_index(index->shards[i].manifest, err) < 0 ||
		    ck_map_add(&index->by_name, index->shards[i].name, strlen(index->shards[i].name), i, err) < 0)
			return -1;
	}
	for (const ck_json *entry = NULL; (entry = ck_json_next(index->weight_map, entry));) {
		size_t size = 0, place = 0;
		const char *file = ck_json_string(entry, &size), *tensor = ck_json_key(entry, NULL);
		ck_map_get(&index->by_name, file, size, &place);
		if (!ck_manifest_find(index->shards[place].manifest, tensor))
			return ck_fail(err, "lists tensor '%s', which is missing from %s" STALE_INDEX, tensor, file);
		if (ck_map_add(&index->by_tensor, tensor, strlen(tensor), place, err) < 0)
			return -1;
	}
	ck_tally unlisted = { 0 };
	for (const shard *one = index->shards; one < index->shards + index->count; one++) {
		for (size_t i = 0; i < one->manifest->count; i++) {
			const char *tensor = one->manifest->tensors[i]->name;
			if (!ck_map_get(&index->by_tensor, tensor, strlen(tensor), NULL))
				ck_tally_add(&unlisted, tensor, strlen(tensor));
		}
	}
	if (unlisted.count)
		ck_note(scope,
		        "%s: also read %zu tensor%s that its shards hold and it does not list, as transformers does: %s",
		        index->path, unlisted.count, ck_plural(unlisted.count), unlisted.names);
	return 0;
}

static bool digests_agree(const shard_index *index)
{
	for (const shard *one = index->shards; one < index->shards + index->count; one++) {
		uint64_t held = 0;
		for (size_t i = 0; i < one->manifest->count; i++)
			held += name_digest(one->manifest->tensors[i]->name);
		if (held != one->listed)
			return false;
	}
	return true;
}

/* A large model's index takes tens of megabytes, so it is let go before the shards load, and is parsed again only to
 * say how it differs from them. */
static int load_index(ck_source *source, shard_index *index, ck_blob *file, ck_error *err)
{
	const char *name = index->path ? index->path : "standard input";
	if (parse_index(index, file, err) < 0 || list_shards(index, err) < 0 || check_presence(index, err) < 0)
		return ck_context(err, "%s", name);
	free_json(index);
	if (load_shards(source, index, err) < 0)
		return -1;
	if (source->options->key || index->lists_layers) /* the index then has other names than the tensors */
		return 0;
	if (digests_agree(index))
		return 0;
	return parse_index(index, file, err) < 0 || check_agreement(source->scope, index, err) < 0
	               ? ck_context(err, "%s", name)
	               : 0;
}

int ck_source_index(ck_source *source, ck_blob *file, const char *path, ck_error *err)
{
	shard_index index = { .path = path };
	int status = load_index(source, &index, file, err);
	free_index(&index);
	return status;
}

/* Whether the first entries name a shard that exists, which spares parsing the rest. */
static bool starts_with_present_shard(const char *path, ck_blob *file, ck_arena *arena, ck_error *err)
{
	char head[CK_PROBE_BYTES + 1] = { 0 }, name[256];
	const char *map = ck_blob_read(file, 0, ck_min(file->size, CK_PROBE_BYTES), head, NULL, err) < 0
	                          ? NULL
	                          : strstr(head, "\"weight_map\"");
	if (!map || sscanf(map, "\"weight_map\" : { \"%*[^\"]\" : \"%255[^\"]", name) != 1)
		return false;
	const char *shard_path = ck_print(arena, err, "%.*s%s", (int)(strrchr(path, '/') + 1 - path), path, name);
	return shard_path && !ck_path_leaves_folder(name) && ck_path_exists(shard_path);
}

bool ck_index_is_orphan(const char *path)
{
	ck_scope scope = { 0 };
	ck_error ignored;
	shard_index index = { .path = path };
	ck_blob *file = ck_blob_open(&scope, path, &ignored);
	bool orphan = file && !starts_with_present_shard(path, file, &index.arena, &ignored) &&
	              parse_index(&index, file, &ignored) == 0 && list_shards(&index, &ignored) == 0 &&
	              missing_shards(&index).count == index.count;
	free_index(&index);
	ck_scope_free(&scope);
	return orphan;
}
