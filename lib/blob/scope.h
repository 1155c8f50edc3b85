/* A *scope* owns what a model's inputs share: their memory, their open files, the notes for the user, and the checks
 * that are due once reading is over. */
#ifndef CK_BLOB_SCOPE_H
#define CK_BLOB_SCOPE_H

#include "base/arena.h"
#include "base/buffer.h"

/* A *watch* is one of those checks, such as that a file did not change or that a pipe ended properly. ck_scope_finish
 * runs it. Either function may be NULL. */
typedef struct ck_watch {
	int (*finish)(void *context, ck_error *err);
	void (*cancel)(void *context); /* wakes and fails any thread that waits on the input */
	void *context;
	const char *label; /* goes before the message of a failed finish; may be NULL */
} ck_watch;

/* A zeroed scope is empty. */
typedef struct ck_scope {
	ck_arena arena;
	ck_buffer watches; /* of ck_watch */
	ck_buffer files;   /* of const char *: the paths opened */
	ck_buffer opened;  /* of ck_blob *: the files themselves */
	uint64_t expanded; /* see ck_blob_limit_expansion */
	/* Set when a part is being made. The whole streams that come down pipes then add a digest of their bytes to
	 * `piped_digest` as they end. */
	bool digests_pipes;
	uint64_t piped_digest;
	void (*note)(void *context, const char *note);
	void *note_context;
} ck_scope;

int ck_scope_watch(ck_scope *scope, ck_watch watch, ck_error *err) CK_MUST_USE;
/* As ck_scope_watch, for a check that must run after all the others. */
int ck_scope_watch_last(ck_scope *scope, ck_watch watch, ck_error *err) CK_MUST_USE;
int ck_scope_list_file(ck_scope *scope, const char *path, ck_error *err) CK_MUST_USE;
int ck_scope_finish(ck_scope *scope, ck_error *err) CK_MUST_USE;
void ck_scope_cancel(ck_scope *scope);
void ck_scope_free(ck_scope *scope);

#define ck_note(scope, ...) ck_scope_note(scope, ck_error_set(&(ck_error){ 0 }, CK_ERROR_FAILED, __VA_ARGS__)->message)
void ck_scope_note(ck_scope *scope, const char *note);

#endif
