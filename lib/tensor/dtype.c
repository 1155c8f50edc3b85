#include "tensor/dtype.h"

#include <strings.h>

#include "base/bytes.h"

enum { NOT_IN_GGML = -1 };

static const struct traits {
	char name[8];
	uint8_t number;
	int8_t ggml;
	uint8_t kind;
	uint16_t elements, bytes;
	uint8_t digits, exponent_bits; /* of a plain type: the bits of magnitude that it holds exactly, and its range */
} table[] = {
	{ "f64", CK_F64, 28, CK_KIND_FLOAT, 1, 8, 53, 11 },
	{ "f32", CK_F32, 0, CK_KIND_FLOAT, 1, 4, 24, 8 },
	{ "f16", CK_F16, 1, CK_KIND_FLOAT, 1, 2, 11, 5 },
	{ "bf16", CK_BF16, 30, CK_KIND_FLOAT, 1, 2, 8, 8 },
	{ "f8_e4m3", CK_F8_E4M3, 43, CK_KIND_FLOAT, 1, 1, 4, 4 },
	{ "f8_e5m2", CK_F8_E5M2, NOT_IN_GGML, CK_KIND_FLOAT, 1, 1, 3, 5 },
	{ "e8m0", CK_E8M0, NOT_IN_GGML, CK_KIND_FLOAT, 1, 1, 0, 8 },
	{ "i8", CK_I8, 24, CK_KIND_SIGNED, 1, 1, 7, 0 },
	{ "i16", CK_I16, 25, CK_KIND_SIGNED, 1, 2, 15, 0 },
	{ "i32", CK_I32, 26, CK_KIND_SIGNED, 1, 4, 31, 0 },
	{ "i64", CK_I64, 27, CK_KIND_SIGNED, 1, 8, 63, 0 },
	{ "u8", CK_U8, NOT_IN_GGML, CK_KIND_UNSIGNED, 1, 1, 8, 0 },
	{ "u16", CK_U16, NOT_IN_GGML, CK_KIND_UNSIGNED, 1, 2, 16, 0 },
	{ "u32", CK_U32, NOT_IN_GGML, CK_KIND_UNSIGNED, 1, 4, 32, 0 },
	{ "u64", CK_U64, NOT_IN_GGML, CK_KIND_UNSIGNED, 1, 8, 64, 0 },
	{ "bool", CK_BOOL, NOT_IN_GGML, CK_KIND_BOOL, 1, 1, 1, 0 },
	{ "c64", CK_C64, NOT_IN_GGML, CK_KIND_COMPLEX, 1, 8, 0, 0 },
	{ "opaque", CK_OPAQUE, NOT_IN_GGML, CK_KIND_OPAQUE, 1, 0, 0, 0 },
#define BLOCK(name, number, elements, bytes)                                                                           \
	{                                                                                                              \
		name, number, number, CK_KIND_BLOCK, elements, bytes, 0, 0                                             \
	}
	BLOCK("q4_0", CK_Q4_0, 32, 18),
	BLOCK("q4_1", CK_Q4_1, 32, 20),
	BLOCK("q5_0", CK_Q5_0, 32, 22),
	BLOCK("q5_1", CK_Q5_1, 32, 24),
	BLOCK("q8_0", CK_Q8_0, 32, 34),
	BLOCK("q8_1", CK_Q8_1, 32, 36),
	BLOCK("q2_k", CK_Q2_K, 256, 84),
	BLOCK("q3_k", CK_Q3_K, 256, 110),
	BLOCK("q4_k", CK_Q4_K, 256, 144),
	BLOCK("q5_k", CK_Q5_K, 256, 176),
	BLOCK("q6_k", CK_Q6_K, 256, 210),
	BLOCK("q8_k", CK_Q8_K, 256, 292),
	BLOCK("iq1_s", CK_IQ1_S, 256, 50),
	BLOCK("iq1_m", CK_IQ1_M, 256, 56),
	BLOCK("iq2_xxs", CK_IQ2_XXS, 256, 66),
	BLOCK("iq2_xs", CK_IQ2_XS, 256, 74),
	BLOCK("iq2_s", CK_IQ2_S, 256, 82),
	BLOCK("iq3_xxs", CK_IQ3_XXS, 256, 98),
	BLOCK("iq3_s", CK_IQ3_S, 256, 110),
	BLOCK("iq4_nl", CK_IQ4_NL, 32, 18),
	BLOCK("iq4_xs", CK_IQ4_XS, 256, 136),
	BLOCK("tq1_0", CK_TQ1_0, 256, 54),
	BLOCK("tq2_0", CK_TQ2_0, 256, 66),
	BLOCK("mxfp4", CK_MXFP4, 32, 17),
	BLOCK("nvfp4", CK_NVFP4, 64, 36),
	BLOCK("q1_0", CK_Q1_0, 128, 18),
	BLOCK("q2_0", CK_Q2_0, 64, 18),
};

static const struct traits *traits_of(ck_dtype dtype)
{
	static const struct traits none = { .kind = CK_KIND_NONE };
	for (size_t i = 0; i < CK_COUNT(table); i++)
		if (table[i].number == dtype)
			return &table[i];
	return &none;
}

const char *ck_dtype_name(ck_dtype dtype)
{
	const struct traits *traits = traits_of(dtype);
	return traits->kind == CK_KIND_NONE ? NULL : traits->name;
}

ck_dtype ck_dtype_parse(const char *name)
{
	static const struct {
		char name[5];
		uint8_t number;
	} aliases[] = { { "fp32", CK_F32 }, { "fp16", CK_F16 }, { "fp8", CK_F8_E4M3 } };
	for (size_t i = 0; i < CK_COUNT(aliases); i++)
		if (strcasecmp(aliases[i].name, name) == 0)
			return aliases[i].number;
	for (size_t i = 0; i < CK_COUNT(table); i++)
		if (strcasecmp(table[i].name, name) == 0)
			return table[i].number;
	return CK_NO_DTYPE;
}

ck_dtype ck_dtype_at(size_t index)
{
	return index < CK_COUNT(table) ? (ck_dtype)table[index].number : CK_NO_DTYPE;
}

ck_dtype_kind ck_dtype_kind_of(ck_dtype dtype)
{
	return traits_of(dtype)->kind;
}

size_t ck_dtype_block_elements(ck_dtype dtype)
{
	return traits_of(dtype)->elements;
}

size_t ck_dtype_block_bytes(ck_dtype dtype)
{
	return traits_of(dtype)->bytes;
}

ck_dtype ck_dtype_from_number(uint64_t number)
{
	return number < CK_DTYPE_LIMIT && ck_dtype_name((ck_dtype)number) ? (ck_dtype)number : CK_NO_DTYPE;
}

ck_dtype ck_dtype_from_ggml(uint64_t number)
{
	for (size_t i = 0; i < CK_COUNT(table); i++)
		if (table[i].ggml != NOT_IN_GGML && (uint64_t)table[i].ggml == number)
			return table[i].number;
	return CK_NO_DTYPE;
}

int ck_dtype_ggml_number(ck_dtype dtype)
{
	const struct traits *traits = traits_of(dtype);
	return traits->kind == CK_KIND_NONE ? NOT_IN_GGML : traits->ggml;
}

uint64_t ck_dtype_span(ck_dtype dtype, uint64_t elements)
{
	const struct traits *traits = traits_of(dtype);
	return traits->elements ? elements / traits->elements * traits->bytes : 0;
}

bool ck_dtype_widens(ck_dtype from, ck_dtype to)
{
	const struct traits *narrow = traits_of(from), *wide = traits_of(to);
	if (from == to || !narrow->digits || narrow->digits > wide->digits)
		return false;
	if (wide->kind == CK_KIND_FLOAT)
		return narrow->exponent_bits <= wide->exponent_bits;
	return narrow->kind != CK_KIND_FLOAT && (narrow->kind != CK_KIND_SIGNED || wide->kind == CK_KIND_SIGNED);
}
