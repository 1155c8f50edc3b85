/* Memory that is written once and then given to a pipe by vmsplice. An ordinary write has the kernel allocate, clear
 * and fill a page for every 4 KiB, in the one thread that may write. Here the threads that compute fill huge pages, and
 * the pipe takes references to them. A later stage may hold those for any time, so no page is written twice: the
 * addresses form a ring, but the pages behind them are dropped after use, and the next lap gets new ones. */
#ifndef CK_OS_PAGES_H
#define CK_OS_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one hands out nothing. Positions count bytes from the start, over all laps. */
typedef struct ck_pages {
	char *mapping, *ring;
	uint64_t size;
	uint64_t taken;
	_Atomic uint64_t dropped;
} ck_pages;

/* For up to `in_use` bytes at once. Does nothing where the system has no huge pages, as small ones gain nothing. */
void ck_pages_open(ck_pages *pages, uint64_t in_use);
/* One thread at a time. NULL if there is no room. `end` is for ck_pages_drop. Sets `ahead` to memory that will be
 * taken soon, for ck_pages_prepare; or to NULL. */
void *ck_pages_take(ck_pages *pages, size_t size, uint64_t *end, void **ahead);
/* From any thread: has the page cleared now, and not by each of the threads that first meet it. */
void ck_pages_prepare(void *ahead);
/* All that was taken up to `end` is done with. One thread at a time, which may be another than the one that takes. */
void ck_pages_drop(ck_pages *pages, uint64_t end);
void ck_pages_close(ck_pages *pages);

#endif
