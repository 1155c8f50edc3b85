#ifndef CK_TENSOR_TENSOR_H
#define CK_TENSOR_TENSOR_H

#include "base/arena.h"
#include "ck/tensor.h"
#include "tensor/dtype.h"

enum { CK_MAX_NAME_BYTES = 65535 };
/* No tensor, and no sum of tensors, is larger; so offsets never overflow. */
#define CK_MAX_BYTES ((uint64_t)1 << 56)

struct ck_tensor {
	const char *name;
	const char *origin;
	ck_dtype dtype;
	size_t rank;
	const uint64_t *shape;
	uint64_t elements, bytes;
	struct ck_blob *data; /* of `bytes` bytes; NULL if the tensor is not present */
	/* Shared by the copies of one tensor, whatever their names, so a link finds a member after a rename. */
	const ck_tensor *identity;
	struct ck_group *group; /* if these are the codes of a packed weight */
	const ck_tensor *codes; /* if it was unpacked from them */
	const char *why_opaque; /* of a CK_OPAQUE tensor: what ck cannot read */
};

/* A tensor named "" without data. Fails if the dtype is unknown, the rank or size too large, or a row splits a block.
 */
ck_tensor *ck_tensor_new(ck_arena *arena, ck_dtype dtype, size_t rank, const uint64_t *shape, ck_error *err);

/* "[2, 3]", cut short if need be: printf("%s", ck_shape_text(rank, shape).text). */
typedef struct ck_shape_string {
	char text[96];
} ck_shape_string;
ck_shape_string ck_shape_text(size_t rank, const uint64_t *shape);

#endif
