/* Blobs that are bytes as they lie: files, memory, and slices. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "blob/blob.h"
#include "os/path.h"
#include "os/system.h"

typedef struct file_blob {
	ck_blob blob;
	int fd;
	struct timespec modified;
	atomic_uint readers;
	pthread_mutex_t lock;
	uint64_t requested_to; /* the end of what was last asked of the disk */
} file_blob;

typedef struct slice_blob {
	ck_blob blob;
	uint64_t start;
} slice_blob;

typedef struct memory_blob {
	ck_blob blob;
	const char *data;
} memory_blob;

/* Many threads outrun the kernel's readahead, and each then sends the disk a small request of its own. So the first to
 * come asks for a long run, and the others wait until it has. */
static void request_ahead(file_blob *file, uint64_t offset, uint64_t end)
{
#ifdef POSIX_FADV_WILLNEED
	enum { REQUEST_BYTES = 2 << 20, NEARBY_BYTES = 32 << 20 };
	pthread_mutex_lock(&file->lock);
	if (offset > file->requested_to || offset + NEARBY_BYTES < file->requested_to)
		file->requested_to = offset - offset % REQUEST_BYTES;
	for (; file->requested_to < end; file->requested_to += REQUEST_BYTES)
		posix_fadvise(file->fd, (off_t)file->requested_to, REQUEST_BYTES, POSIX_FADV_WILLNEED);
	pthread_mutex_unlock(&file->lock);
#else
	(void)file, (void)offset, (void)end;
#endif
}

static int read_file(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	enum { FEW_READERS = 3, LONG_READ_BYTES = 32 << 10 };
	file_blob *file = (file_blob *)blob;
	(void)scratch;
	if (file->readers++ >= FEW_READERS && size >= LONG_READ_BYTES)
		request_ahead(file, offset, offset + size);
	ssize_t got = ck_read_upto(file->fd, offset, out, size, err);
	file->readers--;
	if (got < 0)
		return -1;
	return (size_t)got == size ? 0 : ck_fail(err, "the file was truncated while it was being read");
}

static int send_file(ck_blob *blob, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent, ck_error *err)
{
	(void)err;
	*sent = ck_sink_splice(sink, ((file_blob *)blob)->fd, offset, size);
	return 0;
}

static const ck_blob_ops file_ops = { .read = read_file, .send = send_file };

/* Trainers overwrite checkpoints. One that is replaced by a rename is still whole, so its change time is no guide. */
static int check_unchanged(void *context, ck_error *err)
{
	const file_blob *file = context;
	struct stat now;
	if (fstat(file->fd, &now) < 0)
		return ck_fail_errno(err, "cannot read");
	if ((uint64_t)now.st_size != file->blob.size || ck_modified_time(&now).tv_sec != file->modified.tv_sec ||
	    ck_modified_time(&now).tv_nsec != file->modified.tv_nsec)
		return ck_fail(err, "the file changed while it was being read");
	return 0;
}

static void close_file(void *context)
{
	close(((file_blob *)context)->fd);
}

static int measure_file(ck_scope *scope, file_blob *file, const char *name, ck_error *err)
{
	struct stat status;
	if (fstat(file->fd, &status) < 0)
		return ck_fail_errno(err, "%s", name);
	if (!S_ISREG(status.st_mode))
		return ck_fail(err, "%s: is not a regular file", name);
	file->blob.size = (uint64_t)status.st_size;
	file->modified = ck_modified_time(&status);
	const char *label = ck_copy(&scope->arena, name, strlen(name), err);
	ck_put(&scope->opened, &file, sizeof file);
	if (!label || ck_buffer_check(&scope->opened, err) < 0)
		return -1;
	return ck_scope_watch(scope, (ck_watch){ .finish = check_unchanged, .context = file, .label = label }, err);
}

ck_blob *ck_blob_adopt(ck_scope *scope, int fd, const char *name, ck_error *err)
{
	file_blob *file = ck_blob_new(scope, sizeof *file, &file_ops, 0, NULL, 0, err);
	if (!file) {
		close(fd);
		return NULL;
	}
	file->fd = fd;
	file->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	if (ck_arena_defer(&scope->arena, close_file, file, err) < 0 || measure_file(scope, file, name, err) < 0)
		return NULL;
	return &file->blob;
}

ck_blob *ck_blob_open(ck_scope *scope, const char *path, ck_error *err)
{
	if (ck_is_url(path))
		return ck_blob_remote(scope, path, err);
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY); /* a FIFO is refused, not waited for */
	if (fd < 0) {
		ck_fail_errno(err, "%s", path);
		return NULL;
	}
	ck_blob *file = ck_blob_adopt(scope, fd, path, err);
	return file && ck_scope_list_file(scope, path, err) == 0 ? file : NULL;
}

int ck_scope_fingerprint(ck_scope *scope, uint64_t *fingerprint, ck_error *err)
{
	enum { SAMPLES = 256, SAMPLE_BYTES = 256 };
	*fingerprint = 0;
	for (size_t i = 0; i < scope->opened.size / sizeof(ck_blob *); i++) {
		ck_blob *file = ((ck_blob **)scope->opened.data)[i];
		if (ck_blob_is_remote(file)) { /* each sample would cost a request */
			*fingerprint += ck_blob_remote_version(file);
			continue;
		}
		uint64_t digest = 0;
		for (uint64_t at = 0; at < file->size; at += ck_max(file->size / SAMPLES, SAMPLE_BYTES)) {
			char sample[SAMPLE_BYTES];
			size_t size = ck_min(sizeof sample, file->size - at);
			if (ck_blob_read(file, at, size, sample, NULL, err) < 0)
				return -1;
			ck_digest_add(&digest, sample, size);
		}
		*fingerprint += digest;
	}
	return 0;
}

static int read_slice(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	return ck_blob_read(blob->inputs[0], ((slice_blob *)blob)->start + offset, size, out, scratch, err);
}

static int send_slice(ck_blob *blob, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent, ck_error *err)
{
	return ck_blob_send(blob->inputs[0], ((slice_blob *)blob)->start + offset, size, sink, sent, err);
}

static const ck_blob *under_slices(const ck_blob *blob, uint64_t *offset)
{
	for (*offset = 0; blob->ops->read == read_slice; blob = blob->inputs[0])
		*offset += ((const slice_blob *)blob)->start;
	return blob;
}

void ck_blob_prefetch(const ck_blob *blob, uint64_t offset, uint64_t size)
{
	uint64_t start;
	const ck_blob *file = under_slices(blob, &start);
	if (ck_blob_is_remote(file))
		ck_blob_remote_expect(file, start + offset, size);
}

static void prefetch_slice(ck_blob *blob)
{
	ck_blob_prefetch(blob, 0, blob->size);
}

ck_blob *ck_blob_slice(ck_scope *scope, ck_blob *in, uint64_t offset, uint64_t size, ck_error *err)
{
	static const ck_blob_ops reading = { .read = read_slice }, sending = { .read = read_slice, .send = send_slice };
	static const ck_blob_ops remote = { .read = read_slice, .prefetch = prefetch_slice };
	if (!in || ck_blob_check_range(in, offset, size, err) < 0)
		return NULL;
	const ck_blob_ops *ops = in->ops->prefetch ? &remote : in->ops->send ? &sending : &reading;
	slice_blob *slice = ck_blob_new(scope, sizeof *slice, ops, size, &in, 1, err);
	if (!slice)
		return NULL;
	slice->start = offset;
	slice->blob.grain = offset % in->grain ? 1 : in->grain;
	slice->blob.piece = in->piece;
	slice->blob.ordered_inputs = size == in->size;
	return &slice->blob;
}

int ck_blob_locate(const ck_blob *blob, uint64_t *offset)
{
	blob = under_slices(blob, offset);
	return blob->ops == &file_ops ? ((const file_blob *)blob)->fd : -1;
}

static int read_memory(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)scratch, (void)err;
	memcpy(out, ((memory_blob *)blob)->data + offset, size);
	return 0;
}

ck_blob *ck_blob_memory(ck_scope *scope, const void *data, size_t size, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_memory };
	memory_blob *memory = ck_blob_new(scope, sizeof *memory, &ops, size, NULL, 0, err);
	if (!memory)
		return NULL;
	memory->data = data;
	return &memory->blob;
}
