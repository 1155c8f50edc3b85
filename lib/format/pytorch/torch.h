/* What the PyTorch layouts share. A layout (archive.c, legacy.c, tar.c, plain.c) reads the pickle and knows where the
 * storages are; flatten.c finds and names the tensors, by way of children.c; tensor.c turns each into a view of its
 * storage. */
#ifndef CK_FORMAT_PYTORCH_TORCH_H
#define CK_FORMAT_PYTORCH_TORCH_H

#include "codec/pickle.h"
#include "format/pytorch/types.h"
#include "format/reader.h"

/* A persistent id that stands for a storage. */
typedef struct torch_storage {
	const char *key;
	const torch_type *type;
	uint64_t bytes;
	uint64_t first, view_bytes; /* the part that is meant: all of it, except in early legacy files */
} torch_storage;

/* `first` and `strides` count elements. */
typedef struct torch_view {
	ck_blob *storage;
	const torch_type *type;
	uint64_t first;
	size_t rank;
	uint64_t shape[CK_MAX_RANK], strides[CK_MAX_RANK];
	const ck_py *quantizer; /* (scheme, scale, zero point[, axis]) of a quantized tensor; else NULL */
} torch_view;

/* What a TorchScript class declares. */
typedef struct torch_script_class {
	bool is_module;
	bool declares_buffers; /* in early files, a buffer looks like any other attribute */
	ck_map saved;          /* the names of its parameters and buffers */
} torch_script_class;

/* A layout's own struct starts with one. */
typedef struct torch_file torch_file;
struct torch_file {
	ck_reader *reader;
	ck_pickles pickles;
	bool big_endian;
	bool reads_arrays;  /* NumPy arrays count as tensors */
	const char *prefix; /* set if this is one entry of a larger file: it starts each name, and there may be no
	                       tensors */
	/* At most one of these two is set; the second where a persistent id stands for a whole tensor. */
	ck_blob *(*find_storage)(torch_file *file, const torch_storage *storage, ck_error *err);
	int (*find_view)(torch_file *file, const ck_py *id, torch_view *view, ck_error *err);
	/* Set for TorchScript. */
	const torch_script_class *(*find_class)(torch_file *file, const char *name, ck_error *err);
};

/* Adds the tensors in `root`, or in the part of it that `key` picks: "." for all, and NULL for the default. */
int torch_flatten(torch_file *file, ck_py *root, const char *key, ck_error *err) CK_MUST_USE;

/* The "module.name" of a class or function; "" for NULL or any other value. */
const char *torch_global_name(const ck_py *value);
/* The "module.name" of what made an object; "" if that is unknown, or the value is no object. */
const char *torch_class_name(const ck_py *value);
/* A tuple, list or torch.Size of at most CK_MAX_RANK sizes. Sets `rank` only on success. */
bool torch_read_sizes(const ck_py *sizes, size_t *rank, uint64_t *out);
int torch_set_byte_order(torch_file *file, const char *order, ck_error *err) CK_MUST_USE;

/* True also of the kinds that torch_add_tensor lists as opaque. */
bool torch_is_tensor(const torch_file *file, const ck_py *value);
int torch_add_tensor(torch_file *file, const ck_py *value, const char *name, size_t name_size, ck_error *err)
	CK_MUST_USE;
/* The data of a tensor that is neither quantized nor unreadable. Sets `view`. */
ck_blob *torch_plain_tensor(torch_file *file, const ck_py *value, torch_view *view, ck_error *err);
/* The dict of attributes that was set on a tensor, or NULL. */
ck_py *torch_tensor_attributes(const ck_py *value);

/* 1 if the value is the persistent id of a storage, 0 if it is something else, and -1 if it is a bad one. */
int torch_parse_storage(torch_file *file, const ck_py *value, torch_storage *storage, ck_error *err) CK_MUST_USE;
/* Appends a torch_storage for each distinct storage that the pickles read so far refer to. */
int torch_list_storages(torch_file *file, ck_buffer *storages, ck_error *err) CK_MUST_USE;

/* array.c: NumPy arrays. */
bool torch_is_array(const ck_py *value);
bool torch_is_numeric_array(const ck_py *value);
/* The list of elements, if the value is an array of objects; else NULL. */
ck_py *torch_array_objects(const ck_py *value, bool *is_scalar);
int torch_add_array(ck_reader *reader, const ck_py *value, const char *name, size_t name_size, ck_error *err)
	CK_MUST_USE;

/* quantized.c */
int torch_check_quantizer(const torch_file *file, const ck_py *quantizer, ck_error *err) CK_MUST_USE;
int torch_add_quantizer(torch_file *file, ck_tensor *codes, const ck_py *quantizer, ck_error *err) CK_MUST_USE;

/* archive.c, for distributed.c: a torch.save within another file. The first adds whatever tensors it has; the second
 * gives the data of the one tensor that it is. */
int torch_read_saved(ck_reader *reader, ck_blob *saved, const char *prefix, ck_error *err) CK_MUST_USE;
ck_blob *torch_read_saved_tensor(ck_reader *reader, ck_blob *saved, torch_view *view, ck_error *err);
/* distributed.c, for plain.c. */
int torch_read_distributed(ck_reader *reader, const ck_py *metadata, ck_error *err) CK_MUST_USE;

/* legacy.c: pickle.dump writes a storage as the bytes of a legacy torch.save of it. Gives its data, and sets `storage`.
 */
ck_blob *torch_embedded_storage(torch_file *file, ck_py *bytes, torch_storage *storage, ck_error *err);

/* tar.c, for legacy.c. */
bool torch_tar_recognises(const uint8_t *head, size_t size);
int torch_tar_read(ck_reader *reader, ck_error *err) CK_MUST_USE;

#endif
