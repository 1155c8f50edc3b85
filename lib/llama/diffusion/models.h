/* The image and video models that ComfyUI-GGUF and stable-diffusion.cpp load, and how they want them quantized. */
#ifndef CK_DIFFUSION_MODELS_H
#define CK_DIFFUSION_MODELS_H

#include "ck/ck.h"

/* ComfyUI-GGUF's limit; stable-diffusion.cpp's is higher. */
enum { DIFFUSION_MAX_NAME_BYTES = 127 };

/* `spared`, `exact` and `needless` are parts of names, as in llama/cast/name_parts.h, or NULL. */
typedef struct diffusion_model {
	const char *architecture;
	const char *marks[4]; /* it has every tensor of one of these lists, whose names each follow a space */
	const char *spared;   /* never quantized */
	const char *exact;    /* nor left in bf16 */
	const char *needless;
	bool folds_rows; /* its weights are stored in rows of 256 */
} diffusion_model;

/* Each in turn, then NULL. The first whose marks a checkpoint has is the one that it is. */
const diffusion_model *diffusion_model_at(size_t index);
/* NULL if `architecture` is none of them, or is NULL. */
const diffusion_model *diffusion_model_find(const char *architecture);
bool diffusion_spares(const diffusion_model *kind, const ck_tensor *tensor);
/* A weight's type in the recipe with this general.file_type. Pass weights in order, counting in `values_met`. */
ck_dtype diffusion_type(uint32_t file_type, ck_dtype base, const char *name, uint64_t *values_met);

#endif
