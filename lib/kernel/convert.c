/* Converts between any two dtypes. A direct kernel for the pair, if there is one, does what it can. The rest goes
 * through f32, in pieces that stay in the L1 cache, and is checked for overflow. */
#include "kernel/convert.h"

#include "ck/experimental/quantize.h"
#include "kernel/blocks.h"
#include "kernel/kernels.h"
#include "kernel/wide.h"

enum { PIECE = 4096 }; /* fills the widest batch of a searching encoder */

static bool is_integer(ck_dtype dtype)
{
	ck_dtype_kind kind = ck_dtype_kind_of(dtype);
	return kind == CK_KIND_SIGNED || kind == CK_KIND_UNSIGNED || kind == CK_KIND_BOOL;
}

/* Matches ggml_quantize_requires_imatrix. */
bool ck_dtype_needs_importance(ck_dtype dtype)
{
	return dtype == CK_IQ1_S || dtype == CK_IQ2_XXS || dtype == CK_IQ2_XS;
}

bool ck_dtype_can_quantize(ck_dtype from, ck_dtype to)
{
	if (!ck_dtype_name(from) || !ck_dtype_name(to))
		return false;
	if (from == to || ck_dtype_widens(from, to))
		return true;
	const ck_kernels *kernels = ck_kernels_active();
	return (kernels->decode[from] || from == CK_F64 || is_integer(from)) &&
	       (kernels->encode[to] || kernels->search[to] || to == CK_F64);
}

bool ck_dtype_can_cast(ck_dtype from, ck_dtype to)
{
	return ck_dtype_can_quantize(from, to) && (from == to || !ck_dtype_needs_importance(to));
}

static uint32_t overflow_bits(ck_dtype to)
{
	switch (to) {
	case CK_F16:
		return CK_F16_OVERFLOW;
	case CK_BF16:
		return CK_BF16_OVERFLOW;
	case CK_F8_E4M3:
		return CK_E4M3_OVERFLOW;
	case CK_F8_E5M2:
		return CK_E5M2_OVERFLOW;
	default:
		return CK_F32_INFINITY;
	}
}

/* Infinities and NaNs pass, if the type has them. */
static ck_convert_status check_range(const ck_kernels *kernels, ck_dtype to, const float *in, size_t count)
{
	uint32_t limit = overflow_bits(to);
	if (to == CK_F32 || kernels->peak(in, count) < limit)
		return CK_CONVERTED;
	for (size_t i = 0; i < count; i++) {
		uint32_t size = ck_f32_bits(in[i]) & ~CK_F32_SIGN;
		if (size >= limit && size < CK_F32_INFINITY)
			return CK_CONVERT_OVERFLOW;
		if (size == CK_F32_INFINITY && to == CK_F8_E4M3)
			return CK_CONVERT_NOT_FINITE;
	}
	return CK_CONVERTED;
}

typedef struct scale_fields {
	size_t offset, count;
} scale_fields;

/* Where a block keeps its f16 scales. If those are finite, so is everything that it decodes to. */
static scale_fields scale_fields_of(ck_dtype dtype)
{
	switch (dtype) {
	case CK_MXFP4:
	case CK_NVFP4:
		return (scale_fields){ 0, 0 };
	case CK_TQ1_0:
		return (scale_fields){ offsetof(ck_block_tq1_0, scale), 1 };
	case CK_TQ2_0:
		return (scale_fields){ offsetof(ck_block_tq2_0, scale), 1 };
	case CK_Q2_K:
		return (scale_fields){ offsetof(ck_block_q2_k, scale), 2 };
	case CK_Q3_K:
		return (scale_fields){ offsetof(ck_block_q3_k, scale), 1 };
	case CK_Q6_K:
		return (scale_fields){ offsetof(ck_block_q6_k, scale), 1 };
	case CK_Q4_1:
	case CK_Q5_1:
	case CK_Q4_K:
	case CK_Q5_K:
		return (scale_fields){ 0, 2 };
	default:
		return (scale_fields){ 0, 1 };
	}
}

static ck_convert_status check_scales(ck_dtype dtype, const uint8_t *blocks, size_t count)
{
	scale_fields fields = scale_fields_of(dtype);
	size_t stride = ck_dtype_block_bytes(dtype), size = ck_dtype_span(dtype, count);
	for (size_t field = 0; field < fields.count; field++)
		for (size_t at = fields.offset + 2 * field; at < size; at += stride) {
			uint16_t scale = dtype == CK_IQ1_M ? ck_iq1_m_scale((const ck_block_iq1_m *)(blocks + at))
			                                   : ck_load16(blocks + at);
			if ((scale & CK_F16_INFINITY) == CK_F16_INFINITY)
				return CK_CONVERT_OVERFLOW;
		}
	return CK_CONVERTED;
}

/* Refuses values too large to quantize. Only mxfp4 holds one past 2^28, and far past that the scale search overflows
 * yet leaves finite scales, so checking the output would miss it. */
static ck_convert_status check_quantizable(const ck_kernels *kernels, ck_dtype to, const float *in, size_t count)
{
	uint32_t peak = kernels->peak(in, count);
	if (peak >= CK_F32_INFINITY)
		return CK_CONVERT_NOT_FINITE;
	return to != CK_MXFP4 && peak > ck_f32_bits(0x1p29F) ? CK_CONVERT_OVERFLOW : CK_CONVERTED;
}

static ck_convert_status encode_checked(const ck_kernels *kernels, ck_dtype to, void *out, const float *in,
                                        size_t count)
{
	bool is_block = ck_dtype_kind_of(to) == CK_KIND_BLOCK;
	ck_convert_status status = (is_block ? check_quantizable : check_range)(kernels, to, in, count);
	if (status != CK_CONVERTED)
		return status;
	if (kernels->encode[to])
		kernels->encode[to](out, in, count);
	else
		kernels->search[to](to, out, in, 1, count, NULL);
	return is_block ? check_scales(to, out, count) : CK_CONVERTED;
}

static size_t take_shortcut(const ck_kernels *kernels, ck_dtype to, void *out, ck_dtype from, const void *in,
                            size_t count)
{
	const ck_shortcuts *all = &kernels->shortcut[to];
	ck_shortcut *shortcut = from == CK_F32    ? all->from_f32
	                        : from == CK_F16  ? all->from_f16
	                        : from == CK_BF16 ? all->from_bf16
	                                          : NULL;
	return shortcut ? shortcut(out, in, count) : 0;
}

static ck_convert_status convert_piece(const ck_kernels *kernels, ck_dtype to, uint8_t *out, ck_dtype from,
                                       const void *in, size_t count)
{
	_Alignas(64) float widened[PIECE];
	const float *values = widened;
	if (from == CK_F32 && (uintptr_t)in % _Alignof(float) == 0) {
		values = in;
	} else if (kernels->decode[from]) {
		kernels->decode[from](widened, in, count);
	} else {
		/* ggml defines a block type on the nearest f32. */
		bool rounds_again = to != CK_F32 && ck_dtype_kind_of(to) == CK_KIND_FLOAT;
		if (!ck_round_to_f32(widened, from, in, count, rounds_again ? CK_TO_ODD : CK_TO_NEAREST))
			return CK_CONVERT_OVERFLOW;
	}
	if (to == CK_F64) {
		ck_f32_to_f64(out, values, count);
		return CK_CONVERTED;
	}
	size_t done = take_shortcut(kernels, to, out, CK_F32, values, count);
	if (done == count)
		return CK_CONVERTED;
	return encode_checked(kernels, to, out + ck_dtype_span(to, done), values + done, count - done);
}

static ck_convert_status convert_reals(const ck_kernels *kernels, ck_dtype to, uint8_t *out, ck_dtype from,
                                       const uint8_t *in, size_t count)
{
	ck_convert_status status = CK_CONVERTED;
	while (count && status == CK_CONVERTED) {
		size_t done = take_shortcut(kernels, to, out, from, in, count);
		if (!done) {
			done = ck_min(PIECE, count);
			status = convert_piece(kernels, to, out, from, in, done);
		}
		out += ck_dtype_span(to, done);
		in += ck_dtype_span(from, done);
		count -= done;
	}
	return status;
}

ck_convert_status ck_convert_on(const ck_kernels *kernels, ck_dtype to, void *out, ck_dtype from, const void *in,
                                size_t count)
{
	if (!count)
		return CK_CONVERTED;
	if (from == to)
		memcpy(out, in, ck_dtype_span(to, count));
	else if (is_integer(to))
		ck_widen_integers(to, out, from, in, count);
	else if (to == CK_F64 && is_integer(from))
		ck_integers_to_f64(out, from, in, count);
	else if (to == CK_F32 && kernels->decode[from] && (uintptr_t)out % _Alignof(float) == 0)
		kernels->decode[from](out, in, count);
	else
		return convert_reals(kernels, to, out, from, in, count);
	return CK_CONVERTED;
}

ck_convert_status ck_convert(ck_dtype to, void *out, ck_dtype from, const void *in, size_t count)
{
	return ck_convert_on(ck_kernels_active(), to, out, from, in, count);
}

ck_convert_status ck_quantize_rows(const ck_kernels *kernels, ck_dtype to, void *out, const float *in, size_t rows,
                                   size_t row_length, const float *importance)
{
	if (!importance || !kernels->search[to] || !row_length)
		return ck_convert_on(kernels, to, out, CK_F32, in, rows * row_length);
	if (kernels->peak(importance, row_length) >= CK_F32_INFINITY)
		return CK_CONVERT_NOT_FINITE;
	ck_convert_status status = check_quantizable(kernels, to, in, rows * row_length);
	if (status != CK_CONVERTED)
		return status;
	kernels->search[to](to, out, in, rows, row_length, importance);
	return check_scales(to, out, rows * row_length);
}
