/* A tensor that is stored as several boxes, as by TensorFlow's partitioned variables or by the ranks of a training run.
 */
#ifndef CK_FORMAT_BOXES_H
#define CK_FORMAT_BOXES_H

#include "blob/blob.h"
#include "tensor/tensor.h"

enum { CK_MAX_BOXES = 16384 };

/* Where it starts and its length along each axis of the tensor, and its elements. */
typedef struct ck_box {
	uint64_t *start, *length;
	ck_blob *data;
} ck_box;

/* The data of the tensor that they make up. Borrows `boxes`, which lie within it. */
ck_blob *ck_boxes_assemble(ck_scope *scope, const ck_tensor *tensor, const ck_box *boxes, size_t count, ck_error *err);

#endif
