#include "format/pytorch/types.h"

#include <strings.h>

#include "base/bytes.h"
#include "base/text.h"

static const torch_type types[] = {
	{ "float32", "Float", CK_F32, 4 },
	{ "bfloat16", "BFloat16", CK_BF16, 2 },
	{ "float16", "Half", CK_F16, 2 },
	{ "float64", "Double", CK_F64, 8 },
	{ "int8", "Char", CK_I8, 1 },
	{ "int16", "Short", CK_I16, 2 },
	{ "int32", "Int", CK_I32, 4 },
	{ "int64", "Long", CK_I64, 8 },
	{ "uint8", "Byte", CK_U8, 1 },
	{ "bool", "Bool", CK_BOOL, 1 },
	{ "complex64", "ComplexFloat", CK_C64, 8 },
	{ "uint16", "", CK_U16, 2 },
	{ "uint32", "", CK_U32, 4 },
	{ "uint64", "", CK_U64, 8 },
	{ "float8_e4m3fn", "", CK_F8_E4M3, 1 },
	{ "float8_e5m2", "", CK_F8_E5M2, 1 },
	{ "float8_e8m0fnu", "", CK_E8M0, 1 },
	/* The integers of quantized tensors. They follow the plain types, which torch_type_of_dtype must find first. */
	{ "qint8", "QInt8", CK_I8, 1 },
	{ "quint8", "QUInt8", CK_U8, 1 },
	{ "qint32", "QInt32", CK_I32, 4 },
	/* A legacy file cannot be read past these without their widths. */
	{ "complex128", "ComplexDouble", CK_NO_DTYPE, 16 },
	{ "quint4x2", "QUInt4x2", CK_NO_DTYPE, 1 },
	{ "quint2x4", "QUInt2x4", CK_NO_DTYPE, 1 },
};

const torch_type *torch_type_of_dtype(ck_dtype dtype)
{
	for (size_t i = 0; i < CK_COUNT(types); i++)
		if (types[i].dtype == dtype)
			return &types[i];
	return NULL;
}

const torch_type *torch_type_named(const char *name)
{
	for (size_t i = 0; i < CK_COUNT(types) && ck_starts_with(name, "torch."); i++)
		if (strcmp(name + strlen("torch."), types[i].name) == 0)
			return &types[i];
	return NULL;
}

const torch_type *torch_type_of_storage(const char *name)
{
	if (!ck_starts_with(name, "torch."))
		return NULL;
	const char *last = strrchr(name, '.') + 1;
	if (ck_ends_with(last, "UntypedStorage"))
		return torch_type_of_dtype(CK_U8);
	for (size_t i = 0; i < CK_COUNT(types); i++) {
		/* TorchScript names the storages of the newer types after them, as in "UInt16Storage". */
		const char *stem = *types[i].storage ? types[i].storage : types[i].name;
		if (strncasecmp(last, stem, strlen(stem)) == 0 && strcmp(last + strlen(stem), "Storage") == 0)
			return &types[i];
	}
	return NULL;
}
