/* A *band* is a range of the stored columns of one matrix, and so a run of the result's rows. Two are held, as threads
 * are on both sides of a boundary at once. */
#include <pthread.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "blob/layout.h"
#include "op/packed/layout.h"

/* A narrower band takes more system calls: one for each stored row. */
enum { BAND_BYTES = 8 << 20, BAND_STEP = 16 };

typedef struct band {
	char *bytes;
	uint64_t start; /* in the result, in elements */
	size_t readers;
	bool loaded;
} band;

typedef struct transposed_blob {
	ck_blob blob;
	size_t width;
	uint64_t rows, columns, band_columns;
	pthread_mutex_t lock;
	pthread_cond_t idle;
	band bands[2];
	size_t latest;
	uint64_t served;
	bool reached_end;
} transposed_blob;

static void release_bands(ck_blob *blob)
{
	transposed_blob *self = (transposed_blob *)blob;
	free(self->bands[0].bytes);
	free(self->bands[1].bytes);
	self->bands[0] = self->bands[1] = (band){ 0 };
	self->served = 0;
	self->reached_end = false;
}

static int load(transposed_blob *self, band *into, uint64_t start, uint64_t columns, ck_scratch *scratch, ck_error *err)
{
	const uint64_t matrix = self->rows * self->columns,
		       first = start - start % matrix + start % matrix / self->rows;
	const uint64_t reads = columns == self->columns ? 1 : self->rows,
		       size = self->rows / reads * columns * self->width;
	into->loaded = false;
	if (!into->bytes && !(into->bytes = ck_malloc_large(self->rows * self->band_columns * self->width)))
		return ck_fail_memory(err);
	for (uint64_t row = 0; row < reads; row++)
		if (ck_blob_read(self->blob.inputs[0], (first + row * self->columns) * self->width, size,
		                 into->bytes + row * size, scratch, err) < 0)
			return -1;
	into->start = start;
	into->loaded = true;
	return 0;
}

/* With the lock held. */
static band *find_or_load(transposed_blob *self, uint64_t start, uint64_t columns, ck_scratch *scratch, ck_error *err)
{
	for (;; pthread_cond_wait(&self->idle, &self->lock)) {
		for (band *held = self->bands; held < self->bands + 2; held++)
			if (held->loaded && held->start == start)
				return held;
		band *older = &self->bands[!self->latest];
		if (older->readers)
			continue;
		self->latest = !self->latest;
		return load(self, older, start, columns, scratch, err) < 0 ? NULL : older;
	}
}

/* Frees the bands at the end of a pass, as a stack of many experts would otherwise hold them all. */
static void leave(transposed_blob *self, band *held, uint64_t first, uint64_t count)
{
	pthread_mutex_lock(&self->lock);
	held->readers--;
	self->served += count * self->width;
	self->reached_end |= (first + count) * self->width == self->blob.size;
	if (self->reached_end && self->served >= self->blob.size && !self->bands[0].readers && !self->bands[1].readers)
		release_bands(&self->blob);
	pthread_cond_broadcast(&self->idle);
	pthread_mutex_unlock(&self->lock);
}

static int read_transposed(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	transposed_blob *self = (transposed_blob *)blob;
	for (uint64_t at = offset / self->width, end = at + size / self->width, count; at < end; at += count) {
		const uint64_t column = at / self->rows % self->columns, within = column % self->band_columns;
		const uint64_t columns = ck_min(self->band_columns, self->columns - (column - within));
		const uint64_t start = (at / self->rows - within) * self->rows;
		count = ck_min(end, start + columns * self->rows) - at;
		pthread_mutex_lock(&self->lock);
		band *held = find_or_load(self, start, columns, scratch, err);
		if (held)
			held->readers++;
		pthread_mutex_unlock(&self->lock);
		if (!held)
			return -1;
		ck_axis axes[] = { { columns, 1 }, { self->rows, columns } };
		ck_layout_gather(columns > 1 ? (ck_layout){ axes, 2 } : (ck_layout){ axes + 1, 1 }, self->width,
		                 held->bytes, at - start, count, (char *)out + at * self->width - offset);
		leave(self, held, at, count);
	}
	return 0;
}

ck_blob *ck_blob_transposed(ck_scope *scope, ck_blob *in, size_t width, uint64_t rows, uint64_t columns, ck_error *err)
{
	static const ck_blob_ops ops = { .read = read_transposed, .release = release_bands };
	if (rows == 1 || columns == 1)
		return in;
	transposed_blob *self = ck_blob_new(scope, sizeof *self, &ops, in->size, &in, 1, err);
	if (!self)
		return NULL;
	const uint64_t fitting = BAND_BYTES / width / rows;
	self->blob.grain = self->width = width;
	self->rows = rows;
	self->columns = columns;
	self->band_columns =
		fitting >= columns ? columns : ck_min(columns, ck_max(fitting - fitting % BAND_STEP, BAND_STEP));
	self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	self->idle = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	return ck_blob_release_at_end(scope, &self->blob, err);
}
