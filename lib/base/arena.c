#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "base/bytes.h"

/* Under AddressSanitizer each allocation is its own block, so that an overrun shows. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SEPARATE_BLOCKS 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(SEPARATE_BLOCKS)
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 64 << 10 };
#endif

enum { HUGE_PAGE_BYTES = 2 << 20 };

struct ck_arena_block {
	struct ck_arena_block *next;
	alignas(max_align_t) char data[];
};

struct ck_arena_cleanup {
	struct ck_arena_cleanup *next;
	void (*run)(void *);
	void *context;
};

void *ck_malloc_large(size_t size)
{
	void *memory;
	if (size < HUGE_PAGE_BYTES)
		return malloc(size);
	if (posix_memalign(&memory, HUGE_PAGE_BYTES, size) != 0)
		return NULL;
#ifdef MADV_HUGEPAGE
	madvise(memory, size, MADV_HUGEPAGE);
#endif
	return memory;
}

/* Takes `block`, which is zeroed or NULL. */
static char *add_block(ck_arena *arena, struct ck_arena_block *block, size_t size, ck_error *err)
{
	if (!block) {
		ck_fail_memory(err);
		return NULL;
	}
	block->next = arena->blocks;
	arena->blocks = block;
	arena->total += size;
	return block->data;
}

/* An arena that has grown large goes on in huge pages. */
static bool refill(ck_arena *arena, ck_error *err)
{
	size_t size = arena->total < 2 * HUGE_PAGE_BYTES ? BLOCK_BYTES : HUGE_PAGE_BYTES;
	struct ck_arena_block *block = ck_malloc_large(size);
	size_t room = size - sizeof *block;
	arena->next = add_block(arena, block ? memset(block, 0, size) : NULL, room, err);
	arena->room = arena->next ? room : 0;
	return arena->next != NULL;
}

void *ck_alloc(ck_arena *arena, size_t count, size_t size, ck_error *err)
{
	uint64_t bytes;
	if (!ck_mul(count, size, &bytes) || bytes > SIZE_MAX / 4) {
		ck_fail_memory(err);
		return NULL;
	}
	if (bytes + 1 > BLOCK_BYTES / 8)
		return add_block(arena, calloc(1, sizeof(struct ck_arena_block) + bytes), bytes, err);
	bytes = bytes ? bytes + ck_padding(bytes, alignof(max_align_t)) : alignof(max_align_t);
	if (bytes > arena->room && !refill(arena, err))
		return NULL;
	arena->next += bytes;
	arena->room -= bytes;
	return arena->next - bytes;
}

char *ck_copy(ck_arena *arena, const void *data, size_t size, ck_error *err)
{
	char *copy = ck_alloc(arena, 1, size + (size < SIZE_MAX), err);
	return copy && size ? memcpy(copy, data, size) : copy;
}

char *ck_vprint(ck_arena *arena, ck_error *err, const char *format, va_list args)
{
	ck_buffer text = { 0 };
	ck_put_vformat(&text, format, args);
	char *copy = ck_buffer_check(&text, err) < 0 ? NULL : ck_copy(arena, text.data, text.size, err);
	ck_buffer_free(&text);
	return copy;
}

char *ck_print(ck_arena *arena, ck_error *err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = ck_vprint(arena, err, format, args);
	va_end(args);
	return text;
}

int ck_arena_defer(ck_arena *arena, void (*cleanup)(void *), void *context, ck_error *err)
{
	struct ck_arena_cleanup *entry = ck_alloc(arena, 1, sizeof *entry, err);
	if (!entry) {
		cleanup(context);
		return -1;
	}
	*entry = (struct ck_arena_cleanup){ arena->cleanups, cleanup, context };
	arena->cleanups = entry;
	return 0;
}

void ck_arena_free(ck_arena *arena)
{
	for (struct ck_arena_cleanup *entry = arena->cleanups; entry; entry = entry->next)
		entry->run(entry->context);
	while (arena->blocks) {
		struct ck_arena_block *block = arena->blocks;
		arena->blocks = block->next;
		free(block);
	}
	*arena = (ck_arena){ 0 };
}
