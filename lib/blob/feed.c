#include "blob/feed.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"

typedef enum fate { UNANNOUNCED, STREAMED, TO_SPOOL, SPOOLED, GONE } fate;

typedef struct item {
	ck_blob blob;
	ck_feed *feed;
	struct item *next;
	size_t number;
	fate fate;
	uint64_t spool_offset;
	size_t arrival, last_use; /* when it arrives and is last read, counted in calls of expect_item */
} item;

struct ck_feed {
	ck_scope *scope;
	const ck_feed_ops *ops;
	void *context;
	const char *label;
	item *first, **tail;
	item *unreached; /* the first item past all that are announced */
	size_t announcements;
	size_t announced_past; /* one more than the highest number announced; 0 if none is */
	pthread_mutex_t lock;
	pthread_cond_t moved;
	item *current;
	uint64_t offset;
	bool busy; /* a thread is reading, outside the lock */
	bool ended, failed;
	ck_error failure;
	int spool;
	uint64_t spool_size;
};

static void expect_item(ck_blob *blob, bool in_order)
{
	item *wanted = (item *)blob;
	ck_feed *feed = wanted->feed;
	if (wanted->fate == UNANNOUNCED || wanted->fate == STREAMED)
		wanted->fate = in_order && wanted->number >= feed->announced_past ? STREAMED : TO_SPOOL;
	feed->announced_past = ck_max(feed->announced_past, wanted->number + 1);
	for (; feed->unreached && feed->unreached->number < feed->announced_past;
	     feed->unreached = feed->unreached->next)
		feed->unreached->arrival = feed->announcements;
	wanted->last_use = feed->announcements++;
}

bool ck_feed_announced(const ck_feed *feed)
{
	return feed->announcements > 0;
}

/* The most that the spool will hold at once. With nothing announced, that may be everything. */
static uint64_t spool_peak(const ck_feed *feed, uint64_t *total)
{
	uint64_t *changes = calloc(feed->announcements + 2, sizeof *changes), held = 0, peak = 0;
	for (const item *each = feed->first; changes && each; each = each->next) {
		*total += each->blob.size;
		if (each->fate == TO_SPOOL || !feed->announcements) {
			changes[each->arrival] += each->blob.size;
			changes[each->last_use + 1] -= each->blob.size;
		}
	}
	for (size_t i = 0; changes && i <= feed->announcements; i++) {
		held += changes[i];
		peak = ck_max(peak, held);
	}
	free(changes);
	return peak;
}

/* Tells the user if the temporary file will reach 1 GiB, or 64 MiB and a quarter of the model. */
static void note_large_spool(const ck_feed *feed)
{
	enum { NOTABLE = 64 << 20, ALWAYS_NOTABLE = 1 << 30 };
	uint64_t total = 0, peak = spool_peak(feed, &total);
	if (peak >= ALWAYS_NOTABLE || (peak >= NOTABLE && peak > total / 4))
		ck_note(feed->scope,
		        "%s: is not read in order, so up to %" PRIu64 " MB of it will wait in a temporary file "
		        "in %s (TMPDIR); name a file to avoid that",
		        feed->label, peak / 1000000, ck_spool_folder());
}

/* begin_turn and end_turn bracket each read of the pipe. The lock is released in between, and `busy` keeps other
 * threads out. */
static void begin_turn(ck_feed *feed)
{
	feed->busy = true;
	pthread_mutex_unlock(&feed->lock);
}

static int end_turn(ck_feed *feed, int status, uint64_t advance, fate if_complete, const ck_error *err)
{
	pthread_mutex_lock(&feed->lock);
	feed->busy = false;
	feed->offset += advance;
	if (status < 0) {
		feed->failed = true;
		feed->failure = *err;
	} else if (feed->offset == feed->current->blob.size) {
		feed->current->fate = if_complete;
		feed->current = feed->current->next;
		feed->offset = 0;
	}
	pthread_cond_broadcast(&feed->moved);
	return status;
}

static int spool_item(ck_feed *feed, item *early, ck_scratch *scratch, ck_error *err)
{
	if (feed->spool < 0) {
		note_large_spool(feed);
		feed->spool = ck_open_spool(err);
	}
	void *buffer = feed->spool < 0 ? NULL : ck_scratch_take(scratch, CK_PIECE_BYTES, err);
	if (!buffer)
		return -1;
	early->spool_offset = feed->spool_size;
	for (uint64_t at = 0, step; at < early->blob.size; at += step, feed->spool_size += step) {
		step = ck_min(CK_PIECE_BYTES, early->blob.size - at);
		if (feed->ops->read(feed->context, early->number, at, step, buffer, err) < 0 ||
		    ck_write_spool(feed->spool, feed->spool_size, buffer, step, err) < 0)
			return -1;
	}
	scratch->depth--;
	return 0;
}

/* Spools the rest of the current item, or drops it if there is no `scratch`. */
static int pass_over(ck_feed *feed, ck_scratch *scratch, ck_error *err)
{
	item *current = feed->current;
	uint64_t offset = feed->offset, rest = current->blob.size - offset;
	begin_turn(feed);
	int status = scratch ? spool_item(feed, current, scratch, err)
	                     : feed->ops->read(feed->context, current->number, offset, rest, NULL, err);
	return end_turn(feed, status, rest, scratch ? SPOOLED : GONE, err);
}

/* Waits until `wanted` is spooled, or until its byte at `offset` is next on the pipe and no other thread is reading.
 * Items that arrive before it are spooled or dropped on the way. */
static int await(ck_feed *feed, item *wanted, uint64_t offset, ck_scratch *scratch, ck_error *err)
{
	while (wanted->fate != SPOOLED) {
		item *current = feed->current;
		if (feed->failed) {
			*err = feed->failure;
			return -1;
		}
		if (wanted->fate == GONE || (current == wanted && offset < feed->offset))
			return ck_fail(err, "has already gone by, and a pipe cannot be read twice");
		if (!feed->busy && current->fate != STREAMED) {
			bool keep = current == wanted || current->fate == TO_SPOOL || !feed->announced_past;
			if (pass_over(feed, keep ? scratch : NULL, err) < 0)
				return -1;
		} else if (!feed->busy && current == wanted && offset == feed->offset) {
			break;
		} else {
			pthread_cond_wait(&feed->moved, &feed->lock);
		}
	}
	return 0;
}

static int read_item(ck_blob *blob, uint64_t offset, size_t size, void *out, ck_scratch *scratch, ck_error *err)
{
	item *wanted = (item *)blob;
	ck_feed *feed = wanted->feed;
	pthread_mutex_lock(&feed->lock);
	int status = await(feed, wanted, offset, scratch, err);
	bool spooled = wanted->fate == SPOOLED;
	if (status == 0 && !spooled) {
		begin_turn(feed);
		status = end_turn(feed, feed->ops->read(feed->context, wanted->number, offset, size, out, err), size,
		                  GONE, err);
	}
	pthread_mutex_unlock(&feed->lock);
	return spooled ? ck_read_spool(feed->spool, wanted->spool_offset + offset, out, size, err) : status;
}

static int send_item(ck_blob *blob, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent, ck_error *err)
{
	item *wanted = (item *)blob;
	ck_feed *feed = wanted->feed;
	ck_scratch scratch = { 0 };
	pthread_mutex_lock(&feed->lock);
	int status = await(feed, wanted, offset, &scratch, err);
	if (status == 0 && wanted->fate != SPOOLED) {
		begin_turn(feed);
		status = feed->ops->send(feed->context, wanted->number, offset, size, sink, sent, err);
		end_turn(feed, status, *sent, GONE, err);
	}
	pthread_mutex_unlock(&feed->lock);
	ck_scratch_free(&scratch);
	return status;
}

static void release_item(ck_blob *blob)
{
	item *used = (item *)blob;
	ck_feed *feed = used->feed;
	pthread_mutex_lock(&feed->lock);
	bool spooled = used->fate == SPOOLED;
	if (spooled)
		used->fate = GONE;
	pthread_mutex_unlock(&feed->lock);
	if (spooled)
		ck_discard_spool(feed->spool, used->spool_offset, blob->size);
}

static int finish_feed(void *context, ck_error *err)
{
	ck_feed *feed = context;
	pthread_mutex_lock(&feed->lock);
	while (feed->current && !feed->failed)
		pass_over(feed, NULL, err);
	if (!feed->failed && !feed->ended)
		feed->failed = feed->ops->end(feed->context, &feed->failure) < 0;
	feed->ended = true;
	pthread_mutex_unlock(&feed->lock);
	if (feed->failed)
		*err = feed->failure;
	return feed->failed ? -1 : 0;
}

static void cancel_feed(void *context)
{
	ck_feed *feed = context;
	pthread_mutex_lock(&feed->lock);
	if (!feed->failed)
		ck_fail(&feed->failure, "reading was stopped by an earlier failure");
	feed->failed = true;
	pthread_cond_broadcast(&feed->moved);
	pthread_mutex_unlock(&feed->lock);
}

static void close_feed(void *context)
{
	ck_feed *feed = context;
	if (feed->spool >= 0)
		close(feed->spool);
}

ck_feed *ck_feed_new(ck_scope *scope, const ck_feed_ops *ops, void *context, const char *label, ck_error *err)
{
	ck_feed *feed = ck_alloc(&scope->arena, 1, sizeof *feed, err);
	if (!feed)
		return NULL;
	*feed = (ck_feed){ .scope = scope,
		           .ops = ops,
		           .context = context,
		           .label = label,
		           .tail = &feed->first,
		           .lock = PTHREAD_MUTEX_INITIALIZER,
		           .moved = PTHREAD_COND_INITIALIZER,
		           .spool = -1 };
	if (ck_arena_defer(&scope->arena, close_feed, feed, err) < 0 ||
	    ck_scope_watch(scope, (ck_watch){ finish_feed, cancel_feed, feed, label }, err) < 0)
		return NULL;
	return feed;
}

ck_blob *ck_feed_add(ck_feed *feed, size_t number, uint64_t size, ck_error *err)
{
	static const ck_blob_ops reading = { .read = read_item, .expect = expect_item, .release = release_item };
	static const ck_blob_ops sending = {
		.read = read_item, .send = send_item, .expect = expect_item, .release = release_item
	};
	if (!size) /* an empty item is never read, so later ones must not wait for it */
		return ck_blob_memory(feed->scope, "", 0, err);
	item *added =
		ck_blob_new(feed->scope, sizeof *added, feed->ops->send ? &sending : &reading, size, NULL, 0, err);
	if (!added)
		return NULL;
	added->feed = feed;
	added->number = number;
	if (!feed->first)
		feed->current = feed->unreached = added;
	*feed->tail = added;
	feed->tail = &added->next;
	return &added->blob;
}
