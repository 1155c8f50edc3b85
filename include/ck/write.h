/* Writing a model. `format` is "stream", "gguf", "safetensors", "pt", "npz", "fdl", or "raw" for the tensors' bytes
 * alone. A dtype that the format lacks is widened where that is exact, with a note, and is otherwise an error.
 * The last bytes are held back until ck_model_finish has passed, so output cut short never loads.
 * A model that reads a pipe can be written once. */
#ifndef CK_WRITE_H
#define CK_WRITE_H

#include "ck/model.h"

/* A regular file appears whole or not at all, and may be one of the inputs. A device or FIFO is written directly.
 * With CK_SET_SPLIT_BYTES, `path` is the name to number (GGUF) or the folder to fill (safetensors). */
CK_API int ck_model_save(ck_model *model, const char *format, const char *path, ck_error *err) CK_MUST_USE;
/* Writes standard output or any other descriptor, and leaves it open. A stream that fails sends ABORT. */
CK_API int ck_model_write(ck_model *model, const char *format, int fd, ck_error *err) CK_MUST_USE;
/* For a stage that fails before it calls ck_model_write: tells the next that the reason has been given. */
CK_API void ck_stream_abort(int fd);

/* Hands `visit` the bytes of every present tensor in order, in runs of whole blocks, one call at a time; a tensor
 * without elements gets one call of size 0. Then finishes the model. Unlike ck_tensor_read, spools no pipe. */
typedef int ck_visit_fn(void *context, size_t index, uint64_t offset, const void *data, size_t size, ck_error *err);
CK_API int ck_model_visit(ck_model *model, ck_visit_fn *visit, void *context, ck_error *err) CK_MUST_USE;

/* Called as work advances, one call at a time, with tensor bytes. */
typedef void ck_progress_fn(void *context, uint64_t done, uint64_t total);
CK_API void ck_model_on_progress(ck_model *model, ck_progress_fn *callback, void *context);

/* Shares the CPUs with other processes. Each thread at work but the first needs a slot: it goes on when `acquire`,
 * which must not block, returns true, and `release` is called when one waits or ends. One call comes at a time. */
typedef bool ck_acquire_fn(void *context);
typedef void ck_release_fn(void *context);
CK_API void ck_model_share_cpus(ck_model *model, ck_acquire_fn *acquire, ck_release_fn *release, void *context);

/* Removes unfinished output, on systems where that has a name. Safe to call from a signal handler. */
CK_API void ck_remove_temporaries(void);

#endif
