/* Atomic replacement of a file. A *draft* is the temporary file that is written and then renamed over its target, or
 * else leaves no trace. With O_TMPFILE it has no name until then, so not even SIGKILL leaves it behind. Messages give
 * the cause alone. */
#ifndef CK_OS_DRAFT_H
#define CK_OS_DRAFT_H

#include <signal.h>
#include <stdbool.h>

#include "ck/error.h"

typedef struct ck_draft ck_draft;

/* Fails at once if `path` could not be replaced in the end, or is write-protected. With `follow`, a symbolic link stays
 * and its target is replaced, as with the shell's >; but never a target in a Hugging Face cache. */
ck_draft *ck_draft_open(const char *path, bool follow, ck_error *err);
int ck_draft_fd(const ck_draft *draft);
/* Whether a file was in its place when it was opened. */
bool ck_draft_replaces(const ck_draft *draft);
int ck_draft_commit(ck_draft *draft, ck_error *err) CK_MUST_USE;
/* For one of a set, before it is committed: moves the old file to a hidden name, which ck_draft_free removes. */
int ck_draft_set_old_aside(ck_draft *draft, ck_error *err) CK_MUST_USE;
/* Takes the draft away if it was committed, and puts back what was set aside. */
void ck_draft_undo(ck_draft *draft);
/* Takes NULL too. */
void ck_draft_free(ck_draft *draft);
/* Unlinks the drafts that have names. Safe in a signal handler. */
void ck_drafts_remove(void);

/* Between these, signals to the calling thread wait. */
sigset_t ck_hold_signals(void);
void ck_resume_signals(const sigset_t *before);

#endif
