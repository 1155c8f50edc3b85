/* The ordered runner: threads compute pieces of blobs, and a consumer takes them in order. */
#ifndef CK_OP_RUNNER_H
#define CK_OP_RUNNER_H

#include "op/model.h"

/* Its functions are called one at a time, from any thread. Only `take` is required. */
typedef struct ck_consumer {
	int (*begin)(void *context, size_t index, ck_error *err);
	/* Whole grains of the blob. `crc` is their CRC-32 if `wants_crc`. */
	int (*take)(void *context, size_t index, uint64_t offset, const void *data, size_t size, uint32_t crc,
	            ck_error *err);
	/* In place of `take`, for a blob that has `send`: the consumer moves the range itself, with ck_blob_send. */
	int (*pass)(void *context, size_t index, uint64_t offset, uint64_t size, ck_error *err);
	int (*end)(void *context, size_t index, ck_error *err);
	bool wants_crc;
	void *context;
	/* In place of `take`, for memory that will never be written again, and so may go to a pipe by vmsplice. */
	int (*keep)(void *context, size_t index, uint64_t offset, const void *data, size_t size, uint32_t crc,
	            ck_error *err);
} ck_consumer;

/* Each tensor's data, to be read in whole blocks. */
ck_blob **ck_blobs_of(const ck_manifest *manifest, ck_error *err);
/* Feeds the consumer each blob in turn, skipping NULLs. Finishes the model's scope before the last bytes are taken. */
int ck_run(ck_model *model, ck_blob *const *blobs, size_t count, const ck_consumer *consumer, ck_error *err)
	CK_MUST_USE;

#endif
