/* What a part (see --part) records of its source files, so that parts cut from different data are not joined. It adds
 * to the fingerprint, which only samples the files. A field of 0 is unknown. */
#ifndef CK_BLOB_PROVENANCE_H
#define CK_BLOB_PROVENANCE_H

#include "blob/scope.h"

typedef struct ck_provenance {
	uint64_t place;   /* a digest of where the files lie; another copy of them has another */
	uint64_t edition; /* a digest of their sizes and times */
	uint64_t piped;   /* a digest of every byte that came down a pipe; known only at the end of the stream */
} ck_provenance;

/* Adds a file to `place` and `edition`. What is not a regular file is passed over. */
void ck_provenance_add_file(ck_provenance *provenance, const char *path);
/* For a part that is cut now: adds the files that the scope has opened. */
int ck_provenance_add_scope(ck_provenance *provenance, ck_scope *scope, ck_error *err) CK_MUST_USE;
/* Why two parts cannot be from the same data, or NULL if nothing shows that. Either may be NULL. */
const char *ck_provenance_conflict(const ck_provenance *a, const ck_provenance *b);

#endif
