/* ggml has four dimensions, and quantizes only rows of whole blocks, which a convolution's kernel lacks. So a tensor
 * may be stored in another shape, and ComfyUI-GGUF then reads the real one from the key comfy.gguf.orig_shape.NAME. */
#ifndef CK_DIFFUSION_SHAPES_H
#define CK_DIFFUSION_SHAPES_H

#include "ck/ck.h"

/* Stores in rows of 256 each float tensor that needs it and allows it. */
int fold_rows(ck_model *model, ck_error *err) CK_MUST_USE;
/* Joins the outer axes of each tensor that has too many, as stable-diffusion.cpp does when it reads one. */
int fold_to_four_axes(ck_model *model, ck_error *err) CK_MUST_USE;
/* Gives tensors their real shapes and removes their keys, for a format whose readers know no such key. A quantized
 * tensor cannot take its shape, and keeps its key. Fits cli_program's `edit`. */
int restore_shapes(ck_model *model, ck_error *err) CK_MUST_USE;

#endif
