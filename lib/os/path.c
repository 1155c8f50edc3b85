#include "os/path.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/bytes.h"

static int fail_as(int number, const char *path, ck_error *err)
{
	errno = number;
	return ck_fail_errno(err, "%s", path);
}

int ck_url_find(const char *url, ck_remote_kind kind, ck_remote_info *info, ck_error *err)
{
	if (ck_remote_stat(url, info, err) < 0)
		return -1;
	if (info->kind == kind)
		return 0;
	return fail_as(info->kind == CK_REMOTE_ABSENT ? ENOENT : kind == CK_REMOTE_FILE ? EISDIR : ENOTDIR, url, err);
}

int ck_url_read(const char *url, ck_remote_kind kind, size_t limit, ck_buffer *out, ck_error *err)
{
	ck_remote_info info;
	if (ck_url_find(url, kind, &info, err) < 0)
		return -1;
	if (info.size > limit)
		return ck_fail(err, "%s: is larger than the limit of %zu bytes", url, limit);
	ck_remote_expect(info.handle, 0, info.size);
	void *at = ck_put_zeros(out, info.size);
	if (ck_buffer_check(out, err) < 0 || ck_remote_read(info.handle, 0, info.size, at, err) < 0)
		return ck_context(err, "%s", url);
	return 0;
}

int ck_path_stat(const char *path, struct stat *status, ck_error *err)
{
	ck_remote_info info;
	if (!ck_is_url(path))
		return stat(path, status) < 0 ? ck_fail_errno(err, "%s", path) : 0;
	if (ck_remote_stat(path, &info, err) < 0)
		return -1;
	*status = (struct stat){ .st_mode = info.kind == CK_REMOTE_FILE ? S_IFREG : S_IFDIR,
		                 .st_size = (off_t)info.size };
	return info.kind == CK_REMOTE_ABSENT ? fail_as(ENOENT, path, err) : 0;
}

bool ck_path_exists(const char *path)
{
	ck_remote_info info;
	if (!ck_is_url(path))
		return access(path, F_OK) == 0 || errno == EACCES;
	return ck_remote_stat(path, &info, &(ck_error){ 0 }) < 0 || info.kind != CK_REMOTE_ABSENT;
}

int ck_path_list(const char *path, ck_buffer *names, ck_error *err)
{
	if (ck_is_url(path))
		return ck_url_read(path, CK_REMOTE_FOLDER, SIZE_MAX, names, err);
	DIR *listing = opendir(path);
	if (!listing)
		return ck_fail_errno(err, "%s", path);
	for (const struct dirent *found; errno = 0, (found = readdir(listing));)
		if (found->d_name[0] != '.')
			ck_put(names, found->d_name, strlen(found->d_name) + 1);
	int status = errno ? ck_fail_errno(err, "%s", path) : ck_buffer_check(names, err);
	closedir(listing);
	return status;
}

void ck_path_prefetch(const char *path, uint64_t size)
{
	ck_remote_info info;
	if (ck_is_url(path) && ck_url_find(path, CK_REMOTE_FILE, &info, &(ck_error){ 0 }) == 0)
		ck_remote_expect(info.handle, 0, ck_min(size, info.size));
}

const char *ck_next_name(const ck_buffer *names, const char *previous)
{
	size_t at = previous ? (size_t)(previous - names->data) + strlen(previous) + 1 : 0;
	return at < names->size ? names->data + at : NULL;
}
