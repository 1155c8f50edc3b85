/* PyTorch's names for element types. */
#ifndef CK_FORMAT_PYTORCH_TYPES_H
#define CK_FORMAT_PYTORCH_TYPES_H

#include <stdint.h>

#include "ck/dtype.h"

typedef struct torch_type {
	char name[16];    /* torch.NAME */
	char storage[14]; /* torch.NAMEStorage; "" for a type that is saved in an untyped storage */
	int16_t dtype;    /* CK_NO_DTYPE if ck lacks it */
	uint8_t width;
} torch_type;

/* Each is NULL if there is none. */
const torch_type *torch_type_of_dtype(ck_dtype dtype);
/* From "torch.float32". */
const torch_type *torch_type_named(const char *name);
/* From "torch.FloatStorage" or "torch.cuda.FloatStorage". An untyped storage is one of bytes. */
const torch_type *torch_type_of_storage(const char *name);

#endif
