#ifndef CK_EXPERIMENTAL_WRITE_H
#define CK_EXPERIMENTAL_WRITE_H

#include "ck/model.h"

/* A GGUF that is saved from now on is `files` numbered parts, as with llama-quantize --keep-split, whatever
 * CK_SET_SPLIT_BYTES says. Part k holds the tensors from ends[k - 1] up to ends[k], and may be empty; the last end is
 * the number of tensors. `ends` is copied. With 0 files, this is undone. */
CK_API int ck_model_split_at(ck_model *model, const size_t *ends, size_t files, ck_error *err) CK_MUST_USE;

/* With CK_SET_SPLIT_BYTES: a GGUF that fits in one file is saved under the path itself, and not numbered. Either way
 * it replaces every earlier file of that name, numbered or not. */
CK_API void ck_model_split_if_needed(ck_model *model);

/* A file for a model's folder, or one level below it. With NULL for `data`, an earlier file of that name is removed. */
typedef struct ck_side_file {
	const char *name;
	const void *data;
	size_t size;
} ck_side_file;
/* Called once the tensors are written. Returns a list that ends with a NULL name, and stays valid until the save ends.
 */
typedef const ck_side_file *ck_side_files_fn(void *context, ck_error *err);

/* Safetensors that are saved from now on fill a folder, together with these files, all or nothing. Unless
 * CK_SET_SPLIT_BYTES is already set, the tensors go in model.safetensors, or in shards if they are over 50 GB. */
CK_API void ck_model_set_side_files(ck_model *model, ck_side_files_fn *list, void *context);

#endif
