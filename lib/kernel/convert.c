/* Most conversions go through f32, in pieces that stay in the first-level cache. */
#include "kernel/convert.h"

#include "kernel/half.h"
#include "kernel/kernels.h"
#include "kernel/wide.h"

enum { PIECE = 2048 };

/* No type overflows on values this small, so most pieces need no second look. */
#define SAFE_MAGNITUDE 256.0F

static bool is_integer(ck_dtype dtype)
{
	ck_dtype_kind kind = ck_dtype_kind_of(dtype);
	return kind == CK_KIND_SIGNED || kind == CK_KIND_UNSIGNED || kind == CK_KIND_BOOL;
}

bool ck_dtype_can_cast(ck_dtype from, ck_dtype to)
{
	if (!ck_dtype_name(from) || !ck_dtype_name(to))
		return false;
	if (from == to || ck_dtype_widens(from, to))
		return true;
	const ck_kernels *kernels = ck_kernels_active();
	return (kernels->decode[from] || from == CK_F64 || is_integer(from)) && (kernels->encode[to] || to == CK_F64);
}

static bool is_finite(float value)
{
	return (ck_f32_bits(value) & ~CK_F32_SIGN) < CK_F32_INFINITY;
}

/* Decodes what was encoded, and compares it with its source. */
static bool overflowed(const ck_kernels *kernels, ck_dtype to, const uint8_t *encoded, const float *in, size_t count)
{
	float back[PIECE];
	for (size_t done = 0; done < count; done += PIECE) {
		size_t n = ck_min(PIECE, count - done);
		kernels->decode[to](back, encoded + ck_dtype_span(to, done), n);
		if (kernels->peak(back, n) < CK_F32_INFINITY)
			continue;
		for (size_t i = 0; i < n; i++)
			if (is_finite(in[done + i]) && !is_finite(back[i]))
				return true;
	}
	return false;
}

static bool has_infinity(const float *in, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if ((ck_f32_bits(in[i]) & ~CK_F32_SIGN) == CK_F32_INFINITY)
			return true;
	return false;
}

static ck_convert_status encode_checked(const ck_kernels *kernels, ck_dtype to, void *out, const float *in,
                                        size_t count, const float *importance)
{
	uint32_t peak = kernels->peak(in, count);
	if (peak >= CK_F32_INFINITY &&
	    (ck_dtype_kind_of(to) == CK_KIND_BLOCK || (to == CK_F8_E4M3 && has_infinity(in, count))))
		return CK_CONVERT_NOT_FINITE;
	(importance ? kernels->encode_weighted : kernels->encode)[to](out, in, count, importance);
	if (peak > ck_f32_bits(SAFE_MAGNITUDE) && overflowed(kernels, to, out, in, count))
		return CK_CONVERT_OVERFLOW;
	return CK_CONVERTED;
}

static ck_convert_status convert_piece(const ck_kernels *kernels, ck_dtype to, void *out, ck_dtype from, const void *in,
                                       size_t count)
{
	_Alignas(64) float values[PIECE];
	if (kernels->decode[from]) {
		kernels->decode[from](values, in, count);
	} else {
		/* ggml defines a block type on the nearest f32. */
		bool rounds_again = to != CK_F32 && ck_dtype_kind_of(to) == CK_KIND_FLOAT;
		if (!ck_round_to_f32(values, from, in, count, rounds_again ? CK_TO_ODD : CK_TO_NEAREST))
			return CK_CONVERT_OVERFLOW;
	}
	if (to == CK_F64)
		ck_f32_to_f64(out, values, count);
	else
		return encode_checked(kernels, to, out, values, count, NULL);
	return CK_CONVERTED;
}

ck_convert_status ck_convert(ck_dtype to, void *out, ck_dtype from, const void *in, size_t count)
{
	const ck_kernels *kernels = ck_kernels_active();
	ck_convert_status status = CK_CONVERTED;
	if (!count)
		return status;
	if (from == to)
		memcpy(out, in, ck_dtype_span(to, count));
	else if (is_integer(to))
		ck_widen_integers(to, out, from, in, count);
	else if (to == CK_F64 && is_integer(from))
		ck_integers_to_f64(out, from, in, count);
	else
		for (size_t done = 0; done < count && status == CK_CONVERTED; done += PIECE)
			status = convert_piece(kernels, to, (uint8_t *)out + ck_dtype_span(to, done), from,
			                       (const uint8_t *)in + ck_dtype_span(from, done), ck_min(PIECE, count - done));
	return status;
}

ck_convert_status ck_quantize_rows(ck_dtype to, void *out, const float *in, size_t rows, size_t row_length,
                                   const float *importance)
{
	const ck_kernels *kernels = ck_kernels_active();
	if (!importance || !kernels->encode_weighted[to])
		return ck_convert(to, out, CK_F32, in, rows * row_length);
	size_t row_bytes = ck_dtype_span(to, row_length);
	ck_convert_status status = CK_CONVERTED;
	for (size_t row = 0; row < rows && status == CK_CONVERTED; row++)
		status = encode_checked(kernels, to, (uint8_t *)out + row * row_bytes, in + row * row_length, row_length,
		                        importance);
	return status;
}
