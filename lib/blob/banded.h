/* A blob that is computed one *band* at a time. A band is a fixed-size range of its bytes, such as one transposed
 * matrix of a stack. The first thread to want a band loads it into memory, any number of threads then copy from it, and
 * it is freed once all of it has been read. */
#ifndef CK_BLOB_BANDED_H
#define CK_BLOB_BANDED_H

#include <pthread.h>

#include "blob/blob.h"

typedef struct ck_banded ck_banded;

typedef struct ck_band_ops {
	/* Fills `held`, which has room for held_bytes, for the band with this index. */
	int (*load)(ck_banded *banded, uint64_t index, char *held, ck_scratch *scratch, ck_error *err);
	/* Copies `size` bytes of a loaded band to `out`. `offset` is within the band. */
	void (*serve)(const ck_banded *banded, const char *held, uint64_t offset, size_t size, char *out);
} ck_band_ops;

struct ck_banded {
	ck_blob blob;
	const ck_band_ops *ops;
	uint64_t band_bytes; /* of the blob; its last band may be shorter */
	uint64_t held_bytes; /* of memory, for one band */
	/* The rest is banded.c's own. */
	pthread_mutex_t lock;
	pthread_cond_t loaded;
	struct ck_band *bands; /* NULL until the first read */
	struct ck_band *idle[2];
	char *spare;
	uint64_t loads, asked, served;
};

/* As ck_blob_new, for a struct that starts with a ck_banded. The caller sets `ops`, `band_bytes` and `held_bytes`. */
void *ck_banded_new(ck_scope *scope, size_t struct_size, ck_blob *in, uint64_t size, ck_error *err);
/* `in` as it is, but read only in runs of `band_bytes`, however small the requests. */
ck_blob *ck_blob_in_bands(ck_scope *scope, ck_blob *in, uint64_t band_bytes, ck_error *err);

#endif
