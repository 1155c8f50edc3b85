/* TorchScript's pickle does not tell parameters and buffers from other attributes; only the source in code/ does. */
#ifndef CK_FORMAT_PYTORCH_SCRIPT_H
#define CK_FORMAT_PYTORCH_SCRIPT_H

#include "codec/zip.h"
#include "format/pytorch/torch.h"

/* Start with `zip` and `folder` set. */
typedef struct torch_script {
	const ck_zip *zip;
	const char *folder; /* of the archive's members: "", or text that ends with a slash */
	ck_arena arena;
	ck_map files;
	ck_map class_index; /* by full name */
	ck_buffer classes;  /* of torch_script_class * */
	uint64_t source_bytes;
} torch_script;

/* A class that has no source, such as one built into PyTorch, is not a module. */
const torch_script_class *torch_script_find(torch_script *script, const char *name, ck_error *err);
void torch_script_free(torch_script *script);

#endif
