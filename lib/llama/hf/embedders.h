/* What the architecture files of embedding models and rerankers ask of a folder. */
#ifndef CK_HF_EMBEDDERS_H
#define CK_HF_EMBEDDERS_H

#include "llama/engine/engine.h"

/* pooling.c: adds the Dense modules' tensors to the checkpoint's, and lists the modules in `dense_modules`. */
hf_step hf_load_dense_modules;

/* rerankers.c: the functions named() and token_id() */
hf_value hf_query_named(hf_job *job, const hf_value *arguments);
hf_value hf_query_token_id(hf_job *job, const hf_value *arguments);

#endif
