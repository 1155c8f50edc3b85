/* Repositories on a Hugging Face hub, and their copies in huggingface_hub's cache:
 * CACHE/models--ORG--NAME/refs/REVISION holds a commit, whose files are in CACHE/models--ORG--NAME/snapshots/COMMIT. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/crc.h"
#include "base/text.h"
#include "codec/json.h"
#include "http.h"
#include "os/io.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
enum { COMMIT_DIGITS = 40, LONGEST_NAME = 96, MOST_PAGES = 1000 };

typedef struct repository {
	const char *id, *revision; /* "ORG/NAME", and as the user gave it */
	const char *cache;
	const char *commit; /* pinned when the repository is first named */
	bool cache_only;
	struct repository *next;
} repository;

static repository *repositories;

static bool is_commit(const char *text)
{
	return strlen(text) == COMMIT_DIGITS && strspn(text, DIGITS "abcdef") == COMMIT_DIGITS;
}

/* Percent-encoded, with or without its slashes. */
static const char *escaped(const char *text, bool keeps_slashes)
{
	char *out = must_have(curl_easy_escape(NULL, text, 0));
	for (char *slash = out; keeps_slashes && (slash = strstr(slash, "%2F"));) {
		*slash = '/';
		memmove(slash + 1, slash + 3, strlen(slash + 3) + 1);
	}
	return out;
}

static const ck_json *get_json(transfer *job, ck_arena *arena, ck_error *err)
{
	const ck_json *root = NULL;
	if (http_run(job, err) == 0) {
		char *text = must_have(ck_copy(arena, ck_buffer_text(&job->body), job->body.size, err));
		if (!(root = ck_json_parse(arena, text, job->body.size, CK_JSON_STRICT, err)))
			ck_context(err, "the hub's answer is not JSON (is HF_ENDPOINT right?)");
	}
	ck_buffer_free(&job->body);
	return root;
}

static bool pin_from_cache(repository *repo)
{
	ck_buffer ref = { 0 };
	struct stat status;
	const char *commit = repo->revision;
	if (!is_commit(commit) &&
	    ck_read_file(print("%s/refs/%s", repo->cache, commit), 100, &ref, &(ck_error){ 0 }) == 0)
		commit = print("%.*s", COMMIT_DIGITS, ck_buffer_text(&ref));
	ck_buffer_free(&ref);
	repo->cache_only = is_commit(commit) && stat(print("%s/snapshots/%s", repo->cache, commit), &status) == 0;
	repo->commit = repo->cache_only ? commit : NULL;
	return repo->cache_only;
}

static int pin(repository *repo, ck_error *err)
{
	if (settings.offline)
		return pin_from_cache(repo)
		               ? 0
		               : ck_fail(err,
		                         "is not in the cache (%s), and HF_HUB_OFFLINE is set; unset that, or run 'hf download %s' first",
		                         settings.cache, repo->id);
	ck_arena arena = { 0 };
	transfer job = { .url = print("%s/api/models/%s/revision/%s", settings.endpoint, repo->id,
		                      escaped(repo->revision, false)) };
	const ck_json *root = get_json(&job, &arena, err);
	const char *commit = ck_json_string(ck_json_get(root, "sha"), NULL);
	if (commit && is_commit(commit))
		repo->commit = print("%s", commit);
	else if (root)
		ck_fail(err, "the hub's answer names no commit (is HF_ENDPOINT right?)");
	else if ((!job.status || job.status >= 500) && pin_from_cache(repo))
		send_note(
			print("hf://%s: the hub does not answer, so the copy in %s is read", repo->id, settings.cache));
	ck_arena_free(&arena);
	return repo->commit ? 0 : -1;
}

static repository *open_repository(const char *id, const char *revision, ck_error *err)
{
	for (repository *repo = repositories; repo; repo = repo->next)
		if (strcmp(repo->id, id) == 0 && strcmp(repo->revision, revision) == 0)
			return repo;
	const char *slash = strchr(id, '/');
	repository *repo = allocate(sizeof *repo);
	*repo = (repository){ .id = print("%s", id),
		              .revision = print("%s", revision),
		              .cache = print("%s/models--%.*s--%s", settings.cache, (int)(slash - id), id, slash + 1),
		              .next = repositories };
	if (pin(repo, err) == 0)
		return repositories = repo;
	free(repo);
	return NULL;
}

/* Here and below, a path is empty for the top folder, and otherwise starts with a slash. */
static node *find(const repository *repo, const char *path, ck_remote_kind add_as)
{
	char *key = print("%s@%s%s", repo->id, repo->commit, path);
	node *found = node_find(key);
	if (!found && add_as != CK_REMOTE_ABSENT) {
		found = node_add(key, add_as);
		snprintf(found->info.name, sizeof found->info.name, "%s", strchr(repo->id, '/') + 1);
		snprintf(found->info.commit, sizeof found->info.commit, "%s", repo->commit);
		const char *commit_and_path = strchr(key, '@');
		ck_digest_add(&found->info.version, commit_and_path, strlen(commit_and_path));
	}
	free(key);
	return found;
}

static void add_entry(const repository *repo, node *folder, const char *folder_path, const char *name,
                      ck_remote_kind kind, uint64_t size)
{
	char *path = print("%s/%s", folder_path, name);
	if (*name && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
	    !find(repo, path, CK_REMOTE_ABSENT)) {
		node *entry = find(repo, path, kind);
		if (name[0] != '.')
			ck_put(&folder->names, name, strlen(name) + 1);
		if (kind == CK_REMOTE_FILE) {
			struct stat status;
			const char *copy = print("%s/snapshots/%s%s", repo->cache, repo->commit, path);
			entry->info.size = size;
			entry->url = print("%s/%s/resolve/%s%s", settings.endpoint, repo->id, repo->commit,
			                   escaped(path, true));
			if (stat(copy, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size == size)
				entry->cached = copy;
		}
	}
	free(path);
}

static int list_cache(const repository *repo, node *folder, const char *path, ck_error *err)
{
	const char *local = print("%s/snapshots/%s%s", repo->cache, repo->commit, path);
	DIR *listing = opendir(local);
	if (!listing)
		return ck_fail_errno(err, "%s", local);
	struct stat status;
	int result = 0;
	for (const struct dirent *found; !result && (found = readdir(listing));) {
		if (fstatat(dirfd(listing), found->d_name, &status, 0) < 0)
			result = ck_fail_errno(err, "%s/%s", local, found->d_name);
		else
			add_entry(repo, folder, path, found->d_name,
			          S_ISDIR(status.st_mode) ? CK_REMOTE_FOLDER : CK_REMOTE_FILE,
			          (uint64_t)status.st_size);
	}
	closedir(listing);
	return result;
}

static int add_page(const repository *repo, node *folder, const char *path, const ck_json *page, ck_error *err)
{
	if (ck_json_type_of(page) != CK_JSON_ARRAY)
		return ck_fail(err, "the hub's listing is not a list (is HF_ENDPOINT right?)");
	const size_t skipped = strlen(path); /* the hub's paths have no slash first, and one after the folder */
	for (const ck_json *item = NULL; (item = ck_json_next(page, item));) {
		const char *name = ck_json_string(ck_json_get(item, "path"), NULL);
		const char *type = ck_json_string(ck_json_get(item, "type"), NULL);
		const bool is_file = type && strcmp(type, "file") == 0;
		uint64_t size = 0;
		if (!name || !type ||
		    (is_file && (!ck_json_uint(ck_json_get(item, "size"), &size) || size > INT64_MAX)))
			return ck_fail(err, "the hub's listing has an entry without a path, a type or a size");
		if (!skipped || (ck_starts_with(name, path + 1) && name[skipped - 1] == '/'))
			add_entry(repo, folder, path, name + skipped, is_file ? CK_REMOTE_FILE : CK_REMOTE_FOLDER,
			          size);
	}
	return 0;
}

static int list_hub(const repository *repo, node *folder, const char *path, ck_error *err)
{
	const char *url = print("%s/api/models/%s/tree/%s%s%s", settings.endpoint, repo->id, repo->commit,
	                        *path ? "/" : "", *path ? escaped(path + 1, false) : "");
	for (int pages = 0; url; pages++) {
		if (pages == MOST_PAGES)
			return ck_fail(err, "the hub's listing has over %d pages", MOST_PAGES);
		ck_arena arena = { 0 };
		transfer job = { .url = url };
		const ck_json *page = get_json(&job, &arena, err);
		int status = page ? add_page(repo, folder, path, page, err) : -1;
		ck_arena_free(&arena);
		if (status < 0)
			return -1;
		url = job.next_page;
	}
	return 0;
}

/* Only a name that the listings hold is ever asked for, so no path can lead out of the repository. */
static node *walk(const repository *repo, const char *rest, ck_error *err)
{
	static node absent;
	ck_buffer path = { 0 };
	node *at = find(repo, "", CK_REMOTE_FOLDER);
	for (size_t size; at; rest += size) {
		if (at->info.kind == CK_REMOTE_FOLDER && !at->listed) {
			if ((repo->cache_only ? list_cache : list_hub)(repo, at, ck_buffer_text(&path), err) < 0 ||
			    ck_buffer_check(&at->names, err) < 0) {
				ck_buffer_free(&path);
				return NULL;
			}
			at->listed = true;
			at->info.size = at->names.size;
		}
		rest += strspn(rest, "/");
		if (!(size = strcspn(rest, "/")))
			break;
		if (size > 1 || *rest != '.')
			ck_put_format(&path, "/%.*s", (int)size, rest);
		at = find(repo, ck_buffer_text(&path), CK_REMOTE_ABSENT);
	}
	ck_buffer_free(&path);
	return at ? at : &absent;
}

static size_t name_size(const char *text)
{
	size_t size = strspn(text, LETTERS DIGITS "-_.");
	return size <= LONGEST_NAME && *text != '.' ? size : 0;
}

/* A slash in a revision is written %2F, but for the hub's own refs/pr/N and refs/convert/NAME. */
static size_t revision_size(const char *text)
{
	size_t size = ck_starts_with(text, "refs/pr/") || ck_starts_with(text, "refs/convert/")
	                      ? (size_t)(strchr(text + strlen("refs/"), '/') + 1 - text)
	                      : 0;
	return size + strcspn(text + size, "/");
}

node *hub_find(const char *name, ck_error *err)
{
	const size_t owner = name_size(name), leaf = owner && name[owner] == '/' ? name_size(name + owner + 1) : 0;
	const char *rest = name + (leaf ? owner + 1 + leaf : 0);
	char id[2 * LONGEST_NAME + 2];
	snprintf(id, sizeof id, "%.*s", (int)(rest - name), name);
	const size_t size = *rest == '@' ? revision_size(rest + 1) : 0;
	char *revision = must_have(size ? curl_easy_unescape(NULL, rest + 1, (int)size, NULL)
	                                : curl_easy_unescape(NULL, "main", 0, NULL));
	rest += size ? size + 1 : 0;
	const repository *repo = NULL;
	if (!leaf || (*rest && *rest != '/') || strstr(revision, ".."))
		ck_fail(err, "is not of the form hf://ORG/NAME[@REVISION][/PATH]");
	else
		repo = open_repository(id, revision, err);
	curl_free(revision);
	return repo ? walk(repo, rest, err) : NULL;
}

const char *hub_name_of_page(const char *url)
{
	if (!ck_starts_with(url, settings.endpoint) || url[strlen(settings.endpoint)] != '/')
		return NULL;
	const char *id = url + strlen(settings.endpoint) + 1;
	const size_t owner = name_size(id), leaf = owner && id[owner] == '/' ? name_size(id + owner + 1) : 0;
	if (!leaf || ck_starts_with(id, "datasets/") || ck_starts_with(id, "spaces/") || ck_starts_with(id, "api/"))
		return NULL;
	const char *rest = id + owner + 1 + leaf;
	if (!ck_starts_with(rest, "/resolve/") && !ck_starts_with(rest, "/blob/") && !ck_starts_with(rest, "/tree/"))
		return settings.default_endpoint ? id : NULL; /* a mirror's host may serve other files too */
	const char *revision = strchr(rest + 1, '/') + 1, *path = revision + revision_size(revision);
	const int size = (int)strcspn(path, "?");
	return print("%.*s@%.*s%s", (int)(rest - id), id, (int)(path - revision), revision,
	             size ? (char *)must_have(curl_easy_unescape(NULL, path, size, NULL)) : "");
}
