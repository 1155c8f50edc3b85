/* Memory that is freed all at once. A zeroed arena is empty. Not thread-safe. */
#ifndef CK_BASE_ARENA_H
#define CK_BASE_ARENA_H

#include <stdarg.h>
#include <stddef.h>

#include "ck/error.h"

typedef struct ck_arena {
	struct ck_arena_block *blocks;
	struct ck_arena_cleanup *cleanups;
	char *next;
	size_t room;
	size_t total; /* bytes taken from the system, for limits */
} ck_arena;

/* Zeroed, and aligned for any type. Fails if count * size overflows. */
void *ck_alloc(ck_arena *arena, size_t count, size_t size, ck_error *err);
/* A copy of `size` bytes, followed by a NUL. */
char *ck_copy(ck_arena *arena, const void *data, size_t size, ck_error *err);
char *ck_print(ck_arena *arena, ck_error *err, const char *format, ...) CK_PRINTF(3, 4);
char *ck_vprint(ck_arena *arena, ck_error *err, const char *format, va_list args) CK_PRINTF(3, 0);
/* Calls `cleanup` when the arena is freed, latest first; or at once, if this fails. */
int ck_arena_defer(ck_arena *arena, void (*cleanup)(void *), void *context, ck_error *err) CK_MUST_USE;
void ck_arena_free(ck_arena *arena);

#define ck_fail_memory(err) ck_fail(err, "out of memory")

/* As malloc, but from huge pages if the size is worth it: most of the cost of fresh memory is its page faults. */
void *ck_malloc_large(size_t size);

#endif
