#ifndef CK_OP_MODEL_H
#define CK_OP_MODEL_H

#include "ck/experimental/write.h"
#include "ck/ops.h"
#include "ck/write.h"
#include "format/reader.h"

typedef struct ck_settings {
	ck_read_options read;
	size_t threads;
	uint64_t split_bytes;
	const size_t *split_ends;
	size_t split_files;
	bool split_if_needed;
	ck_side_files_fn *side_files;
	void *side_files_context;
	bool checksum;
	ck_progress_fn *progress;
	void *progress_context;
	ck_acquire_fn *acquire;
	ck_release_fn *release;
	void *cpu_context;
} ck_settings;

struct ck_model {
	ck_scope *scope; /* a child shares its parent's */
	ck_manifest *manifest;
	ck_settings settings;
	bool is_child;
};

/* For an operation: a tensor with the name and origin of `like`, for ck_op_attach to give its data. */
ck_tensor *ck_op_result(ck_model *model, const ck_tensor *like, ck_dtype dtype, size_t rank, const uint64_t *shape,
                        ck_error *err);
/* Sets the data, and returns the tensor; or NULL, if `data` is. */
const ck_tensor *ck_op_attach(ck_tensor *result, ck_blob *data);
/* Prepends the tensor's file and name to the error, and returns NULL. */
const ck_tensor *ck_op_blame(const ck_tensor *tensor, ck_error *err);
#define ck_op_refuse(tensor, err, ...) ck_op_blame(tensor, ck_error_set(err, CK_ERROR_FAILED, __VA_ARGS__))

/* Fails, naming the tensor, if it is not present. */
int ck_op_require_data(const ck_tensor *tensor, ck_error *err) CK_MUST_USE;
/* For an operation over several tensors: whether all have their data. Fails if they are in different parts of one
 * stream, since no part could then make the result. */
int ck_op_all_present(const ck_tensor *const *in, size_t count, bool *present, ck_error *err) CK_MUST_USE;
/* ck_op_cast, allocating from `scope` alone. */
const ck_tensor *ck_cast_within(ck_scope *scope, const ck_tensor *in, ck_dtype dtype, ck_error *err);

#endif
