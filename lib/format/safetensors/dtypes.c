#include "base/bytes.h"
#include "format/safetensors/safetensors.h"

static const struct {
	char name[8];
	ck_dtype dtype;
} dtypes[] = {
	{ "BF16", CK_BF16 },       { "F32", CK_F32 },         { "F16", CK_F16 },   { "F64", CK_F64 },
	{ "F8_E4M3", CK_F8_E4M3 }, { "F8_E5M2", CK_F8_E5M2 }, { "I8", CK_I8 },     { "I16", CK_I16 },
	{ "I32", CK_I32 },         { "I64", CK_I64 },         { "U8", CK_U8 },     { "U16", CK_U16 },
	{ "U32", CK_U32 },         { "U64", CK_U64 },         { "BOOL", CK_BOOL }, { "C64", CK_C64 },
	{ "F8_E8M0", CK_E8M0 },
};

const char *ck_safetensors_dtype_name(ck_dtype dtype)
{
	for (size_t i = 0; i < CK_COUNT(dtypes); i++) {
		if (dtypes[i].dtype == dtype)
			return dtypes[i].name;
	}
	return NULL;
}

ck_dtype ck_safetensors_dtype(const char *name, size_t size)
{
	for (size_t i = 0; i < CK_COUNT(dtypes); i++) {
		if (strlen(dtypes[i].name) == size && memcmp(dtypes[i].name, name, size) == 0)
			return dtypes[i].dtype;
	}
	return CK_NO_DTYPE;
}
