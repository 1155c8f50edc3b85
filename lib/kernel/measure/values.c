#include "kernel/measure/values.h"

ck_values ck_values_at(ck_dtype dtype, const void *data, size_t first, size_t count, float room[CK_SWEEP_LIMIT])
{
	const char *stored = (const char *)data + ck_dtype_span(dtype, first);
	if (ck_dtype_kind_of(dtype) != CK_KIND_BLOCK && ck_dtype_block_bytes(dtype) >= sizeof(float))
		return (ck_values){ dtype, stored };
	ck_convert(CK_F32, room, dtype, stored, count);
	return (ck_values){ CK_F32, (const char *)room };
}
