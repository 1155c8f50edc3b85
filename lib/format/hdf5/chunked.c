/* A dataset stored as a grid of boxes, read in row-major order.
 *
 * A band is a row of chunks, which together make up one run of the tensor's bytes. A window is what is assembled in
 * memory at once: a band, several small ones, or part of a large one. All threads that want a window share the work
 * on its chunks. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "format/hdf5/hdf5.h"

enum { SMALL_WINDOW = 1 << 20, LARGEST_PIECE = 2 << 20, LARGE_WINDOW = 24 << 20, MAX_WINDOWS = 8, MAX_PASSES = 8 };

/* The last axis counts bytes. */
typedef struct axis {
	uint64_t length, chunk, grid, stride;
} axis;

typedef struct window {
	uint8_t *data;
	uint64_t start, end; /* in the tensor; equal if unused */
	size_t next, last;   /* the chunks that no thread has taken */
	size_t unfinished, users;
	uint64_t served, used_at;
} window;

typedef struct chunked {
	ck_blob blob;
	ck_hdf5_pipeline pipeline;
	const ck_hdf5_chunk *chunks;
	size_t chunk_count, rank, width;
	uint8_t fill[8];
	axis *axes;
	/* A plane is the bytes under one index of the axes before the bands'. Its last band may be short. */
	uint64_t plane_bytes, plane_bands, band_bytes, band_chunks, window_bytes, window_bands;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	window windows[MAX_WINDOWS];
	size_t window_count;
	uint64_t served, clock;
	bool failed;
	char *failure;
} chunked;

/* The part of a chunk that lies within the shape, as rows along the last axis. */
typedef struct box {
	uint64_t origin, rows, row_bytes, extent[CK_MAX_RANK];
} box;

static void find_box(const chunked *c, uint64_t index, box *b)
{
	b->origin = 0;
	b->rows = 1;
	for (size_t i = c->rank; i--; index /= c->axes[i].grid) {
		const axis *a = &c->axes[i];
		uint64_t first = index % a->grid * a->chunk;
		b->origin += first * a->stride;
		b->extent[i] = ck_min(a->chunk, a->length - first);
		b->rows *= i + 1 < c->rank ? b->extent[i] : 1;
	}
	b->row_bytes = b->extent[c->rank - 1]; /* NOLINT(clang-analyzer-core.uninitialized.Assign): rank > 0 */
}

/* Where a row starts in the tensor, and in its chunk. Both grow with `row`. */
static uint64_t find_row(const chunked *c, const box *b, uint64_t row, uint64_t *in_chunk)
{
	uint64_t in_tensor = b->origin, stride = c->axes[c->rank - 1].chunk;
	*in_chunk = 0;
	for (size_t i = c->rank - 1; i--; stride *= c->axes[i].chunk) {
		uint64_t at = i ? row % b->extent[i] : row;
		row = i ? row / b->extent[i] : 0;
		in_tensor += at * c->axes[i].stride;
		*in_chunk += at * stride;
	}
	return in_tensor;
}

/* The first row that ends after `offset` in the tensor, and the place in the chunk of its first byte from there on. */
static uint64_t seek_row(const chunked *c, const box *b, uint64_t offset, uint64_t *in_chunk)
{
	uint64_t low = 0;
	for (uint64_t high = b->rows; low < high;) {
		uint64_t middle = low + (high - low) / 2;
		if (find_row(c, b, middle, in_chunk) + b->row_bytes > offset)
			high = middle;
		else
			low = middle + 1;
	}
	uint64_t start = find_row(c, b, ck_min(low, b->rows - 1), in_chunk);
	*in_chunk += ck_min(ck_max(offset, start) - start, b->row_bytes);
	return low;
}

/* Of a chunk without filters, only the part that the window spans is read. */
static int place_chunk(const chunked *c, const window *w, const ck_hdf5_chunk *chunk, ck_buffer *buffers, ck_error *err)
{
	box b;
	find_box(c, chunk->index, &b);
	uint64_t first, end, row = seek_row(c, &b, w->start, &first);
	seek_row(c, &b, w->end, &end);
	if (first == end)
		return 0;
	bool filtered = c->pipeline.count;
	size_t room = filtered ? ck_max(ck_hdf5_room(&c->pipeline), chunk->size) : end - first;
	first = filtered ? 0 : first;
	if (buffers->size < room << filtered && !ck_put_zeros(buffers, (room << filtered) - buffers->size))
		return ck_fail_memory(err);
	uint8_t *stored = (uint8_t *)buffers->data;
	if (ck_blob_read(c->blob.inputs[0], chunk->offset + first, filtered ? chunk->size : room, stored, NULL, err) <
	    0)
		return -1;
	const uint8_t *values = filtered ? ck_hdf5_unfilter(&c->pipeline, chunk, stored, stored + room, err) : stored;
	if (!values)
		return -1;
	for (uint64_t in_chunk, start; row < b.rows && (start = find_row(c, &b, row, &in_chunk)) < w->end; row++) {
		uint64_t from = ck_max(start, w->start), to = ck_min(start + b.row_bytes, w->end);
		memcpy(w->data + (from - w->start), values + (in_chunk + (from - start) - first), to - from);
	}
	return 0;
}

static uint64_t band_start(const chunked *c, uint64_t band)
{
	return ck_min(band / c->plane_bands * c->plane_bytes + band % c->plane_bands * c->band_bytes, c->blob.size);
}

/* The place in the list of the first chunk in `band` or after it. */
static size_t find_chunks(const chunked *c, uint64_t band)
{
	size_t low = 0;
	for (size_t high = c->chunk_count; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (c->chunks[middle].index / c->band_chunks >= band)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* The first band of the window that `offset` is in. */
static uint64_t first_band(const chunked *c, uint64_t offset)
{
	uint64_t band = offset / c->plane_bytes * c->plane_bands + offset % c->plane_bytes / c->band_bytes;
	return band - band % c->window_bands;
}

static void locate_window(const chunked *c, window *w, uint64_t offset)
{
	uint64_t band = first_band(c, offset);
	w->start = offset - (offset - band_start(c, band)) % c->window_bytes;
	w->end = ck_min(w->start + c->window_bytes, band_start(c, band + c->window_bands));
}

/* Finds the window's chunks, and fills it first if some were never written. */
static void begin_window(const chunked *c, window *w)
{
	uint64_t band = first_band(c, w->start), bands_left = c->blob.size / c->plane_bytes * c->plane_bands - band;
	w->next = find_chunks(c, band);
	w->last = find_chunks(c, band + c->window_bands);
	w->unfinished = w->last - w->next;
	w->served = 0;
	if (w->unfinished < ck_min(c->window_bands, bands_left) * c->band_chunks)
		ck_hdf5_fill(c->fill, c->width, w->start, w->end - w->start, w->data);
}

static int move_window(chunked *c, window *w, uint64_t offset, ck_error *err)
{
	if (!w->data)
		w->data = malloc(c->window_bytes);
	if (!w->data)
		return ck_fail_memory(err);
	locate_window(c, w, offset);
	begin_window(c, w);
	return 0;
}

/* Ranks windows for reuse, lowest first: one that has been read to its end, then an unused one, then the oldest. */
static uint64_t worth(const window *w)
{
	return !w->data ? 1 : w->served >= w->end - w->start ? 0 : 2 + w->used_at;
}

/* This and the next are called with the lock held. */
static window *find_window(chunked *c, uint64_t offset, ck_error *err)
{
	for (;; pthread_cond_wait(&c->changed, &c->lock)) {
		window *spare = NULL;
		for (window *w = c->windows; w < c->windows + c->window_count; w++) {
			if (offset >= w->start && offset < w->end)
				return w;
			if (!w->users && (!spare || worth(w) < worth(spare)))
				spare = w;
		}
		if (spare)
			return move_window(c, spare, offset, err) < 0 ? NULL : spare;
	}
}

static int complete_window(chunked *c, window *w, ck_buffer *buffers, ck_error *err)
{
	while (w->unfinished && !c->failed) {
		if (w->next == w->last) {
			pthread_cond_wait(&c->changed, &c->lock);
			continue;
		}
		const ck_hdf5_chunk *chunk = &c->chunks[w->next++];
		pthread_mutex_unlock(&c->lock);
		int status = place_chunk(c, w, chunk, buffers, err);
		pthread_mutex_lock(&c->lock);
		if (status < 0 && !c->failed) {
			c->failed = true;
			c->failure = strdup(err->message);
		}
		if (!--w->unfinished || c->failed)
			pthread_cond_broadcast(&c->changed);
	}
	return c->failed ? ck_fail(err, "%s", c->failure ? c->failure : "out of memory") : 0;
}

static void chunked_release(ck_blob *blob)
{
	chunked *c = (chunked *)blob;
	for (window *w = c->windows; w < c->windows + c->window_count; w++) {
		if (!w->users) {
			free(w->data);
			*w = (window){ 0 };
		}
	}
	c->served = 0;
}

/* A read of a whole window assembles it in place, and shares nothing. */
static int assemble_alone(const chunked *c, window *w, ck_buffer *buffers, ck_error *err)
{
	for (begin_window(c, w); w->next < w->last; w->next++)
		if (place_chunk(c, w, &c->chunks[w->next], buffers, err) < 0)
			return -1;
	return 0;
}

/* Reads up to the end of a window, and returns the count. */
static int64_t read_some(chunked *c, uint64_t offset, size_t size, uint8_t *out, ck_buffer *buffers, ck_error *err)
{
	window *w = find_window(c, offset, err);
	if (!w)
		return -1;
	w->users++;
	w->used_at = c->clock++;
	int status = complete_window(c, w, buffers, err);
	size = ck_min(size, w->end - offset);
	pthread_mutex_unlock(&c->lock);
	if (!status)
		memcpy(out, w->data + (offset - w->start), size);
	pthread_mutex_lock(&c->lock);
	w->served += size;
	if (!--w->users)
		pthread_cond_broadcast(&c->changed);
	return status < 0 ? -1 : (int64_t)size;
}

static int chunked_read(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	(void)scratch;
	chunked *c = (chunked *)blob;
	ck_buffer buffers = { 0 };
	int64_t step = 0;
	for (size_t done = 0; step >= 0 && done < size; done += (size_t)step) {
		window own = { .data = (uint8_t *)out + done };
		locate_window(c, &own, offset + done);
		bool whole = own.start == offset + done && own.end <= offset + size;
		if (whole)
			step = assemble_alone(c, &own, &buffers, err) < 0 ? -1 : (int64_t)(own.end - own.start);
		pthread_mutex_lock(&c->lock);
		if (!whole)
			step = read_some(c, offset + done, size - done, own.data, &buffers, err);
		if (step > 0 && (c->served += (uint64_t)step) >= c->blob.size)
			chunked_release(&c->blob);
		pthread_mutex_unlock(&c->lock);
	}
	ck_buffer_free(&buffers);
	return step < 0 ? -1 : 0;
}

static void chunked_free(void *context)
{
	chunked *c = context;
	chunked_release(&c->blob);
	free(c->failure);
	pthread_mutex_destroy(&c->lock);
	pthread_cond_destroy(&c->changed);
}

/* Trailing axes that chunks span exactly are merged, which makes rows long. */
static int set_axes(chunked *c, const ck_hdf5_dataset *dataset, ck_error *err)
{
	c->pipeline.chunk_bytes = c->width;
	for (size_t i = 0; i < dataset->rank; i++) {
		c->axes[i] = (axis){ .length = dataset->shape[i], .chunk = dataset->chunk_shape[i] };
		if (!c->axes[i].chunk || !ck_mul(c->pipeline.chunk_bytes, c->axes[i].chunk, &c->pipeline.chunk_bytes) ||
		    c->pipeline.chunk_bytes > UINT32_MAX)
			return ck_fail(err, "its chunks are empty, or over the limit of 4 GiB");
	}
	size_t last = dataset->rank;
	c->axes[last] = (axis){ .length = c->width, .chunk = c->width };
	for (; last && c->axes[last].chunk == c->axes[last].length; last--) {
		c->axes[last - 1].length *= c->axes[last].length;
		c->axes[last - 1].chunk *= c->axes[last].length;
	}
	c->rank = last + 1;
	for (uint64_t i = c->rank, stride = 1; i--; stride *= c->axes[i].length) {
		c->axes[i].stride = stride;
		c->axes[i].grid = (c->axes[i].length - 1) / c->axes[i].chunk + 1;
	}
	return 0;
}

static void set_windows(chunked *c)
{
	const axis *a = c->axes, *last = c->axes + c->rank - 1;
	while (a < last && ck_min(a->chunk, a->length) == 1)
		a++;
	c->plane_bytes = a->stride * a->length;
	c->plane_bands = a->grid;
	c->band_bytes = a->stride * ck_min(a->chunk, a->length);
	for (c->band_chunks = 1; a < last; a++)
		c->band_chunks *= a[1].grid;

	/* A compressed chunk is decoded whole for each window that it touches, so windows grow, at a cost in memory,
	 * rather than decode it many times. */
	uint64_t limit = SMALL_WINDOW * 8;
	if (c->pipeline.count)
		limit = ck_max(ck_max(LARGE_WINDOW, c->pipeline.chunk_bytes),
		               ck_min(c->band_bytes / MAX_PASSES, 1 << 30));
	uint64_t passes = (c->band_bytes - 1) / limit + 1;
	c->window_bytes = (c->band_bytes - 1) / passes + 1;
	if (c->band_bytes < SMALL_WINDOW)
		c->window_bytes =
			ck_min(SMALL_WINDOW / c->band_bytes, (c->blob.size / c->plane_bytes) * c->plane_bands) *
			c->band_bytes;
	c->window_bands = ck_max(c->window_bytes / c->band_bytes, 1);
	if (c->window_bytes <= LARGEST_PIECE)
		c->blob.piece = c->window_bytes;
	c->window_count = ck_min(ck_max(LARGE_WINDOW / c->window_bytes, 2), MAX_WINDOWS);
}

static int check_chunks(const chunked *c, ck_error *err)
{
	enum { MAX_RATIO = 1 << 11 }; /* above deflate's, so that a few bytes cannot ask for gigabytes */
	uint64_t total = c->blob.size / c->plane_bytes * c->plane_bands * c->band_chunks;
	for (const ck_hdf5_chunk *chunk = c->chunks; chunk < c->chunks + c->chunk_count; chunk++) {
		if (ck_blob_check_range(c->blob.inputs[0], chunk->offset, chunk->size, err) < 0)
			return -1;
		if (chunk->index >= total || (chunk > c->chunks && chunk->index <= chunk[-1].index) ||
		    c->pipeline.chunk_bytes > (uint64_t)chunk->size * (c->pipeline.count ? MAX_RATIO : 1))
			return ck_fail(err, "the chunk at offset %" PRIu64 " is damaged: its place or size is wrong",
			               chunk->offset);
	}
	return 0;
}

ck_blob *ck_hdf5_chunked(ck_scope *scope, ck_blob *file, const ck_tensor *tensor, const ck_hdf5_dataset *dataset,
                         const ck_hdf5_chunk *chunks, ck_error *err)
{
	static const ck_blob_ops ops = { .read = chunked_read, .release = chunked_release };
	chunked *c = ck_blob_new(scope, sizeof *c, &ops, tensor->bytes, &file, 1, err);
	axis *axes = ck_alloc(&scope->arena, dataset->rank + 1, sizeof *axes, err);
	ck_hdf5_filter *filters = ck_alloc(&scope->arena, dataset->filter_count + 1, sizeof *filters, err);
	if (!c || !axes || !filters)
		return NULL;
	c->axes = axes;
	c->pipeline.filters = memcpy(filters, dataset->filters, dataset->filter_count * sizeof *filters);
	c->pipeline.count = dataset->filter_count;
	c->chunks = chunks;
	c->chunk_count = dataset->extra / sizeof *chunks;
	c->width = ck_dtype_block_bytes(tensor->dtype);
	memcpy(c->fill, dataset->fill, sizeof c->fill);
	if (set_axes(c, dataset, err) < 0)
		return NULL;
	set_windows(c);
	if (c->chunk_count && check_chunks(c, err) < 0)
		return NULL;
	pthread_mutex_init(&c->lock, NULL);
	pthread_cond_init(&c->changed, NULL);
	return ck_arena_defer(&scope->arena, chunked_free, c, err) < 0 ? NULL : &c->blob;
}
