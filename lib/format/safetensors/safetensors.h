/* safetensors: a u64 length, that much JSON, then the tensors' bytes with no gaps. The JSON is
 *
 *     {"__metadata__": {KEY: TEXT, ...}, NAME: {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, ...} */
#ifndef CK_FORMAT_SAFETENSORS_SAFETENSORS_H
#define CK_FORMAT_SAFETENSORS_SAFETENSORS_H

#include "format/packer.h"

#define CK_SAFETENSORS_METADATA "__metadata__"
enum { CK_SAFETENSORS_MAX_HEADER = 100 * 1000 * 1000 };

/* dtypes.c: NULL, and CK_NO_DTYPE, for what the other side lacks. */
const char *ck_safetensors_dtype_name(ck_dtype dtype);
ck_dtype ck_safetensors_dtype(const char *name, size_t size);

/* shards.c: a folder of shards as Hugging Face names them. Shard i, from 0, ends at tensor ends[i]. */
typedef struct ck_shard_set {
	const size_t *ends;
	size_t count;
	bool unnumbered; /* the one shard is model.safetensors, and there is no index */
	const ck_side_file *side_files;
	struct ck_made_folder *made_folders; /* the latest first */
} ck_shard_set;

/* Makes the shard the packer's output; for the first, makes the folder if need be. */
int ck_shards_open(ck_packer *packer, ck_shard_set *set, size_t index, ck_error *err) CK_MUST_USE;
/* Writes the side files and the index. */
int ck_shards_finish(ck_packer *packer, ck_shard_set *set, ck_error *err) CK_MUST_USE;
/* Removes the model that the folder held before, which loaders could prefer to the new one or mix with it. */
void ck_shards_remove_stale(ck_packer *packer, const ck_shard_set *set);
/* After a failure: removes the folders that were made. */
void ck_shards_abandon(const ck_shard_set *set);

#endif
