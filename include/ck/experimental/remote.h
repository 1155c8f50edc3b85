/* Remote files: https://..., http://... and hf://ORG/NAME[@REVISION][/PATH]. ck_model_load takes these as paths; the
 * functions here are for a model's other files. docs/remote.md has the rules.
 *
 * Any thread may call them. The first call starts a helper program, which lasts as long as the process and remembers
 * what it has learnt: so a process sees one commit of each repository, and one version of each file. */
#ifndef CK_EXPERIMENTAL_REMOTE_H
#define CK_EXPERIMENTAL_REMOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ck/error.h"

typedef enum ck_remote_kind { CK_REMOTE_ABSENT, CK_REMOTE_FILE, CK_REMOTE_FOLDER } ck_remote_kind;

typedef struct ck_remote_info {
	uint64_t kind; /* a ck_remote_kind */
	uint64_t handle, size;
	uint64_t version; /* a digest that is the same on any machine until the file changes */
	char name[104];   /* of the repository, without its owner; elsewhere, the last part of the URL's path */
	char commit[48];  /* empty outside a hub */
} ck_remote_info;

CK_API bool ck_is_url(const char *path);
/* A missing file is no failure, but a missing repository is. Messages name the URL. */
CK_API int ck_remote_stat(const char *url, ck_remote_info *info, ck_error *err) CK_MUST_USE;
/* Reads a range within a file. A folder reads as the names in it, each ended by a NUL. */
CK_API int ck_remote_read(uint64_t handle, uint64_t offset, size_t size, void *out, ck_error *err) CK_MUST_USE;
/* Announces a range that will be read after those announced so far, so that it can be fetched ahead. */
CK_API void ck_remote_expect(uint64_t handle, uint64_t offset, uint64_t size);
/* `note` is told of long waits and the like. It must not call the functions above. */
CK_API void ck_remote_set_notes(void (*note)(void *context, const char *note), void *context);

#endif
