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

#endif
