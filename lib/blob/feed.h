/* A feed: items that arrive one after another, as on a pipe, each offered as a blob. An item that is announced for one
 * ordered pass, in its turn, goes straight through, with readers waiting for their place. One that is wanted in any
 * other way is spooled, and one that is not announced is dropped. If nothing is announced, all are spooled. */
#ifndef CK_BLOB_FEED_H
#define CK_BLOB_FEED_H

#include "blob/blob.h"

/* Called one at a time, always for the next bytes. */
typedef struct ck_feed_ops {
	/* Skips them if `out` is NULL. */
	int (*read)(void *context, size_t item, uint64_t offset, uint64_t size, void *out, ck_error *err);
	/* Optional; as a blob's. */
	int (*send)(void *context, size_t item, uint64_t offset, uint64_t size, ck_sink *sink, uint64_t *sent,
	            ck_error *err);
	/* After the last item. */
	int (*end)(void *context, ck_error *err);
} ck_feed_ops;

typedef struct ck_feed ck_feed;

/* `label` starts the message if ck_scope_finish finds a fault. */
ck_feed *ck_feed_new(ck_scope *scope, const ck_feed_ops *ops, void *context, const char *label, ck_error *err);
/* The next item. `number` is what the functions above get for it. */
ck_blob *ck_feed_add(ck_feed *feed, size_t number, uint64_t size, ck_error *err);
/* Whether a run has said which items it wants. */
bool ck_feed_announced(const ck_feed *feed);

#endif
