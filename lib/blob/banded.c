#include "blob/banded.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "os/limits.h"

enum { WASTE_FACTOR = 8, WORTH_CHECKING_BYTES = 32 << 20 };

typedef struct ck_band {
	char *held;
	uint64_t served;
	size_t readers;
	bool loading;
} band;

static uint64_t band_count(const ck_banded *banded)
{
	return (banded->blob.size - 1) / banded->band_bytes + 1;
}

static uint64_t band_size(const ck_banded *banded, uint64_t index)
{
	return ck_min(banded->band_bytes, banded->blob.size - index * banded->band_bytes);
}

/* One buffer is kept for the next band, since most of the cost of fresh memory is its page faults. */
static void drop(ck_banded *banded, band *unused)
{
	if (banded->spare)
		free(unused->held);
	else
		banded->spare = unused->held;
	*unused = (band){ 0 };
}

static void release_bands(ck_blob *blob)
{
	ck_banded *banded = (ck_banded *)blob;
	for (uint64_t i = 0; banded->bands && i < band_count(banded); i++)
		free(banded->bands[i].held);
	free(banded->bands);
	free(banded->spare);
	banded->bands = banded->idle[0] = banded->idle[1] = NULL;
	banded->spare = NULL;
	banded->loads = banded->asked = banded->served = 0;
}

/* Decides whether a partly read band stays in memory. A slice never reads all of a band, so only the latest two such
 * bands are kept; but all are kept once the same bands are being loaded over and over. */
static void set_aside(ck_banded *banded, band *unfinished)
{
	band *oldest = banded->idle[0];
	bool wasteful = banded->loads > WASTE_FACTOR * (banded->asked / banded->band_bytes + 1);
	if (banded->blob.read_once || wasteful || unfinished == oldest || unfinished == banded->idle[1])
		return;
	if (oldest && !oldest->readers)
		drop(banded, oldest);
	banded->idle[0] = banded->idle[1];
	banded->idle[1] = unfinished;
}

/* Checks the cgroup's memory limit first: past it malloc succeeds, and the kernel later kills the process. */
static char *allocate(uint64_t bytes, ck_error *err)
{
	uint64_t limit = bytes < WORTH_CHECKING_BYTES ? UINT64_MAX : ck_cgroup_memory("");
	char *held = bytes > limit ? NULL : ck_malloc_large(bytes);
	if (bytes > limit)
		ck_fail(err, "needs %" PRIu64 " bytes to reorder, and the cgroup's memory limit is %" PRIu64, bytes,
		        limit);
	else if (!held)
		ck_fail(err, "out of memory for %" PRIu64 " bytes to reorder", bytes);
	return held;
}

/* Called with the lock held; unlocks while it loads the band. */
static int load(ck_banded *banded, uint64_t index, ck_scratch *scratch, ck_error *err)
{
	band *wanted = &banded->bands[index];
	char *held = banded->spare;
	banded->spare = NULL;
	banded->loads++;
	wanted->loading = true;
	pthread_mutex_unlock(&banded->lock);
	held = held ? held : allocate(banded->held_bytes, err);
	int status = held ? banded->ops->load(banded, index, held, scratch, err) : -1;
	if (status < 0)
		free(held);
	pthread_mutex_lock(&banded->lock);
	wanted->held = status < 0 ? NULL : held;
	wanted->loading = false;
	pthread_cond_broadcast(&banded->loaded);
	return status;
}

/* Called with the lock held. */
static int read_band(ck_banded *banded, uint64_t index, uint64_t offset, size_t size, char *out, ck_scratch *scratch,
                     ck_error *err)
{
	band *wanted = &banded->bands[index];
	wanted->readers++;
	while (wanted->loading)
		pthread_cond_wait(&banded->loaded, &banded->lock);
	int status = wanted->held ? 0 : load(banded, index, scratch, err);
	if (status == 0) {
		pthread_mutex_unlock(&banded->lock);
		banded->ops->serve(banded, wanted->held, offset, size, out);
		pthread_mutex_lock(&banded->lock);
		wanted->served += size;
	}
	if (--wanted->readers == 0 && wanted->served >= band_size(banded, index))
		drop(banded, wanted);
	else if (!wanted->readers)
		set_aside(banded, wanted);
	return status;
}

static int read_banded(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	ck_banded *banded = (ck_banded *)blob;
	pthread_mutex_lock(&banded->lock);
	if (!banded->bands)
		banded->bands = calloc(band_count(banded), sizeof(band));
	int status = banded->bands ? 0 : ck_fail_memory(err);
	banded->asked += size;
	for (uint64_t done = 0, step; done < size && status == 0; done += step) {
		const uint64_t index = (offset + done) / banded->band_bytes,
			       start = (offset + done) % banded->band_bytes;
		step = ck_min(size - done, banded->band_bytes - start);
		status = read_band(banded, index, start, step, (char *)out + done, scratch, err);
	}
	banded->served += size;
	if (banded->served >= blob->size && banded->served == banded->asked)
		release_bands(blob);
	pthread_mutex_unlock(&banded->lock);
	return status;
}

void *ck_banded_new(ck_scope *scope, size_t struct_size, ck_blob *in, uint64_t size, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_banded, .release = release_bands };
	ck_banded *banded = ck_blob_new(scope, struct_size, &ops, size, &in, 1, err);
	if (!banded)
		return NULL;
	banded->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	banded->loaded = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	return ck_blob_release_at_end(scope, &banded->blob, err);
}

static int load_plain(ck_banded *banded, uint64_t index, char *held, ck_scratch *scratch, ck_error *err)
{
	return ck_blob_read(banded->blob.inputs[0], index * banded->band_bytes, band_size(banded, index), held, scratch,
	                    err);
}

static void serve_plain(const ck_banded *banded, const char *held, uint64_t offset, size_t size, char *out)
{
	(void)banded;
	memcpy(out, held + offset, size);
}

ck_blob *ck_blob_in_bands(ck_scope *scope, ck_blob *in, uint64_t band_bytes, ck_error *err)
{
	static const ck_band_ops ops = { load_plain, serve_plain };
	ck_banded *banded = in ? ck_banded_new(scope, sizeof *banded, in, in->size, err) : NULL;
	if (!banded)
		return NULL;
	banded->ops = &ops;
	banded->band_bytes = banded->held_bytes = ck_min(band_bytes + ck_padding(band_bytes, in->grain), in->size);
	banded->blob.ordered_inputs = 1;
	return &banded->blob;
}
