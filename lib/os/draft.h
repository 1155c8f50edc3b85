/* A draft: a file that takes the place of another, whole, or leaves no trace. Where the system allows, it has no name
 * until then, so that not even SIGKILL leaves it behind. Messages give the cause alone. */
#ifndef CK_OS_DRAFT_H
#define CK_OS_DRAFT_H

#include "ck/error.h"

typedef struct ck_draft ck_draft;

ck_draft *ck_draft_open(const char *path, ck_error *err);
int ck_draft_fd(const ck_draft *draft);
int ck_draft_commit(ck_draft *draft, ck_error *err) CK_MUST_USE;
/* Takes NULL too. */
void ck_draft_free(ck_draft *draft);
/* Unlinks the drafts that have names. Safe in a signal handler. */
void ck_drafts_remove(void);

#endif
