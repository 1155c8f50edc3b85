/* A blob that is a file on a server. */
#include "blob/blob.h"
#include "os/path.h"

typedef struct remote_blob {
	ck_blob blob;
	uint64_t handle, version;
} remote_blob;

static int read_remote(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)scratch;
	return ck_remote_read(((remote_blob *)blob)->handle, offset, size, out, err);
}

static void prefetch_all(ck_blob *blob)
{
	ck_blob_remote_expect(blob, 0, blob->size);
}

static const ck_blob_ops remote_ops = { .read = read_remote, .prefetch = prefetch_all };

ck_blob *ck_blob_remote(ck_scope *scope, const char *url, ck_error *err)
{
	ck_remote_info info;
	if (ck_url_find(url, CK_REMOTE_FILE, &info, err) < 0)
		return NULL;
	remote_blob *file = ck_blob_new(scope, sizeof *file, &remote_ops, info.size, NULL, 0, err);
	if (!file)
		return NULL;
	file->handle = info.handle;
	file->version = info.version;
	ck_put(&scope->opened, &file, sizeof(ck_blob *));
	return ck_buffer_check(&scope->opened, err) < 0 ? NULL : &file->blob;
}

bool ck_blob_is_remote(const ck_blob *blob)
{
	return blob->ops == &remote_ops;
}

uint64_t ck_blob_remote_version(const ck_blob *file)
{
	return ((const remote_blob *)file)->version;
}

void ck_blob_remote_expect(const ck_blob *file, uint64_t offset, uint64_t size)
{
	ck_remote_expect(((const remote_blob *)file)->handle, offset, size);
}
