#include "blob/scope.h"

#include <string.h>

static size_t watch_count(const ck_scope *scope)
{
	return scope->watches.size / sizeof(ck_watch);
}

int ck_scope_watch(ck_scope *scope, ck_watch watch, ck_error *err)
{
	ck_put(&scope->watches, &watch, sizeof watch);
	return ck_buffer_check(&scope->watches, err);
}

int ck_scope_watch_last(ck_scope *scope, ck_watch watch, ck_error *err)
{
	if (ck_scope_watch(scope, watch, err) < 0)
		return -1;
	ck_watch *watches = (ck_watch *)scope->watches.data;
	memmove(watches + 1, watches, scope->watches.size - sizeof watch);
	watches[0] = watch;
	return 0;
}

int ck_scope_list_file(ck_scope *scope, const char *path, ck_error *err)
{
	const char *copy = ck_copy(&scope->arena, path, strlen(path), err);
	if (!copy)
		return -1;
	ck_put(&scope->files, &copy, sizeof copy);
	return ck_buffer_check(&scope->files, err);
}

/* Finishes the watches latest first: a checksum may have more of its file to read before the file is checked for
 * changes. */
int ck_scope_finish(ck_scope *scope, ck_error *err)
{
	for (size_t i = watch_count(scope); i--;) {
		const ck_watch *watch = (const ck_watch *)scope->watches.data + i;
		if (watch->finish && watch->finish(watch->context, err) < 0)
			return watch->label ? ck_context(err, "%s", watch->label) : -1;
	}
	return 0;
}

void ck_scope_cancel(ck_scope *scope)
{
	for (size_t i = 0; i < watch_count(scope); i++) {
		const ck_watch *watch = (const ck_watch *)scope->watches.data + i;
		if (watch->cancel)
			watch->cancel(watch->context);
	}
}

void ck_scope_note(ck_scope *scope, const char *note)
{
	if (scope->note)
		scope->note(scope->note_context, note);
}

void ck_scope_free(ck_scope *scope)
{
	ck_arena_free(&scope->arena);
	ck_buffer_free(&scope->watches);
	ck_buffer_free(&scope->files);
	ck_buffer_free(&scope->opened);
}
