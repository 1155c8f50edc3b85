/* Files on a server that is not a hub. */
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "base/crc.h"
#include "base/text.h"
#include "http.h"

/* A URL must have a path, or a name that is put after its last slash would be taken for a host. */
static bool has_path(const char *url)
{
	const char *host = strstr(url, "://");
	size_t size = host ? strcspn(host + 3, "/?#") : 0;
	return size && host[3 + size] == '/';
}

static node *add(const char *url, ck_remote_kind kind)
{
	node *added = node_add(url, kind);
	size_t end = strcspn(url, "?#") - (kind == CK_REMOTE_FOLDER && !strpbrk(url, "?#")), start = end;
	while (start && url[start - 1] != '/')
		start--;
	snprintf(added->info.name, sizeof added->info.name, "%.*s", (int)(end - start), url + start);
	return added;
}

/* The answer to a request for the first byte tells the size, and whether the server has ranges. */
static node *find_file(const char *url, ck_error *err)
{
	CURLU *parsed = must_have(curl_url());
	char *encoded = NULL, first;
	CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, CURLU_ALLOW_SPACE | CURLU_URLENCODE);
	if (!code)
		code = curl_url_get(parsed, CURLUPART_URL, &encoded, 0);
	curl_url_cleanup(parsed);
	if (code) {
		ck_fail(err, "is not a valid URL (%s)", curl_url_strerror(code));
		return NULL;
	}
	node seen = { .url = encoded };
	transfer job = { .file = &seen, .size = 1, .data = &first, .measures = true };
	if (http_run(&job, err) < 0)
		return job.absent ? add(url, CK_REMOTE_ABSENT) : NULL;
	node *file = add(url, CK_REMOTE_FILE);
	file->url = seen.url;
	file->redirected = seen.redirected;
	file->validator = seen.validator;
	file->info.size = file->info.version = seen.info.size;
	ck_digest_add(&file->info.version, seen.validator, strlen(seen.validator));
	return file;
}

/* HTTP has no listings, so a folder holds the first of the usual names that it has. */
static node *find_folder(const char *url, ck_error *err)
{
	static const char *const usual[] = { "model.safetensors.index.json", "model.safetensors",
		                             "pytorch_model.bin.index.json", "pytorch_model.bin" };
	ck_buffer names = { 0 };
	for (size_t i = 0; i < CK_COUNT(usual) && !names.size; i++) {
		const node *file = web_find(print("%s%s", url, usual[i]), err);
		if (!file)
			return NULL;
		if (file->info.kind == CK_REMOTE_FILE)
			ck_put(&names, usual[i], strlen(usual[i]) + 1);
	}
	node *folder = add(url, CK_REMOTE_FOLDER);
	folder->names = names;
	folder->info.size = names.size;
	return folder;
}

node *web_find(const char *url, ck_error *err)
{
	node *known = node_find(url);
	if (known)
		return known;
	if (!has_path(url)) {
		ck_fail(err, "names no file; give a file's URL, or a folder's with a / at its end");
		return NULL;
	}
	if (settings.offline && is_on_hub(url)) {
		ck_fail(err, "is on the hub, and HF_HUB_OFFLINE is set");
		return NULL;
	}
	return ck_ends_with(url, "/") && !strpbrk(url, "?#") ? find_folder(url, err) : find_file(url, err);
}
