/* Which files in a folder are the model. Names choose the files; content still decides how each is read. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/text.h"
#include "format/formats.h"
#include "format/shard_name.h"
#include "os/path.h"
#include "source/detect.h"
#include "source/index.h"
#include "source/layouts.h"
#include "source/roles.h"

typedef struct entry {
	const char *name, *path;
	const char *family; /* the same for the files of one model */
	ck_file_kind kind;
	ck_file_role role;
} entry;

typedef struct folder {
	ck_source *source;
	ck_arena *arena;
	const char *path;
	ck_buffer list;       /* of entry */
	entry *entries, *end; /* in natural order */
	ck_tally subfolders;
	ck_layout_signs signs;
} folder;

static const char stream_family[] = "*.cks";

static const char *path_in(const folder *dir, const char *name, ck_error *err)
{
	return ck_print(dir->arena, err, "%s%s%s", dir->path, ck_ends_with(dir->path, "/") ? "" : "/", name);
}

static int classify(const folder *dir, entry *file, ck_error *err)
{
	const char *plain = file->name;
	file->family = file->name;
	ck_shard_name shard;
	if (ck_shard_name_parse(file->name, &shard)) {
		int stem = (int)shard.start - (shard.start && strchr("-_.", file->name[shard.start - 1]));
		plain = ck_print(dir->arena, err, "%.*s%s", stem, file->name, shard.rest);
		file->family = plain ? ck_print(dir->arena, err, "%s/%u", plain, shard.count) : NULL;
		if (!file->family)
			return -1;
	}
	file->kind = strstr(file->name, ".data-") ? CK_FILE_NOT_WEIGHTS : ck_file_kind_of(plain);
	file->role = ck_file_role_of(plain);
	if (ck_rank_of_file(file->name) >= 0)
		file->family = "consolidated.*";
	if (ck_ends_with(file->name, ".cks")) {
		file->family = stream_family;
		file->role = CK_ROLE_OTHER;
	}
	return 0;
}

static int add_entry(folder *dir, const char *name, ck_error *err)
{
	entry file = { .path = path_in(dir, name, err) };
	if (!file.path)
		return -1;
	file.name = file.path + strlen(file.path) - strlen(name);
	struct stat status;
	/* A broken link stays, to be reported if it is chosen. */
	if (ck_path_stat(file.path, &status, &(ck_error){ 0 }) == 0 && !S_ISREG(status.st_mode)) {
		if (S_ISDIR(status.st_mode)) {
			ck_tally_add(&dir->subfolders, name, strlen(name));
			ck_layout_notice(&dir->signs, name, true);
		}
		return 0;
	}
	ck_layout_notice(&dir->signs, name, false);
	if (classify(dir, &file, err) < 0)
		return -1;
	ck_put(&dir->list, &file, sizeof file);
	return 0;
}

static int compare_entries(const void *a, const void *b)
{
	return ck_compare_naturally(((const entry *)a)->name, ((const entry *)b)->name);
}

static int list_entries(folder *dir, ck_error *err)
{
	ck_buffer names = { 0 };
	int status = ck_path_list(dir->path, &names, err);
	for (const char *name = NULL; status == 0 && (name = ck_next_name(&names, name));)
		status = add_entry(dir, name, err);
	ck_buffer_free(&names);
	ck_put(&dir->list, "", 0); /* so that an empty list has an address too */
	if (status < 0 || ck_buffer_check(&dir->list, err) < 0)
		return -1;
	size_t count = dir->list.size / sizeof(entry);
	dir->entries = (entry *)dir->list.data;
	dir->end = dir->entries + count;
	qsort(dir->entries, count, sizeof(entry), compare_entries);
	return 0;
}

static bool is_index(const entry *file)
{
	return file->kind <= CK_FILE_OTHER_INDEX;
}

/* Whether a file's kind lies in the range, and its role is `role` or a better one. */
static bool holds(const folder *dir, ck_file_kind from, ck_file_kind to, ck_file_role role)
{
	for (const entry *file = dir->entries; file < dir->end; file++) {
		if (file->kind >= from && file->kind <= to && file->role <= role)
			return true;
	}
	return false;
}

/* Downloading *.json and one format's weights brings the other format's index along. */
static void drop_orphan_indexes(folder *dir)
{
	if (!holds(dir, CK_FILE_SAFETENSORS, CK_FILE_BIN, CK_ROLE_VARIANT))
		return;
	for (entry *file = dir->entries; file < dir->end; file++) {
		if (is_index(file) && ck_index_is_orphan(file->path))
			file->kind = CK_FILE_NOT_WEIGHTS;
	}
}

static void classify_by_content(folder *dir)
{
	for (entry *file = dir->entries; file < dir->end; file++) {
		const ck_format *format =
			file->kind == CK_FILE_UNKNOWN ? ck_detect_file(file->path, &(ck_error){ 0 }) : NULL;
		if (!format)
			continue;
		file->kind = CK_FILE_WEIGHTS;
		file->role = CK_ROLE_OTHER;
		if (format == &ck_format_stream)
			file->family = stream_family;
	}
}

/* Lower is better. */
static int rank_of(const entry *file, bool has_main)
{
	enum { TIER = 2 * CK_FILE_NOT_WEIGHTS };
	int tier = file->role == CK_ROLE_ADAPTER ? 2 : file->role == CK_ROLE_VARIANT && has_main;
	return tier * TIER + 2 * (int)file->kind + (file->role != CK_ROLE_MAIN);
}

static int refuse_choice(const folder *dir, const ck_tally *rivals, ck_error *err)
{
	return ck_fail(err, "%s: holds several checkpoints (%s); give the file or files to read", dir->path,
	               rivals->names);
}

static int choose(const folder *dir, const entry **chosen, ck_error *err)
{
	bool has_main = holds(dir, CK_FILE_SAFETENSORS_INDEX, CK_FILE_BIN, CK_ROLE_MAIN), tied = false;
	const entry *best = NULL;
	ck_tally rivals = { 0 };
	for (const entry *file = dir->entries; file < dir->end; file++) {
		if (file->kind > CK_FILE_WEIGHTS)
			continue;
		int order = best ? rank_of(file, has_main) - rank_of(best, has_main) : -1;
		if (order < 0) {
			best = file;
			rivals = (ck_tally){ 0 };
		}
		if (order < 0 || (order == 0 && strcmp(file->family, best->family) != 0)) {
			ck_tally_add(&rivals, file->name, strlen(file->name));
			tied = order == 0;
		}
	}
	*chosen = best;
	if (best)
		return tied ? refuse_choice(dir, &rivals, err) : 0;
	if (dir->subfolders.count)
		return ck_fail(err, "%s: no checkpoint in this folder; give one of its subfolders (%s) or a file",
		               dir->path, dir->subfolders.names);
	return ck_fail(err, "%s: no checkpoint in this folder", dir->path);
}

/* Without an index, only the numbers in the names show that a shard is lost. Most sets count from 1, some from 0. */
static int check_numbers(const folder *dir, const entry *first, ck_error *err)
{
	ck_shard_name name, other;
	if (first->family == stream_family || !ck_shard_name_parse(first->name, &name))
		return 0;
	ck_tally missing = { 0 };
	uint32_t next = name.number ? 1 : 0, end = next + name.count;
	for (const entry *file = first; file <= dir->end; file++) {
		if (file < dir->end &&
		    (strcmp(file->family, first->family) != 0 || !ck_shard_name_parse(file->name, &other)))
			continue;
		for (uint32_t until = file < dir->end ? other.number : end; next < ck_min(until, end); next++) {
			const char *lost = ck_shard_sibling(dir->arena, &name, next, err);
			if (!lost)
				return -1;
			ck_tally_add(&missing, lost, strlen(lost));
		}
		if (file < dir->end)
			next = other.number + 1;
	}
	if (!missing.count)
		return 0;
	return ck_fail(err, "%s: %zu of its %u shards %s missing: %s", dir->path, missing.count, name.count,
	               missing.count == 1 ? "is" : "are", missing.names);
}

static int load_family(const folder *dir, const entry *first, ck_error *err)
{
	if (check_numbers(dir, first, err) < 0)
		return -1;
	ck_tally members = { 0 };
	bool whole_stream = false;
	for (const entry *file = first; file < dir->end; file++) {
		if (file->kind != first->kind || strcmp(file->family, first->family) != 0)
			continue;
		if (ck_source_file(dir->source, file->path, err) < 0)
			return -1;
		ck_tally_add(&members, file->name, strlen(file->name));
		const ck_loaded *last = ck_source_at(dir->source, ck_source_count(dir->source) - 1);
		whole_stream |= first->family == stream_family && !last->manifest->parts;
	}
	return whole_stream && members.count > 1 ? refuse_choice(dir, &members, err) : 0;
}

/* Whether a file may hold other weights than the chosen one, rather than the same in another form. */
static bool may_differ(const entry *file, const entry *chosen)
{
	/* One of two saves to the same folder is stale, and transformers would take the one without an index. */
	if (file->role == CK_ROLE_MAIN && is_index(chosen))
		return file->kind == CK_FILE_SAFETENSORS ||
		       (file->kind == CK_FILE_BIN && chosen->kind == CK_FILE_OTHER_INDEX);
	if (file->role < CK_ROLE_ADAPTER || file->kind > CK_FILE_WEIGHTS)
		return false;
	return file->kind == CK_FILE_SAFETENSORS || file->kind == chosen->kind ||
	       (file->role != chosen->role && ck_file_named_as_pytorch(file->name));
}

static int note_unread(const folder *dir, const entry *chosen, size_t first_loaded, ck_error *err)
{
	ck_map read = { 0 };
	int status = 0;
	for (size_t i = first_loaded; status >= 0 && i < ck_source_count(dir->source); i++) {
		const char *path = ck_source_at(dir->source, i)->name;
		status = ck_map_add(&read, path, strlen(path), i, err);
	}
	ck_tally unread = { 0 };
	for (const entry *file = dir->entries; file < dir->end; file++) {
		if (file != chosen && may_differ(file, chosen) &&
		    !ck_map_get(&read, file->path, strlen(file->path), NULL))
			ck_tally_add(&unread, file->name, strlen(file->name));
	}
	ck_map_free(&read);
	if (status >= 0 && unread.count)
		ck_note(dir->source->scope, "%s: read %s, and not %s", dir->path, chosen->name, unread.names);
	return status < 0 ? -1 : 0;
}

static int load_folder(folder *dir, ck_error *err)
{
	if (list_entries(dir, err) < 0)
		return -1;
	drop_orphan_indexes(dir);
	const char *prefix = path_in(dir, "", err), *own_entry = NULL;
	bool has_checkpoint = holds(dir, CK_FILE_SAFETENSORS_INDEX, CK_FILE_WEIGHTS, CK_ROLE_OTHER);
	if (!prefix || (!holds(dir, CK_FILE_SAFETENSORS_INDEX, CK_FILE_BIN, CK_ROLE_OTHER) &&
	                ck_layout_entry(dir->arena, prefix, &dir->signs, has_checkpoint, &own_entry, err) < 0))
		return -1;
	if (own_entry)
		return ck_source_file(dir->source, own_entry, err);
	if (!has_checkpoint)
		classify_by_content(dir);
	const entry *chosen;
	size_t first_loaded = ck_source_count(dir->source);
	if (choose(dir, &chosen, err) < 0 || load_family(dir, chosen, err) < 0 ||
	    note_unread(dir, chosen, first_loaded, err) < 0)
		return -1;
	return ck_source_join_ranks(dir->source, first_loaded, true, err);
}

int ck_source_folder(ck_source *source, const char *path, ck_error *err)
{
	folder dir = { .source = source, .arena = &source->scope->arena, .path = path };
	int status = load_folder(&dir, err);
	ck_buffer_free(&dir.list);
	return status;
}
