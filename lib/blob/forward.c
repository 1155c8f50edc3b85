/* Lets many threads share an input that is cheap to read only forwards, such as a deflate stream. They ask for
 * neighbouring pieces in nearly the right order. One that comes early also reads the bytes before its own, and keeps
 * them for the thread that will ask, so the input never rewinds and no thread waits for its turn. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "blob/blob.h"

enum { MAX_KEPT_BYTES = 16 << 20 };

typedef struct gap {
	struct gap *next;
	uint64_t offset, size, served;
	char data[];
} gap;

typedef struct forward_blob {
	ck_blob blob;
	pthread_mutex_t lock;
	uint64_t position;
	uint64_t repeated; /* bytes that going back has made the input produce again */
	gap *gaps;
	uint64_t kept;
	int spool; /* -1 until it holds everything */
} forward_blob;

static void drop_gap(forward_blob *forward, gap **link)
{
	gap *dropped = *link;
	*link = dropped->next;
	forward->kept -= dropped->size;
	free(dropped);
}

static bool serve_from_gap(forward_blob *forward, uint64_t offset, size_t size, void *out)
{
	for (gap **link = &forward->gaps; *link; link = &(*link)->next) {
		gap *kept = *link;
		if (offset < kept->offset || !ck_fits(offset - kept->offset, size, kept->size))
			continue;
		memcpy(out, kept->data + (offset - kept->offset), size);
		kept->served += size;
		if (kept->served >= kept->size)
			drop_gap(forward, link);
		return true;
	}
	return false;
}

static int keep_gap(forward_blob *forward, uint64_t size, ck_scratch *scratch, ck_error *err)
{
	gap *kept = malloc(sizeof *kept + size);
	if (!kept)
		return ck_fail_memory(err);
	*kept = (gap){ .next = forward->gaps, .offset = forward->position, .size = size };
	if (ck_blob_read(forward->blob.inputs[0], kept->offset, size, kept->data, scratch, err) < 0) {
		free(kept);
		return -1;
	}
	forward->gaps = kept;
	forward->kept += size;
	return 0;
}

static int spool_all(forward_blob *forward, ck_scratch *scratch, ck_error *err)
{
	int fd = ck_open_spool(err);
	if (fd < 0)
		return -1;
	if (ck_blob_spool(forward->blob.inputs[0], fd, scratch, err) < 0) {
		close(fd);
		return -1;
	}
	forward->spool = fd;
	return 0;
}

static int read_locked(forward_blob *forward, uint64_t offset, size_t size, void *out, ck_scratch *scratch,
                       ck_error *err)
{
	if (serve_from_gap(forward, offset, size, out))
		return 0;
	if (forward->spool < 0 && offset < forward->position) {
		forward->repeated += offset + size;
		if (forward->repeated > forward->blob.size + CK_PIECE_BYTES && spool_all(forward, scratch, err) < 0)
			return -1;
	}
	if (forward->spool >= 0)
		return ck_read_spool(forward->spool, offset, out, size, err);
	if (offset > forward->position && offset - forward->position <= MAX_KEPT_BYTES - forward->kept &&
	    keep_gap(forward, offset - forward->position, scratch, err) < 0)
		return -1;
	forward->position = offset + size;
	return ck_blob_read(forward->blob.inputs[0], offset, size, out, scratch, err);
}

static int read_forward(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	forward_blob *forward = (forward_blob *)blob;
	pthread_mutex_lock(&forward->lock);
	int status = read_locked(forward, offset, size, out, scratch, err);
	pthread_mutex_unlock(&forward->lock);
	return status;
}

static void release_forward(ck_blob *blob)
{
	forward_blob *forward = (forward_blob *)blob;
	while (forward->gaps)
		drop_gap(forward, &forward->gaps);
	if (forward->spool >= 0)
		close(forward->spool);
	forward->spool = -1;
	forward->position = forward->repeated = 0;
}

ck_blob *ck_blob_forward(ck_scope *scope, ck_blob *in, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_forward, .release = release_forward };
	forward_blob *forward = in ? ck_blob_new(scope, sizeof *forward, &ops, in->size, &in, 1, err) : NULL;
	if (!forward)
		return NULL;
	forward->blob.grain = in->grain;
	forward->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	forward->spool = -1;
	return ck_blob_release_at_end(scope, &forward->blob, err);
}
