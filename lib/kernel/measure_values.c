#include "kernel/measure_values.h"

#include "kernel/half.h"

ck_values ck_values_at(ck_dtype dtype, const void *data, size_t first, size_t count, float room[CK_SWEEP_LIMIT])
{
	const char *stored = (const char *)data + ck_dtype_span(dtype, first);
	if (ck_dtype_kind_of(dtype) != CK_KIND_BLOCK && ck_dtype_block_bytes(dtype) >= sizeof(float))
		return (ck_values){ dtype, stored };
	ck_convert(CK_F32, room, dtype, stored, count);
	return (ck_values){ CK_F32, (const char *)room };
}

ck_number ck_number_at(ck_values values, size_t index)
{
	const char *narrow = values.data + 4 * index;
	if (values.dtype == CK_F32)
		return (ck_number){ ck_f32_from_bits(ck_load32(narrow)), 0 };
	if (values.dtype == CK_I32 || values.dtype == CK_U32)
		return (ck_number){ values.dtype == CK_I32 ? (int32_t)ck_load32(narrow) : (int64_t)ck_load32(narrow),
			            0 };
	uint64_t bits = ck_load64(values.data + 8 * index);
	if (values.dtype == CK_I64)
		return (ck_number){ (long double)(int64_t)bits, 0 };
	if (values.dtype == CK_U64)
		return (ck_number){ (long double)bits, 0 };
	if (values.dtype == CK_C64)
		return (ck_number){ ck_f32_from_bits((uint32_t)bits), ck_f32_from_bits((uint32_t)(bits >> 32)) };
	double real;
	memcpy(&real, &bits, sizeof real);
	return (ck_number){ real, 0 };
}
