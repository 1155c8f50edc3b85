#include "blob/provenance.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sysmacros.h>
#endif

#include "base/bytes.h"
#include "blob/blob.h"
#include "os/system.h"

/* Tells a folder from one with the same inode number on another machine. A network file system has no device of its
 * own, and is the same from every host; a local disk may have been cloned, so there the host's name counts. */
static void describe_folder(const char *path, const struct stat *folder, uint64_t *digest)
{
	char host[256] = "";
	bool local = true;
#if CK_LINUX && defined STATX_BTIME
	struct statx extended;
	if (statx(AT_FDCWD, path, 0, STATX_BTIME, &extended) == 0 && extended.stx_mask & STATX_BTIME)
		ck_digest_add(digest, (int64_t[]){ extended.stx_btime.tv_sec, extended.stx_btime.tv_nsec }, 16);
	local = major(folder->st_dev) != 0;
#else
	(void)path;
#endif
	if (local && gethostname(host, sizeof host - 1) == 0)
		ck_digest_add(digest, host, strlen(host));
	ck_digest_add(digest, &folder->st_ino, sizeof folder->st_ino);
}

/* The place is the folder and the name, since saving a file anew often gives it another inode. */
void ck_provenance_add_file(ck_provenance *provenance, const char *path)
{
	char folder_path[PATH_MAX];
	struct stat file, folder;
	const char *slash = strrchr(path, '/'), *leaf = slash ? slash + 1 : path;
	if (snprintf(folder_path, sizeof folder_path, "%.*s.", (int)(leaf - path), path) >= PATH_MAX ||
	    stat(path, &file) < 0 || !S_ISREG(file.st_mode) || stat(folder_path, &folder) < 0)
		return;
	uint64_t digest = 0;
	describe_folder(folder_path, &folder, &digest);
	ck_digest_add(&digest, leaf, strlen(leaf));
	provenance->place += digest;
	const struct timespec modified = ck_modified_time(&file);
	ck_digest_add(&digest, (int64_t[]){ file.st_size, modified.tv_sec, modified.tv_nsec }, 24);
	provenance->edition += digest;
}

/* A file without a name is the spool of a pipe, and has no time to go by. */
static int add_if_spooled(ck_provenance *provenance, ck_blob *file, ck_error *err)
{
	char bytes[32 << 10];
	struct stat status;
	uint64_t offset, digest = 0;
	if (fstat(ck_blob_locate(file, &offset), &status) < 0 || status.st_nlink)
		return 0;
	for (; offset < file->size; offset += sizeof bytes) {
		const size_t size = ck_min(sizeof bytes, file->size - offset);
		if (ck_blob_read(file, offset, size, bytes, NULL, err) < 0)
			return -1;
		ck_digest_add(&digest, bytes, size);
	}
	provenance->piped += digest;
	return 0;
}

int ck_provenance_add_scope(ck_provenance *provenance, ck_scope *scope, ck_error *err)
{
	for (size_t i = 0; i < scope->files.size / sizeof(char *); i++)
		ck_provenance_add_file(provenance, ((const char **)scope->files.data)[i]);
	for (size_t i = 0; i < scope->opened.size / sizeof(ck_blob *); i++)
		if (add_if_spooled(provenance, ((ck_blob **)scope->opened.data)[i], err) < 0)
			return -1;
	return 0;
}

const char *ck_provenance_conflict(const ck_provenance *a, const ck_provenance *b)
{
	if (a && b && a->place && a->place == b->place && a->edition != b->edition)
		return "a file that they were made from changed in between";
	if (a && b && a->piped && b->piped && a->piped != b->piped)
		return "they were cut from pipes that carried different data";
	return NULL;
}
