/* A model: metadata and an ordered list of named tensors. Load one from files or start empty, edit the list, then
 * read tensors or write the whole. Edits move no data. One thread at a time may load, edit or write a model. */
#ifndef CK_MODEL_H
#define CK_MODEL_H

#include "ck/meta.h"
#include "ck/tensor.h"

typedef struct ck_model ck_model;

/* The version of the library in use, as "major.minor.patch". */
CK_API const char *ck_version(void);

/* ck_model_new, then ck_model_load of one path. */
CK_API ck_model *ck_open(const char *path, ck_error *err);
CK_API ck_model *ck_model_new(ck_error *err);
/* An empty model with the settings of `parent`, for a second input whose tensors feed the first's.
 * It is finished and closed with its parent; closing it by itself does nothing. */
CK_API ck_model *ck_model_new_child(ck_model *parent, ck_error *err);
/* Takes NULL too. */
CK_API void ck_model_close(ck_model *model);

typedef enum ck_setting {
	CK_SET_THREADS = 0,        /* 0, the default: the CPUs allowed to the process */
	CK_SET_VERIFY = 1,         /* 1: also check the checksums that cost an extra pass over the bytes */
	CK_SET_UNTYPED_DTYPE = 2,  /* the ck_dtype of NumPy arrays saved without one */
	CK_SET_ONNX_CONSTANTS = 3, /* 1: also load the tensors in ONNX Constant nodes and subgraphs */
	CK_SET_SPLIT_BYTES = 4,    /* write files of at most this many bytes each; 0, the default: one file */
	CK_SET_CHECKSUM = 5,       /* 1: a written stream carries checksums, as it does if a loaded one did */
} ck_setting;

/* A setting holds for the loads and writes that follow it. */
CK_API int ck_model_set(ck_model *model, ck_setting setting, int64_t value, ck_error *err) CK_MUST_USE;
/* The dotted path of the part of a pickle to load; NULL for the default. The text must outlive the load. */
CK_API void ck_model_set_key(ck_model *model, const char *key);

/* A note tells of something done unasked or left out. Without a callback, notes are dropped. */
typedef void ck_note_fn(void *context, const char *note);
CK_API void ck_model_on_note(ck_model *model, ck_note_fn *callback, void *context);
CK_API void ck_model_note(ck_model *model, const char *format, ...) CK_PRINTF(2, 3);

/* Adds the tensors and metadata at `paths`: files of any format (told by content), folders, shard indexes, or "-"
 * for standard input. A name met twice is an error, unless the files are the parts of one stream. */
CK_API int ck_model_load(ck_model *model, const char *const *paths, size_t count, ck_error *err) CK_MUST_USE;
/* Confirms that what has been read was sound: each pipe ends properly, checksums match, and no file has changed
 * since it was opened. A tensor on a pipe that has not been read by then is gone. Writing does this by itself. */
CK_API int ck_model_finish(ck_model *model, ck_error *err) CK_MUST_USE;
/* Each file that the model or a child has opened in turn, then NULL. */
CK_API const char *ck_model_file(const ck_model *model, size_t index);
/* The format of the first file loaded into this model: "stream", "gguf", "safetensors" and so on. NULL if none was. */
CK_API const char *ck_model_format(const ck_model *model);

CK_API ck_meta *ck_model_meta(ck_model *model);
CK_API size_t ck_model_count(const ck_model *model);
CK_API const ck_tensor *ck_model_tensor(const ck_model *model, size_t index);
/* NULL if there is no such tensor. After an edit the first call rebuilds an index, so it counts as an edit. */
CK_API const ck_tensor *ck_model_find(ck_model *model, const char *name);
/* ck_model_find, for which no such tensor is an error. */
CK_API const ck_tensor *ck_model_get(ck_model *model, const char *name, ck_error *err);

/* Editing the list. A tensor that leaves it stays valid. Names must be distinct by the time of writing.
 * `tensor` may belong to this model or a child. A NULL tensor, from an operation that failed, fails again with the
 * error as it stands, so that calls nest. */
CK_API int ck_model_add(ck_model *model, const char *name, const ck_tensor *tensor, ck_error *err) CK_MUST_USE;
/* Keeps the name and the place. */
CK_API int ck_model_replace(ck_model *model, size_t index, const ck_tensor *tensor, ck_error *err) CK_MUST_USE;
CK_API int ck_model_rename(ck_model *model, size_t index, const char *name, ck_error *err) CK_MUST_USE;
/* Keeps the tensors whose flag is set, one flag each; NULL keeps none. */
CK_API void ck_model_keep(ck_model *model, const bool *keep);
/* Keeps the whole list, but only the bytes of part `part` (from 1) of `parts`, balanced by size. */
CK_API int ck_model_keep_part(ck_model *model, uint32_t part, uint32_t parts, ck_error *err) CK_MUST_USE;
/* For a filter that is given one part: mixes whatever decides its result into the part's fingerprint, so that parts
 * that it treats differently do not join. That is the text of `settings` and a sample of the file at `path`; either
 * may be NULL. Does nothing to a whole model. */
CK_API int ck_model_stamp_part(ck_model *model, const char *settings, const char *path, ck_error *err) CK_MUST_USE;
/* Keeps the whole list, and no bytes. */
CK_API int ck_model_drop_data(ck_model *model, ck_error *err) CK_MUST_USE;

#endif
