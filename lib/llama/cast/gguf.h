/* The little that ck-cast knows of GGUF files. */
#ifndef CK_CAST_GGUF_H
#define CK_CAST_GGUF_H

#include "ck/ck.h"

typedef enum file_kind { NOT_A_FILE, GGUF_FILE, OTHER_FILE } file_kind;

/* Leaves a pipe unopened. */
file_kind sniff_file(const char *path);
/* Sets a u32, and puts it last, where llama-quantize does. */
int append_number(ck_meta *meta, const char *key, uint64_t number, ck_error *err) CK_MUST_USE;

#endif
