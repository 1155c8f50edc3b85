/* Pieces in flight wait in a ring buffer, in output order. Every thread does the same: deliver the oldest piece to the
 * consumer if it is ready and nobody else is delivering, or else claim and compute the next. So no thread is set aside
 * for input or output, and the others stall behind a slow piece only once the ring is full.
 *
 * A *passed* piece is spliced from its file to the output, and never read. A *slot* is the right to use one CPU, which
 * under make -j is a jobserver token. */
#include "op/runner.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "os/limits.h"
#include "os/pages.h"

enum {
	PIECES_PER_THREAD = 3,
	SMALLEST_PASS = 32 << 10,
	LARGEST_PASS = 8 << 20,
	/* Pages spliced from a file stay live until a later stage consumes them. Copying this much after them pushes
	 * them out of every pipe before the file is checked for changes. */
	COPIED_TAIL = 16 << 20,
	PIECES_BETWEEN_HIRES = 32,
	WORTH_HUGE_PAGES = 16 << 20,
	SMALLEST_KEPT = 32 << 10,
};

typedef struct piece {
	size_t index;
	uint64_t offset, size;
	bool passed, ready, failed;
	uint32_t crc;
	void *data;
	struct memory *memory; /* NULL if it is passed, or `data` is from the runner's pages */
	uint64_t pages_end;
	void *pages_ahead;
	ck_error error;
} piece;

/* Buffers are reused latest first, so that they are still in the cache. */
typedef struct memory {
	struct memory *next;
	ck_scratch scratch;
} memory;

typedef struct runner {
	ck_model *model;
	ck_blob *const *blobs;
	size_t count;
	const ck_consumer *consumer;
	uint64_t total, delivered_bytes;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	size_t next_index;
	uint64_t next_offset, unclaimed_bytes;
	piece *ring;
	size_t ring_size;
	uint64_t claimed, delivered;
	memory *spare;
	ck_pages pages;
	bool delivering, failed;
	ck_error *err;
	pthread_t *helpers;
	size_t helper_count, helper_limit;
	size_t slots; /* of shared CPUs: one for each thread at work but the first */
	uint64_t computed;
} runner;

static void *help(void *context);

static bool take_slot(runner *run)
{
	const ck_settings *settings = &run->model->settings;
	if (settings->acquire && !settings->acquire(settings->cpu_context))
		return false;
	run->slots += settings->acquire != NULL;
	return true;
}

static void give_slot(runner *run)
{
	if (!run->slots)
		return;
	run->slots--;
	run->model->settings.release(run->model->settings.cpu_context);
}

static void hire(runner *run)
{
	while (run->helper_count < run->helper_limit && take_slot(run)) {
		if (ck_start_thread(&run->helpers[run->helper_count], help, run) == 0) {
			run->helper_count++;
			continue;
		}
		run->helper_limit = run->helper_count;
		give_slot(run);
	}
}

/* Waits for room in the ring. The thread gives up its CPU slot meanwhile, since the slowest stage of the pipeline needs
 * it. False if no work is left. */
static bool wait_for_room(runner *run)
{
	give_slot(run);
	do {
		pthread_cond_wait(&run->changed, &run->lock);
		if (run->failed || run->next_index == run->count)
			return false;
	} while (!take_slot(run));
	return true;
}

static void skip_absent(runner *run)
{
	while (run->next_index < run->count && !run->blobs[run->next_index])
		run->next_index++;
}

static piece *claim(runner *run)
{
	piece *next = &run->ring[run->claimed++ % run->ring_size];
	const ck_blob *blob = run->blobs[run->next_index];
	const uint64_t left = blob->size - run->next_offset, step = ck_blob_piece(blob, 1);
	const uint64_t passable = ck_min(left, LARGEST_PASS - LARGEST_PASS % step);
	next->index = run->next_index;
	next->offset = run->next_offset;
	next->passed = run->consumer->pass && blob->ops->send && passable >= SMALLEST_PASS &&
	               run->unclaimed_bytes - passable >= COPIED_TAIL;
	next->size = next->passed ? passable : ck_min(left, step);
	next->ready = next->failed = false;
	run->unclaimed_bytes -= next->size;
	run->next_offset += next->size;
	if (next->size == left) {
		run->next_index++;
		run->next_offset = 0;
		skip_absent(run);
	}
	next->memory = NULL;
	next->pages_ahead = NULL;
	if (next->passed)
		return next;
	const bool computes = !blob->ops->send || !run->consumer->pass;
	next->data = computes && next->size > SMALLEST_KEPT
	                     ? ck_pages_take(&run->pages, next->size, &next->pages_end, &next->pages_ahead)
	                     : NULL;
	if (!next->data) {
		next->memory = run->spare;
		run->spare = run->spare->next;
	}
	if (!run->helper_count)
		next->pages_ahead = NULL;
	if (computes && run->unclaimed_bytes && run->computed++ % PIECES_BETWEEN_HIRES == 0)
		hire(run);
	return next;
}

static void compute(runner *run, piece *work, ck_scratch *scratch)
{
	if (work->memory) {
		work->memory->scratch.depth = 0;
		work->data = ck_scratch_take(&work->memory->scratch, work->size, &work->error);
	}
	work->failed = !work->data || ck_blob_read(run->blobs[work->index], work->offset, work->size, work->data,
	                                           scratch, &work->error) < 0;
	if (!work->failed && run->consumer->wants_crc)
		work->crc = ck_crc(CK_CRC32, 0, work->data, work->size);
	if (work->pages_ahead)
		ck_pages_prepare(work->pages_ahead);
}

static int hand_over(runner *run, const piece *done, ck_error *err)
{
	const ck_consumer *to = run->consumer;
	if (done->offset == 0 && to->begin && to->begin(to->context, done->index, err) < 0)
		return -1;
	if (done->passed)
		return to->pass(to->context, done->index, done->offset, done->size, err);
	if (done->memory)
		return to->take(to->context, done->index, done->offset, done->data, done->size, done->crc, err);
	int status = to->keep(to->context, done->index, done->offset, done->data, done->size, done->crc, err);
	ck_pages_drop(&run->pages, done->pages_end);
	return status;
}

static int deliver(runner *run, const piece *done, ck_error *err)
{
	const ck_settings *settings = &run->model->settings;
	const ck_consumer *to = run->consumer;
	if (done->failed) {
		*err = done->error;
		return -1;
	}
	run->delivered_bytes += done->size;
	bool last = done->size && run->delivered_bytes == run->total;
	if ((last && ck_scope_finish(run->model->scope, err) < 0) || hand_over(run, done, err) < 0)
		return -1;
	if (settings->progress)
		settings->progress(settings->progress_context, run->delivered_bytes, run->total);
	if (done->offset + done->size < run->blobs[done->index]->size)
		return 0;
	ck_blob_release(run->blobs[done->index]);
	return to->end ? to->end(to->context, done->index, err) : 0;
}

static void deliver_oldest(runner *run, piece *oldest)
{
	run->delivering = true;
	pthread_mutex_unlock(&run->lock);
	int status = deliver(run, oldest, run->err);
	if (status < 0)
		ck_scope_cancel(run->model->scope);
	pthread_mutex_lock(&run->lock);
	if (oldest->memory) {
		oldest->memory->next = run->spare;
		run->spare = oldest->memory;
	}
	run->failed = status < 0;
	run->delivering = false;
	run->delivered++;
	pthread_cond_broadcast(&run->changed);
}

static void work(runner *run)
{
	ck_scratch scratch = { 0 };
	bool at_work = true;
	pthread_mutex_lock(&run->lock);
	while (at_work && !run->failed) {
		piece *oldest = &run->ring[run->delivered % run->ring_size];
		if (run->delivered < run->claimed && oldest->ready && !run->delivering) {
			deliver_oldest(run, oldest);
		} else if (run->next_index == run->count) {
			break; /* whoever holds the remaining pieces delivers them */
		} else if (run->claimed - run->delivered == run->ring_size) {
			at_work = wait_for_room(run);
		} else {
			piece *next = claim(run);
			pthread_mutex_unlock(&run->lock);
			if (!next->passed)
				compute(run, next, &scratch);
			pthread_mutex_lock(&run->lock);
			next->ready = true;
		}
	}
	if (at_work)
		give_slot(run);
	pthread_mutex_unlock(&run->lock);
	ck_scratch_free(&scratch);
}

static void *help(void *context)
{
	work(context);
	return NULL;
}

static void work_with_helpers(runner *run, memory *buffers)
{
	for (size_t i = 0; i < run->ring_size; i++) {
		buffers[i].next = run->spare;
		run->spare = &buffers[i];
	}
	skip_absent(run);
	work(run);
	for (size_t i = 0; i < run->helper_count; i++)
		pthread_join(run->helpers[i], NULL);
	for (size_t i = 0; i < run->ring_size; i++)
		ck_scratch_free(&buffers[i].scratch);
}

int ck_run(ck_model *model, ck_blob *const *blobs, size_t count, const ck_consumer *consumer, ck_error *err)
{
	runner run = { .model = model,
		       .blobs = blobs,
		       .count = count,
		       .consumer = consumer,
		       .lock = PTHREAD_MUTEX_INITIALIZER,
		       .changed = PTHREAD_COND_INITIALIZER,
		       .err = err };
	for (size_t i = 0; i < count; i++) {
		if (blobs[i]) {
			ck_blob_expect(blobs[i], true);
			run.total += blobs[i]->size;
		}
	}
	if (!run.total && ck_scope_finish(model->scope, err) < 0)
		return -1;
	size_t threads = ck_min(model->settings.threads ? model->settings.threads : ck_cpu_count(), ck_thread_limit());
	run.unclaimed_bytes = run.total;
	run.helper_limit = threads - 1;
	run.ring_size = threads * PIECES_PER_THREAD;
	if (consumer->keep && run.total >= WORTH_HUGE_PAGES)
		ck_pages_open(&run.pages, run.ring_size * CK_PIECE_BYTES);
	run.ring = calloc(run.ring_size, sizeof *run.ring);
	run.helpers = calloc(threads, sizeof *run.helpers);
	memory *buffers = calloc(run.ring_size, sizeof *buffers);
	if (run.ring && run.helpers && buffers)
		work_with_helpers(&run, buffers);
	else
		run.failed = ck_fail_memory(err) < 0;
	ck_pages_close(&run.pages);
	free(buffers);
	free(run.helpers);
	free(run.ring);
	return run.failed ? -1 : 0;
}

typedef struct visitor {
	ck_visit_fn *visit;
	void *context;
} visitor;

static int visit_piece(void *context, size_t index, uint64_t offset, const void *data, size_t size, uint32_t crc,
                       ck_error *err)
{
	(void)crc;
	const visitor *to = context;
	return to->visit(to->context, index, offset, data, size, err);
}

ck_blob **ck_blobs_of(const ck_manifest *manifest, ck_error *err)
{
	ck_blob **blobs = ck_alloc(manifest->arena, manifest->count, sizeof *blobs, err);
	for (size_t i = 0; blobs && i < manifest->count; i++) {
		blobs[i] = manifest->tensors[i]->data;
		if (blobs[i])
			blobs[i]->piece = ck_blob_piece(blobs[i], ck_dtype_block_bytes(manifest->tensors[i]->dtype));
	}
	return blobs;
}

int ck_model_visit(ck_model *model, ck_visit_fn *visit, void *context, ck_error *err)
{
	ck_blob **blobs = ck_blobs_of(model->manifest, err);
	ck_consumer consumer = { .take = visit_piece, .context = &(visitor){ visit, context } };
	return blobs ? ck_run(model, blobs, model->manifest->count, &consumer, err) : -1;
}
