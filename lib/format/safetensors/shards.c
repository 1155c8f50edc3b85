#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/text.h"
#include "codec/json.h"
#include "format/reader.h"
#include "format/safetensors/safetensors.h"
#include "format/shard_name.h"

#define WHOLE_NAME "model.safetensors"
#define INDEX_NAME "model.safetensors.index.json"

typedef struct ck_made_folder {
	const char *path;
	struct ck_made_folder *next;
} made_folder;

typedef struct file_name {
	char text[64];
} file_name;

static file_name shard_file(const ck_shard_set *set, size_t index)
{
	file_name name = { WHOLE_NAME };
	if (!set->unnumbered)
		snprintf(name.text, sizeof name.text, "model-%05zu-of-%05zu.safetensors", index + 1, set->count);
	return name;
}

static char *in_folder(const ck_packer *packer, const char *name, ck_error *err)
{
	const char *slash = ck_ends_with(packer->path, "/") ? "" : "/";
	return ck_print(&packer->scope->arena, err, "%s%s%s", packer->path, slash, name);
}

static int open_in_folder(ck_packer *packer, const char *name, ck_error *err)
{
	const char *path = in_folder(packer, name, err);
	return path ? ck_packer_next_file(packer, path, err) : -1;
}

static int make_folder(const ck_packer *packer, const char *path, ck_shard_set *set, ck_error *err)
{
	made_folder *made = ck_alloc(&packer->scope->arena, 1, sizeof *made, err);
	if (!made)
		return -1;
	*made = (made_folder){ path, set->made_folders };
	if (mkdir(path, 0777) == 0)
		set->made_folders = made;
	else if (errno != EEXIST)
		return ck_fail_errno(err, "%s", path);
	struct stat status;
	if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return ck_fail(err, "%s: is not a folder, and shards go in one", path);
	return 0;
}

static bool is_stale(const ck_shard_set *set, const char *file)
{
	ck_shard_name name;
	if (!ck_shard_name_parse(file, &name))
		return strcmp(file, set->unnumbered ? INDEX_NAME : WHOLE_NAME) == 0;
	if (!ck_starts_with(file, "model-") || name.start != strlen("model-") || strcmp(name.rest, ".safetensors") != 0)
		return false;
	return !name.number || name.number > set->count || strcmp(file, shard_file(set, name.number - 1).text) != 0;
}

/* Before any work: the old model's files will be replaced or removed, so none may be write-protected. */
static int check_old_files(ck_packer *packer, const ck_shard_set *set, ck_error *err)
{
	DIR *listing = opendir(packer->path);
	int status = 0;
	for (const struct dirent *found; status == 0 && listing && (found = readdir(listing));) {
		const char *name = found->d_name;
		struct stat old;
		if (!is_stale(set, name) && strcmp(name, INDEX_NAME) != 0)
			continue;
		packer->supersedes = true;
		if (fstatat(dirfd(listing), name, &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(old.st_mode) &&
		    faccessat(dirfd(listing), name, W_OK, AT_EACCESS) < 0)
			status = ck_fail_errno(err, "%s: cannot replace the earlier %s", packer->path, name);
	}
	if (listing)
		closedir(listing);
	return status;
}

int ck_shards_open(ck_packer *packer, ck_shard_set *set, size_t index, ck_error *err)
{
	if (index == 0 && (make_folder(packer, packer->path, set, err) < 0 || check_old_files(packer, set, err) < 0))
		return -1;
	return open_in_folder(packer, shard_file(set, index).text, err);
}

static int write_index(ck_packer *packer, const ck_shard_set *set, ck_error *err)
{
	const ck_manifest *manifest = packer->manifest;
	uint64_t total = 0;
	for (size_t i = 0; i < manifest->count; i++)
		total += manifest->tensors[i]->bytes;
	ck_buffer json = { 0 };
	ck_put_format(&json, "{\n  \"metadata\": {\n    \"total_size\": %" PRIu64 "\n  },\n  \"weight_map\": {", total);
	for (size_t i = 0, shard = 0; i < manifest->count; i++) {
		shard += i == set->ends[shard];
		ck_put_text(&json, i ? ",\n    " : "\n    ");
		ck_json_put_string(&json, manifest->tensors[i]->name, strlen(manifest->tensors[i]->name));
		ck_put_format(&json, ": \"%s\"", shard_file(set, shard).text);
	}
	ck_put_text(&json, "\n  }\n}\n");
	int status = open_in_folder(packer, INDEX_NAME, err);
	if (status == 0)
		status = ck_sink_write_buffer(packer->sink, &json, err);
	ck_buffer_free(&json);
	return status;
}

static int write_side_file(ck_packer *packer, ck_shard_set *set, const ck_side_file *file, ck_error *err)
{
	if (strchr(file->name, '/')) {
		char *folder = in_folder(packer, file->name, err);
		if (!folder)
			return -1;
		*strrchr(folder, '/') = '\0';
		if (make_folder(packer, folder, set, err) < 0)
			return -1;
	}
	return open_in_folder(packer, file->name, err) < 0 ? -1
	                                                   : ck_sink_write(packer->sink, file->data, file->size, err);
}

int ck_shards_finish(ck_packer *packer, ck_shard_set *set, ck_error *err)
{
	if (packer->side_files && !(set->side_files = packer->side_files(packer->side_files_context, err)))
		return -1;
	for (const ck_side_file *file = set->side_files; file && file->name; file++)
		if (file->data && write_side_file(packer, set, file, err) < 0)
			return -1;
	return set->unnumbered ? 0 : write_index(packer, set, err);
}

static void remove_earlier(const ck_packer *packer, DIR *listing, const char *name, ck_tally *removed)
{
	if (unlinkat(dirfd(listing), name, 0) == 0)
		ck_tally_add(removed, name, strlen(name));
	else if (errno != ENOENT)
		ck_note(packer->scope, "%s: cannot remove the earlier %s: %s", packer->path, name, strerror(errno));
}

void ck_shards_abandon(const ck_shard_set *set)
{
	for (const made_folder *made = set->made_folders; made; made = made->next)
		rmdir(made->path);
}

void ck_shards_remove_stale(ck_packer *packer, const ck_shard_set *set)
{
	DIR *listing = opendir(packer->path);
	if (!listing) {
		ck_note(packer->scope, "%s: cannot look for an earlier model: %s", packer->path, strerror(errno));
		return;
	}
	ck_tally removed = { 0 };
	for (const struct dirent *found; (found = readdir(listing));)
		if (is_stale(set, found->d_name))
			remove_earlier(packer, listing, found->d_name, &removed);
	for (const ck_side_file *file = set->side_files; file && file->name; file++)
		if (!file->data)
			remove_earlier(packer, listing, file->name, &removed);
	closedir(listing);
	if (removed.count)
		ck_note(packer->scope, "%s: removed what the new shards replace: %s", packer->path, removed.names);
}
