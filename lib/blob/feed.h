/* A *feed* offers the items that arrive one after another on a pipe, in practice tensors, as blobs.
 *
 * Before reading starts, ck_blob_expect *announces* which items will be read, and how. An item that will be read once,
 * front to back, in the order of arrival comes straight off the pipe, and each thread waits until its bytes are next.
 * An item that is wanted in any other way is spooled to a temporary file, and one that is not announced is dropped. If
 * nothing is announced, all are spooled. */
#ifndef CK_BLOB_FEED_H
#define CK_BLOB_FEED_H

#include "blob/blob.h"

/* How to read the pipe. These are called by one thread at a time, and always for the next bytes. */
typedef struct ck_feed_ops {
	/* Skips the bytes if `out` is NULL. */
	int (*read)(void *context, size_t item, uint64_t offset, uint64_t size, void *out, ck_error *err);
	/* Optional; like `send` in ck_blob_ops. */
	int (*send)(void *context, size_t item, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent,
	            ck_error *err);
	/* After the last item. */
	int (*end)(void *context, ck_error *err);
} ck_feed_ops;

typedef struct ck_feed ck_feed;

/* `label` starts the message if ck_scope_finish finds a fault. */
ck_feed *ck_feed_new(ck_scope *scope, const ck_feed_ops *ops, void *context, const char *label, ck_error *err);
/* Appends the next item to arrive. `number` is passed to ck_feed_ops as `item`. */
ck_blob *ck_feed_add(ck_feed *feed, size_t number, uint64_t size, ck_error *err);
/* Whether ck_blob_expect has been called for any item. */
bool ck_feed_announced(const ck_feed *feed);

#endif
