/* All that is known of a model before its data: metadata, and the tensors in order. */
#ifndef CK_TENSOR_MANIFEST_H
#define CK_TENSOR_MANIFEST_H

#include "tensor/meta.h"
#include "tensor/tensor.h"

enum {
	CK_MAX_TENSORS = 1 << 22,
	CK_MAX_MANIFEST_BYTES = 1 << 29, /* also the most that a reader holds of any header */
};

typedef struct ck_manifest {
	ck_arena *arena;
	ck_meta meta;
	ck_tensor **tensors;
	size_t count, capacity;
	ck_map names; /* valid if `indexed` */
	bool indexed;
	/* Part `part` (from 1) of `parts`, or both 0. `fingerprint` is the same in all parts of one model. */
	uint32_t part, parts;
	uint64_t fingerprint;
	struct ck_provenance *provenance; /* of a part; see blob/provenance.h. May be NULL */
	bool checksummed;                 /* came from a stream with checksums */
	const char *format;               /* of the first file merged into it */
} ck_manifest;

/* Lives until `arena` is freed. */
ck_manifest *ck_manifest_new(ck_arena *arena, ck_error *err);
int ck_manifest_append(ck_manifest *manifest, ck_tensor *tensor, ck_error *err) CK_MUST_USE;
/* Builds `names`. Fails if a name occurs twice, or the tensors together pass CK_MAX_BYTES. */
int ck_manifest_index(ck_manifest *manifest, ck_error *err) CK_MUST_USE;
/* In an indexed manifest; NULL if there is no such name. */
ck_tensor *ck_manifest_find(const ck_manifest *manifest, const char *name);
/* Fills `places`, for ck_place_of: where a tensor, or a renamed copy of it, is in the list. The caller frees it. */
int ck_manifest_places(const ck_manifest *manifest, ck_map *places, ck_error *err) CK_MUST_USE;
#define CK_NO_PLACE SIZE_MAX
size_t ck_place_of(const ck_map *places, const ck_tensor *tensor);
/* For each tensor of a packed weight, where that weight's scale is in the list; CK_NO_PLACE for the scale itself, and
 * for all others. Weights that share any member get one scale's place. */
size_t *ck_manifest_scale_places(const ck_manifest *manifest, ck_error *err);

#endif
