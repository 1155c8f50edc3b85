/* What a file in a model's folder is for, going by the names that training libraries give. */
#ifndef CK_SOURCE_ROLES_H
#define CK_SOURCE_ROLES_H

#include <stdbool.h>

/* In order of preference. */
typedef enum ck_file_kind {
	CK_FILE_SAFETENSORS_INDEX,
	CK_FILE_OTHER_INDEX,
	CK_FILE_SAFETENSORS,
	CK_FILE_BIN,     /* pytorch_model.bin and its like */
	CK_FILE_WEIGHTS, /* any other checkpoint */
	CK_FILE_UNKNOWN, /* only its content can tell */
	CK_FILE_NOT_WEIGHTS,
} ck_file_kind;

typedef enum ck_file_role {
	CK_ROLE_MAIN,    /* model.safetensors */
	CK_ROLE_VARIANT, /* the same weights in another form: model.fp16.safetensors */
	CK_ROLE_ADAPTER,
	CK_ROLE_OTHER,
} ck_file_role;

/* `name` has no folder, and no shard number. */
ck_file_kind ck_file_kind_of(const char *name);
ck_file_role ck_file_role_of(const char *name);
bool ck_file_named_as_pytorch(const char *name);

#endif
